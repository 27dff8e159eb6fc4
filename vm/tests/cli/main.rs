//! The `vm` command as a user sees it.
#![cfg(feature = "cli")]

mod bad_input;
#[cfg(native)]
mod cache;
mod component_tools;
#[cfg(native)]
mod debugging;
mod diagnostics;
#[cfg(native)]
mod disassembly;
mod limits;
mod precompiled;
mod run;
mod scratch;
mod scripts;
mod serve;
mod suspend;
mod threads;
mod tools;
mod verdict;
mod wasi_components;
mod wasmtime;
mod wizer;

#[path = "../wasi/p2/componentize.rs"]
mod componentize;
