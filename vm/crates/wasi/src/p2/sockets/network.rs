//! Translates between the host layer's terms and those of `wasi:sockets/network`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use mimeo_component::Resource;
use mimeo_core::Result;

use crate::host::Error;
use crate::host::net::{Family, Protocol, Socket};
use crate::p2::bindings::sockets::instance_network;
use crate::p2::bindings::sockets::network::{
    self, ErrorCode, IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress,
};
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
}

impl network::HostNetwork for WasiCtxView<'_> {
    fn drop(&mut self, network: Resource<Network>) -> Result<()> {
        self.discard(network)
    }
}

impl WasiCtxView<'_> {
    pub(super) fn new_socket(&self, family: IpAddressFamily, protocol: Protocol) -> SocketResult<Socket> {
        let is_allowed = if protocol == Protocol::Tcp { self.ctx.network.tcp } else { self.ctx.network.udp };
        if !is_allowed {
            return Err(ErrorCode::AccessDenied.into());
        }
        let family = if family == IpAddressFamily::Ipv4 { Family::V4 } else { Family::V6 };
        Ok(Socket::new(family, protocol, &self.ctx.open_files)?)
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

impl From<Family> for IpAddressFamily {
    fn from(family: Family) -> Self {
        if family == Family::V4 { Self::Ipv4 } else { Self::Ipv6 }
    }
}

impl From<IpAddr> for IpAddress {
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::Ipv4(address.octets().into()),
            IpAddr::V6(address) => Self::Ipv6(address.segments().into()),
        }
    }
}

impl From<SocketAddr> for IpSocketAddress {
    fn from(address: SocketAddr) -> Self {
        let port = address.port();
        match address {
            SocketAddr::V4(address) => Self::Ipv4(Ipv4SocketAddress { port, address: address.ip().octets().into() }),
            SocketAddr::V6(address) => Self::Ipv6(Ipv6SocketAddress {
                port,
                flow_info: address.flowinfo(),
                address: address.ip().segments().into(),
                scope_id: address.scope_id(),
            }),
        }
    }
}

impl From<IpSocketAddress> for SocketAddr {
    fn from(address: IpSocketAddress) -> Self {
        match address {
            IpSocketAddress::Ipv4(Ipv4SocketAddress { port, address }) => {
                (Ipv4Addr::from_octets(address.into()), port).into()
            }
            IpSocketAddress::Ipv6(Ipv6SocketAddress { port, flow_info, address, scope_id }) => {
                SocketAddrV6::new(Ipv6Addr::from_segments(address.into()), port, flow_info, scope_id).into()
            }
        }
    }
}
