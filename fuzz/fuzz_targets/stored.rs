//! Damage to the cache's entries and to precompiled files.
#![cfg_attr(any(fuzzing, feature = "libfuzzer"), no_main)]

mimeo_fuzz::executable!(stored);
