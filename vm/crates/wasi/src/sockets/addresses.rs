//! Translates addresses, for which each version of WASI has types of the same names.

/// The bindings' types must be in scope.
macro_rules! address_conversions {
    () => {
        use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

        use $crate::host::net::Family;

        impl From<Family> for IpAddressFamily {
            fn from(family: Family) -> Self {
                if family == Family::V4 { Self::Ipv4 } else { Self::Ipv6 }
            }
        }

        impl From<IpAddressFamily> for Family {
            fn from(family: IpAddressFamily) -> Self {
                if family == IpAddressFamily::Ipv4 { Self::V4 } else { Self::V6 }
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
                    SocketAddr::V4(address) => {
                        Self::Ipv4(Ipv4SocketAddress { port, address: address.ip().octets().into() })
                    }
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
    };
}
pub(crate) use address_conversions;
