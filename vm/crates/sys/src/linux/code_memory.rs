//! Executable memory that only grows and is never writable.
//!
//! Code is written to a file that is mapped executable, so no protection changes while other threads run nearby.
//! Where such a file is refused, code is written to private pages, which become executable once they are complete.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use region::Protection;
use rustix::mm::{MapFlags, MprotectFlags, MremapFlags, ProtFlags, mmap, mmap_anonymous, mremap_fixed, munmap};
use rustix::thread::{MembarrierCommand, membarrier};

use super::memory_file::{MemoryFile, MemoryFiles};
use crate::{Claim, ForkSafeMutex, Need, Reservation};

/// Pieces start at multiples of this, which suits both instruction fetch and vector constants.
const ALIGNMENT: usize = 16;
/// Without a file, this many pieces get pages of their own before pieces start to share them.
const UNPACKED_PIECES: usize = 64;
/// Without a file, a piece joins those before it as long as no more than this must be copied for that.
const LONGEST_RUN: usize = 32 << 10;

const EXECUTABLE: ProtFlags = ProtFlags::READ.union(ProtFlags::EXEC);

const FILE_NAME: &str = "mimeo-code";
static FILES: MemoryFiles = MemoryFiles::new(FILE_NAME);

/// What is mapped, executable, at a range of a reservation.
#[derive(Clone)]
pub(super) enum Backing {
    /// A file, with the offset in it of the position `origin`. It closes after a `fork`, and its mappings stay.
    File {
        file: Weak<MemoryFile>,
        offset: u64,
        origin: usize,
    },
    Private,
}

impl Backing {
    /// Maps a range to a new part of the file, or else to private pages.
    ///
    /// # Safety
    /// Nothing may refer to the range.
    pub unsafe fn new(reservation: &Reservation, range: Range<usize>, for_perf: bool) -> io::Result<Self> {
        // SAFETY: The caller's promise.
        unsafe { Self::among(&FILES, reservation, range, for_perf) }
    }

    /// # Safety
    /// As for [`Backing::new`].
    unsafe fn among(
        files: &MemoryFiles,
        reservation: &Reservation,
        range: Range<usize>,
        for_perf: bool,
    ) -> io::Result<Self> {
        let in_file = files.allocate(range.len()).map(|(file, offset)| Self::File {
            file: Arc::downgrade(&file),
            offset,
            origin: range.start,
        });
        // SAFETY: The caller's promise.
        let map = |backing: Self| unsafe { backing.map(reservation, range.clone(), for_perf) }.map(|()| backing);
        in_file.and_then(map).or_else(|_| map(Self::Private))
    }

    /// Whether code can be added at the positions below `end`.
    pub fn is_writable(&self, end: usize) -> bool {
        matches!(self, Self::Private) || self.locate(end).is_some_and(|(file, end)| file.is_writable(end))
    }

    /// The file that backs a position, with the offset in it.
    fn locate(&self, position: usize) -> Option<(Arc<MemoryFile>, u64)> {
        let Self::File { file, offset, origin } = self else { return None };
        Some((file.upgrade()?, offset + (position - origin) as u64))
    }

    /// Frees the file's pages for a range.
    fn free(&self, range: Range<usize>) {
        if let Some((file, start)) = self.locate(range.start) {
            file.free(start..start + range.len() as u64);
        }
    }

    /// Maps a range afresh.
    ///
    /// # Safety
    /// Nothing may refer to the range.
    pub unsafe fn map(&self, reservation: &Reservation, range: Range<usize>, for_perf: bool) -> io::Result<()> {
        let (Some(start), len) = (reservation.locate(&range), range.len()) else { return Ok(()) };
        let in_file = self.locate(range.start);
        // SAFETY: The pages are ours and unused, and so is each mapping that takes their place.
        unsafe {
            if in_file.is_none() || for_perf {
                let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
                mmap_anonymous(start.cast(), len, EXECUTABLE, flags)?;
                reservation.refuse_huge_pages(range);
            }
            match in_file {
                None => {}
                // `perf` consults its map only for anonymous memory. It sees each new mapping, but not one that moves.
                Some((file, offset)) if for_perf => {
                    let elsewhere = mmap(std::ptr::null_mut(), len, EXECUTABLE, MapFlags::SHARED, &file.file, offset)?;
                    mremap_fixed(elsewhere, len, len, MremapFlags::MAYMOVE, start.cast())
                        .inspect_err(|_| _ = munmap(elsewhere, len))?;
                }
                Some((file, offset)) => {
                    mmap(start.cast(), len, EXECUTABLE, MapFlags::SHARED | MapFlags::FIXED, &file.file, offset)?;
                }
            }
        }
        Ok(())
    }
}

