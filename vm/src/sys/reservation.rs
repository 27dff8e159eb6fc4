//! Ranges of address space that become memory piece by piece.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;

use region::Protection;

use super::Image;

/// Address space that is inaccessible until it is committed. Ranges are in bytes from its start, in whole pages.
pub struct Reservation {
    base: *mut u8,
    size: usize,
    #[cfg(not(target_os = "linux"))]
    _allocation: region::Allocation,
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
        Self::of_whole_pages(address, size.max(1).next_multiple_of(region::page::size()))
    }

    #[cfg(target_os = "linux")]
    fn of_whole_pages(hint: usize, size: usize) -> io::Result<Self> {
        use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
        let hint = std::ptr::without_provenance_mut(hint);
        // SAFETY: A mapping that is not fixed replaces nothing.
        let base = unsafe { mmap_anonymous(hint, size, ProtFlags::empty(), MapFlags::PRIVATE) }?;
        Ok(Self { base: base.cast(), size })
    }

    #[cfg(not(target_os = "linux"))]
    fn of_whole_pages(_hint: usize, size: usize) -> io::Result<Self> {
        let mut allocation = region::alloc(size, Protection::NONE).map_err(io::Error::other)?;
        Ok(Self { base: allocation.as_mut_ptr(), size, _allocation: allocation })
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
        let Some(start) = self.locate(&range) else { return Ok(()) };
        #[cfg(target_os = "linux")]
        // SAFETY: The range is ours, and the caller needs none of its contents.
        unsafe {
            rustix::mm::madvise(start.cast(), range.len(), rustix::mm::Advice::LinuxDontNeed)?;
        }
        #[cfg(not(target_os = "linux"))]
        // SAFETY: The range is ours and writable, and the caller needs none of its contents.
        unsafe {
            start.write_bytes(0, range.len());
        }
        Ok(())
    }

    /// Replaces the pages at `offset` by a writable, private view of `image`.
    ///
    /// # Safety
    /// Nothing may refer to those pages.
    pub unsafe fn map_image(&self, offset: usize, image: &Image) -> io::Result<()> {
        // SAFETY: The range is ours, and the caller's promise covers its contents.
        self.locate(&(offset..offset + image.len())).map_or(Ok(()), |start| unsafe { image.map_at(start) })
    }

    /// # Safety
    /// No reference to the range may need an access that `protection` denies.
    pub(super) unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> io::Result<()> {
        let Some(start) = self.locate(&range) else { return Ok(()) };
        // SAFETY: The range is ours, and the caller's promise covers its users.
        unsafe { region::protect(start, range.len(), protection) }.map_err(io::Error::other)
    }

    /// The address of a range that is not empty.
    pub(super) fn locate(&self, range: &Range<usize>) -> Option<*mut u8> {
        assert!(range.end <= self.size());
        (!range.is_empty()).then(|| self.base.wrapping_add(range.start))
    }
}

#[cfg(target_os = "linux")]
impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: The mapping is ours, and whoever uses it keeps the reservation.
        _ = unsafe { rustix::mm::munmap(self.base.cast(), self.size) };
    }
}
