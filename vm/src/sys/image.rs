//! Initial contents that many memories share until they write.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

/// Whole pages of data in a file that has no name.
pub struct Image {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    file: File,
    len: usize,
}

impl Image {
    /// An image of `len` bytes that is zero but for `pieces`, which are written in order at their offsets.
    pub fn new<'a>(len: usize, pieces: impl Iterator<Item = (usize, &'a [u8])>) -> io::Result<Self> {
        let mut file = anonymous_file("mimeo-data", len)?;
        for (offset, bytes) in pieces {
            file.seek(SeekFrom::Start(offset as u64))?;
            file.write_all(bytes)?;
        }
        Ok(Self { file, len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    /// The caller must own the pages at `start`, and nothing may refer to them.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub(super) unsafe fn map_at(&self, start: *mut u8) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            use rustix::mm::{MapFlags, ProtFlags, mmap};
            let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
            // SAFETY: The caller's promise. The file never changes after `new`.
            unsafe { mmap(start.cast(), self.len, protection, flags, &self.file, 0) }?;
            Ok(())
        }
        #[cfg(not(target_os = "linux"))]
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// A sparse file of `len` bytes that lives in memory.
#[cfg(target_os = "linux")]
pub(super) fn anonymous_file(name: &str, len: usize) -> io::Result<File> {
    // Passing a limit on file size raises `SIGXFSZ`, which would end the process.
    if rustix::process::getrlimit(rustix::process::Resource::Fsize).current.is_some() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = File::from(rustix::fs::memfd_create(name, rustix::fs::MemfdFlags::CLOEXEC)?);
    file.set_len(len as u64)?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn anonymous_file(_name: &str, _len: usize) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
