//! A TCP or UDP socket that never blocks, and behaves alike on every system.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::net::{RecvFlags, SendFlags, sockopt};
use socket2::{Domain, SockAddr, Type};

use crate::host::{Allowance, Direction, Error, Event, Permit, Result};

/// The longest time, in seconds, and the most probes that Linux takes for keeping a connection alive.
const KEEP_ALIVE_LIMITS: (u64, u32) = (i16::MAX as u64, i8::MAX as u32);
pub(crate) const MAX_DATAGRAM: usize = u16::MAX as usize;
/// Linux doubles the size that a buffer is given, to make room for its own records.
const BUFFER_OVERHEAD: usize = if cfg!(target_os = "linux") { 2 } else { 1 };
/// Apple's systems have an option of the socket for this, which socket2 sets.
const NO_SIGNAL: SendFlags = cfg_select! {
    target_vendor = "apple" => { SendFlags::empty() }
    _ => { SendFlags::NOSIGNAL }
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    V4,
    V6,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Tcp,
    Udp,
}

pub(crate) struct Socket {
    inner: socket2::Socket,
    family: Family,
    protocol: Protocol,
    _permit: Permit,
}

impl Family {
    /// What a socket is bound to if it is used before it has been bound.
    pub fn any_address(self) -> SocketAddr {
        match self {
            Self::V4 => (Ipv4Addr::UNSPECIFIED, 0).into(),
            Self::V6 => (Ipv6Addr::UNSPECIFIED, 0).into(),
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inner.as_fd()
    }
}

impl Socket {
    pub fn new(family: Family, protocol: Protocol, open_files: &Allowance) -> Result<Self> {
        let permit = open_files.take()?;
        let domain = if family == Family::V4 { Domain::IPV4 } else { Domain::IPV6 };
        let inner =
            socket2::Socket::new(domain, if protocol == Protocol::Tcp { Type::STREAM } else { Type::DGRAM }, None)?;
        inner.set_nonblocking(true)?;
        if family == Family::V6 {
            inner.set_only_v6(true)?;
        }
        Ok(Self { inner, family, protocol, _permit: permit })
    }

    pub fn family(&self) -> Family {
        self.family
    }

    pub fn event(&self, direction: Direction) -> Event<'_> {
        Event::Descriptor(self.as_fd(), direction)
    }

    /// Refuses an IPv4 address in IPv6's form too, as it could slip past an embedder's check.
    pub fn check_local(&self, address: SocketAddr) -> Result {
        let (fits, is_for_many) = match address.ip() {
            IpAddr::V4(ip) => (self.family == Family::V4, ip.is_multicast() || ip.is_broadcast()),
            IpAddr::V6(ip) => {
                let holds_v4 = ip.to_ipv4().is_some() && !ip.is_unspecified() && !ip.is_loopback();
                (self.family == Family::V6 && !holds_v4, ip.is_multicast())
            }
        };
        if fits && !(is_for_many && self.protocol == Protocol::Tcp) { Ok(()) } else { Err(Error::Invalid) }
    }

    pub fn check_remote(&self, address: SocketAddr) -> Result {
        if address.ip().is_unspecified() || address.port() == 0 {
            Err(Error::Invalid)
        } else {
            self.check_local(address)
        }
    }

    pub fn bind(&self, address: SocketAddr) -> Result {
        // A server can then start again while its last connections linger.
        if self.protocol == Protocol::Tcp && address.port() != 0 {
            self.inner.set_reuse_address(true)?;
        }
        Ok(self.inner.bind(&address.into())?)
    }

    pub fn listen(&self, backlog: u64) -> Result {
        // Its connections inherit this, so they do not keep the next server from a port that the system chose.
        self.inner.set_reuse_address(true)?;
        Ok(self.inner.listen(backlog.try_into().unwrap_or(i32::MAX))?)
    }

    pub fn accept(&self, open_files: &Allowance) -> Result<(Self, SocketAddr)> {
        let permit = open_files.take()?;
        let (inner, peer) = self.inner.accept()?;
        inner.set_nonblocking(true)?;
        Ok((Self { inner, family: self.family, protocol: self.protocol, _permit: permit }, internet(&peer)?))
    }

    /// A TCP socket has connected, or failed to, when it becomes writable.
    pub fn start_connecting(&self, address: SocketAddr) -> Result {
        match self.inner.connect(&address.into()).map_err(Error::from) {
            Err(Error::InProgress) => Ok(()),
            // For a connection, this means that the ports have run out.
            Err(Error::AddressNotAvailable) => Err(Error::AddressInUse),
            outcome => outcome,
        }
    }

