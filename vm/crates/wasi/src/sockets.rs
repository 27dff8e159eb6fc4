//! What a guest may do on the network.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;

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

#[cfg(feature = "p2")]
impl Addresses {
    pub async fn vet(&self, address: SocketAddr, purpose: SocketAddrUse) -> crate::host::Result {
        let is_allowed = match self {
            Self::None => false,
            Self::All => true,
            Self::Checked(check) => crate::host::runtime::within(async { check(address, purpose).await }).await,
        };
        if is_allowed { Ok(()) } else { Err(crate::host::Error::Access) }
    }
}
