//! `wasi:http` 0.2.

pub mod bindings;
mod bodies;
mod error;
mod fields;
mod requests;
mod responses;
mod send;

use mimeo_component::Linker;
use mimeo_core::Result;
use mimeo_wasi::WasiView;

pub use self::error::{HeaderError, HeaderResult, HttpError, HttpResult};
use crate::{WasiHttp, WasiHttpView};

/// The bodies of the messages that pass between an embedder and a guest.
pub mod body {
    /// One that the guest reads.
    pub type HyperIncomingBody = crate::WasiBody;
    /// One that the guest writes.
    pub type HyperOutgoingBody = crate::WasiBody;
}

/// Defines all that a `wasi:http/proxy` may import. A function that waits suspends the call.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_async<T: WasiHttpView + WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    mimeo_wasi::p2::add_to_linker_proxy_interfaces_async(linker)?;
    add_only_http_to_linker_async(linker)
}

/// Defines all that a `wasi:http/proxy` may import. A function that waits blocks its thread.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_sync<T: WasiHttpView + WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    mimeo_wasi::p2::add_to_linker_proxy_interfaces_sync(linker)?;
    add_only_http_to_linker_sync(linker)
}

/// Defines the interfaces of `wasi:http` alone, for a linker that has the rest of WASI.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_only_http_to_linker_sync<T: WasiHttpView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    bindings::http::types::add_to_linker::<T, WasiHttp>(linker, T::http)?;
    bindings::http::outgoing_handler::add_to_linker::<T, WasiHttp>(linker, T::http)
}

/// The same as [`add_only_http_to_linker_sync`], since none of these functions waits.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_only_http_to_linker_async<T: WasiHttpView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    add_only_http_to_linker_sync(linker)
}
