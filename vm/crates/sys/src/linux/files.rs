//! The files that hold stored modules: who owns one, whether it has changed, and its mapping.
#![allow(unsafe_code)]

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{io, ptr};

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

pub use super::memory_file::{fits_size_limit, settle_size_limit};
use crate::{Claim, Need};

/// The contents of a file.
pub struct Mapped {
    start: *mut u8,
    len: usize,
    _claim: Claim,
}

// SAFETY: The pages are only read.
unsafe impl Send for Mapped {}

impl Mapped {
    /// # Safety
    /// Nothing may change or shorten the first `len` bytes of the file while this exists.
    pub unsafe fn new(file: &File, len: usize, need: Need) -> io::Result<Self> {
        let _claim = Claim::new(need, 1, len)?;
        // SAFETY: A mapping that is not fixed replaces nothing.
        let start = unsafe { mmap(ptr::null_mut(), len, ProtFlags::READ, MapFlags::PRIVATE, file, 0) }?;
        Ok(Self { start: start.cast(), len, _claim })
    }
}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: The mapping is readable, and the promise to `new` keeps it as it is.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: The mapping is ours, and whoever uses it keeps this.
        _ = unsafe { munmap(self.start.cast(), self.len) };
    }
}

/// Maps in the pages of bytes that are about to be read, in one call in place of many faults.
pub fn prefault(bytes: &[u8]) {
    /// A fault maps this much by itself.
    const FAULT_AROUND: usize = 64 << 10;
    if bytes.len() > 2 * FAULT_AROUND {
        let skew = bytes.as_ptr().addr() % region::page::size();
        // SAFETY: The advice changes no contents.
        _ = unsafe {
            madvise(bytes.as_ptr().wrapping_sub(skew).cast_mut().cast(), bytes.len() + skew, Advice::LinuxPopulateRead)
        };
    }
}

/// What tells one state of one file from every other: its size, device and inode, both times of change, and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity(pub [u64; 8]);

impl Identity {
    /// Gives nothing for a file that could still change without a trace, as its times are coarse or made up.
    pub fn of(file: &File) -> Option<Self> {
        /// The coarsest clock of any file system.
        const TICK: Duration = Duration::from_secs(2);
        /// Reproducible images give every file a time near the epoch.
        const EARLIEST: i64 = 1_000_000_000;
        let settled = (SystemTime::now() - TICK).duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let (it, settled) = (file.metadata().ok()?, (settled.as_secs() as i64, i64::from(settled.subsec_nanos())));
        let (modified, changed) = ((it.mtime(), it.mtime_nsec()), (it.ctime(), it.ctime_nsec()));
        let times = [modified.0, modified.1, changed.0, changed.1].map(i64::cast_unsigned);
        (it.is_file() && modified.max(changed) < settled && changed.0 > EARLIEST).then_some(Self([
            it.size(),
            it.dev(),
            it.ino(),
            times[0],
            times[1],
            times[2],
            times[3],
            0,
        ]))
    }

    /// The identity of some of its bytes.
    pub fn part(self, range: Range<usize>) -> Self {
        let Self([_, rest @ .., _]) = self;
        let mut words = [range.len() as u64; 8];
        words[1..7].copy_from_slice(&rest);
        words[7] = range.start as u64;
        Self(words)
    }

    pub fn size(self) -> u64 {
        self.0[0]
    }
}

/// Opens a plain file that only this user can have written, and gives its length. A new one is private.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<(File, u64)> {
    let file = options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let found = file.metadata()?;
    if found.is_file() && is_own(&found, 0o022) {
        Ok((file, found.len()))
    } else {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

/// Whether a folder is this user's, and closed to strangers who would add to it.
pub fn is_own_folder(path: &Path) -> io::Result<bool> {
    path.metadata().map(|found| found.is_dir() && is_own(&found, 0o002))
}

pub fn create_private_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn is_own(found: &Metadata, forbidden: u32) -> bool {
    found.uid() == rustix::process::geteuid().as_raw() && found.mode() & forbidden == 0
}
