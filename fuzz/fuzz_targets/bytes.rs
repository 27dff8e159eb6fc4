//! Arbitrary bytes through loading and every tier's translation.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mimeo_fuzz::targets::bytes(input));
