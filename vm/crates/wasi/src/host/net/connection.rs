//! The two directions of a connected TCP socket.
//!
//! A guest is told how much it may write before the kernel tells how much it takes. What is left over goes to the
//! [courier](super::courier), so that it is sent whatever the guest does next.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use bytes::{Buf, Bytes};

use super::{Socket, courier};
use crate::host::{Direction, Error, Event, Result};
use crate::pipe::lock;

pub(crate) struct Connection {
    pub socket: Arc<Socket>,
    has_stopped_receiving: AtomicBool,
    outbox: Mutex<Outbox>,
}

#[derive(Default)]
struct Outbox {
    unsent: Bytes,
    /// Why nothing more can be sent. Once that has been reported, it is [`Error::Pipe`].
    ended: Option<Error>,
    /// Whoever waits for `unsent` to be empty.
    waker: Option<Waker>,
}

impl Connection {
    pub fn new(socket: Arc<Socket>) -> Arc<Self> {
        Arc::new(Self { socket, has_stopped_receiving: false.into(), outbox: Mutex::default() })
    }

    /// Gives what has arrived, which may be nothing, or `None` at the end.
    pub fn receive(&self, most: usize) -> Result<Option<Vec<u8>>> {
        if self.has_stopped_receiving.load(Relaxed) {
            return Ok(None);
        }
        let outcome = if most == 0 { Err(Error::Again) } else { self.socket.receive(most) };
        match outcome {
            Ok(bytes) if !bytes.is_empty() => Ok(Some(bytes)),
            Err(Error::Again) => Ok(Some(Vec::new())),
            ending => {
                self.has_stopped_receiving.store(true, Relaxed);
                ending.map(|_| None)
            }
        }
    }

    pub fn can_send(&self) -> Result<bool> {
        let mut outbox = lock(&self.outbox);
        match &mut outbox.ended {
            Some(error) => Err(std::mem::replace(error, Error::Pipe)),
            None => Ok(outbox.unsent.is_empty()),
        }
    }

    /// Takes all of `bytes`, after [`Connection::can_send`] has said yes.
    pub fn send(self: &Arc<Self>, bytes: Bytes) -> Result {
        let mut outbox = lock(&self.outbox);
        outbox.unsent = bytes;
        outbox.flush(&self.socket);
        if !outbox.unsent.is_empty()
            && let Err(error) = courier::deliver(Arc::clone(self))
        {
            outbox.fail(error);
        }
        drop(outbox);
        self.can_send().map(drop)
    }

    /// Sends more of what is left over, and tells how much remains.
    pub(super) fn send_rest(&self) -> usize {
        let mut outbox = lock(&self.outbox);
        outbox.flush(&self.socket);
        if outbox.unsent.is_empty() {
            if outbox.ended.is_some() {
                self.socket.shut_down(Direction::Write);
            }
            outbox.waker.take().into_iter().for_each(Waker::wake);
        }
        outbox.unsent.len()
    }

    /// What has been written is sent first.
    pub fn shut_down(&self, direction: Direction) {
        let mut outbox = lock(&self.outbox);
        match direction {
            Direction::Read => self.has_stopped_receiving.store(true, Relaxed),
            Direction::Write => _ = outbox.ended.get_or_insert(Error::Pipe),
        }
        if direction == Direction::Read || outbox.unsent.is_empty() {
            self.socket.shut_down(direction);
        }
    }

    pub fn event(&self, direction: Direction) -> Event<'_> {
        let can_go_on = |outbox: &Outbox| outbox.unsent.is_empty() || outbox.ended.is_some();
        match direction {
            Direction::Read if self.has_stopped_receiving.load(Relaxed) => Event::Ready,
            Direction::Read => self.socket.event(direction),
            Direction::Write if can_go_on(&lock(&self.outbox)) => Event::Ready,
            Direction::Write => Event::Task(Box::pin(std::future::poll_fn(move |context| {
                let mut outbox = lock(&self.outbox);
                outbox.waker = Some(context.waker().clone()).filter(|_| !can_go_on(&outbox));
                if outbox.waker.is_some() { Poll::Pending } else { Poll::Ready(()) }
            }))),
        }
    }
}

impl Outbox {
    fn flush(&mut self, socket: &Socket) {
        if self.unsent.is_empty() {
            return;
        }
        match socket.send(&self.unsent) {
            Ok(count) if count == self.unsent.len() => self.unsent = Bytes::new(),
            Ok(count) => self.unsent.advance(count),
            Err(Error::Again) => {}
            Err(error) => self.fail(error),
        }
    }

    fn fail(&mut self, error: Error) {
        (self.unsent, self.ended) = (Bytes::new(), Some(error));
    }
}
