//! The resource `tcp-socket`.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use mimeo_component::{Access, Accessor, Resource, StreamReader};
use mimeo_core::Result;

use super::connections::{Half, Incoming};
use super::{SocketError, SocketResult, options};
use crate::host::net::{Protocol, Socket, Watched};
use crate::host::{self, Direction, Error};
use crate::p3::bindings::sockets::types::{self, ErrorCode, IpAddressFamily, IpSocketAddress};
use crate::p3::pipes::{Ending, read_from, write_to};
use crate::sockets::SocketAddrUse;
use crate::{HasWasi, WasiCtxView};

const DEFAULT_BACKLOG: u64 = 128;

type Tcp = Resource<TcpSocket>;

/// The resource `tcp-socket`. Its streams keep the connection open after it has been dropped.
pub struct TcpSocket {
    socket: Arc<Watched>,
    state: State,
    backlog: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unbound,
    Bound,
    Listening,
    /// It stays so if the guest cancels the call.
    Connecting,
    /// Each direction has one stream.
    Connected {
        has_received: bool,
        has_sent: bool,
    },
    Closed,
}

impl State {
    const CONNECTED: Self = Self::Connected { has_received: false, has_sent: false };
}

impl TcpSocket {
    fn new(socket: Socket, state: State) -> Self {
        Self { socket: Arc::new(socket.into()), state, backlog: DEFAULT_BACKLOG }
    }

    pub(super) fn accepted(socket: Socket) -> Self {
        Self::new(socket, State::CONNECTED)
    }

    fn half(&mut self, direction: Direction) -> host::Result<Half> {
        let State::Connected { has_received, has_sent } = &mut self.state else { return Err(Error::NotConnected) };
        let is_taken = mem::replace(if direction == Direction::Read { has_received } else { has_sent }, true);
        if is_taken { Err(Error::Already) } else { Ok(Half(Arc::clone(&self.socket), direction)) }
    }

    /// Whether it has yet to be bound, if it can still listen or connect.
    fn needs_binding(&self) -> SocketResult<bool> {
        match self.state {
            State::Unbound | State::Bound => Ok(self.state == State::Unbound),
            _ => Err(ErrorCode::InvalidState.into()),
        }
    }
}

