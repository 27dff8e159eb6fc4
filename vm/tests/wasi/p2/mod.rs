//! WASI 0.2 as a component sees it.

pub mod componentize;
mod files;
pub mod guest;
#[cfg(feature = "http")]
pub mod http;
mod interfaces;
mod process;
mod sockets;
mod streams;
mod suspending;
#[cfg(feature = "http")]
mod tls;
