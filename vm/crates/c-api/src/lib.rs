//! Mimeo as a C library: the standard `wasm.h`, and the ABI of Wasmtime 48's `wasmtime.h` and `wasi.h`.
//!
//! A Rust type here has the name of the C type that it is. One that no macro of [`declare`] defines is opaque to C.
//! Functions are written inside [`export!`], which checks their pointers and catches their panics. The headers in
//! `include/` are generated from the same macros.
#![cfg(unix)]
#![allow(unsafe_code)]
#![allow(non_camel_case_types, reason = "types have their C names")]

#[macro_use]
mod declare;
#[macro_use]
mod vector;

mod asynchronous;
mod boundary;
mod component;
mod config;
mod error;
mod externs;
mod func;
mod gc;
mod handle;
#[cfg(test)]
mod header;
mod instance;
mod linker;
mod module;
mod profiler;
mod standard;
mod store;
mod text;
mod types;
mod unchecked;
mod value;
mod wasi;
