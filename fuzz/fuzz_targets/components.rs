//! Components: their values, and their bytes.
#![cfg_attr(any(fuzzing, feature = "libfuzzer"), no_main)]

mimeo_fuzz::executable!(components);