    pub fn take_error(&self) -> Result {
        self.inner.take_error()?.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Lets a UDP socket hear everyone again.
    pub fn disconnect(&self) -> Result {
        let port = self.local_address()?.port();
        match rustix::net::connect_unspec(self).map_err(Error::from) {
            // BSD says so after it has done it.
            Ok(()) | Err(Error::Invalid | Error::FamilyNotSupported) => {}
            Err(error) => return Err(error),
        }
        // Linux takes back a port that it chose itself.
        let address = self.local_address()?;
        if address.port() == 0 { self.bind(SocketAddr::new(address.ip(), port)) } else { Ok(()) }
    }

    pub fn shut_down(&self, direction: Direction) {
        // This fails only if the connection is gone already.
        _ = self.inner.shutdown(match direction {
            Direction::Read => std::net::Shutdown::Read,
            Direction::Write => std::net::Shutdown::Write,
        });
    }

    pub fn local_address(&self) -> Result<SocketAddr> {
        internet(&self.inner.local_addr()?)
    }

    pub fn remote_address(&self) -> Result<SocketAddr> {
        internet(&self.inner.peer_addr()?)
    }

    pub fn receive(&self, most: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(most);
        rustix::net::recv(self, spare_capacity(&mut bytes), RecvFlags::empty())?;
        Ok(bytes)
    }

    pub fn receive_into(&self, buffer: &mut [u8]) -> Result<usize> {
        Ok(rustix::net::recv(self, buffer, RecvFlags::empty())?.0)
    }

    pub fn send(&self, bytes: &[u8]) -> Result<usize> {
        Ok(rustix::net::send(self, bytes, NO_SIGNAL)?)
    }

    pub fn receive_datagram(&self) -> Result<(Vec<u8>, SocketAddr)> {
        let mut bytes = Vec::with_capacity(MAX_DATAGRAM);
        let (_, _, sender) = rustix::net::recvfrom(self, spare_capacity(&mut bytes), RecvFlags::empty())?;
        bytes.shrink_to_fit();
        Ok((bytes, sender.ok_or(Error::Io)?.try_into()?))
    }

    /// A connected socket takes no address.
    pub fn send_datagram(&self, bytes: &[u8], to: Option<SocketAddr>) -> Result {
        match to {
            Some(address) => _ = rustix::net::sendto(self, bytes, NO_SIGNAL, &address)?,
            None => _ = self.send(bytes)?,
        }
        Ok(())
    }

    pub fn hop_limit(&self) -> Result<u8> {
        let hops = if self.family == Family::V4 { self.inner.ttl_v4() } else { self.inner.unicast_hops_v6() }?;
        Ok(hops.try_into().unwrap_or(u8::MAX))
    }

    pub fn set_hop_limit(&self, hops: u8) -> Result {
        let hops = positive(hops)?.into();
        Ok(if self.family == Family::V4 { self.inner.set_ttl_v4(hops) } else { self.inner.set_unicast_hops_v6(hops) }?)
    }

    pub fn buffer_size(&self, direction: Direction) -> Result<u64> {
        let size = match direction {
            Direction::Read => self.inner.recv_buffer_size(),
            Direction::Write => self.inner.send_buffer_size(),
        };
        Ok((size? / BUFFER_OVERHEAD) as u64)
    }

    pub fn set_buffer_size(&self, direction: Direction, size: u64) -> Result {
        let size = positive(size)?.min(i32::MAX as u64) as usize;
        let outcome = match direction {
            Direction::Read => self.inner.set_recv_buffer_size(size),
            Direction::Write => self.inner.set_send_buffer_size(size),
        };
        match outcome.map_err(Error::from) {
            // The size is a wish. BSD refuses a large one that Linux would cut down.
            Err(Error::NoBuffers) => Ok(()),
            outcome => outcome,
        }
    }

    pub fn keeps_alive(&self) -> Result<bool> {
        Ok(self.inner.keepalive()?)
    }

    pub fn set_keeps_alive(&self, enable: bool) -> Result {
        Ok(self.inner.set_keepalive(enable)?)
    }

    pub fn keep_alive_idle_time(&self) -> Result<Duration> {
        Ok(sockopt::tcp_keepidle(self)?)
    }

    pub fn set_keep_alive_idle_time(&self, time: Duration) -> Result {
        Ok(sockopt::set_tcp_keepidle(self, keep_alive_time(time)?)?)
    }

    pub fn keep_alive_interval(&self) -> Result<Duration> {
        Ok(sockopt::tcp_keepintvl(self)?)
    }

    pub fn set_keep_alive_interval(&self, time: Duration) -> Result {
        Ok(sockopt::set_tcp_keepintvl(self, keep_alive_time(time)?)?)
    }

    pub fn keep_alive_count(&self) -> Result<u32> {
        Ok(sockopt::tcp_keepcnt(self)?)
    }

    pub fn set_keep_alive_count(&self, count: u32) -> Result {
        Ok(sockopt::set_tcp_keepcnt(self, positive(count)?.min(KEEP_ALIVE_LIMITS.1))?)
    }
}

fn keep_alive_time(time: Duration) -> Result<Duration> {
    Ok(positive(time)?.clamp(Duration::from_secs(1), Duration::from_secs(KEEP_ALIVE_LIMITS.0)))
}

fn positive<T: Default + PartialEq>(value: T) -> Result<T> {
    if value == T::default() { Err(Error::Invalid) } else { Ok(value) }
}

fn internet(address: &SockAddr) -> Result<SocketAddr> {
    address.as_socket().ok_or(Error::FamilyNotSupported)
}
