//! Holds a guest to what it has been granted of the network.

use std::net::{IpAddr, SocketAddr};

use super::{Addresses, SocketAddrUse};
use crate::WasiCtx;
use crate::host::net::{Family, NameError, Protocol, Socket, resolve};
use crate::host::{self, Allowance, Error, Task, runtime};

/// How many of one guest's lookups may be under way. Each has a thread.
const MAX_LOOKUPS: usize = 64;

impl Addresses {
    pub async fn vet(&self, address: SocketAddr, purpose: SocketAddrUse) -> host::Result {
        let is_allowed = match self {
            Self::None => false,
            Self::All => true,
            Self::Checked(check) => runtime::within(async { check(address, purpose).await }).await,
        };
        if is_allowed { Ok(()) } else { Err(Error::Access) }
    }
}

impl WasiCtx {
    pub(crate) fn new_socket(&self, family: Family, protocol: Protocol) -> host::Result<Socket> {
        let is_allowed = if protocol == Protocol::Tcp { self.network.tcp } else { self.network.udp };
        if is_allowed { Socket::new(family, protocol, &self.open_files) } else { Err(Error::Access) }
    }

    pub(crate) fn resolve(&mut self, name: &str) -> Result<Task<'static, Result<Vec<IpAddr>, NameError>>, NameError> {
        if !self.network.names {
            return Err(NameError::NotGranted);
        }
        resolve(name, self.lookups.get_or_insert_with(|| Allowance::new(MAX_LOOKUPS)))
    }
}
