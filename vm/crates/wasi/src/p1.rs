//! Offers `wasi_snapshot_preview1` to modules through a [`Linker`].

use mimeo_core::{Linker, Result};

use super::abi::Version;
pub use super::context::WasiP1Ctx;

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
    super::imports::define(linker, Version::Preview1, context)
}
