//! A UDP socket, and its streams of datagrams. Each datagram is vetted.

use std::net::SocketAddr;
use std::sync::Arc;

use super::SocketResult;
use super::later::Later;
use crate::host::net::{MAX_DATAGRAM, Socket};
use crate::host::{Direction, Error, Event, Result, probe};
use crate::p2::bindings::sockets::network::ErrorCode;
use crate::p2::bindings::sockets::udp::{IncomingDatagram, OutgoingDatagram};
use crate::p2::io::ready_by_event;
use crate::sockets::{Addresses, SocketAddrUse};

/// The most datagrams that one call takes from the system or gives to it.
pub(super) const MAX_DATAGRAMS: u64 = 16;

/// How many streams one socket may have. Only its latest two are meant to be used, and each may hold a datagram.
const MAX_STREAMS: usize = 16;

/// The resource `udp-socket`.
pub struct UdpSocket {
    /// Each stream has a share, which is how they are counted.
    streams: Arc<()>,
    pub(super) socket: Arc<Socket>,
    addresses: Addresses,
    state: State,
}

enum State {
    Unbound,
    Binding(Later<Result>),
    Bound { peer: Option<SocketAddr> },
}

/// What a stream knows of its socket.
#[derive(Clone)]
struct Endpoint {
    socket: Arc<Socket>,
    addresses: Addresses,
    peer: Option<SocketAddr>,
    _share: Arc<()>,
}

/// The resource `incoming-datagram-stream`.
pub struct IncomingDatagrams {
    endpoint: Endpoint,
    /// The datagram that is being vetted, which is `None` if it is refused; or an error that has yet to be reported.
    next: Option<Later<Result<Option<IncomingDatagram>>>>,
}

/// The resource `outgoing-datagram-stream`.
pub struct OutgoingDatagrams {
    endpoint: Endpoint,
    /// A datagram that counts as sent, and waits for the embedder's verdict.
    sending: Option<Later<Result>>,
}

ready_by_event!(UdpSocket, |udp| if let State::Binding(bind) = &mut udp.state { bind.event() } else { Event::Ready });

ready_by_event!(IncomingDatagrams, |stream| match &mut stream.next {
    Some(next) => next.event(),
    None => stream.endpoint.socket.event(Direction::Read),
});

ready_by_event!(OutgoingDatagrams, |stream| match &mut stream.sending {
    Some(sending) => sending.event(),
    None => stream.endpoint.socket.event(Direction::Write),
});

impl UdpSocket {
    pub(super) fn new(socket: Socket, addresses: Addresses) -> Self {
        Self { streams: Arc::default(), socket: Arc::new(socket), addresses, state: State::Unbound }
    }

    pub(super) fn start_bind(&mut self, address: SocketAddr) -> SocketResult<()> {
        match self.state {
            State::Unbound => self.socket.check_local(address)?,
            State::Binding(_) => return Err(ErrorCode::ConcurrencyConflict.into()),
            State::Bound { .. } => return Err(ErrorCode::InvalidState.into()),
        }
        let (socket, addresses) = (Arc::clone(&self.socket), self.addresses.clone());
        let bind =
            async move { addresses.vet(address, SocketAddrUse::UdpBind).await.and_then(|()| socket.bind(address)) };
        self.state = State::Binding(Later::start(bind).unless_failed()?);
        Ok(())
    }

    pub(super) fn finish_bind(&mut self) -> SocketResult<()> {
        let State::Binding(bind) = &mut self.state else { return Err(ErrorCode::NotInProgress.into()) };
        let outcome = bind.take().ok_or(ErrorCode::WouldBlock)?;
        self.state = if outcome.is_ok() { State::Bound { peer: None } } else { State::Unbound };
        Ok(outcome?)
    }

    pub(super) fn streams(
        &mut self,
        wanted: Option<SocketAddr>,
    ) -> SocketResult<(IncomingDatagrams, OutgoingDatagrams)> {
        let State::Bound { peer } = &mut self.state else { return Err(ErrorCode::InvalidState.into()) };
        if Arc::strong_count(&self.streams) + 1 > MAX_STREAMS {
            return Err(ErrorCode::OutOfMemory.into());
        }
        if let Some(address) = wanted {
            self.socket.check_remote(address)?;
            // Connecting sends nothing, so a verdict that takes time is left to the first datagram.
            let addresses = self.addresses.clone();
            Later::start(async move { addresses.vet(address, SocketAddrUse::UdpSend).await }).unless_failed()?;
        }
        if peer.take().is_some() {
            self.socket.disconnect()?;
        }
        wanted.map_or(Ok(()), |address| self.socket.start_connecting(address))?;
        *peer = wanted;
        let endpoint = Endpoint {
            socket: Arc::clone(&self.socket),
            addresses: self.addresses.clone(),
            peer: wanted,
            _share: Arc::clone(&self.streams),
        };
        Ok((
            IncomingDatagrams { endpoint: endpoint.clone(), next: None },
            OutgoingDatagrams { endpoint, sending: None },
        ))
    }

