//! Files in memory that all modules share, so that a module needs no descriptor of its own.
//!
//! After a `fork` both processes see the same file, so neither changes it again, and each starts another.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock, Weak};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::process::{Resource, getrlimit};

use crate::{ForkSafeMutex, fork};

/// No more files of one name are open at a time, however often the process forks.
const MOST_OPEN: usize = 8;

/// The files of one name: one for each time between two forks.
pub struct MemoryFiles {
    name: &'static str,
    state: ForkSafeMutex<State>,
}

struct State {
    /// The newest file, with the first offset in it that has not been given out.
    newest: Option<(Arc<MemoryFile>, u64)>,
    /// The older ones that somebody keeps open.
    older: Vec<Weak<MemoryFile>>,
}

/// A sparse file. Its offsets are given out once, and pages that are no longer needed become holes.
pub struct MemoryFile {
    pub file: File,
    generation: u64,
}

impl MemoryFiles {
    pub const fn new(name: &'static str) -> Self {
        Self { name, state: ForkSafeMutex::new(State { newest: None, older: Vec::new() }) }
    }

    /// A file, with the offset of `len` bytes in it that nobody has used. `len` is in whole pages.
    pub fn allocate(&self, len: usize) -> io::Result<(Arc<MemoryFile>, u64)> {
        let State { newest, older } = &mut *self.state.lock();
        let generation = fork::generation();
        older.extend(newest.take_if(|(file, _)| file.generation != generation).map(|(file, _)| Arc::downgrade(&file)));
        older.retain(|file| file.strong_count() > 0);
        let start = newest.as_ref().map_or(0, |&(_, next)| next);
        let end = start + len as u64;
        if !fits_size_limit(end) || older.len() >= MOST_OPEN {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let file = match newest {
            Some((file, _)) => file.clone(),
            None => Arc::new(MemoryFile { file: memfd_create(self.name, MemfdFlags::CLOEXEC)?.into(), generation }),
        };
        *newest = Some((file.clone(), end));
        Ok((file, start))
    }
}

impl MemoryFile {
    /// Whether the offsets below `end` may still be written.
    #[cfg(native)]
    pub fn is_writable(&self, end: u64) -> bool {
        self.generation == fork::generation() && fits_size_limit(end)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    /// Frees a range's pages, unless another process may use them. Then they go with the file's last mapping.
    pub fn free(&self, range: Range<u64>) {
        if self.generation == fork::generation() {
            let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            _ = fallocate(&self.file, flags, range.start, range.end - range.start);
        }
    }
}

/// Writing past a limit on file size raises `SIGXFSZ`, which would end the process. The host can set one at any time.
pub fn fits_size_limit(end: u64) -> bool {
    SETTLED_SIZE_LIMIT.get().copied().unwrap_or_else(size_limit).is_none_or(|limit| end <= limit)
}

static SETTLED_SIZE_LIMIT: OnceLock<Option<u64>> = OnceLock::new();

fn size_limit() -> Option<u64> {
    getrlimit(Resource::Fsize).current
}

/// Spares each write of code a system call, in a process that ignores `SIGXFSZ` and never changes that limit.
pub fn settle_size_limit() {
    SETTLED_SIZE_LIMIT.get_or_init(size_limit);
}
