//! What a guest may do on the network.

#[cfg(feature = "p2")]
mod addresses;
#[cfg(feature = "p2")]
mod checks;

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;

#[cfg(feature = "p2")]
pub(crate) use self::addresses::address_conversions;

/// What a guest is about to do with an address, for [`socket_addr_check`](crate::WasiCtxBuilder::socket_addr_check).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketAddrUse {
    /// Bind a TCP socket to it. Connecting without a bind counts as one to `0.0.0.0:0` or `[::]:0`.
    TcpBind,
    /// Listen on it.
    TcpListen,
    /// Accept a connection from it. One that is refused is closed, and the guest never sees it.
    TcpAccept,
    /// Connect to it.
    TcpConnect,
    /// Bind a UDP socket to it.
    UdpBind,
    /// Send a datagram to it.
    UdpSend,
    /// Receive a datagram from it. One that is refused is dropped.
    UdpReceive,
}

pub(crate) type Verdict = Pin<Box<dyn Future<Output = bool> + Send + Sync>>;

#[derive(Clone, Default)]
pub(crate) enum Addresses {
    #[default]
    None,
    All,
    Checked(Arc<dyn Fn(SocketAddr, SocketAddrUse) -> Verdict + Send + Sync>),
}

#[derive(Default)]
pub(crate) struct NetworkGrants {
    pub addresses: Addresses,
    pub tcp: bool,
    pub udp: bool,
    pub names: bool,
}
