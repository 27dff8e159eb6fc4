//! The public API, and what stands between it and the tiers. The crate `mimeo` re-exports [`api`].

pub mod api;
mod cache;
mod executor;
#[doc(hidden)]
pub mod internals;
mod precompiled;
mod program;
mod stored;
#[cfg(native)]
mod tiering;

pub use anyhow::{Error, Result};

pub use self::api::*;
