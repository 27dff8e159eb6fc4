//! TCP, UDP and names, on the loopback interface alone.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mimeo::component::Resource;
use mimeo::wasi::p2::SocketResult;
use mimeo::wasi::p2::bindings::sockets::instance_network::Host as _;
use mimeo::wasi::p2::bindings::sockets::ip_name_lookup::{Host as _, HostResolveAddressStream};
use mimeo::wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress, IpAddressFamily, Network};
use mimeo::wasi::p2::bindings::sockets::tcp::{HostTcpSocket as Tcp, ShutdownType, TcpSocket};
use mimeo::wasi::p2::bindings::sockets::tcp_create_socket::Host as _;
use mimeo::wasi::p2::bindings::sockets::udp::{
    HostIncomingDatagramStream, HostOutgoingDatagramStream, HostUdpSocket as Udp, IncomingDatagramStream,
    OutgoingDatagram, OutgoingDatagramStream, UdpSocket,
};
use mimeo::wasi::p2::bindings::sockets::udp_create_socket::Host as _;
use mimeo::wasi::sockets::SocketAddrUse;
use mimeo::wasi::{WasiCtx, WasiCtxBuilder};

use super::guest::*;

const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

fn with_sockets() -> WasiCtxBuilder {
    let mut grants = WasiCtx::builder();
    grants.allow_tcp(true).allow_udp(true);
    grants
}

fn connected() -> Guest {
    Guest::new(with_sockets().inherit_network())
}

