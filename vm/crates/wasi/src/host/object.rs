//! Whatever a guest can be granted or can open.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::sync::{Arc, Mutex};

use super::{Directory, Error, File, Result, StandardStream, Transfer, Waiter};
use crate::pipe::lock;

/// The most that an embedder's writer is given between two checks for an interruption.
const WRITER_STEP: usize = 1 << 20;

#[derive(Clone)]
pub(crate) enum Object {
    File(Arc<File>),
    Directory(Arc<Directory>),
    Reader(Arc<Mutex<dyn Read + Send>>),
    Writer(Arc<Mutex<dyn Write + Send>>),
}

impl Object {
    pub fn inherited(stream: StandardStream) -> Self {
        Self::File(Arc::new(File::inherited(stream)))
    }

    pub fn reader(input: impl Read + Send + 'static) -> Self {
        Self::Reader(Arc::new(Mutex::new(input)))
    }

    pub fn writer(output: impl Write + Send + 'static) -> Self {
        Self::Writer(Arc::new(Mutex::new(output)))
    }

    /// Whether this has no size, as a pipe or a terminal has none.
    pub fn is_stream(&self) -> bool {
        match self {
            Self::File(file) => file.is_stream(),
            Self::Directory(_) => false,
            Self::Reader(_) | Self::Writer(_) => true,
        }
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::File(file) if file.is_terminal())
    }

    pub fn read(&self, buffers: &mut [IoSliceMut<'_>], how: Transfer<'_>) -> Result<usize> {
        match self {
            Self::File(file) => file.read(buffers, how),
            Self::Reader(reader) => retry(|| lock(reader).read_vectored(buffers), how.waiter),
            Self::Directory(_) | Self::Writer(_) => Err(Error::BadFd),
        }
    }

    pub fn write(&self, buffers: &mut [IoSlice<'_>], how: Transfer<'_>) -> Result<usize> {
        match self {
            Self::File(file) => file.write(buffers, how),
            Self::Writer(writer) => write_to_embedder(&mut *lock(writer), buffers, how.waiter),
            Self::Directory(_) | Self::Reader(_) => Err(Error::BadFd),
        }
    }
}

fn write_to_embedder(writer: &mut dyn Write, buffers: &[IoSlice<'_>], waiter: Waiter<'_>) -> Result<usize> {
    let mut done = 0;
    for part in buffers.iter().flat_map(|buffer| buffer.chunks(WRITER_STEP)) {
        waiter.check()?;
        let count = match retry(|| writer.write(part), waiter) {
            Err(error) if done > 0 && error != Error::Interrupted => break,
            outcome => outcome?,
        };
        done += count;
        if count < part.len() {
            break;
        }
    }
    // The guest does its own buffering, and takes what it has written to be out.
    retry(|| writer.flush(), waiter)?;
    Ok(done)
}

fn retry<T>(mut operation: impl FnMut() -> io::Result<T>, waiter: Waiter<'_>) -> Result<T> {
    loop {
        match operation() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => waiter.check()?,
            outcome => return Ok(outcome?),
        }
    }
}
