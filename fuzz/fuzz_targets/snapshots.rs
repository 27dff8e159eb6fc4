//! Forged snapshots.
#![cfg_attr(any(fuzzing, feature = "libfuzzer"), no_main)]

mimeo_fuzz::executable!(snapshots);
