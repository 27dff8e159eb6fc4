//! The functions of `wasi:sockets/tcp`.

use std::sync::Arc;
use std::time::Duration;

use mimeo_component::Resource;
use mimeo_core::Result;

use super::tcp::TcpStream;
use super::{Network, SocketResult, TcpSocket, common_methods};
use crate::WasiCtxView;
use crate::host::Direction;
use crate::host::net::{Connection, Protocol};
use crate::p2::bindings::sockets::network::{IpAddressFamily, IpSocketAddress};
use crate::p2::bindings::sockets::tcp::{self, ShutdownType};
use crate::p2::bindings::sockets::tcp_create_socket;
use crate::p2::{DynInputStream, DynOutputStream, DynPollable, subscribe};

type Tcp = Resource<TcpSocket>;
type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;

impl tcp_create_socket::Host for WasiCtxView<'_> {
    fn create_tcp_socket(&mut self, family: IpAddressFamily) -> SocketResult<Tcp> {
        let socket =
            TcpSocket::new(self.ctx.new_socket(family.into(), Protocol::Tcp)?, self.ctx.network.addresses.clone());
        Ok(self.table.push(socket)?)
    }
}

impl WasiCtxView<'_> {
    fn streams(&mut self, connection: Arc<Connection>) -> SocketResult<(Input, Output)> {
        let input: DynInputStream = Box::new(TcpStream(Arc::clone(&connection), Direction::Read));
        let output: DynOutputStream = Box::new(TcpStream(connection, Direction::Write));
        Ok((self.table.push(input)?, self.table.push(output)?))
    }
}

impl tcp::Host for WasiCtxView<'_> {}

impl tcp::HostTcpSocket for WasiCtxView<'_> {
    common_methods!(TcpSocket);

    fn start_listen(&mut self, socket: Tcp) -> SocketResult<()> {
        self.table.get_mut(&socket)?.start_listen()
    }

    fn finish_listen(&mut self, socket: Tcp) -> SocketResult<()> {
        self.table.get_mut(&socket)?.finish_listen()
    }

    fn is_listening(&mut self, socket: Tcp) -> Result<bool> {
        Ok(self.table.get(&socket)?.is_listening())
    }

    fn set_listen_backlog_size(&mut self, socket: Tcp, size: u64) -> SocketResult<()> {
        self.table.get_mut(&socket)?.set_backlog(size)
    }

    fn accept(&mut self, socket: Tcp) -> SocketResult<(Tcp, Input, Output)> {
        let (accepted, connection) = self.table.get_mut(&socket)?.accept(&self.ctx.open_files)?;
        let (input, output) = self.streams(connection)?;
        Ok((self.table.push(accepted)?, input, output))
    }

    fn start_connect(&mut self, socket: Tcp, _: Resource<Network>, address: IpSocketAddress) -> SocketResult<()> {
        self.table.get_mut(&socket)?.start_connect(address.into())
    }

    fn finish_connect(&mut self, socket: Tcp) -> SocketResult<(Input, Output)> {
        let connection = self.table.get_mut(&socket)?.finish_connect()?;
        self.streams(connection)
    }

    fn shutdown(&mut self, socket: Tcp, which: ShutdownType) -> SocketResult<()> {
        let connection = self.table.get(&socket)?.connection()?;
        if which != ShutdownType::Send {
            connection.shut_down(Direction::Read);
        }
        if which != ShutdownType::Receive {
            connection.shut_down(Direction::Write);
        }
        Ok(())
    }

    fn hop_limit(&mut self, socket: Tcp) -> SocketResult<u8> {
        Ok(self.table.get(&socket)?.socket.hop_limit()?)
    }

    fn set_hop_limit(&mut self, socket: Tcp, hops: u8) -> SocketResult<()> {
        Ok(self.table.get(&socket)?.socket.set_hop_limit(hops)?)
    }

    fn keep_alive_enabled(&mut self, socket: Tcp) -> SocketResult<bool> {
        Ok(self.table.get(&socket)?.socket.keeps_alive()?)
    }

    fn set_keep_alive_enabled(&mut self, socket: Tcp, enable: bool) -> SocketResult<()> {
        Ok(self.table.get(&socket)?.socket.set_keeps_alive(enable)?)
    }

    fn keep_alive_count(&mut self, socket: Tcp) -> SocketResult<u32> {
        Ok(self.table.get(&socket)?.socket.keep_alive_count()?)
    }

    fn set_keep_alive_count(&mut self, socket: Tcp, count: u32) -> SocketResult<()> {
        Ok(self.table.get(&socket)?.socket.set_keep_alive_count(count)?)
    }

    fn keep_alive_idle_time(&mut self, socket: Tcp) -> SocketResult<u64> {
        Ok(self.table.get(&socket)?.socket.keep_alive_idle_time()?.as_nanos() as u64)
    }

    fn set_keep_alive_idle_time(&mut self, socket: Tcp, time: u64) -> SocketResult<()> {
        Ok(self.table.get(&socket)?.socket.set_keep_alive_idle_time(Duration::from_nanos(time))?)
    }

    fn keep_alive_interval(&mut self, socket: Tcp) -> SocketResult<u64> {
        Ok(self.table.get(&socket)?.socket.keep_alive_interval()?.as_nanos() as u64)
    }

    fn set_keep_alive_interval(&mut self, socket: Tcp, time: u64) -> SocketResult<()> {
        Ok(self.table.get(&socket)?.socket.set_keep_alive_interval(Duration::from_nanos(time))?)
    }
}
