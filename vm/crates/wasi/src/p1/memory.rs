//! Checked access to the guest's memory: a wild pointer or length becomes an error number.

use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;

use smallvec::SmallVec;

use super::abi::Pointer;
use crate::host::{Error, MAX_PATH, Result};

/// The most buffers that one system call takes (`IOV_MAX`). A transfer with more is a short one.
const MAX_BUFFERS: usize = 1024;
/// The longest list of buffers that is searched for non-empty ones.
const MAX_LISTED_BUFFERS: u32 = 1 << 20;

type Few<T> = SmallVec<[T; 4]>;

pub(super) struct GuestMemory<'a>(pub &'a mut [u8]);

/// A place in the guest's memory that is known to have room for `N` bytes.
///
/// A call reserves the place for its result first, so that it has no effect unless it can report it.
pub(super) struct Reserved<const N: usize>(usize);

impl GuestMemory<'_> {
    fn range(&self, start: Pointer, length: u64) -> Result<Range<usize>> {
        let end = u64::from(start.0) + length;
        if end > self.0.len() as u64 || end > 1 << 32 {
            return Err(Error::Fault);
        }
        Ok(start.0 as usize..end as usize)
    }

    pub fn bytes(&self, start: Pointer, length: u64) -> Result<&[u8]> {
        Ok(&self.0[self.range(start, length)?])
    }

    pub fn bytes_mut(&mut self, start: Pointer, length: u64) -> Result<&mut [u8]> {
        let range = self.range(start, length)?;
        Ok(&mut self.0[range])
    }

    pub fn array<const SIZE: usize>(&self, start: Pointer, count: u32) -> Result<&[[u8; SIZE]]> {
        Ok(self.bytes(start, u64::from(count) * SIZE as u64)?.as_chunks().0)
    }

    pub fn array_mut<const SIZE: usize>(&mut self, start: Pointer, count: u32) -> Result<&mut [[u8; SIZE]]> {
        Ok(self.bytes_mut(start, u64::from(count) * SIZE as u64)?.as_chunks_mut().0)
    }

    pub fn write(&mut self, start: Pointer, bytes: &[u8]) -> Result {
        self.bytes_mut(start, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn reserve<const N: usize>(&self, start: Pointer) -> Result<Reserved<N>> {
        Ok(Reserved(self.range(start, N as u64)?.start))
    }

    pub fn fill<const N: usize>(&mut self, place: Reserved<N>, bytes: [u8; N]) {
        self.0[place.0..][..N].copy_from_slice(&bytes);
    }

    pub fn path(&self, start: Pointer, length: u32) -> Result<&str> {
        let bytes = self.bytes(start, length.into())?;
        if bytes.len() > MAX_PATH {
            return Err(Error::NameTooLong);
        }
        str::from_utf8(bytes).map_err(|_| Error::IllegalSequence)
    }

    /// The non-empty buffers of a list, cut where their total would not fit the 32-bit count of a transfer.
    fn buffer_ranges(&self, list: Pointer, count: u32) -> Result<Few<Range<usize>>> {
        let entries = self.array::<8>(list, count)?;
        if count > MAX_LISTED_BUFFERS {
            return Err(Error::Invalid);
        }
        let mut ranges = Few::new();
        let mut room = i32::MAX as usize;
        for entry in entries {
            let entry = u64::from_le_bytes(*entry);
            let Range { start, end } = self.range(Pointer(entry as u32), entry >> 32)?;
            let length = room.min(end - start);
            if length > 0 && ranges.len() < MAX_BUFFERS {
                ranges.push(start..start + length);
                room -= length;
            }
        }
        Ok(ranges)
    }

    pub fn buffers(&self, list: Pointer, count: u32) -> Result<Few<IoSlice<'_>>> {
        Ok(self.buffer_ranges(list, count)?.into_iter().map(|range| IoSlice::new(&self.0[range])).collect())
    }

    /// If some of the buffers overlap, this is the first alone, which makes the read a short one.
    pub fn buffers_mut(&mut self, list: Pointer, count: u32) -> Result<Few<IoSliceMut<'_>>> {
        let ranges = self.buffer_ranges(list, count)?;
        let mut by_address: Few<usize> = (0..ranges.len()).collect();
        by_address.sort_unstable_by_key(|&index| ranges[index].start);
        if by_address.windows(2).any(|pair| ranges[pair[0]].end > ranges[pair[1]].start) {
            return Ok(Few::from_iter([IoSliceMut::new(&mut self.0[ranges[0].clone()])]));
        }
        let mut buffers: Few<_> = ranges.iter().map(|_| IoSliceMut::new(&mut [])).collect();
        let mut below = &mut *self.0;
        for &index in by_address.iter().rev() {
            let (lower, buffer) = below[..ranges[index].end].split_at_mut(ranges[index].start);
            buffers[index] = IoSliceMut::new(buffer);
            below = lower;
        }
        Ok(buffers)
    }
}
