//! Makes a guest's streams of Tokio's readers and writers.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::JoinHandle;

use super::pipe::failed;
use super::{InputStream, OutputStream, Pollable, StreamError, StreamResult};
use crate::host::runtime;
use crate::pipe::lock;

/// How much is taken from a reader at once.
const CHUNK: usize = 16 << 10;

/// An input stream of what a reader gives. That is polled only when the guest reads or waits.
pub struct AsyncReadStream {
    /// Absent once it has ended.
    reader: Option<Pin<Box<dyn AsyncRead + Send>>>,
    unread: Bytes,
    failure: Option<io::Error>,
}

impl AsyncReadStream {
    /// Wraps a reader.
    pub fn new<T: AsyncRead + Send + 'static>(reader: T) -> Self {
        Self { reader: Some(Box::pin(reader)), unread: Bytes::new(), failure: None }
    }

    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let Some(reader) = self.reader.as_mut().filter(|_| self.unread.is_empty()) else { return Poll::Ready(()) };
        let mut room = [std::mem::MaybeUninit::uninit(); CHUNK];
        let mut buffer = ReadBuf::uninit(&mut room);
        self.failure = ready!(reader.as_mut().poll_read(context, &mut buffer)).err();
        if self.failure.is_some() || buffer.filled().is_empty() {
            self.reader = None;
        }
        self.unread = Bytes::copy_from_slice(buffer.filled());
        Poll::Ready(())
    }
}

#[async_trait::async_trait]
impl Pollable for AsyncReadStream {
    async fn ready(&mut self) {
        poll_fn(|context| self.poll_fill(context)).await;
    }
}

impl InputStream for AsyncReadStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        _ = pin!(runtime::within(self.ready())).poll(&mut Context::from_waker(Waker::noop()));
        if self.unread.is_empty() && self.reader.is_none() {
            return Err(self.failure.take().map_or(StreamError::Closed, failed));
        }
        Ok(self.unread.split_to(size.min(self.unread.len())))
    }
}

/// An output stream whose bytes a task gives to a writer. What has not been flushed when it is dropped may be lost.
pub struct AsyncWriteStream {
    outbox: Arc<Mutex<Outbox>>,
    task: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Outbox {
    unsent: VecDeque<Bytes>,
    room: usize,
    is_flushing: bool,
    /// Once the failure has been reported, the stream is just closed.
    ending: Option<StreamError>,
    guest: Option<Waker>,
    task: Option<Waker>,
}

impl AsyncWriteStream {
    /// Wraps a writer, of which the guest may be `write_budget` bytes ahead.
    pub fn new<T: AsyncWrite + Send + 'static>(write_budget: usize, writer: T) -> Self {
        let outbox = Arc::new(Mutex::new(Outbox { room: write_budget, ..Outbox::default() }));
        let (shared, mut writer) = (Arc::clone(&outbox), Box::pin(writer));
        let work = poll_fn(move |context| {
            let mut outbox = lock(&shared);
            let ending =
                outbox.drain(writer.as_mut(), context).map(|outcome| outbox.ending = outcome.err().map(failed));
            outbox.guest.take().into_iter().for_each(Waker::wake);
            ending
        });
        let task = runtime::handle().map(|runtime| runtime.spawn(work));
        let task = task.map_err(|error| lock(&outbox).ending = Some(failed(error))).ok();
        Self { outbox, task }
    }

    /// Has the task act on a change, unless the stream has ended.
    fn change(&self, change: impl FnOnce(&mut Outbox) -> StreamResult<()>) -> StreamResult<()> {
        let mut outbox = lock(&self.outbox);
        outbox.permit().and_then(|_| change(&mut outbox))?;
        outbox.task.take().into_iter().for_each(Waker::wake);
        Ok(())
    }
}

impl Outbox {
    fn permit(&mut self) -> StreamResult<usize> {
        match &mut self.ending {
            Some(ending) => Err(std::mem::replace(ending, StreamError::Closed)),
            None => Ok(if self.is_flushing { 0 } else { self.room }),
        }
    }

    /// Is ready only when the writer fails.
    fn drain(&mut self, mut writer: Pin<&mut impl AsyncWrite>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.task = Some(context.waker().clone());
        while let Some(bytes) = self.unsent.front_mut() {
            let count = ready!(writer.as_mut().poll_write(context, bytes))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            bytes.advance(count);
            self.room += count;
            self.unsent.pop_front_if(|bytes| bytes.is_empty());
        }
        if self.is_flushing {
            ready!(writer.poll_flush(context))?;
            self.is_flushing = false;
        }
        Poll::Pending
    }
}

#[async_trait::async_trait]
impl Pollable for AsyncWriteStream {
    async fn ready(&mut self) {
        let poll = |context: &mut Context<'_>| {
            let mut outbox = lock(&self.outbox);
            if outbox.ending.is_some() || outbox.room > 0 && !outbox.is_flushing {
                return Poll::Ready(());
            }
            outbox.guest = Some(context.waker().clone());
            Poll::Pending
        };
        poll_fn(poll).await;
    }
}

impl OutputStream for AsyncWriteStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        lock(&self.outbox).permit()
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.change(|outbox| {
            if bytes.len() > outbox.permit()? {
                return Err(StreamError::trap("more was written than `check-write` permits"));
            }
            outbox.room -= bytes.len();
            outbox.unsent.extend(Some(bytes).filter(|bytes| !bytes.is_empty()));
            Ok(())
        })
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.change(|outbox| {
            outbox.is_flushing = true;
            Ok(())
        })
    }
}

impl Drop for AsyncWriteStream {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}
