//! WASI as a guest sees it.
#![cfg(all(feature = "wasi", feature = "wat", unix))]

mod files;
mod guest;
mod limits;
mod process;
mod sandbox;
