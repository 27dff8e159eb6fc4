//! An embedder's file, with the position and flags of one opening.

use std::io::{IoSlice, IoSliceMut};
use std::sync::{Arc, Mutex};

use rustix::fs::SeekFrom;

use crate::filesystem::Node;
use crate::host::file::{FILE_STEP, progress};
use crate::host::{Error, Result, Transfer};
use crate::pipe::lock;

pub(crate) struct SuppliedFile {
    pub node: Arc<dyn Node>,
    is_synchronized: bool,
    cursor: Mutex<Cursor>,
}

#[derive(Clone, Copy)]
struct Cursor {
    position: u64,
    appends: bool,
}

impl SuppliedFile {
    pub(super) fn new(node: Arc<dyn Node>, appends: bool, is_synchronized: bool) -> Self {
        Self { node, is_synchronized, cursor: Mutex::new(Cursor { position: 0, appends }) }
    }

    pub fn read(&self, buffers: &mut [IoSliceMut<'_>], how: Transfer<'_>) -> Result<usize> {
        let parts = buffers.iter_mut().flat_map(|buffer| buffer.chunks_mut(FILE_STEP));
        transfer(&mut lock(&self.cursor).position, parts, how, |part, offset| Ok(self.node.read_at(part, offset)?))
    }

    /// As on Linux, a file that appends does so even if the transfer has an offset.
    pub fn write(&self, buffers: &mut [IoSlice<'_>], how: Transfer<'_>) -> Result<usize> {
        let parts = buffers.iter().flat_map(|buffer| buffer.chunks(FILE_STEP));
        let Cursor { position, appends } = &mut *lock(&self.cursor);
        let count = transfer(position, parts, how, |part, offset| {
            Ok(if *appends { self.node.append(part) } else { self.node.write_at(part, offset) }?)
        })?;
        if *appends && how.offset.is_none() && count > 0 {
            *position = self.node.metadata()?.size;
        }
        self.settle(count)
    }

    pub fn append(&self, bytes: &[u8]) -> Result<usize> {
        self.settle(self.node.append(bytes)?.min(bytes.len()))
    }

    fn settle(&self, count: usize) -> Result<usize> {
        if self.is_synchronized {
            self.node.sync()?;
        }
        Ok(count)
    }

    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        let position = &mut lock(&self.cursor).position;
        let new = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.node.metadata()?.size.checked_add_signed(distance),
            _ => None,
        };
        *position = new.filter(|&new| i64::try_from(new).is_ok()).ok_or(Error::Invalid)?;
        Ok(*position)
    }

    pub fn set_append(&self, appends: bool) {
        lock(&self.cursor).appends = appends;
    }

    pub fn set_size(&self, size: u64) -> Result {
        i64::try_from(size).or(Err(Error::Invalid))?;
        Ok(self.node.set_size(size)?)
    }
}

/// Moves one part after another, until one is short.
fn transfer<Part: AsRef<[u8]>>(
    position: &mut u64,
    parts: impl Iterator<Item = Part>,
    how: Transfer<'_>,
    mut step: impl FnMut(Part, u64) -> Result<usize>,
) -> Result<usize> {
    let (start, mut done) = (how.offset.unwrap_or(*position), 0);
    for part in parts {
        how.waiter.check()?;
        let length = part.as_ref().len();
        let count = progress(step(part, start.saturating_add(done as u64)), done)?.unwrap_or(0).min(length);
        done += count;
        if how.offset.is_none() {
            *position = start.saturating_add(done as u64);
        }
        if count < length {
            break;
        }
    }
    Ok(done)
}
