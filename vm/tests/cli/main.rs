//! The `vm` command as a user sees it.
#![cfg(feature = "cli")]

mod bad_input;
#[cfg(native)]
mod diagnostics;
mod limits;
mod run;
mod scratch;
mod scripts;
mod tools;
