//! The streams of TCP: the connections that come to a listener, and the bytes of each.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use mimeo_component::{Destination, Resource, StreamProducer, StreamResult};
use mimeo_core::{AsContextMut, Result, StoreContextMut};

use super::tcp::TcpSocket;
use crate::host::net::{Socket, Watched};
use crate::host::{self, Allowance, Direction, Error, Event, Task, Waiter, probe};
use crate::p3::pipes::Pipe;
use crate::sockets::{Addresses, SocketAddrUse};
use crate::{WasiCtx, WasiCtxView};

/// How long connections are left in the backlog when there is no room for them.
const BACK_OFF: Duration = Duration::from_millis(20);

/// One direction of a connection, which is shut down with this.
pub(super) struct Half(pub Arc<Watched>, pub Direction);

impl Half {
    fn readiness(&self, socket: &Socket) -> host::Result<usize> {
        probe(&mut [socket.event(self.1)])?.then_some(0).ok_or(Error::Again)
    }
}

impl Pipe for Half {
    fn poll_read(&mut self, context: &mut Context<'_>, buffer: &mut [u8], _: Waiter<'_>) -> Poll<host::Result<usize>> {
        let read =
            |socket: &Socket| if buffer.is_empty() { self.readiness(socket) } else { socket.receive_into(buffer) };
        self.0.attempt(context, Direction::Read, read)
    }

    fn poll_write(&mut self, context: &mut Context<'_>, bytes: &[u8], _: Waiter<'_>) -> Poll<host::Result<usize>> {
        let write = |socket: &Socket| if bytes.is_empty() { self.readiness(socket) } else { socket.send(bytes) };
        self.0.attempt(context, Direction::Write, write)
    }
}

impl Drop for Half {
    fn drop(&mut self) {
        self.0.shut_down(self.1);
    }
}

#[derive(Clone)]
struct Listener {
    socket: Arc<Watched>,
    addresses: Addresses,
    open_files: Allowance,
}

impl Listener {
    /// The next connection that the embedder allows. The stream has no way to report an error, so most are passed over.
    async fn accept(self) -> Option<Socket> {
        loop {
            let accept = |socket: &Socket| socket.accept(&self.open_files);
            match poll_fn(|context| self.socket.attempt(context, Direction::Read, accept)).await {
                Ok((socket, peer)) => match self.addresses.vet(peer, SocketAddrUse::TcpAccept).await {
                    Ok(()) => return Some(socket),
                    Err(_) => tokio::task::yield_now().await,
                },
                Err(Error::Invalid | Error::BadFd) => return None,
                Err(Error::ConnAborted) => tokio::task::yield_now().await,
                Err(_) => Event::after(BACK_OFF).occur().await,
            }
        }
    }
}

pub(super) struct Incoming<T> {
    listener: Listener,
    /// It outlives a read that is cancelled, so that no connection is lost.
    next: Option<Task<'static, Option<Socket>>>,
    view: fn(&mut T) -> WasiCtxView<'_>,
}

impl<T> Incoming<T> {
    pub fn new(socket: Arc<Watched>, ctx: &WasiCtx, view: fn(&mut T) -> WasiCtxView<'_>) -> Self {
        let listener =
            Listener { socket, addresses: ctx.network.addresses.clone(), open_files: ctx.open_files.clone() };
        Self { listener, next: None, view }
    }
}

impl<T: 'static> StreamProducer<T> for Incoming<T> {
    type Item = Resource<TcpSocket>;
    type Buffer = Option<Self::Item>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, Self::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let Self { listener, next, view } = self.get_mut();
        let Poll::Ready(accepted) =
            next.get_or_insert_with(|| Box::pin(listener.clone().accept())).as_mut().poll(context)
        else {
            return if finish { Poll::Ready(Ok(StreamResult::Cancelled)) } else { Poll::Pending };
        };
        *next = None;
        let Some(socket) = accepted else { return Poll::Ready(Ok(StreamResult::Dropped)) };
        if destination.remaining(store.as_context_mut()) == Some(0) {
            // In the table it would stay open if the guest never read it.
            *next = Some(Box::pin(std::future::ready(Some(socket))));
        } else {
            destination.set_buffer(Some(view(store.data_mut()).table.push(TcpSocket::accepted(socket))?));
        }
        Poll::Ready(Ok(StreamResult::Completed))
    }
}