/// Two guests whose addresses `is_allowed` vets: at once, and after a wait.
fn vetted(is_allowed: impl Fn(SocketAddr, SocketAddrUse) -> bool + Clone + Send + Sync + 'static) -> [Guest; 2] {
    [false, true].map(|waits| {
        let is_allowed = is_allowed.clone();
        Guest::new(with_sockets().socket_addr_check(move |address, purpose| {
            let verdict = is_allowed(address, purpose);
            Box::pin(async move {
                if waits {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
                verdict
            })
        }))
    })
}

impl Guest {
    fn network(&mut self) -> Resource<Network> {
        self.view().instance_network().unwrap()
    }

    fn tcp(&mut self) -> Resource<TcpSocket> {
        self.view().create_tcp_socket(IpAddressFamily::Ipv4).unwrap()
    }

    fn listen(&mut self) -> SocketResult<(Resource<TcpSocket>, SocketAddr)> {
        let (socket, network) = (self.tcp(), self.network());
        Tcp::start_bind(&mut self.view(), lend(&socket), network, ANY_PORT.into())?;
        self.wait_for(&socket);
        Tcp::finish_bind(&mut self.view(), lend(&socket))?;
        self.view().start_listen(lend(&socket))?;
        self.wait_for(&socket);
        self.view().finish_listen(lend(&socket))?;
        let address = Tcp::local_address(&mut self.view(), lend(&socket))?;
        Ok((socket, address.into()))
    }

    fn accept(&mut self, listener: &Resource<TcpSocket>) -> (Resource<TcpSocket>, Input, Output) {
        let attempt = |_| {
            self.wait_for(listener);
            self.view().accept(lend(listener)).ok()
        };
        (0..100).find_map(attempt).unwrap()
    }

    fn connect(&mut self, address: SocketAddr) -> SocketResult<(Resource<TcpSocket>, Input, Output)> {
        let (socket, network) = (self.tcp(), self.network());
        self.view().start_connect(lend(&socket), network, address.into())?;
        self.wait_for(&socket);
        let (input, output) = self.view().finish_connect(lend(&socket))?;
        Ok((socket, input, output))
    }

    fn udp(&mut self) -> SocketResult<(Resource<UdpSocket>, SocketAddr)> {
        let (socket, network) = (self.view().create_udp_socket(IpAddressFamily::Ipv4)?, self.network());
        Udp::start_bind(&mut self.view(), lend(&socket), network, ANY_PORT.into())?;
        self.wait_for(&socket);
        Udp::finish_bind(&mut self.view(), lend(&socket))?;
        let address = Udp::local_address(&mut self.view(), lend(&socket))?;
        Ok((socket, address.into()))
    }

    fn send(
        &mut self,
        stream: &Resource<OutgoingDatagramStream>,
        text: &str,
        to: Option<SocketAddr>,
    ) -> SocketResult<()> {
        let datagram = OutgoingDatagram { data: text.into(), remote_address: to.map(Into::into) };
        assert_eq!(self.view().send(lend(stream), vec![datagram])?, 1);
        self.wait_for(stream);
        self.view().check_send(lend(stream)).map(drop)
    }

    fn receive(&mut self, stream: &Resource<IncomingDatagramStream>) -> (Vec<u8>, SocketAddr) {
        let attempt = |_| {
            self.wait_for(stream);
            self.view().receive(lend(stream), 1).unwrap().pop()
        };
        (0..100).find_map(attempt).map(|datagram| (datagram.data, datagram.remote_address.into())).unwrap()
    }

    fn resolve(&mut self, name: &str) -> SocketResult<Vec<IpAddress>> {
        let network = self.network();
        let lookup = self.view().resolve_addresses(network, name.into())?;
        self.wait_for(&lookup);
        std::iter::from_fn(|| self.view().resolve_next_address(lend(&lookup)).transpose()).collect()
    }
}

#[test]
fn the_network_is_denied_unless_it_is_granted() {
    for mut guest in [Guest::new(&mut WasiCtx::builder()), Guest::new(WasiCtx::builder().inherit_network())] {
        assert_eq!(code(guest.view().create_tcp_socket(IpAddressFamily::Ipv4)), ErrorCode::AccessDenied);
        assert_eq!(code(guest.udp()), ErrorCode::AccessDenied);
        assert_eq!(code(guest.resolve("localhost")), ErrorCode::PermanentResolverFailure);
    }
    let (mut guest, server) = (Guest::new(&mut with_sockets()), TcpListener::bind(ANY_PORT).unwrap());
    let codes = [code(guest.listen()), code(guest.connect(server.local_addr().unwrap())), code(guest.udp())];
    assert_eq!(codes, [ErrorCode::AccessDenied; 3]);
}

#[test]
fn a_server_reads_to_the_end_and_answers() {
    let mut guest = connected();
    let (listener, address) = guest.listen().unwrap();
    assert_eq!(code(guest.view().accept(lend(&listener))), ErrorCode::WouldBlock);
    let mut client = TcpStream::connect(address).unwrap();
    let (socket, input, output) = guest.accept(&listener);
    assert_eq!(
        SocketAddr::from(Tcp::remote_address(&mut guest.view(), lend(&socket)).unwrap()),
        client.local_addr().unwrap()
    );
    assert_eq!(guest.read_now(&input), Ok(vec![]));
    client.write_all(b"ping").and_then(|()| client.shutdown(std::net::Shutdown::Write)).unwrap();
    assert_eq!([9, 9].map(|length| guest.read(&input, length)), [Ok(b"ping".into()), Err(Failed::Closed)]);
    guest.write(&output, b"pong").unwrap();
    guest.view().shutdown(lend(&socket), ShutdownType::Send).unwrap();
    assert_eq!(guest.write(&output, b"late"), Err(Failed::Closed));
    assert_eq!(std::io::read_to_string(client).unwrap(), "pong");
}

#[test]
fn what_the_kernel_does_not_take_is_sent_without_the_guests_help() {
    let (mut guest, server) = (connected(), TcpListener::bind(ANY_PORT).unwrap());
    let (socket, _, output) = guest.connect(server.local_addr().unwrap()).unwrap();
    Tcp::set_send_buffer_size(&mut guest.view(), lend(&socket), 4096).unwrap();
    let mut written = Vec::new();
    while let permit @ 1.. = guest.transfer::<_, u64>("check-write", (lend(&output),)).unwrap() {
        let bytes: Vec<_> = (0..permit).map(|index| (index % 251) as u8).collect();
        guest.transfer::<_, ()>("write", (lend(&output), &*bytes)).unwrap();
        written.extend(bytes);
    }
    let pollable = guest.subscribe(&output);
    assert!(!guest.is_ready(&pollable));
    guest.view().shutdown(lend(&socket), ShutdownType::Send).unwrap();
    drop(guest);
    let mut received = Vec::new();
    server.accept().unwrap().0.read_to_end(&mut received).unwrap();
    assert!(received == written);
}

#[test]
fn a_blocking_write_waits_for_a_slow_reader() {
    let (mut guest, server) = (connected(), TcpListener::bind(ANY_PORT).unwrap());
    let (_, _, output) = guest.connect(server.local_addr().unwrap()).unwrap();
    let reader = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(50));
        std::io::copy(&mut server.accept().unwrap().0, &mut std::io::sink()).unwrap()
    });
    guest.write(&output, &vec![1; 16 << 20]).unwrap();
    drop(guest);
    assert_eq!(reader.join().unwrap(), 16 << 20);
}

