//! Checked access to the guest's memory: a wild pointer or length becomes an error number.

use std::borrow::Cow;
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;

use mimeo_core::SharedMemory;
use smallvec::SmallVec;

use super::abi::Pointer;
use crate::host::{Error, MAX_PATH, Result};

/// The most buffers that one system call takes (`IOV_MAX`). A transfer with more is a short one.
const MAX_BUFFERS: usize = 1024;
/// The longest list of buffers that is searched for non-empty ones.
const MAX_LISTED_BUFFERS: u32 = 1 << 20;
/// The most of a shared memory that one step of a transfer copies.
const COPY_STEP: usize = 2 << 20;

type Few<T> = SmallVec<[T; 4]>;

pub(super) enum GuestMemory<'a> {
    Private(&'a mut [u8]),
    /// Other threads may change it at any time, so all that is read of it is a copy.
    Shared(&'a SharedMemory),
}

/// A place in the guest's memory that is known to have room for `N` bytes.
///
/// A call reserves the place for its result first, so that it has no effect unless it can report it.
pub(super) struct Reserved<const N: usize>(usize);

/// The non-empty buffers of a list, cut where their total would not fit the 32-bit count of a transfer.
pub(super) struct Buffers(Few<Range<usize>>);

impl GuestMemory<'_> {
    pub fn range(&self, start: Pointer, length: u64) -> Result<Range<usize>> {
        let size = match self {
            Self::Private(bytes) => bytes.len(),
            Self::Shared(memory) => memory.data_size(),
        };
        let end = u64::from(start.0) + length;
        if end > size as u64 || end > 1 << 32 {
            return Err(Error::Fault);
        }
        Ok(start.0 as usize..end as usize)
    }

    /// The caller bounds `length`, since this may be a copy.
    pub fn bytes(&self, start: Pointer, length: u64) -> Result<Cow<'_, [u8]>> {
        Ok(self.get(self.range(start, length)?))
    }

    /// What lies in a range that has been checked.
    fn get(&self, range: Range<usize>) -> Cow<'_, [u8]> {
        match self {
            Self::Private(bytes) => Cow::Borrowed(&bytes[range]),
            Self::Shared(memory) => {
                let mut copy = vec![0; range.len()];
                memory.read(range.start, &mut copy).expect("a memory never shrinks");
                Cow::Owned(copy)
            }
        }
    }

    /// Writes to a place that has been checked.
    pub fn set(&mut self, start: usize, bytes: &[u8]) {
        match self {
            Self::Private(memory) => memory[start..][..bytes.len()].copy_from_slice(bytes),
            Self::Shared(memory) => memory.write(start, bytes).expect("a memory never shrinks"),
        }
    }

    /// Lets `make` write all of a range that has been checked.
    pub fn set_with(&mut self, range: Range<usize>, make: impl FnOnce(&mut [u8]) -> Result) -> Result {
        if let Self::Private(memory) = self {
            return make(&mut memory[range]);
        }
        let mut bytes = vec![0; range.len()];
        make(&mut bytes).map(|()| self.set(range.start, &bytes))
    }

    pub fn write(&mut self, start: Pointer, bytes: &[u8]) -> Result {
        self.set(self.range(start, bytes.len() as u64)?.start, bytes);
        Ok(())
    }

    pub fn reserve<const N: usize>(&self, start: Pointer) -> Result<Reserved<N>> {
        Ok(Reserved(self.range(start, N as u64)?.start))
    }

    pub fn fill<const N: usize>(&mut self, place: Reserved<N>, bytes: [u8; N]) {
        self.set(place.0, &bytes);
    }

    pub fn path(&self, start: Pointer, length: u32) -> Result<Cow<'_, str>> {
        let range = self.range(start, length.into())?;
        if range.len() > MAX_PATH {
            return Err(Error::NameTooLong);
        }
        match self.get(range) {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
        }
        .ok_or(Error::IllegalSequence)
    }

    pub fn buffers(&self, list: Pointer, count: u32) -> Result<Buffers> {
        let list = self.range(list, u64::from(count) * 8)?;
        if count > MAX_LISTED_BUFFERS {
            return Err(Error::Invalid);
        }
        let mut ranges = Few::new();
        let mut room = i32::MAX as usize;
        for entry in self.get(list).as_chunks().0 {
            let entry = u64::from_le_bytes(*entry);
            let Range { start, end } = self.range(Pointer(entry as u32), entry >> 32)?;
            let length = room.min(end - start);
            if length > 0 && ranges.len() < MAX_BUFFERS {
                ranges.push(start..start + length);
                room -= length;
            }
        }
        Ok(Buffers(ranges))
    }

    /// A copy of some of the bytes that `buffers` hold, counted from the start of the first.
    pub fn excerpt(&self, buffers: &Buffers, part: Range<usize>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(part.len());
        buffers.within(part).for_each(|range| bytes.extend_from_slice(&self.get(range)));
        bytes
    }

    /// Passes what `buffers` hold to `write`, which is also told how much has been written before.
    pub fn gather(
        &self,
        buffers: &Buffers,
        mut write: impl FnMut(&mut [IoSlice<'_>], usize) -> Result<usize>,
    ) -> Result<usize> {
        if let Self::Private(memory) = self {
            return write(
                &mut buffers.0.iter().map(|range| IoSlice::new(&memory[range.clone()])).collect::<Few<_>>(),
                0,
            );
        }
        in_steps(buffers.size(), |part| write(&mut [IoSlice::new(&self.excerpt(buffers, part.clone()))], part.start))
    }

    /// Lets `read` fill `buffers`. It is also told how much has been read before.
    pub fn scatter(
        &mut self,
        buffers: &Buffers,
        mut read: impl FnMut(&mut [IoSliceMut<'_>], usize) -> Result<usize>,
    ) -> Result<usize> {
        if let Self::Private(memory) = self {
            return read(&mut buffers.apart(memory), 0);
        }
        in_steps(buffers.size(), |part| {
            let mut bytes = vec![0; part.len()];
            let count = read(&mut [IoSliceMut::new(&mut bytes)], part.start)?;
            let mut rest = &bytes[..count];
            for range in buffers.within(part.start..part.start + count) {
                let (head, tail) = rest.split_at(range.len());
                self.set(range.start, head);
                rest = tail;
            }
            Ok(count)
        })
    }
}

/// Goes on until a step is short. A failure after some progress is left for the guest's next call to find.
fn in_steps(size: usize, mut transfer: impl FnMut(Range<usize>) -> Result<usize>) -> Result<usize> {
    let mut done = 0;
    loop {
        let end = size.min(done + COPY_STEP);
        match transfer(done..end) {
            Ok(count) => done += count,
            Err(error) if done == 0 || error == Error::Interrupted => return Err(error),
            Err(_) => return Ok(done),
        }
        if done < end || done == size {
            return Ok(done);
        }
    }
}

impl Buffers {
    pub fn size(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    /// Where in memory a part of all their bytes lies.
    fn within(&self, part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut before = 0;
        self.0.iter().map(move |buffer| {
            let address = |position: usize| buffer.start + position.saturating_sub(before).min(buffer.len());
            let range = address(part.start)..address(part.end);
            before += buffer.len();
            range
        })
    }

    /// If some of them overlap, this is the first alone, which makes a read a short one.
    fn apart<'a>(&self, memory: &'a mut [u8]) -> Few<IoSliceMut<'a>> {
        let ranges = &self.0;
        let mut by_address: Few<usize> = (0..ranges.len()).collect();
        by_address.sort_unstable_by_key(|&index| ranges[index].start);
        if by_address.windows(2).any(|pair| ranges[pair[0]].end > ranges[pair[1]].start) {
            return Few::from_iter([IoSliceMut::new(&mut memory[ranges[0].clone()])]);
        }
        let mut buffers: Few<_> = ranges.iter().map(|_| IoSliceMut::new(&mut [])).collect();
        let mut below = memory;
        for &index in by_address.iter().rev() {
            let (lower, buffer) = below[..ranges[index].end].split_at_mut(ranges[index].start);
            buffers[index] = IoSliceMut::new(buffer);
            below = lower;
        }
        buffers
    }
}
