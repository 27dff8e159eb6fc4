//! Mimeo, a WebAssembly VM.