#[test]
fn a_socket_refuses_what_its_state_does_not_allow() {
    let mut guest = connected();
    let ((listener, address), socket, network) = (guest.listen().unwrap(), guest.tcp(), guest.network());
    let mut view = guest.view();
    assert_eq!(code(Tcp::finish_bind(&mut view, lend(&socket))), ErrorCode::NotInProgress);
    assert_eq!(
        code(Tcp::start_bind(&mut view, lend(&socket), lend(&network), address.into())),
        ErrorCode::AddressInUse
    );
    let codes = [
        code(view.start_listen(lend(&socket))),
        code(view.accept(lend(&socket))),
        code(view.shutdown(lend(&socket), ShutdownType::Both)),
        code(Tcp::local_address(&mut view, lend(&socket))),
        code(view.start_connect(lend(&listener), lend(&network), address.into())),
    ];
    assert_eq!(codes, [ErrorCode::InvalidState; 5]);
    for wrong in [ANY_PORT, (Ipv6Addr::LOCALHOST, address.port()).into()] {
        assert_eq!(code(view.start_connect(lend(&socket), lend(&network), wrong.into())), ErrorCode::InvalidArgument);
    }
}

#[test]
fn a_connection_that_is_refused_closes_the_socket() {
    let mut guest = connected();
    // The port is held, and nothing listens on it.
    let (holder, network) = (guest.tcp(), guest.network());
    Tcp::start_bind(&mut guest.view(), lend(&holder), network, ANY_PORT.into()).unwrap();
    Tcp::finish_bind(&mut guest.view(), lend(&holder)).unwrap();
    let address = Tcp::local_address(&mut guest.view(), holder).unwrap();
    assert_eq!(code(guest.connect(address.into())), ErrorCode::ConnectionRefused);
}

#[test]
fn options_are_read_back_and_clamped_and_none_is_zero() {
    let mut guest = connected();
    let socket = guest.tcp();
    let (mut view, it) = (guest.view(), || lend(&socket));
    view.set_hop_limit(it(), 42).and(view.set_keep_alive_enabled(it(), true)).unwrap();
    view.set_keep_alive_idle_time(it(), 1).and(view.set_keep_alive_count(it(), u32::MAX)).unwrap();
    view.set_keep_alive_interval(it(), 7_000_000_000)
        .and(Tcp::set_receive_buffer_size(&mut view, it(), 1 << 16))
        .unwrap();
    assert_eq!((view.hop_limit(it()).unwrap(), view.keep_alive_enabled(it()).unwrap()), (42, true));
    assert_eq!((view.keep_alive_idle_time(it()).unwrap(), view.keep_alive_count(it()).unwrap()), (1_000_000_000, 127));
    assert_eq!(
        (view.keep_alive_interval(it()).unwrap(), Tcp::receive_buffer_size(&mut view, it()).unwrap()),
        (7_000_000_000, 1 << 16)
    );
    let codes = [
        code(view.set_hop_limit(it(), 0)),
        code(view.set_listen_backlog_size(it(), 0)),
        code(view.set_keep_alive_count(it(), 0)),
    ];
    assert_eq!(codes, [ErrorCode::InvalidArgument; 3]);
}

#[test]
fn sockets_count_as_open_files() {
    let mut guest = Guest::new(with_sockets().inherit_network().max_open_files(1));
    let (listener, address) = guest.listen().unwrap();
    let _client = TcpStream::connect(address).unwrap();
    assert_eq!([code(guest.view().accept(lend(&listener))), code(guest.udp())], [ErrorCode::NewSocketLimit; 2]);
    Tcp::drop(&mut guest.view(), listener).unwrap();
    guest.udp().unwrap();
}

#[test]
fn the_embedder_vets_each_connection() {
    let servers = [(); 2].map(|()| TcpListener::bind(ANY_PORT).unwrap());
    let [allowed, forbidden] = servers.each_ref().map(|server| server.local_addr().unwrap());
    let refused = Arc::new(Mutex::new(vec![forbidden]));
    let list = Arc::clone(&refused);
    for mut guest in vetted(move |address, _| !list.lock().unwrap().contains(&address)) {
        assert_eq!(code(guest.connect(forbidden)), ErrorCode::AccessDenied);
        guest.connect(allowed).unwrap();

        let (listener, address) = guest.listen().unwrap();
        let [stranger, friend] = [(); 2].map(|()| TcpStream::connect(address).unwrap());
        refused.lock().unwrap().push(stranger.local_addr().unwrap());
        let (socket, ..) = guest.accept(&listener);
        assert_eq!(
            SocketAddr::from(Tcp::remote_address(&mut guest.view(), socket).unwrap()),
            friend.local_addr().unwrap()
        );
        assert_eq!(std::io::read_to_string(stranger).unwrap(), "");
    }
    servers[1].set_nonblocking(true).unwrap();
    assert!(servers[1].accept().is_err());
    for mut guest in vetted(|_, purpose| purpose != SocketAddrUse::TcpListen) {
        assert_eq!(code(guest.listen()), ErrorCode::AccessDenied);
    }
}

