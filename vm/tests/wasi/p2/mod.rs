//! WASI 0.2 as a component sees it.

mod componentize;
mod files;
mod guest;
#[cfg(feature = "http")]
mod http;
mod interfaces;
mod process;
mod sockets;
mod streams;
mod suspending;
