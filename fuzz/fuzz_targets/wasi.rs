//! Sequences of WASI calls against a scratch directory.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mimeo_fuzz::targets::wasi(input));