impl types::HostTcpSocket for WasiCtxView<'_> {
    fn create(&mut self, family: IpAddressFamily) -> SocketResult<Tcp> {
        Ok(self.table.push(TcpSocket::new(self.ctx.new_socket(family.into(), Protocol::Tcp)?, State::Unbound))?)
    }

    async fn bind(&mut self, socket: Tcp, address: IpSocketAddress) -> SocketResult<()> {
        let (tcp, address) = (self.table.get_mut(&socket)?, address.into());
        if !tcp.needs_binding()? {
            return Err(ErrorCode::InvalidState.into());
        }
        tcp.socket.check_local(address)?;
        self.ctx.network.addresses.vet(address, SocketAddrUse::TcpBind).await?;
        tcp.socket.bind(address)?;
        tcp.state = State::Bound;
        Ok(())
    }

    fn get_is_listening(&mut self, socket: Tcp) -> Result<bool> {
        Ok(self.table.get(&socket)?.state == State::Listening)
    }

    fn set_listen_backlog_size(&mut self, socket: Tcp, size: u64) -> SocketResult<()> {
        let tcp = self.table.get_mut(&socket)?;
        match tcp.state {
            _ if size == 0 => return Err(ErrorCode::InvalidArgument.into()),
            State::Listening => tcp.socket.listen(size)?,
            _ => _ = tcp.needs_binding()?,
        }
        tcp.backlog = size;
        Ok(())
    }

    fn get_local_address(&mut self, socket: Tcp) -> SocketResult<IpSocketAddress> {
        let tcp = self.table.get(&socket)?;
        let address =
            Some(tcp.socket.local_address()?).filter(|address| address.port() != 0 && tcp.state != State::Closed);
        Ok(address.ok_or(ErrorCode::InvalidState)?.into())
    }

    fn get_remote_address(&mut self, socket: Tcp) -> SocketResult<IpSocketAddress> {
        let tcp = self.table.get(&socket)?;
        let State::Connected { .. } = tcp.state else { return Err(ErrorCode::InvalidState.into()) };
        Ok(tcp.socket.remote_address()?.into())
    }

    options! { TcpSocket;
        get_hop_limit, set_hop_limit: u8 = |socket, hops| socket.hop_limit(), socket.set_hop_limit(hops);
        get_keep_alive_enabled, set_keep_alive_enabled: bool =
            |socket, enable| socket.keeps_alive(), socket.set_keeps_alive(enable);
        get_keep_alive_count, set_keep_alive_count: u32 =
            |socket, count| socket.keep_alive_count(), socket.set_keep_alive_count(count);
        get_keep_alive_idle_time, set_keep_alive_idle_time: u64 = |socket, time|
            socket.keep_alive_idle_time().map(nanoseconds), socket.set_keep_alive_idle_time(Duration::from_nanos(time));
        get_keep_alive_interval, set_keep_alive_interval: u64 = |socket, time|
            socket.keep_alive_interval().map(nanoseconds), socket.set_keep_alive_interval(Duration::from_nanos(time));
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl<T: Send> types::HostTcpSocketWithStore<T> for HasWasi {
    async fn connect(accessor: &Accessor<T, Self>, resource: Tcp, address: IpSocketAddress) -> SocketResult<()> {
        let address = address.into();
        let (socket, binds, addresses) = accessor.with(|mut host| {
            let view = host.get();
            let tcp = view.table.get_mut(&resource)?;
            let binds = tcp.needs_binding()?;
            tcp.socket.check_remote(address)?;
            tcp.state = State::Connecting;
            SocketResult::Ok((Arc::clone(&tcp.socket), binds, view.ctx.network.addresses.clone()))
        })?;
        let attempt = async {
            if binds {
                addresses.vet(socket.family().any_address(), SocketAddrUse::TcpBind).await?;
            }
            addresses.vet(address, SocketAddrUse::TcpConnect).await?;
            socket.start_connecting(address)?;
            socket.event(Direction::Write).occur().await;
            socket.take_error()
        };
        let outcome = attempt.await;
        accessor.with(|mut host| {
            host.get().table.get_mut(&resource)?.state = if outcome.is_ok() { State::CONNECTED } else { State::Closed };
            Ok(outcome?)
        })
    }

    async fn listen(mut host: Access<'_, T, Self>, socket: Tcp) -> SocketResult<StreamReader<Tcp>> {
        let (getter, view) = (host.getter(), host.get());
        let (tcp, addresses) = (view.table.get_mut(&socket)?, view.ctx.network.addresses.clone());
        if tcp.needs_binding()? {
            let address = tcp.socket.family().any_address();
            addresses.vet(address, SocketAddrUse::TcpBind).await?;
            tcp.socket.bind(address)?;
        }
        tcp.state = State::Closed;
        addresses.vet(tcp.socket.local_address()?, SocketAddrUse::TcpListen).await?;
        tcp.socket.listen(tcp.backlog)?;
        tcp.state = State::Listening;
        let incoming = Incoming::new(Arc::clone(&tcp.socket), view.ctx, getter);
        StreamReader::new(host, incoming).map_err(SocketError::trap)
    }

    fn receive(mut host: Access<'_, T, Self>, socket: Tcp) -> Result<(StreamReader<u8>, Ending<ErrorCode>)> {
        let half = host.get().table.get_mut(&socket)?.half(Direction::Read);
        read_from(host, half)
    }

    fn send(mut host: Access<'_, T, Self>, socket: Tcp, data: StreamReader<u8>) -> Result<Ending<ErrorCode>> {
        let half = host.get().table.get_mut(&socket)?.half(Direction::Write);
        write_to(host, data, half)
    }
}
