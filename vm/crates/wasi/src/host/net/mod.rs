//! Sockets and names.

mod connection;
mod courier;
mod names;
mod socket;
mod watched;

pub(crate) use connection::Connection;
pub(crate) use names::{NameError, resolve};
pub(crate) use socket::{Family, MAX_DATAGRAM, Protocol, Socket};
pub(crate) use watched::Watched;