    pub(super) fn local_address(&self) -> SocketResult<SocketAddr> {
        let State::Bound { .. } = self.state else { return Err(ErrorCode::InvalidState.into()) };
        Ok(self.socket.local_address()?)
    }

    pub(super) fn remote_address(&self) -> SocketResult<SocketAddr> {
        if let State::Bound { peer: Some(peer) } = self.state { Ok(peer) } else { Err(ErrorCode::InvalidState.into()) }
    }
}

impl Endpoint {
    fn receive(&self) -> Later<Result<Option<IncomingDatagram>>> {
        let (received, Self { addresses, peer, .. }) = (self.socket.receive_datagram(), self.clone());
        Later::start(async move {
            let (data, sender) = received?;
            // One from a stranger may have been queued before the socket was connected.
            let is_wanted = peer.is_none_or(|peer| (peer.ip(), peer.port()) == (sender.ip(), sender.port()))
                && addresses.vet(sender, SocketAddrUse::UdpReceive).await.is_ok();
            Ok(is_wanted.then(|| IncomingDatagram { data, remote_address: sender.into() }))
        })
    }

    fn send(&self, OutgoingDatagram { data, remote_address }: OutgoingDatagram) -> Result<Later<Result>> {
        let Self { socket, addresses, peer, .. } = self.clone();
        let address = remote_address.map(SocketAddr::from).or(peer).ok_or(Error::Invalid)?;
        socket.check_remote(address)?;
        if peer.is_some_and(|peer| peer != address) {
            return Err(Error::Invalid);
        }
        // It may be kept until the embedder has answered.
        if data.len() > MAX_DATAGRAM {
            return Err(Error::MessageSize);
        }
        let send = async move {
            addresses.vet(address, SocketAddrUse::UdpSend).await?;
            // The socket may have been connected elsewhere since this stream was made.
            let is_connected = peer.is_some() && socket.remote_address() == Ok(address);
            socket.send_datagram(&data, (!is_connected).then_some(address))
        };
        Later::start(send).unless_failed()
    }
}

impl IncomingDatagrams {
    pub(super) fn receive(&mut self, most: u64) -> Result<Vec<IncomingDatagram>> {
        let mut datagrams = Vec::new();
        for _ in 0..most.min(MAX_DATAGRAMS) {
            let Some(outcome) = self.next.get_or_insert_with(|| self.endpoint.receive()).take() else { break };
            self.next = None;
            match outcome {
                Ok(datagram) => datagrams.extend(datagram),
                Err(Error::Again) => break,
                Err(error) if datagrams.is_empty() => return Err(error),
                Err(error) => {
                    self.next = Some(Later::Done(Some(Err(error))));
                    break;
                }
            }
        }
        Ok(datagrams)
    }
}

impl OutgoingDatagrams {
    /// Whether no datagram waits for a verdict.
    fn is_idle(&mut self) -> Result<bool> {
        let Some(sending) = &mut self.sending else { return Ok(true) };
        let Some(outcome) = sending.take() else { return Ok(false) };
        self.sending = None;
        // With the system's buffer full, it is lost as it could be anywhere on its way.
        outcome.or_else(|error| if error == Error::Again { Ok(()) } else { Err(error) }).map(|()| true)
    }

    pub(super) fn permit(&mut self) -> Result<u64> {
        let is_ready = self.is_idle()? && probe(&mut [self.endpoint.socket.event(Direction::Write)])?;
        Ok(if is_ready { MAX_DATAGRAMS } else { 0 })
    }

    pub(super) fn send(&mut self, datagrams: Vec<OutgoingDatagram>) -> Result<u64> {
        if !self.is_idle()? {
            return Ok(0);
        }
        let mut count = 0;
        for datagram in datagrams {
            match self.endpoint.send(datagram) {
                Ok(Later::Done(_)) => count += 1,
                Ok(sending) => {
                    self.sending = Some(sending);
                    return Ok(count + 1);
                }
                Err(error) if count == 0 && error != Error::Again => return Err(error),
                Err(_) => break,
            }
        }
        Ok(count)
    }
}
