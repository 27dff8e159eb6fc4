//! Generated programs across all tiers.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mimeo_fuzz::targets::programs(input));
