//! A private copy of a module's binary form.
//!
//! Compilers trust validated bytes, so a module never refers to a mapped file, which someone else could change.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;

use mimeo_sys::{Buffer, Threads};

use super::MAX_MODULE_SIZE;

/// From this size on, huge pages save more in page faults than they cost.
const LARGE: u64 = 1 << 20;

/// Bytes that nothing can change.
pub struct ModuleBytes(Storage);

enum Storage {
    Small(Vec<u8>),
    Large(Buffer),
}

impl ModuleBytes {
    /// Reads a file, or a pipe, to its end or to just past [`MAX_MODULE_SIZE`].
    pub fn read(file: File, threads: Threads) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let limit = MAX_MODULE_SIZE as u64 + 1;
        if metadata.is_file() && metadata.len() >= LARGE {
            return Buffer::read(&file, metadata.len().min(limit) as usize, threads)
                .map(|pages| Self(Storage::Large(pages)));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(LARGE) as usize + 1);
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl From<Vec<u8>> for ModuleBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Storage::Small(bytes))
    }
}

impl Default for ModuleBytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Deref for ModuleBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Small(bytes) => bytes,
            Storage::Large(pages) => pages,
        }
    }
}
