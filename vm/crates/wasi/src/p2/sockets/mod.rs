//! `wasi:sockets`.

mod later;
mod lookup;
mod network;
mod tcp;
mod tcp_calls;
mod udp;
mod udp_calls;

pub use self::lookup::Lookup;
pub use self::network::{Network, SocketError, SocketResult};
pub use self::tcp::TcpSocket;
pub use self::udp::{IncomingDatagrams, OutgoingDatagrams, UdpSocket};

/// Implements the methods that TCP and UDP sockets have in common.
macro_rules! common_methods {
    ($socket:ty) => {
        fn address_family(&mut self, socket: Resource<$socket>) -> Result<IpAddressFamily> {
            Ok(self.table.get(&socket)?.socket.family().into())
        }

        fn start_bind(
            &mut self,
            socket: Resource<$socket>,
            _: Resource<Network>,
            address: IpSocketAddress,
        ) -> SocketResult<()> {
            self.table.get_mut(&socket)?.start_bind(address.into())
        }

        fn finish_bind(&mut self, socket: Resource<$socket>) -> SocketResult<()> {
            self.table.get_mut(&socket)?.finish_bind()
        }

        fn local_address(&mut self, socket: Resource<$socket>) -> SocketResult<IpSocketAddress> {
            Ok(self.table.get(&socket)?.local_address()?.into())
        }

        fn remote_address(&mut self, socket: Resource<$socket>) -> SocketResult<IpSocketAddress> {
            Ok(self.table.get(&socket)?.remote_address()?.into())
        }

        fn receive_buffer_size(&mut self, socket: Resource<$socket>) -> SocketResult<u64> {
            Ok(self.table.get(&socket)?.socket.buffer_size(Direction::Read)?)
        }

        fn set_receive_buffer_size(&mut self, socket: Resource<$socket>, size: u64) -> SocketResult<()> {
            Ok(self.table.get(&socket)?.socket.set_buffer_size(Direction::Read, size)?)
        }

        fn send_buffer_size(&mut self, socket: Resource<$socket>) -> SocketResult<u64> {
            Ok(self.table.get(&socket)?.socket.buffer_size(Direction::Write)?)
        }

        fn set_send_buffer_size(&mut self, socket: Resource<$socket>, size: u64) -> SocketResult<()> {
            Ok(self.table.get(&socket)?.socket.set_buffer_size(Direction::Write, size)?)
        }

        fn subscribe(&mut self, socket: Resource<$socket>) -> Result<Resource<DynPollable>> {
            subscribe(self.table, socket)
        }

        fn drop(&mut self, socket: Resource<$socket>) -> Result<()> {
            self.discard(socket)
        }
    };
}
use common_methods;
