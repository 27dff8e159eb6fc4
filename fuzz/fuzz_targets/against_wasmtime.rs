//! Generated programs and wasm-smith modules against Wasmtime.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mimeo_fuzz::targets::against_wasmtime(input));
