//! Offers `wasi_unstable`, the version before preview 1, to modules through a [`Linker`].

use mimeo_core::{Linker, Result};

use super::p1::{self, Version, WasiP1Ctx};

/// Defines every function of `wasi_unstable`, as [`p1::add_to_linker_sync`](super::p1::add_to_linker_sync) does those
/// of preview 1. A linker may have both, and they may share one [`WasiP1Ctx`].
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_sync<T: 'static>(
    linker: &mut Linker<T>,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy + Send + Sync + 'static,
) -> Result<()> {
    p1::define(linker, Version::Unstable, context)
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
    p1::define_async(linker, Version::Unstable, context)
}
