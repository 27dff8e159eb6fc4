//! Offers `wasi_snapshot_preview1` to modules through a [`Linker`].

// `imports` is the only file here that calls the VM, and `calls` gives each function its meaning.
mod abi;
mod calls;
mod context;
mod descriptor;
mod errno;
mod imports;
mod memory;
mod saved;
mod trace;

use mimeo_core::{Linker, Result};

pub(crate) use self::abi::Version;
pub use self::context::WasiP1Ctx;
pub(crate) use self::imports::*;

/// Defines every function of WASI preview 1. `context` finds the [`WasiP1Ctx`] in a store's data.
///
/// A module that calls them must export its memory as `memory`. When the guest exits, the call that entered it ends
/// with an error that downcasts to [`I32Exit`](super::I32Exit).
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_sync<T: 'static>(
    linker: &mut Linker<T>,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy + Send + Sync + 'static,
) -> Result<()> {
    define(linker, Version::Preview1, context)
}

/// Like [`add_to_linker_sync`], for async calls: a function that waits suspends its call.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
#[cfg(feature = "async")]
pub fn add_to_linker_async<T: Send + 'static>(
    linker: &mut Linker<T>,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy + Send + Sync + 'static,
) -> Result<()> {
    define_async(linker, Version::Preview1, context)
}
