//! A stream over a file or a standard stream.
//!
//! It has no buffer: a write returns when the system has all of it, so there is never anything to flush.

use std::io::{IoSlice, IoSliceMut};
use std::sync::Arc;

use bytes::Bytes;

use super::link::finish;
use super::{InputStream, MAX_TRANSFER, OutputStream, StreamError, StreamResult, ready_by_event};
use crate::host::{Direction, Error, Event, Object, Permit, Result, Transfer, Waiter, Waiting};

#[derive(Clone, Copy)]
pub(crate) enum Position {
    /// The file's own, if it has one.
    Shared,
    At(u64),
    End,
}

pub struct FileStream {
    pub(crate) object: Object,
    pub(crate) direction: Direction,
    position: Position,
    /// Whether it counts as always ready, which leaves the waiting to a read.
    pub(crate) is_deterministic: bool,
    is_closed: bool,
    pub(crate) is_stderr: bool,
    /// The file stays open for as long as this stream does.
    _permit: Option<Arc<Permit>>,
}

impl FileStream {
    pub(crate) fn new(
        object: Object,
        (direction, position): (Direction, Position),
        is_deterministic: bool,
        permit: Option<Arc<Permit>>,
    ) -> Self {
        Self { object, direction, position, is_deterministic, is_closed: false, is_stderr: false, _permit: permit }
    }

    pub(super) async fn receive(&mut self, size: usize, waits: bool, waiter: Waiter<'_>) -> StreamResult<Vec<u8>> {
        self.check_open()?;
        let mut bytes = vec![0; size];
        let waiting = if waits || self.is_deterministic { Waiting::UntilReady } else { Waiting::NeverAndNoEarlyEnd };
        match waiter.complete(|| self.read_some(&mut bytes, waiting, waiter)).await {
            Err(Error::Again) if waiting.is_never() => Ok(Vec::new()),
            Ok(0) if size > 0 => Err(StreamError::Closed),
            outcome => {
                bytes.truncate(self.close_if_failed(outcome)?);
                Ok(bytes)
            }
        }
    }

    pub(super) async fn send(&mut self, mut bytes: &[u8], waiter: Waiter<'_>) -> StreamResult<()> {
        self.check_open()?;
        while !bytes.is_empty() {
            let outcome = waiter.complete(|| self.write_some(bytes, Waiting::IfBlocked, waiter)).await;
            bytes = &bytes[self.close_if_failed(outcome)?..];
        }
        Ok(())
    }

    pub(crate) fn read_some(&mut self, buffer: &mut [u8], waiting: Waiting, waiter: Waiter<'_>) -> Result<usize> {
        let how = Transfer { offset: self.offset(), waiting, waiter };
        self.object.read(&mut [IoSliceMut::new(buffer)], how).inspect(|&count| self.advance(count))
    }

    /// Writes at least one byte.
    pub(crate) fn write_some(&mut self, bytes: &[u8], waiting: Waiting, waiter: Waiter<'_>) -> Result<usize> {
        let count = match (&self.object, self.position) {
            (Object::File(file), Position::End) => waiter.check().and_then(|()| file.append(bytes))?,
            (object, _) => {
                object.write(&mut [IoSlice::new(bytes)], Transfer { offset: self.offset(), waiting, waiter })?
            }
        };
        self.advance(count);
        if count == 0 { Err(Error::NoSpace) } else { Ok(count) }
    }

    fn check_open(&self) -> StreamResult<()> {
        if self.is_closed { Err(StreamError::Closed) } else { Ok(()) }
    }

    fn offset(&self) -> Option<u64> {
        if let Position::At(offset) = self.position { Some(offset) } else { None }
    }

    fn advance(&mut self, count: usize) {
        if let Position::At(offset) = &mut self.position {
            *offset += count as u64;
        }
    }

    fn close_if_failed(&mut self, outcome: Result<usize>) -> StreamResult<usize> {
        Ok(outcome.inspect_err(|&error| self.is_closed = error != Error::Interrupted)?)
    }
}

ready_by_event!(FileStream, |stream| match &stream.object {
    _ if stream.is_closed || stream.is_deterministic || stream.direction == Direction::Write => Event::Ready,
    Object::File(file) if file.is_stream() => file.event(Direction::Read).unwrap_or(Event::Ready),
    _ => Event::Ready,
});

impl InputStream for FileStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        finish(self.receive(size.min(MAX_TRANSFER), false, Waiter::default())).map(Bytes::from)
    }

    fn as_file(&mut self) -> Option<&mut FileStream> {
        Some(self)
    }
}

impl OutputStream for FileStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        self.check_open().map(|()| MAX_TRANSFER)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        finish(self.send(&bytes, Waiter::default()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_open()
    }

    fn as_file(&mut self) -> Option<&mut FileStream> {
        Some(self)
    }
}
