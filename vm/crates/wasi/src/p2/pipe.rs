//! Streams that live in memory, or stand for Tokio's.

use std::io::{Read, Write};

use bytes::Bytes;

pub use super::adapters::{AsyncReadStream, AsyncWriteStream};
use super::io::{MAX_TRANSFER, ready_by_event};
use super::{InputStream, OutputStream, StreamError, StreamResult};
use crate::host::Event;
pub use crate::{MemoryInputPipe, MemoryOutputPipe};

/// An input that has ended.
#[derive(Clone, Copy, Debug)]
pub struct ClosedInputStream;

/// An output that takes nothing.
#[derive(Clone, Copy, Debug)]
pub struct ClosedOutputStream;

/// An output that takes everything, and keeps none of it.
#[derive(Clone, Copy, Debug)]
pub struct SinkOutputStream;

ready_by_event!(MemoryInputPipe, |_pipe| Event::Ready);
ready_by_event!(MemoryOutputPipe, |_pipe| Event::Ready);
ready_by_event!(ClosedInputStream, |_stream| Event::Ready);
ready_by_event!(ClosedOutputStream, |_stream| Event::Ready);
ready_by_event!(SinkOutputStream, |_stream| Event::Ready);

impl InputStream for MemoryInputPipe {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if self.is_empty() {
            return Err(StreamError::Closed);
        }
        let mut bytes = Vec::new();
        self.take(size as u64).read_to_end(&mut bytes).map_err(failed)?;
        Ok(bytes.into())
    }
}

impl OutputStream for MemoryOutputPipe {
    fn check_write(&mut self) -> StreamResult<usize> {
        Some(self.room()).filter(|&room| room > 0).ok_or(StreamError::Closed)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.write_all(&bytes).map_err(failed)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}

impl InputStream for ClosedInputStream {
    fn read(&mut self, _: usize) -> StreamResult<Bytes> {
        Err(StreamError::Closed)
    }
}

impl OutputStream for ClosedOutputStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        Err(StreamError::Closed)
    }

    fn write(&mut self, _: Bytes) -> StreamResult<()> {
        Err(StreamError::Closed)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Err(StreamError::Closed)
    }
}

impl OutputStream for SinkOutputStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_TRANSFER)
    }

    fn write(&mut self, _: Bytes) -> StreamResult<()> {
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}

pub(super) fn failed(error: std::io::Error) -> StreamError {
    StreamError::LastOperationFailed(error.into())
}
