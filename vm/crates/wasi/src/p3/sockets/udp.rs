//! The resource `udp-socket`. Each datagram is vetted.

use std::net::SocketAddr;
use std::sync::Arc;

use mimeo_component::{Accessor, Resource};
use mimeo_core::Result;

use super::{SocketResult, options};
use crate::host::net::{Protocol, Socket};
use crate::host::{self, Direction, Error, Turns};
use crate::p3::bindings::sockets::types::{self, ErrorCode, IpAddressFamily, IpSocketAddress};
use crate::sockets::{Addresses, SocketAddrUse};
use crate::{HasWasi, WasiCtxView};

type Udp = Resource<UdpSocket>;

/// The resource `udp-socket`.
#[derive(Clone)]
pub struct UdpSocket {
    socket: Arc<Socket>,
    addresses: Addresses,
    turns: Turns,
    is_bound: bool,
    peer: Option<SocketAddr>,
}

impl UdpSocket {
    /// Connecting or sending binds a socket that is not bound yet.
    async fn vet_destination(&self, address: SocketAddr) -> host::Result {
        self.socket.check_remote(address)?;
        if !self.is_bound {
            self.addresses.vet(self.socket.family().any_address(), SocketAddrUse::UdpBind).await?;
        }
        self.addresses.vet(address, SocketAddrUse::UdpSend).await
    }

    fn disconnect(&mut self) -> host::Result {
        self.peer.take().map_or(Ok(()), |_| self.socket.disconnect())
    }
}

impl types::HostUdpSocket for WasiCtxView<'_> {
    fn create(&mut self, family: IpAddressFamily) -> SocketResult<Udp> {
        let (socket, addresses) =
            (self.ctx.new_socket(family.into(), Protocol::Udp)?, self.ctx.network.addresses.clone());
        Ok(self.table.push(UdpSocket {
            socket: Arc::new(socket),
            addresses,
            turns: self.ctx.p3.turns.clone(),
            is_bound: false,
            peer: None,
        })?)
    }

    async fn bind(&mut self, socket: Udp, address: IpSocketAddress) -> SocketResult<()> {
        let (udp, address) = (self.table.get_mut(&socket)?, address.into());
        if udp.is_bound {
            return Err(ErrorCode::InvalidState.into());
        }
        udp.socket.check_local(address)?;
        udp.addresses.vet(address, SocketAddrUse::UdpBind).await?;
        udp.socket.bind(address)?;
        udp.is_bound = true;
        Ok(())
    }

    async fn connect(&mut self, socket: Udp, address: IpSocketAddress) -> SocketResult<()> {
        let (udp, address) = (self.table.get_mut(&socket)?, address.into());
        udp.vet_destination(address).await?;
        udp.disconnect()?;
        udp.socket.start_connecting(address)?;
        (udp.is_bound, udp.peer) = (true, Some(address));
        Ok(())
    }

    fn disconnect(&mut self, socket: Udp) -> SocketResult<()> {
        let udp = self.table.get_mut(&socket)?;
        udp.peer.ok_or(ErrorCode::InvalidState)?;
        Ok(udp.disconnect()?)
    }

    fn get_local_address(&mut self, socket: Udp) -> SocketResult<IpSocketAddress> {
        let udp = Some(self.table.get(&socket)?).filter(|udp| udp.is_bound).ok_or(ErrorCode::InvalidState)?;
        Ok(udp.socket.local_address()?.into())
    }

    fn get_remote_address(&mut self, socket: Udp) -> SocketResult<IpSocketAddress> {
        Ok(self.table.get(&socket)?.peer.ok_or(ErrorCode::InvalidState)?.into())
    }

    options! { UdpSocket;
        get_unicast_hop_limit, set_unicast_hop_limit: u8 = |socket, hops| socket.hop_limit(), socket.set_hop_limit(hops);
    }
}

/// A socket as it is now. Other tasks may change it while a call waits.
fn current<T>(accessor: &Accessor<T, HasWasi>, socket: &Udp) -> SocketResult<UdpSocket> {
    accessor.with(|mut host| Ok(host.get().table.get(socket)?.clone()))
}

impl<T> types::HostUdpSocketWithStore<T> for HasWasi {
    async fn send(
        accessor: &Accessor<T, Self>,
        socket: Udp,
        data: Vec<u8>,
        to: Option<IpSocketAddress>,
    ) -> SocketResult<()> {
        let udp = current(accessor, &socket)?;
        let address = to.map(SocketAddr::from).or(udp.peer).ok_or(ErrorCode::InvalidArgument)?;
        udp.vet_destination(address).await?;
        loop {
            let outcome = accessor.with(|mut host| {
                let udp = host.get().table.get_mut(&socket)?;
                if udp.peer.is_some_and(|peer| peer != address) {
                    return Err(ErrorCode::InvalidArgument.into());
                }
                let outcome = udp.socket.send_datagram(&data, udp.peer.is_none().then_some(address));
                udp.is_bound = udp.is_bound || udp.socket.local_address()?.port() != 0;
                SocketResult::Ok(outcome)
            });
            match outcome? {
                Err(Error::Again) => udp.turns.wait(udp.socket.event(Direction::Write)).await,
                outcome => return Ok(outcome?),
            }
        }
    }

    async fn receive(accessor: &Accessor<T, Self>, socket: Udp) -> SocketResult<(Vec<u8>, IpSocketAddress)> {
        loop {
            let udp = Some(current(accessor, &socket)?).filter(|udp| udp.is_bound).ok_or(ErrorCode::InvalidState)?;
            let (data, sender) = match udp.socket.receive_datagram() {
                Err(Error::Again) => {
                    udp.turns.wait(udp.socket.event(Direction::Read)).await;
                    continue;
                }
                outcome => outcome?,
            };
            // One from a stranger may have been queued before the socket was connected.
            if udp.peer.is_none_or(|peer| (peer.ip(), peer.port()) == (sender.ip(), sender.port()))
                && udp.addresses.vet(sender, SocketAddrUse::UdpReceive).await.is_ok()
            {
                return Ok((data, sender.into()));
            }
            tokio::task::yield_now().await;
        }
    }
}