#[test]
fn the_embedder_vets_each_datagram() {
    let [friend, stranger] = [(); 2].map(|()| std::net::UdpSocket::bind(ANY_PORT).unwrap());
    let [allowed, forbidden] = [&friend, &stranger].map(|peer| peer.local_addr().unwrap());
    for mut guest in vetted(move |address, _| address != forbidden) {
        let (socket, address) = guest.udp().unwrap();
        let (incoming, outgoing) = guest.view().stream(lend(&socket), None).unwrap();
        stranger.send_to(b"no", address).and(friend.send_to(b"yes", address)).unwrap();
        assert_eq!(guest.receive(&incoming), (b"yes".into(), allowed));
        assert_eq!(code(guest.send(&outgoing, "no", Some(forbidden))), ErrorCode::AccessDenied);
        guest.send(&outgoing, "yes", Some(allowed)).unwrap();
        assert_eq!(friend.recv_from(&mut [0; 9]).unwrap(), (3, address));
    }
    stranger.set_nonblocking(true).unwrap();
    assert!(stranger.recv(&mut [0]).is_err());
}

#[test]
fn a_udp_socket_is_tied_to_one_peer_and_freed_again() {
    let [peer, other] = [(); 2].map(|()| std::net::UdpSocket::bind(ANY_PORT).unwrap());
    let [peers, others] = [&peer, &other].map(|peer| peer.local_addr().unwrap());
    let mut guest = connected();
    let (socket, address) = guest.udp().unwrap();
    other.send_to(b"early", address).unwrap();
    let (incoming, outgoing) = guest.view().stream(lend(&socket), Some(peers.into())).unwrap();
    peer.send_to(b"", address).unwrap();
    assert_eq!(guest.receive(&incoming), (vec![], peers));
    guest.send(&outgoing, "to the peer", None).unwrap();
    assert_eq!(code(guest.send(&outgoing, "", Some(others))), ErrorCode::InvalidArgument);
    assert_eq!(code(guest.send(&outgoing, &"x".repeat(70_000), None)), ErrorCode::DatagramTooLarge);

    let (incoming, outgoing) = guest.view().stream(lend(&socket), None).unwrap();
    assert_eq!(code(guest.send(&outgoing, "", None)), ErrorCode::InvalidArgument);
    other.send_to(b"late", address).unwrap();
    assert_eq!(guest.receive(&incoming), (b"late".into(), others));
}

#[test]
fn names_and_literal_addresses_are_resolved() {
    let mut guest = Guest::new(WasiCtx::builder().allow_ip_name_lookup(true));
    let is_loopback = |address: &IpAddress| matches!(address, IpAddress::Ipv4((127, 0, 0, 1)));
    for name in ["localhost", "127.0.0.1", "::ffff:127.0.0.1"] {
        assert!(guest.resolve(name).unwrap().iter().any(is_loopback), "{name}");
    }
    assert!(matches!(guest.resolve("[::1]").unwrap()[..], [IpAddress::Ipv6((0, 0, 0, 0, 0, 0, 0, 1))]));
    for name in ["", "localhost ", "localhost:80", "localhost\0", "[127.0.0.1]"] {
        assert_eq!(code(guest.resolve(name)), ErrorCode::InvalidArgument, "{name:?}");
    }
}

#[test]
fn the_datagrams_that_wait_for_the_embedder_are_bounded() {
    for mut guest in vetted(|_, _| true) {
        let (socket, address) = guest.udp().unwrap();
        let mut pairs: Vec<_> =
            (0..20).map_while(|_| Udp::stream(&mut guest.view(), lend(&socket), None).ok()).collect();
        assert_eq!(pairs.len(), 8);
        let (incoming, outgoing) = pairs.remove(7);
        let datagram = OutgoingDatagram { data: vec![0; 1 << 16], remote_address: Some(address.into()) };
        assert_eq!(code(guest.view().send(lend(&outgoing), vec![datagram])), ErrorCode::DatagramTooLarge);
        HostIncomingDatagramStream::drop(&mut guest.view(), incoming).unwrap();
        HostOutgoingDatagramStream::drop(&mut guest.view(), outgoing).unwrap();
        assert!(Udp::stream(&mut guest.view(), socket, None).is_ok());
    }
}
