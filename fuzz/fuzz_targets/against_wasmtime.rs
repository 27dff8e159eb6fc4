//! Generated programs and wasm-smith modules against Wasmtime.
#![cfg_attr(any(fuzzing, feature = "libfuzzer"), no_main)]

mimeo_fuzz::executable!(against_wasmtime);
