//! Initial contents that many memories share until they write.
#![allow(unsafe_code)]

use std::io;
use std::sync::Arc;

use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::memory_file::{MemoryFile, MemoryFiles};

static FILES: MemoryFiles = MemoryFiles::new("mimeo-data");

/// Whole pages of data in a file that has no name.
pub struct Image {
    file: Arc<MemoryFile>,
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
        let image = Self { file, start, len };
        written.map(|()| image)
    }

    pub fn size(&self) -> usize {
        self.len
    }

    /// # Safety
    /// The caller must own the pages at `start`, nothing may refer to them, and nothing may use them after the image
    /// has been dropped.
    pub(crate) unsafe fn map_at(&self, start: *mut u8) -> io::Result<()> {
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: The caller's promise. This part of the file does not change while the image exists.
        unsafe { mmap(start.cast(), self.len, protection, flags, &self.file.file, self.start) }?;
        Ok(())
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        self.file.free(self.start..self.start + self.len as u64);
    }
}
