//! Mimeo, a WebAssembly VM.

mod counters;
mod module;
#[cfg(native)]
mod native;
mod runtime;
mod settings;
mod sys;
