//! Standard streams that live in memory.

use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Input that is given in advance. Clones share one position.
#[derive(Clone, Debug)]
pub struct MemoryInputPipe(Arc<Mutex<Cursor<Vec<u8>>>>);

impl MemoryInputPipe {
    /// Makes an input that yields `bytes` and then ends.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Arc::new(Mutex::new(Cursor::new(bytes.into()))))
    }

    /// Whether everything has been read.
    pub fn is_empty(&self) -> bool {
        let input = lock(&self.0);
        input.position() >= input.get_ref().len() as u64
    }
}

impl Read for MemoryInputPipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        lock(&self.0).read(buffer)
    }
}

/// Output that is kept for the host. Give the guest a clone, and read the original afterwards.
#[derive(Clone, Debug)]
pub struct MemoryOutputPipe {
    capacity: usize,
    contents: Arc<Mutex<Vec<u8>>>,
}

impl MemoryOutputPipe {
    /// Makes an output that takes `capacity` bytes. After those, a write gives the guest `ENOSPC`.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, contents: Arc::default() }
    }

    pub(crate) fn room(&self) -> usize {
        self.capacity - lock(&self.contents).len()
    }

    /// A copy of what has been written so far.
    pub fn contents(&self) -> Vec<u8> {
        lock(&self.contents).clone()
    }

    /// What has been written, without a copy, if no clone of this pipe is left.
    pub fn try_into_inner(self) -> Option<Vec<u8>> {
        Arc::into_inner(self.contents).map(|contents| contents.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Write for MemoryOutputPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut contents = lock(&self.contents);
        let taken = bytes.len().min(self.capacity - contents.len());
        if taken == 0 && !bytes.is_empty() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        contents.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A stream of bytes is usable whatever its last user did, so poisoning means nothing here.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
