//! Ranges of address space that become memory piece by piece.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;

use region::Protection;

use crate::system::System;
use crate::{Host, Image};

/// Address space that is inaccessible until it is committed. Ranges are in bytes from its start, in whole pages.
pub struct Reservation {
    base: *mut u8,
    size: usize,
    mapping: <Host as System>::Mapping,
}

// SAFETY: A reservation only owns a mapping; whoever reads or writes through `base` orders those accesses.
unsafe impl Send for Reservation {}
// SAFETY: As above.
unsafe impl Sync for Reservation {}

impl Reservation {
    pub fn new(size: usize) -> io::Result<Self> {
        // Linux ignores a hint that is taken. With no hint at all, qemu before version 8 never reuses an address, and
        // keeps 24 MiB of its own for every 4 GiB that were ever reserved.
        static TAKEN: u8 = 0;
        Self::preferably_at((&raw const TAKEN).addr(), size)
    }

    /// A reservation that starts at `address` if the system agrees, and otherwise anywhere.
    pub fn preferably_at(address: usize, size: usize) -> io::Result<Self> {
        if size > isize::MAX as usize {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let size = size.max(1).next_multiple_of(region::page::size());
        let (mapping, base) = Host::reserve(address, size).map_err(|error| explain(error, size))?;
        let reservation = Self { base, size, mapping };
        // The system may be set to use them everywhere, and then one byte that is touched would cost two megabytes.
        reservation.refuse_huge_pages(0..size);
        Ok(reservation)
    }

    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The first position from `offset` on whose address is a multiple of `alignment`.
    pub fn align(&self, offset: usize, alignment: usize) -> usize {
        (self.base.addr() + offset).next_multiple_of(alignment) - self.base.addr()
    }

    /// Makes a range readable and writable. Pages that were not accessible read as zero.
    pub fn commit(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: Granting access invalidates no reference.
        unsafe { self.protect(range, Protection::READ_WRITE) }
    }

    /// Makes a reservation that is committed as a whole `size` bytes long, all committed. It may move, but its pages are
    /// neither copied nor touched. The error is [`io::ErrorKind::Unsupported`] if the system cannot move it.
    ///
    /// # Safety
    /// Nothing may refer to the reservation's bytes.
    pub unsafe fn enlarge(&mut self, size: usize) -> io::Result<()> {
        let size = size.next_multiple_of(region::page::size());
        // SAFETY: The caller's promise.
        let base = unsafe { Host::enlarge(&mut self.mapping, size) }.map_err(|error| explain(error, size))?;
        (self.base, self.size) = (base, size);
        Ok(())
    }

    /// Frees a range's pages and makes it inaccessible.
    ///
    /// # Safety
    /// Nothing may refer to the range.
    pub unsafe fn decommit(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: The caller's promise.
        unsafe {
            self.discard(range.clone())?;
            self.protect(range, Protection::NONE)
        }
    }

    /// Frees a committed range's pages. It then reads as zero, or as its [`Image`].
    ///
    /// # Safety
    /// Nothing may refer to the range.
    pub unsafe fn discard(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: The range is ours, and the caller needs none of its contents.
        self.locate(&range).map_or(Ok(()), |start| unsafe { Host::discard(start, range.len()) })
    }

    /// Like [`Reservation::discard`], but rewrites the pages that have changed, which spares their next user the faults.
    /// It says whether it has, and does not if they are more than `most` bytes or cannot be found.
    ///
    /// # Safety
    /// Nothing may refer to the range, which must be writable. All that is mapped in it is `image`, at that offset in it.
    pub unsafe fn rewrite(&self, range: Range<usize>, image: Option<(&Image, usize)>, most: usize) -> bool {
        let Some(start) = self.locate(&range) else { return true };
        let runs = Host::find_written(start, range.len());
        let Some(runs) = runs.filter(|runs| runs.iter().map(Range::len).sum::<usize>() <= most) else { return false };
        // SAFETY: The range is ours, and the caller's promise covers the rest.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start, range.len()) };
        let mapped = image.map_or(0..0, |(image, offset)| offset..offset + image.size());
        runs.into_iter().all(|run| {
            let [first, last] = [mapped.start, mapped.end].map(|border| border.clamp(run.start, run.end));
            bytes[run.start..first].fill(0);
            bytes[last..run.end].fill(0);
            image
                .filter(|_| first < last)
                .is_none_or(|(image, offset)| image.read(first - offset, &mut bytes[first..last]).is_ok())
        })
    }

    /// Replaces the pages at `offset` by a writable, private view of `image`.
    ///
    /// # Safety
    /// Nothing may refer to those pages, or use them after the image has been dropped.
    pub unsafe fn map_image(&self, offset: usize, image: &Image) -> io::Result<()> {
        // SAFETY: The range is ours, and the caller's promise covers its contents.
        self.locate(&(offset..offset + image.size())).map_or(Ok(()), |start| unsafe { image.map_at(start) })
    }

    /// # Safety
    /// No reference to the range may need an access that `protection` denies.
    pub(super) unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> io::Result<()> {
        let Some(start) = self.locate(&range) else { return Ok(()) };
        // SAFETY: The range is ours, and the caller's promise covers its users.
        unsafe { region::protect(start, range.len(), protection) }.map_err(|error| match error {
            region::Error::SystemCall(code) => explain(io::Error::from_raw_os_error(code), range.len()),
            error => io::Error::other(error),
        })
    }

    /// The address of a range that is not empty.
    pub(super) fn locate(&self, range: &Range<usize>) -> Option<*mut u8> {
        assert!(range.end <= self.size());
        (!range.is_empty()).then(|| self.base.wrapping_add(range.start))
    }
}

/// The system has one error for several limits.
fn explain(error: io::Error, size: usize) -> io::Error {
    if error.kind() != io::ErrorKind::OutOfMemory {
        return error;
    }
    let limits = "`ulimit -v`, `ulimit -d`, vm.max_map_count and vm.overcommit_memory";
    io::Error::new(error.kind(), format!("the system refuses to map {size} bytes; see {limits}"))
}
