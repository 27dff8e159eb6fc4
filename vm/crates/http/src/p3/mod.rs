//! `wasi:http` 0.3.
//!
//! A body moves only while its store's event loop runs.
//!
//! ```no_run
//! # mod mimeo { pub use {mimeo_core::*, mimeo_http as http}; }
//! use mimeo::http::p3::{Request, bindings::Service};
//! use mimeo::http::{WasiBody, WasiHttpView};
//!
//! async fn answer<T: WasiHttpView>(
//!     store: &mut mimeo::Store<T>,
//!     service: &Service,
//!     request: hyper::Request<WasiBody>,
//!     reply: impl FnOnce(hyper::Response<WasiBody>),
//! ) -> mimeo::Result<()> {
//!     let (request, _consumed) = Request::from_http(store.data_mut().http().hooks, request);
//!     store.run_concurrent(async |store| service.handle(store, request).await??.deliver(store, reply).await).await?
//! }
//! ```

pub mod bindings;
mod body;
mod client;
mod fields;
mod request;
mod response;

use mimeo_component::{Accessor, Linker};
use mimeo_core::Result;
use mimeo_wasi::TrappableError;

use self::bindings::Service;
use self::bindings::http::types::{self, DnsErrorPayload, ErrorCode, FieldSizePayload, TlsAlertReceivedPayload};
pub use self::request::Request;
pub use self::response::Response;
use crate::codes::error_codes;
use crate::{Error, WasiHttp, WasiHttpCtxView, WasiHttpView};

/// Why a function that gives an `error-code` failed.
pub type HttpError = TrappableError<ErrorCode>;
/// What such a function gives.
pub type HttpResult<T> = Result<T, HttpError>;

/// The way from a store's data to the state of `wasi:http`.
type Getter<T> = fn(&mut T) -> WasiHttpCtxView<'_>;

/// Defines the interfaces of `wasi:http` alone. A service imports the rest of WASI too.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker<T: WasiHttpView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    types::add_to_linker::<T, WasiHttp>(linker, T::http)?;
    bindings::http::client::add_to_linker::<T, WasiHttp>(linker, T::http)
}

impl Service {
    /// Gives the guest a request, and waits for the head of its response.
    ///
    /// # Errors
    /// If the guest cannot be called. The inner error is its own answer.
    pub async fn handle<T: WasiHttpView>(
        &self,
        store: &Accessor<T>,
        request: impl Into<Request>,
    ) -> Result<Result<Response, ErrorCode>> {
        let request = store.with(|mut store| store.data_mut().http().table.push(request.into()))?;
        Ok(match self.wasi_http_handler().call_handle(store, request).await? {
            Ok(response) => Ok(store.with(|mut store| store.data_mut().http().table.delete(response))?),
            Err(code) => Err(code),
        })
    }
}

error_codes!();

impl From<ErrorCode> for HttpError {
    fn from(code: ErrorCode) -> Self {
        Self::code(code)
    }
}

impl types::Host for WasiHttpCtxView<'_> {
    fn convert_error_code(&mut self, error: HttpError) -> Result<ErrorCode> {
        error.downcast()
    }
}
