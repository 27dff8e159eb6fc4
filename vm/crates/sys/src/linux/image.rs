//! Initial contents that many memories share until they write.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::memory_file::{MemoryFile, MemoryFiles};

static FILES: MemoryFiles = MemoryFiles::new("mimeo-data");

/// An image in a file of its own holds a descriptor, so no more exist at a time.
const MOST_OWN_FILES: usize = 16;

static OWN_FILES: AtomicUsize = AtomicUsize::new(0);

enum Source {
    Shared(Arc<MemoryFile>),
    Own(File),
}

/// Whole pages of data in a file.
pub struct Image {
    source: Source,
    start: u64,
    len: usize,
}

impl Image {
    /// An image of `len` bytes that is zero but for `pieces`, which are written in order at their offsets.
    pub fn new<'a>(len: usize, mut pieces: impl Iterator<Item = (usize, &'a [u8])>) -> io::Result<Self> {
        let (file, start) = FILES.allocate(len)?;
        // The last byte is written so that the file reaches that far.
        let written = (file.write(start + len.saturating_sub(1) as u64, &[0]))
            .and_then(|()| pieces.try_for_each(|(offset, bytes)| file.write(start + offset as u64, bytes)));
        let image = Self { source: Source::Shared(file), start, len };
        written.map(|()| image)
    }

    /// The image that lies in a file already, if that can be mapped and kept open.
    ///
    /// # Safety
    /// Nothing may change or shorten that part of the file while the image exists.
    pub unsafe fn in_file(file: File, start: u64, len: usize) -> Option<Self> {
        start.is_multiple_of(region::page::size() as u64).then_some(())?;
        OWN_FILES.try_update(Relaxed, Relaxed, |open| (open < MOST_OWN_FILES).then_some(open + 1)).ok()?;
        Some(Self { source: Source::Own(file), start, len })
    }

    pub fn size(&self) -> usize {
        self.len
    }

    fn file(&self) -> &File {
        match &self.source {
            Source::Shared(shared) => &shared.file,
            Source::Own(file) => file,
        }
    }

    pub(crate) fn read(&self, offset: usize, target: &mut [u8]) -> io::Result<()> {
        self.file().read_exact_at(target, self.start + offset as u64)
    }

    /// # Safety
    /// The caller must own the pages at `start`, nothing may refer to them, and nothing may use them after the image
    /// has been dropped.
    pub(crate) unsafe fn map_at(&self, start: *mut u8) -> io::Result<()> {
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: The caller's promise. This part of the file does not change while the image exists.
        unsafe { mmap(start.cast(), self.len, protection, flags, self.file(), self.start) }?;
        Ok(())
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        match &self.source {
            Source::Shared(file) => file.free(self.start..self.start + self.len as u64),
            Source::Own(_) => _ = OWN_FILES.fetch_sub(1, Relaxed),
        }
    }
}
