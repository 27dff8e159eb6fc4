//! Arbitrary bytes through loading and every tier's translation.
#![cfg_attr(any(fuzzing, feature = "libfuzzer"), no_main)]

mimeo_fuzz::executable!(bytes);
