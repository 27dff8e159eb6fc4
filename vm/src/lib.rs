//! Mimeo, a WebAssembly VM.

mod counters;
mod diagnostics;
mod executor;
mod interpreter;
mod module;
#[cfg(native)]
mod native;
mod runtime;
mod settings;
mod sys;
#[cfg(native)]
mod tiering;
