//! The async forms of the API. Each runs the synchronous form on a [fiber](super::fiber).

mod calls;
mod host;

pub use self::host::{CallHookHandler, ResourceLimiterAsync, WasmTyList};
