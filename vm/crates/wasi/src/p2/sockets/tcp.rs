//! The states through which a TCP socket goes.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;

use super::later::Later;
use super::{SocketError, SocketResult};
use crate::host::net::{Connection, Socket};
use crate::host::{Allowance, Direction, Error, Event, Result, probe};
use crate::p2::bindings::sockets::network::ErrorCode;
use crate::p2::io::{MAX_TRANSFER, ready_by_event};
use crate::p2::{InputStream, OutputStream, StreamError, StreamResult};
use crate::sockets::{Addresses, SocketAddrUse};

const DEFAULT_BACKLOG: u64 = 128;
/// How many connections one call to `accept` turns away before it lets the guest go on.
const MAX_REFUSALS: usize = 64;

/// The resource `tcp-socket`.
pub struct TcpSocket {
    pub(super) socket: Arc<Socket>,
    addresses: Addresses,
    state: State,
    backlog: u64,
}

enum State {
    Unbound,
    Binding(Later<Result>),
    Bound,
    StartingToListen(Later<Result>),
    /// With the connection that is being vetted.
    Listening(Option<Later<Result<Socket>>>),
    /// With the attempt, if it had to wait for the embedder. Otherwise the kernel has it.
    Connecting(Option<Later<Result>>),
    Connected(Arc<Connection>),
    Closed,
}

ready_by_event!(TcpSocket, |tcp| match &mut tcp.state {
    State::Binding(later) | State::StartingToListen(later) | State::Connecting(Some(later)) => later.event(),
    State::Listening(Some(later)) => later.event(),
    State::Listening(None) => tcp.socket.event(Direction::Read),
    State::Connecting(None) => tcp.socket.event(Direction::Write),
    State::Unbound | State::Bound | State::Connected(_) | State::Closed => Event::Ready,
});

impl TcpSocket {
    pub(super) fn new(socket: Socket, addresses: Addresses) -> Self {
        Self { socket: Arc::new(socket), addresses, state: State::Unbound, backlog: DEFAULT_BACKLOG }
    }

    fn wrong_state(&self) -> SocketError {
        match self.state {
            State::Binding(_) | State::StartingToListen(_) | State::Connecting(_) => {
                ErrorCode::ConcurrencyConflict.into()
            }
            _ => ErrorCode::InvalidState.into(),
        }
    }

    /// What an operation that may outlive this call needs.
    fn share(&self) -> (Arc<Socket>, Addresses) {
        (Arc::clone(&self.socket), self.addresses.clone())
    }

    pub(super) fn start_bind(&mut self, address: SocketAddr) -> SocketResult<()> {
        let State::Unbound = self.state else { return Err(self.wrong_state()) };
        self.socket.check_local(address)?;
        let (socket, addresses) = self.share();
        let bind =
            async move { addresses.vet(address, SocketAddrUse::TcpBind).await.and_then(|()| socket.bind(address)) };
        self.state = State::Binding(Later::start(bind).unless_failed()?);
        Ok(())
    }

    pub(super) fn finish_bind(&mut self) -> SocketResult<()> {
        let State::Binding(bind) = &mut self.state else { return Err(ErrorCode::NotInProgress.into()) };
        let outcome = bind.take().ok_or(ErrorCode::WouldBlock)?;
        self.state = if outcome.is_ok() { State::Bound } else { State::Unbound };
        Ok(outcome?)
    }

    pub(super) fn start_listen(&mut self) -> SocketResult<()> {
        let State::Bound = self.state else { return Err(self.wrong_state()) };
        let ((socket, addresses), backlog) = (self.share(), self.backlog);
        let listen = async move {
            addresses.vet(socket.local_address()?, SocketAddrUse::TcpListen).await?;
            socket.listen(backlog)
        };
        self.state = State::Closed;
        self.state = State::StartingToListen(Later::start(listen).unless_failed()?);
        Ok(())
    }

    pub(super) fn finish_listen(&mut self) -> SocketResult<()> {
        let State::StartingToListen(listen) = &mut self.state else { return Err(ErrorCode::NotInProgress.into()) };
        let outcome = listen.take().ok_or(ErrorCode::WouldBlock)?;
        self.state = if outcome.is_ok() { State::Listening(None) } else { State::Closed };
        Ok(outcome?)
    }

    pub(super) fn is_listening(&self) -> bool {
        matches!(self.state, State::Listening(_))
    }

