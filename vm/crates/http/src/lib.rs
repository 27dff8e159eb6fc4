//! `wasi:http`: components that answer requests, and components that send them.
//!
//! A store's data implements [`WasiHttpView`] beside `WasiView`. Its [hooks](WasiHttpHooks) decide what becomes of each
//! request that the guest sends.
#![cfg(unix)]

// The files at this level belong to no version of WASI.
mod body;
mod budget;
mod client;
mod codes;
mod context;
mod error;
mod fields;
mod head;
mod hooks;
pub mod p2;
pub mod p3;
mod send;
mod task;

pub use self::body::WasiBody;
pub use self::client::{Client, RequestOptions, default_send_request};
pub use self::context::{WasiHttp, WasiHttpCtx, WasiHttpCtxView, WasiHttpView};
pub use self::error::{Error, Result};
pub use self::fields::Fields as FieldMap;
pub use self::hooks::{DEFAULT_FORBIDDEN_HEADERS, WasiHttpHooks, default_hooks};

/// Lets hyper use Tokio's sockets.
pub mod io {
    #[doc(no_inline)]
    pub use hyper_util::rt::TokioIo;
}
