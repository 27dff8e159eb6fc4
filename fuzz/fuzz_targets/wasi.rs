//! Sequences of WASI calls against a scratch directory.
#![cfg_attr(any(fuzzing, feature = "libfuzzer"), no_main)]

mimeo_fuzz::executable!(wasi);
