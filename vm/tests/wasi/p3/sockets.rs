//! Sockets, on the loopback interface.

use std::io::{Read, Write};
use std::net::{self, SocketAddr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mimeo::AsContextMut;
use mimeo::component::{Access, Resource};
use mimeo::wasi::p3::bindings::sockets::ip_name_lookup::{self, HostWithStore as _};
use mimeo::wasi::p3::bindings::sockets::types::{
    ErrorCode, HostTcpSocket as Tcp, HostTcpSocketWithStore as TcpCalls, HostUdpSocket as Udp,
    HostUdpSocketWithStore as UdpCalls, IpAddressFamily, IpSocketAddress, TcpSocket,
};
use mimeo::wasi::sockets::SocketAddrUse;
use mimeo::wasi::{HasWasi, WasiCtx};

use super::*;
use crate::p2::guest::{code, lend};

fn loopback() -> IpSocketAddress {
    SocketAddr::from(([127, 0, 0, 1], 0)).into()
}

fn granted() -> WasiCtxBuilder {
    let mut grants = WasiCtx::builder();
    grants.inherit_network().allow_tcp(true).allow_udp(true);
    grants
}

/// Grants all but the first use of one kind.
fn refusing_once(refused: SocketAddrUse) -> WasiCtxBuilder {
    let (mut grants, has_refused) = (granted(), AtomicBool::new(false));
    grants.socket_addr_check(move |_, purpose| {
        Box::pin(std::future::ready(purpose != refused || has_refused.swap(true, Relaxed)))
    });
    grants
}

fn new_tcp(wasi: &Wasi) -> Resource<TcpSocket> {
    wasi.with(|mut host| Tcp::create(&mut host.get(), IpAddressFamily::Ipv4)).unwrap()
}

fn listen(wasi: &Wasi) -> (SocketAddr, mpsc::UnboundedReceiver<Resource<TcpSocket>>) {
    let socket = new_tcp(wasi);
    let (address, incoming) = wasi.with(|mut host| {
        block_on(Tcp::bind(&mut host.get(), lend(&socket), loopback())).unwrap();
        let incoming =
            block_on(HasWasi::listen(Access::<_, HasWasi>::new(host.as_context_mut(), Host::ctx), lend(&socket)));
        let address = Tcp::get_local_address(&mut host.get(), lend(&socket)).unwrap();
        Tcp::drop(&mut host.get(), socket).unwrap();
        (address.into(), incoming.unwrap())
    });
    (address, items(wasi, incoming))
}

#[test]
fn a_connection_echoes_more_than_the_kernel_holds_and_outlives_its_socket() {
    in_store(&mut granted(), async |wasi| {
        let (address, mut incoming) = listen(wasi);
        let client = std::thread::spawn(move || {
            let (connection, sent, mut echoed) =
                (net::TcpStream::connect(address).unwrap(), vec![9; 16 << 20], Vec::new());
            std::thread::scope(|scope| {
                scope.spawn(|| (&connection).write_all(&sent).and_then(|()| connection.shutdown(net::Shutdown::Write)));
                (&connection).read_to_end(&mut echoed).unwrap();
            });
            echoed == sent
        });
        let socket = incoming.next().await.unwrap();
        let (input, received) = wasi.with(|host| <HasWasi as TcpCalls<_>>::receive(host, lend(&socket))).unwrap();
        let sent = wasi.with(|host| <HasWasi as TcpCalls<_>>::send(host, lend(&socket), input)).unwrap();
        let again = wasi.with(|host| <HasWasi as TcpCalls<_>>::receive(host, lend(&socket))).unwrap();
        wasi.with(|mut host| Tcp::drop(&mut host.get(), socket)).unwrap();
        assert!(matches!(read(wasi, again).await.1, Err(ErrorCode::InvalidState)));
        assert!(value(wasi, received).await.is_ok() && value(wasi, sent).await.is_ok() && client.join().unwrap());
    });
}

#[test]
fn a_socket_connects_once_and_only_where_the_embedder_allows() {
    let server = net::TcpListener::bind("127.0.0.1:0").unwrap();
    in_store(&mut refusing_once(SocketAddrUse::TcpConnect), async |wasi| {
        let (address, first, second) = (server.local_addr().unwrap().into(), new_tcp(wasi), new_tcp(wasi));
        assert!(matches!(code(HasWasi::connect(wasi, lend(&first), address).await), ErrorCode::AccessDenied));
        assert!(matches!(code(HasWasi::connect(wasi, first, address).await), ErrorCode::InvalidState));
        assert!(matches!(code(HasWasi::connect(wasi, lend(&second), loopback()).await), ErrorCode::InvalidArgument));
        HasWasi::connect(wasi, lend(&second), address).await.unwrap();
        server.accept().unwrap().0.write_all(b"hi").unwrap();
        assert_eq!(
            read(wasi, wasi.with(|host| <HasWasi as TcpCalls<_>>::receive(host, second)).unwrap()).await.0,
            b"hi"
        );
    });
}

#[test]
fn a_connection_that_is_refused_never_reaches_the_guest() {
    in_store(&mut refusing_once(SocketAddrUse::TcpAccept), async |wasi| {
        let (address, mut incoming) = listen(wasi);
        let clients = [(); 2].map(|()| net::TcpStream::connect(address).unwrap());
        let socket = incoming.next().await.unwrap();
        let peer = wasi.with(|mut host| Tcp::get_remote_address(&mut host.get(), socket)).unwrap();
        assert_eq!(SocketAddr::from(peer), clients[1].local_addr().unwrap());
    });
}

#[test]
fn datagrams_are_vetted_in_both_directions() {
    for refused in [SocketAddrUse::UdpSend, SocketAddrUse::UdpReceive] {
        let other = net::UdpSocket::bind("127.0.0.1:0").unwrap();
        in_store(&mut refusing_once(refused), async |wasi| {
            let socket = wasi.with(|mut host| Udp::create(&mut host.get(), IpAddressFamily::Ipv4)).unwrap();
            let receive = async || <HasWasi as UdpCalls<_>>::receive(wasi, lend(&socket)).await;
            assert!(matches!(code(receive().await), ErrorCode::InvalidState));
            wasi.with(|mut host| block_on(Udp::bind(&mut host.get(), lend(&socket), loopback()))).unwrap();
            for byte in [1, 2] {
                let to = Some(other.local_addr().unwrap().into());
                if <HasWasi as UdpCalls<_>>::send(wasi, lend(&socket), vec![byte], to).await.is_ok() {
                    let mut echo = [0];
                    let (_, sender) = other.recv_from(&mut echo).unwrap();
                    other.send_to(&echo, sender).unwrap();
                }
            }
            assert_eq!(receive().await.unwrap().0, [2]);
        });
    }
}

#[test]
fn sockets_and_names_need_their_grants() {
    let look_up = async |wasi: &Wasi| HasWasi::resolve_addresses(wasi, "127.0.0.1".into()).await.unwrap();
    in_store(&mut WasiCtx::builder(), async |wasi| {
        let created = wasi.with(|mut host| Tcp::create(&mut host.get(), IpAddressFamily::Ipv4));
        assert!(matches!(code(created), ErrorCode::AccessDenied));
        assert!(matches!(look_up(wasi).await, Err(ip_name_lookup::ErrorCode::PermanentResolverFailure)));
    });
    assert_eq!(in_store(WasiCtx::builder().allow_ip_name_lookup(true), look_up).unwrap().len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn any_number_of_waits_for_datagrams_take_one_descriptor() {
    in_store(&mut granted(), async |wasi| {
        let socket = wasi.with(|mut host| Udp::create(&mut host.get(), IpAddressFamily::Ipv4)).unwrap();
        wasi.with(|mut host| block_on(Udp::bind(&mut host.get(), lend(&socket), loopback()))).unwrap();
        let address = wasi.with(|mut host| Udp::get_local_address(&mut host.get(), lend(&socket))).unwrap();
        let mut waits: Vec<_> =
            (0..50).map(|_| Box::pin(<HasWasi as UdpCalls<_>>::receive(wasi, lend(&socket)))).collect();
        for wait in &mut waits {
            assert!(futures_lite::future::poll_once(wait).await.is_none());
        }
        assert!(most_copies("socket:") < 10);
        let other = net::UdpSocket::bind("127.0.0.1:0").unwrap();
        for (byte, wait) in (0..).zip(waits) {
            other.send_to(&[byte], SocketAddr::from(address)).unwrap();
            assert_eq!(wait.await.unwrap().0, [byte]);
        }
    });
}