/// Keep it in a [`ForkSafeMutex`], and hold that from taking an address until the code is there.
pub struct CodeMemory {
    reservation: Arc<Reservation>,
    /// The part of the reservation that is still unused.
    free: Range<usize>,
    /// What backs `free`, if anything does, with the position from which this has used it.
    backing: Option<(Backing, usize)>,
    /// The earlier backings, each with the range that holds code.
    earlier: Vec<(Backing, Range<usize>)>,
    /// Without a file: the start of the pieces that are copied when the next one joins them.
    run: Option<usize>,
    pieces: usize,
    /// The mappings into which this has split the range.
    claim: Claim,
    for_perf: bool,
}

impl CodeMemory {
    /// Takes over an empty range that is mapped already.
    pub(super) fn mapped(reservation: Arc<Reservation>, free: Range<usize>, backing: Backing, for_perf: bool) -> Self {
        let (backing, (earlier, claim)) = (Some((backing, free.start)), Default::default());
        Self { reservation, free, backing, earlier, run: None, pieces: 0, claim, for_perf }
    }

    /// Puts code at the start of a reservation that is to hold nothing else. It keeps no descriptor.
    ///
    /// # Safety
    /// Nothing may refer to the reservation's pages.
    pub unsafe fn fill(reservation: Arc<Reservation>, code: &[u8], for_perf: bool) -> io::Result<()> {
        static FILLING: ForkSafeMutex<()> = ForkSafeMutex::new(());
        let (_filling, files, range) = (FILLING.lock(), MemoryFiles::new(FILE_NAME), 0..reservation.size());
        // SAFETY: The caller's promise.
        let backing = unsafe { Backing::among(&files, &reservation, range.clone(), for_perf) }?;
        Self::mapped(reservation, range, backing, for_perf).append(code)
    }

    /// Keeps the code to come out of shared files, in which a debugger cannot set breakpoints.
    pub fn use_private_pages(&mut self) -> io::Result<()> {
        self.skip_to(region::page::size());
        self.claim.add(Need::Required, 2, 0)?;
        // SAFETY: The free range is unused.
        unsafe { Backing::Private.map(&self.reservation, self.free.clone(), self.for_perf) }?;
        let earlier = self.backing.replace((Backing::Private, self.free.start));
        self.earlier.extend(earlier.map(|(backing, start)| (backing, start..self.free.start)));
        Ok(())
    }

    /// The address at which [`CodeMemory::append`] will put its bytes.
    pub fn next_address(&mut self) -> usize {
        if let Some((backing, start)) = self.backing.take_if(|(backing, _)| !backing.is_writable(self.free.end)) {
            self.skip_to(region::page::size());
            self.earlier.push((backing, start..self.free.start));
        }
        if matches!(self.backing, Some((Backing::Private, _))) {
            self.choose_run();
        }
        self.reservation.base().addr() + self.free.start
    }

    /// Adds code, which any thread may run as soon as this returns.
    pub fn append(&mut self, code: &[u8]) -> io::Result<()> {
        let range = self.free.start..self.free.start + code.len();
        if range.end > self.free.end {
            return Err(io::Error::other("the module's code space is full"));
        }
        if self.backing.is_none() {
            self.backing = Some((self.map_free_range()?, range.start));
        }
        match (self.backing.as_ref().and_then(|(backing, _)| backing.locate(range.start)), self.run) {
            (Some((file, offset)), _) => file.write(offset, code)?,
            // SAFETY: The run holds complete code, and the rest of its last page is unused.
            (None, Some(run)) if run < range.start => unsafe { self.replace_run(run..range.start, code) }?,
            // SAFETY: Otherwise the free range starts at a private page that is unused.
            (None, _) => unsafe { write_code_pages(&self.reservation, range.start, code) }?,
        }
        synchronize_instructions(self.reservation.base().wrapping_add(range.start), code.len());
        (self.free.start, self.pieces) = (range.end, self.pieces + 1);
        self.skip_to(ALIGNMENT);
        Ok(())
    }

    /// The address after all the code so far. Everything before it can be read.
    pub fn end(&self) -> usize {
        self.reservation.base().addr() + self.free.start
    }

    /// Makes the code so far a whole number of pages.
    pub fn end_page(&mut self) {
        self.skip_to(region::page::size());
    }

