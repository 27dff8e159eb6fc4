//! The functions of `wasi:sockets/udp`.

use anyhow::format_err;
use mimeo_component::Resource;
use mimeo_core::Result;

use super::udp::MAX_DATAGRAMS;
use super::{IncomingDatagrams, Network, OutgoingDatagrams, SocketError, SocketResult, UdpSocket, common_methods};
use crate::WasiCtxView;
use crate::host::Direction;
use crate::host::net::Protocol;
use crate::p2::bindings::sockets::network::{IpAddressFamily, IpSocketAddress};
use crate::p2::bindings::sockets::udp::{self, IncomingDatagram, OutgoingDatagram};
use crate::p2::bindings::sockets::udp_create_socket;
use crate::p2::{DynPollable, subscribe};

type Udp = Resource<UdpSocket>;
type Incoming = Resource<IncomingDatagrams>;
type Outgoing = Resource<OutgoingDatagrams>;

impl udp_create_socket::Host for WasiCtxView<'_> {
    fn create_udp_socket(&mut self, family: IpAddressFamily) -> SocketResult<Udp> {
        let socket =
            UdpSocket::new(self.ctx.new_socket(family.into(), Protocol::Udp)?, self.ctx.network.addresses.clone());
        Ok(self.table.push(socket)?)
    }
}

impl udp::Host for WasiCtxView<'_> {}

impl udp::HostUdpSocket for WasiCtxView<'_> {
    common_methods!(UdpSocket);

    fn stream(&mut self, socket: Udp, peer: Option<IpSocketAddress>) -> SocketResult<(Incoming, Outgoing)> {
        let (incoming, outgoing) = self.table.get_mut(&socket)?.streams(peer.map(Into::into))?;
        Ok((self.table.push(incoming)?, self.table.push(outgoing)?))
    }

    fn unicast_hop_limit(&mut self, socket: Udp) -> SocketResult<u8> {
        Ok(self.table.get(&socket)?.socket.hop_limit()?)
    }

    fn set_unicast_hop_limit(&mut self, socket: Udp, hops: u8) -> SocketResult<()> {
        Ok(self.table.get(&socket)?.socket.set_hop_limit(hops)?)
    }
}

impl udp::HostIncomingDatagramStream for WasiCtxView<'_> {
    fn receive(&mut self, stream: Incoming, most: u64) -> SocketResult<Vec<IncomingDatagram>> {
        Ok(self.table.get_mut(&stream)?.receive(most)?)
    }

    fn subscribe(&mut self, stream: Incoming) -> Result<Resource<DynPollable>> {
        subscribe(self.table, stream)
    }

    fn drop(&mut self, stream: Incoming) -> Result<()> {
        self.discard(stream)
    }
}

impl udp::HostOutgoingDatagramStream for WasiCtxView<'_> {
    fn check_send(&mut self, stream: Outgoing) -> SocketResult<u64> {
        Ok(self.table.get_mut(&stream)?.permit()?)
    }

    fn send(&mut self, stream: Outgoing, datagrams: Vec<OutgoingDatagram>) -> SocketResult<u64> {
        let count = datagrams.len();
        if count as u64 > MAX_DATAGRAMS {
            return Err(SocketError::trap(format_err!(
                "{count} datagrams were sent where `check-send` permits {MAX_DATAGRAMS}"
            )));
        }
        Ok(self.table.get_mut(&stream)?.send(datagrams)?)
    }

    fn subscribe(&mut self, stream: Outgoing) -> Result<Resource<DynPollable>> {
        subscribe(self.table, stream)
    }

    fn drop(&mut self, stream: Outgoing) -> Result<()> {
        self.discard(stream)
    }
}
