//! Accepts connections until a signal comes, and then lets those in flight finish.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

use super::connection;
use super::handler::Handler;
use crate::container;
use crate::output::note;

const BACKLOG: u32 = 4096;
/// How long to leave connections in the backlog when the system has no room for them.
const BACK_OFF: Duration = Duration::from_millis(50);

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    signals: Signals,
    shutdown: Option<TcpListener>,
}

struct Signals([Signal; 2]);

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        let signals = Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
        container::signals::leave_to_server();
        Ok(Self { address: socket.local_addr()?, socket, signals, shutdown: None })
    }

    /// Has a connection to `address` count as a signal, and gives that address with its real port.
    pub async fn end_on_connection(&mut self, address: Option<SocketAddr>) -> anyhow::Result<Option<SocketAddr>> {
        let Some(address) = address else { return Ok(None) };
        let socket = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        Ok(Some(self.shutdown.insert(socket).local_addr()?))
    }

    pub async fn serve(self, handler: &'static Handler) {
        let Self { socket, mut signals, shutdown, .. } = self;
        // Each connection holds a receiver, so this counts them too.
        let closing = watch::Sender::new(());
        loop {
            let accepted = tokio::select! {
                accepted = socket.accept() => accepted,
                () = signals.next() => break,
                Some(_) = async { shutdown.as_ref()?.accept().await.ok() } => break,
            };
            match accepted {
                Ok((stream, _))
                    if closing.receiver_count() < handler.options.max_concurrent_connections.get() as usize =>
                {
                    tokio::spawn(connection::serve(stream, handler, closing.subscribe()));
                }
                Ok((stream, _)) => _ = refuse(stream),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => tokio::time::sleep(BACK_OFF).await,
            }
        }

        drop(socket);
        note("finishing the requests in flight; another signal ends them");
        closing.send_replace(());
        let finished = async {
            closing.closed().await;
            handler.drain().await;
        };
        tokio::select! {
            () = finished => {}
            () = signals.next() => {}
        }
    }
}

impl Signals {
    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

/// Says what can be said without waiting.
fn refuse(stream: TcpStream) -> io::Result<()> {
    let mut stream = stream.into_std()?;
    // Closing with the request unread would reset the connection, and could take the answer with it.
    _ = stream.read(&mut [0; 8 << 10]);
    stream.write_all(b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
}
