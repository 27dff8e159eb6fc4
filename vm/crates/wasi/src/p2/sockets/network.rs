//! Translates between the host layer's terms and those of `wasi:sockets/network`.

use mimeo_component::Resource;
use mimeo_core::Result;

use crate::host::{Error, Failure};
use crate::p2::IoError;
use crate::p2::bindings::sockets::instance_network;
use crate::p2::bindings::sockets::network::{
    self, ErrorCode, IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress,
};
use crate::sockets::address_conversions;
use crate::{TrappableError, WasiCtxView};

/// A guest has one network, and its context says what it may do there.
pub struct Network;

/// Why a function of `wasi:sockets` failed.
pub type SocketError = TrappableError<ErrorCode>;
/// What a function of `wasi:sockets` gives.
pub type SocketResult<T> = std::result::Result<T, SocketError>;

impl instance_network::Host for WasiCtxView<'_> {
    fn instance_network(&mut self) -> Result<Resource<Network>> {
        Ok(self.table.push(Network)?)
    }
}

impl network::Host for WasiCtxView<'_> {
    fn convert_error_code(&mut self, error: SocketError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn network_error_code(&mut self, error: Resource<IoError>) -> Result<Option<ErrorCode>> {
        self.table.get(&error)?.downcast_ref().map(|&Failure(error)| SocketError::from(error).downcast()).transpose()
    }
}

impl network::HostNetwork for WasiCtxView<'_> {
    fn drop(&mut self, network: Resource<Network>) -> Result<()> {
        self.discard(network)
    }
}

impl From<ErrorCode> for SocketError {
    fn from(code: ErrorCode) -> Self {
        Self::code(code)
    }
}

impl From<Error> for SocketError {
    fn from(error: Error) -> Self {
        Self::code(match error {
            Error::Access | Error::NotPermitted => ErrorCode::AccessDenied,
            Error::AddressInUse => ErrorCode::AddressInUse,
            Error::AddressNotAvailable => ErrorCode::AddressNotBindable,
            Error::Again | Error::InProgress => ErrorCode::WouldBlock,
            Error::Already => ErrorCode::ConcurrencyConflict,
            Error::ConnAborted => ErrorCode::ConnectionAborted,
            Error::ConnRefused => ErrorCode::ConnectionRefused,
            Error::ConnReset | Error::Pipe => ErrorCode::ConnectionReset,
            Error::FamilyNotSupported | Error::NotSupported | Error::NoSys => ErrorCode::NotSupported,
            Error::HostUnreachable | Error::NetworkUnreachable | Error::NetworkDown => ErrorCode::RemoteUnreachable,
            Error::Invalid => ErrorCode::InvalidArgument,
            Error::MessageSize => ErrorCode::DatagramTooLarge,
            Error::NoBuffers | Error::NoMemory => ErrorCode::OutOfMemory,
            Error::NotConnected => ErrorCode::InvalidState,
            Error::TimedOut => ErrorCode::Timeout,
            Error::TooManyFiles | Error::FileTableFull => ErrorCode::NewSocketLimit,
            _ => ErrorCode::Unknown,
        })
    }
}

address_conversions!();