    /// Adds whole pages of code after whole pages, by mapping the place in a file that holds them if that is allowed.
    ///
    /// # Safety
    /// That part of the file must be `code`, and nothing may change or shorten it while this exists.
    pub unsafe fn append_pages(&mut self, code: &[u8], place: Option<(&File, u64)>) -> io::Result<()> {
        let (range, page) = (self.free.start..self.free.start + code.len(), region::page::size());
        if !(range.start.is_multiple_of(page) && range.end.is_multiple_of(page) && range.end <= self.free.end) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // `perf` names only code that is in no file.
        if let Some((file, offset)) = place.filter(|_| !self.for_perf)
            && let Some((backing, _)) = &self.backing
            && let Some(start) = self.reservation.locate(&range)
            && self.claim.add(Need::Optional, 1, 0).is_ok()
        {
            // SAFETY: The range is unused, and the caller's promise covers the file.
            unsafe {
                if mmap(start.cast(), range.len(), EXECUTABLE, MapFlags::PRIVATE | MapFlags::FIXED, file, offset)
                    .is_ok()
                {
                    self.free.start = range.end;
                    return Ok(());
                }
                backing.map(&self.reservation, range, self.for_perf)?;
            }
        }
        self.next_address();
        self.append(code)
    }

    /// Frees the code that lies in files.
    ///
    /// # Safety
    /// None of the code may run or be read again.
    pub(super) unsafe fn free_files(&mut self) {
        self.skip_to(region::page::size());
        let last = self.backing.take().map(|(backing, start)| (backing, start..self.free.start));
        self.earlier.drain(..).chain(last).for_each(|(backing, range)| backing.free(range));
    }

    fn skip_to(&mut self, alignment: usize) {
        self.free.start = self.free.start.next_multiple_of(alignment).min(self.free.end);
    }

    /// A file costs more mappings after every `fork`, and private pages cost them once.
    fn map_free_range(&mut self) -> io::Result<Backing> {
        self.claim.add(Need::Required, 2, 0)?;
        let (reservation, free) = (&self.reservation, self.free.clone());
        // SAFETY: The free range is unused.
        unsafe {
            match Need::Preferred.is_affordable() {
                true => Backing::new(reservation, free, self.for_perf),
                false => Backing::Private.map(reservation, free, self.for_perf).map(|()| Backing::Private),
            }
        }
    }

    /// Goes on in the current run, or else at a fresh page. Each run is a mapping, and splits the one that it lies in.
    fn choose_run(&mut self) {
        if self.run.is_none_or(|run| self.free.start - run > LONGEST_RUN) {
            self.skip_to(region::page::size());
            let mappings = if self.run.is_some() { 1 } else { 2 };
            let packs = self.pieces >= UNPACKED_PIECES && self.claim.add(Need::Optional, mappings, 0).is_ok();
            self.run = packs.then_some(self.free.start);
        }
    }

    /// Puts a copy of `run`, followed by `code`, in its place. A thread that runs there sees one or the other whole.
    ///
    /// # Safety
    /// The run must start at a page and be readable, and nothing may refer to what follows it.
    unsafe fn replace_run(&self, run: Range<usize>, code: &[u8]) -> io::Result<()> {
        let (start, len) = (self.reservation.base().wrapping_add(run.start), run.len() + code.len());
        let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::POPULATE);
        // SAFETY: The copy is ours and `len` bytes long. It has the same bytes wherever the run is in use.
        unsafe {
            let copy = mmap_anonymous(std::ptr::null_mut(), len, protection, flags)?;
            copy.cast::<u8>().copy_from_nonoverlapping(start, run.len());
            copy.cast::<u8>().add(run.len()).copy_from_nonoverlapping(code.as_ptr(), code.len());
            rustix::mm::mprotect(copy, len, MprotectFlags::READ | MprotectFlags::EXEC)
                .and_then(|()| mremap_fixed(copy, len, len, MremapFlags::MAYMOVE, start.cast()))
                .inspect_err(|_| _ = munmap(copy, len))?;
        }
        Ok(())
    }
}

/// Puts `code` on the private pages at `offset`, which are not executable meanwhile.
///
/// # Safety
/// Nothing may refer to those pages.
unsafe fn write_code_pages(reservation: &Reservation, offset: usize, code: &[u8]) -> io::Result<()> {
    let range = offset..offset + code.len();
    // SAFETY: The pages lie in the reservation, and the caller has no other use for them.
    unsafe {
        reservation.protect(range.clone(), Protection::READ_WRITE)?;
        reservation.base().add(offset).copy_from_nonoverlapping(code.as_ptr(), code.len());
        reservation.protect(range, Protection::READ_EXECUTE)
    }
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
