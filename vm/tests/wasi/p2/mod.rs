//! WASI 0.2 as a component sees it.

mod componentize;
mod files;
mod guest;
mod interfaces;
mod process;
mod sockets;
mod streams;
