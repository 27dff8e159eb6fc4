//! Executable memory that only grows and is never writable.
//!
//! Code is written to a file that is mapped executable, so no protection changes while other threads run nearby.
//! Where such a file is refused, each piece gets fresh pages, which become executable once they are written.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use region::Protection;
use rustix::mm::{MapFlags, MprotectFlags, MremapFlags, ProtFlags, mmap, mmap_anonymous, mremap_fixed, munmap};
use rustix::thread::{MembarrierCommand, membarrier};

use super::image::anonymous_file;
use super::{Reservation, fork};

/// Pieces start at multiples of this, which suits both instruction fetch and vector constants.
const ALIGNMENT: usize = 16;

pub struct CodeMemory {
    reservation: Arc<Reservation>,
    /// The part of the reservation that is still unused.
    free: Range<usize>,
    /// The file that backs `free`, and the position in the reservation of its first byte.
    file: Option<(File, usize)>,
    /// The fork generation in which `file` was chosen. Parent and child share a file, so neither writes to it again.
    generation: Option<u64>,
    for_perf: bool,
}

impl CodeMemory {
    /// Takes over an uncommitted range of `reservation`.
    pub fn new(reservation: Arc<Reservation>, range: Range<usize>, for_perf: bool) -> Self {
        Self { reservation, free: range, file: None, generation: None, for_perf }
    }

    /// The address at which [`CodeMemory::append`] will put its bytes. Hold [`fork::postpone`] across the two.
    pub fn next_address(&mut self) -> usize {
        let generation = Some(fork::generation());
        if self.generation != generation {
            self.generation = generation;
            self.free.start = self.free.start.next_multiple_of(region::page::size()).min(self.free.end);
            self.file = self.map_file().ok().map(|file| (file, self.free.start));
        }
        self.reservation.base().addr() + self.free.start
    }

    /// Adds code, which any thread may run as soon as this returns.
    pub fn append(&mut self, code: &[u8]) -> io::Result<()> {
        let range = self.free.start..self.free.start + code.len();
        if range.end > self.free.end {
            return Err(io::Error::other("the module's code space is full"));
        }
        let granule = match &self.file {
            Some((file, origin)) => {
                file.write_all_at(code, (range.start - origin) as u64)?;
                synchronize_instructions(self.reservation.base().wrapping_add(range.start), code.len());
                ALIGNMENT
            }
            None => {
                // SAFETY: Without a file, the free range starts at a page that is unused.
                unsafe { write_code_pages(&self.reservation, range.start, code)? };
                region::page::size()
            }
        };
        self.free.start = range.end.next_multiple_of(granule).min(self.free.end);
        Ok(())
    }

    fn map_file(&self) -> io::Result<File> {
        let file = anonymous_file("mimeo-code", self.free.len())?;
        let start = self.reservation.base().wrapping_add(self.free.start).cast();
        let (protection, flags) = (ProtFlags::READ | ProtFlags::EXEC, MapFlags::SHARED | MapFlags::FIXED);
        let len = self.free.len();
        if !self.for_perf {
            // SAFETY: The pages are ours and unused.
            unsafe { mmap(start, len, protection, flags, &file, 0) }?;
            return Ok(file);
        }
        // `perf` consults its map only for anonymous memory. It sees each new mapping, but not one that moves.
        // SAFETY: The pages are ours and unused, and so is the mapping that takes their place.
        unsafe {
            mmap_anonymous(start, len, protection, MapFlags::PRIVATE | MapFlags::FIXED)?;
            let elsewhere = mmap(std::ptr::null_mut(), len, protection, MapFlags::SHARED, &file, 0)?;
            mremap_fixed(elsewhere, len, len, MremapFlags::MAYMOVE, start)
                .inspect_err(|_| _ = munmap(elsewhere, len))?;
        }
        Ok(file)
    }
}

/// Puts `code` on fresh pages at `offset`, which become executable once they are written.
///
/// # Safety
/// Nothing may refer to those pages.
unsafe fn write_code_pages(reservation: &Reservation, offset: usize, code: &[u8]) -> io::Result<()> {
    assert!(offset + code.len() <= reservation.size());
    let start = reservation.base().wrapping_add(offset);
    let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
    // SAFETY: The pages lie in the reservation, and the caller has no other use for them.
    unsafe {
        mmap_anonymous(start.cast(), code.len(), protection, flags)?;
        start.copy_from_nonoverlapping(code.as_ptr(), code.len());
        reservation.protect(offset..offset + code.len(), Protection::READ_EXECUTE)?;
    }
    synchronize_instructions(start, code.len());
    Ok(())
}

/// Instruction fetch is coherent with data on x86_64.
#[cfg(target_arch = "x86_64")]
fn synchronize_instructions(_start: *mut u8, _len: usize) {}

/// Makes new code visible to the instruction fetch of every core.
#[cfg(target_arch = "aarch64")]
fn synchronize_instructions(start: *mut u8, len: usize) {
    unsafe extern "C" {
        fn __clear_cache(start: *mut u8, end: *mut u8);
    }
    // SAFETY: The range is mapped and readable.
    unsafe { __clear_cache(start, start.add(len)) };
    if !expedited(MembarrierCommand::PrivateExpeditedSyncCore, MembarrierCommand::RegisterPrivateExpeditedSyncCore) {
        barrier_on_all_threads();
    }
}

/// Returns once every other thread of the process has passed a full memory barrier.
pub fn barrier_on_all_threads() {
    if expedited(MembarrierCommand::PrivateExpedited, MembarrierCommand::RegisterPrivateExpedited) {
        return;
    }
    // Taking access away from a page in use interrupts every core that runs this process.
    if let Ok(page) = Reservation::new(1)
        && page.commit(0..1).is_ok()
    {
        // SAFETY: The page is ours and writable, and nothing refers to it.
        unsafe {
            page.base().write_volatile(1);
            _ = rustix::mm::mprotect(page.base().cast(), 1, MprotectFlags::empty());
        }
    }
}

fn expedited(command: MembarrierCommand, register: MembarrierCommand) -> bool {
    membarrier(command).or_else(|_| membarrier(register).and_then(|()| membarrier(command))).is_ok()
}
