//! The `vm` command as a user sees it.
#![cfg(feature = "cli")]

mod bad_input;
#[cfg(native)]
mod diagnostics;
#[cfg(native)]
mod disassembly;
mod limits;
mod run;
mod scratch;
mod scripts;
mod tools;
