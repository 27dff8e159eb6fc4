//! `wasi:sockets`.

mod connections;
pub(super) mod tcp;
pub(super) mod udp;

use mimeo_component::Accessor;
use mimeo_core::Result;

use super::bindings::sockets::ip_name_lookup;
use super::bindings::sockets::types::{
    self, ErrorCode, IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress,
};
use super::package;
use crate::host::Error;
use crate::host::net::NameError;
use crate::sockets::address_conversions;
use crate::{HasWasi, TrappableError, WasiCtxView};

/// Why a function of `wasi:sockets` failed.
pub type SocketError = TrappableError<ErrorCode>;
/// What a function of `wasi:sockets` gives.
pub type SocketResult<T> = Result<T, SocketError>;

package!(sockets: ip_name_lookup, types);

address_conversions!();

impl types::Host for WasiCtxView<'_> {
    fn convert_error_code(&mut self, error: SocketError) -> Result<ErrorCode> {
        error.downcast()
    }
}

impl From<ErrorCode> for SocketError {
    fn from(code: ErrorCode) -> Self {
        Self::code(code)
    }
}

impl From<Error> for SocketError {
    fn from(error: Error) -> Self {
        Self::code(error.into())
    }
}

impl From<Error> for ErrorCode {
    fn from(error: Error) -> Self {
        match error {
            Error::Access | Error::NotPermitted => Self::AccessDenied,
            Error::AddressInUse => Self::AddressInUse,
            Error::AddressNotAvailable => Self::AddressNotBindable,
            Error::Already | Error::NotConnected => Self::InvalidState,
            Error::ConnAborted => Self::ConnectionAborted,
            Error::ConnRefused => Self::ConnectionRefused,
            Error::ConnReset => Self::ConnectionReset,
            Error::FamilyNotSupported | Error::NotSupported | Error::NoSys => Self::NotSupported,
            Error::HostUnreachable | Error::NetworkUnreachable | Error::NetworkDown => Self::RemoteUnreachable,
            Error::Invalid => Self::InvalidArgument,
            Error::MessageSize => Self::DatagramTooLarge,
            Error::NoBuffers | Error::NoMemory => Self::OutOfMemory,
            Error::Pipe => Self::ConnectionBroken,
            Error::TimedOut => Self::Timeout,
            error => Self::Other(Some(mimeo_core::Error::from(error).to_string())),
        }
    }
}

impl ip_name_lookup::Host for WasiCtxView<'_> {}

impl<T> ip_name_lookup::HostWithStore<T> for HasWasi {
    async fn resolve_addresses(
        accessor: &Accessor<T, Self>,
        name: String,
    ) -> Result<Result<Vec<IpAddress>, ip_name_lookup::ErrorCode>> {
        let answer = async { accessor.with(|mut host| host.get().ctx.resolve(&name))?.await };
        Ok(answer.await.map(|found| found.into_iter().map(Into::into).collect()).map_err(|error| match error {
            NameError::NotGranted => ip_name_lookup::ErrorCode::PermanentResolverFailure,
            NameError::Malformed => ip_name_lookup::ErrorCode::InvalidArgument,
            NameError::Unknown => ip_name_lookup::ErrorCode::NameUnresolvable,
            NameError::TooManyLookups => ip_name_lookup::ErrorCode::TemporaryResolverFailure,
        }))
    }
}

/// Implements the getter and the setter of each option. Those of the buffers are the same for TCP and UDP.
macro_rules! options {
    (@each $resource:ty; $($get:ident, $set:ident: $type:ty = |$socket:ident, $value:ident| $read:expr, $write:expr;)*) => {$(
        fn $get(&mut self, socket: Resource<$resource>) -> SocketResult<$type> {
            let $socket = &self.table.get(&socket)?.socket;
            Ok($read?)
        }

        fn $set(&mut self, socket: Resource<$resource>, $value: $type) -> SocketResult<()> {
            let $socket = &self.table.get(&socket)?.socket;
            Ok($write?)
        }
    )*};
    ($resource:ty; $($get:ident, $set:ident: $type:ty = |$socket:ident, $value:ident| $read:expr, $write:expr;)*) => {
        fn get_address_family(&mut self, socket: Resource<$resource>) -> Result<IpAddressFamily> {
            Ok(self.table.get(&socket)?.socket.family().into())
        }

        fn drop(&mut self, socket: Resource<$resource>) -> Result<()> {
            self.discard(socket)
        }

        options! { @each $resource;
            get_receive_buffer_size, set_receive_buffer_size: u64 =
                |socket, size| socket.buffer_size(Direction::Read), socket.set_buffer_size(Direction::Read, size);
            get_send_buffer_size, set_send_buffer_size: u64 =
                |socket, size| socket.buffer_size(Direction::Write), socket.set_buffer_size(Direction::Write, size);
            $($get, $set: $type = |$socket, $value| $read, $write;)*
        }
    };
}
use options;