    pub(super) fn set_backlog(&mut self, size: u64) -> SocketResult<()> {
        match self.state {
            _ if size == 0 => return Err(ErrorCode::InvalidArgument.into()),
            State::Unbound | State::Binding(_) | State::Bound => {}
            State::Listening(_) => self.socket.listen(size)?,
            _ => return Err(ErrorCode::InvalidState.into()),
        }
        self.backlog = size;
        Ok(())
    }

    pub(super) fn accept(&mut self, open_files: &Allowance) -> SocketResult<(Self, Arc<Connection>)> {
        let State::Listening(vetted) = &mut self.state else { return Err(ErrorCode::InvalidState.into()) };
        for _ in 0..MAX_REFUSALS {
            let candidate = match vetted {
                Some(candidate) => candidate,
                None => {
                    let ((socket, peer), addresses) = (self.socket.accept(open_files)?, self.addresses.clone());
                    let vet = async move { addresses.vet(peer, SocketAddrUse::TcpAccept).await.map(|()| socket) };
                    vetted.insert(Later::start(vet))
                }
            };
            let verdict = candidate.take().ok_or(ErrorCode::WouldBlock)?;
            *vetted = None;
            if let Ok(socket) = verdict {
                let mut accepted = Self::new(socket, self.addresses.clone());
                let connection = accepted.connected();
                return Ok((accepted, connection));
            }
        }
        Err(ErrorCode::WouldBlock.into())
    }

    pub(super) fn start_connect(&mut self, address: SocketAddr) -> SocketResult<()> {
        let (State::Unbound | State::Bound) = self.state else { return Err(self.wrong_state()) };
        self.socket.check_remote(address)?;
        let binds = matches!(std::mem::replace(&mut self.state, State::Closed), State::Unbound);
        let (socket, addresses) = self.share();
        let start = async move {
            if binds {
                addresses.vet(socket.family().any_address(), SocketAddrUse::TcpBind).await?;
            }
            addresses.vet(address, SocketAddrUse::TcpConnect).await?;
            socket.start_connecting(address)
        };
        self.state = State::Connecting(match Later::start(start).unless_failed()? {
            Later::Done(_) => None,
            Later::Pending(start) => {
                let socket = Arc::clone(&self.socket);
                Some(Later::start(async move {
                    start.await?;
                    socket.event(Direction::Write).occur().await;
                    Ok(())
                }))
            }
        });
        Ok(())
    }

    pub(super) fn finish_connect(&mut self) -> SocketResult<Arc<Connection>> {
        let outcome = match &mut self.state {
            State::Connecting(Some(attempt)) => attempt.take(),
            State::Connecting(None) => probe(&mut [self.socket.event(Direction::Write)])?.then_some(Ok(())),
            _ => return Err(ErrorCode::NotInProgress.into()),
        };
        let outcome = outcome.ok_or(ErrorCode::WouldBlock)?;
        self.state = State::Closed;
        outcome.and_then(|()| self.socket.take_error())?;
        Ok(self.connected())
    }

    fn connected(&mut self) -> Arc<Connection> {
        let connection = Connection::new(Arc::clone(&self.socket));
        self.state = State::Connected(Arc::clone(&connection));
        connection
    }

    pub(super) fn connection(&self) -> Result<&Connection> {
        if let State::Connected(connection) = &self.state { Ok(connection) } else { Err(Error::NotConnected) }
    }

    pub(super) fn local_address(&self) -> SocketResult<SocketAddr> {
        match self.state {
            State::Unbound | State::Binding(_) | State::Closed => Err(ErrorCode::InvalidState.into()),
            _ => Ok(self.socket.local_address()?),
        }
    }

    pub(super) fn remote_address(&self) -> SocketResult<SocketAddr> {
        Ok(self.connection()?.socket.remote_address()?)
    }
}

/// One direction of a connection.
pub(super) struct TcpStream(pub Arc<Connection>, pub Direction);

ready_by_event!(TcpStream, |stream| stream.0.event(stream.1));

impl InputStream for TcpStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.0.receive(size.min(MAX_TRANSFER))?.map(Bytes::from).ok_or(StreamError::Closed)
    }
}

impl OutputStream for TcpStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(if self.0.can_send()? { MAX_TRANSFER } else { 0 })
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("more was written than `check-write` permits"));
        }
        if bytes.is_empty() { Ok(()) } else { Ok(self.0.send(bytes)?) }
    }

    /// What has been written is on its way already.
    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }
}
