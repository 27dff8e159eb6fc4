//! A module's binary form, which nothing can change.
//!
//! Compilers trust validated bytes, so a module never refers to its own file, which someone else could change. It has
//! a private copy, or else the copy that the cache or a precompiled file holds.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use mimeo_sys::{Buffer, Threads};

use super::{InvalidModule, MAX_MODULE_SIZE, StoredBytes};

/// From this size on, huge pages save more in page faults than they cost.
const LARGE: u64 = 1 << 20;

pub struct ModuleBytes(Storage);

enum Storage {
    Small(Vec<u8>),
    Large(Buffer),
    /// A part of a component.
    Shared(Bytes),
    Stored(Box<StoredBytes>),
}

impl ModuleBytes {
    /// Reads a file, or a pipe, to its end or to just past [`MAX_MODULE_SIZE`].
    pub fn read(file: &File, threads: Threads) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let limit = MAX_MODULE_SIZE as u64 + 1;
        if metadata.is_file() && metadata.len() >= LARGE {
            return Buffer::read(file, metadata.len().min(limit) as usize, threads)
                .map(|pages| Self(Storage::Large(pages)));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(LARGE) as usize + 1);
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// The same bytes in a form that several modules can share.
    pub fn into_shared(self) -> Result<Bytes, InvalidModule> {
        struct Pages(Buffer);
        impl AsRef<[u8]> for Pages {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        Ok(match self.0 {
            Storage::Small(bytes) => bytes.into(),
            Storage::Large(pages) => Bytes::from_owner(Pages(pages)),
            Storage::Shared(bytes) => bytes,
            Storage::Stored(_) => Bytes::copy_from_slice(self.all()?),
        })
    }

    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Storage::Small(bytes) => bytes.len(),
            Storage::Large(pages) => pages.len(),
            Storage::Shared(bytes) => bytes.len(),
            Storage::Stored(stored) => stored.size(),
        }
    }

    /// All the bytes. It fails only for stored ones that are damaged.
    pub fn all(&self) -> Result<&[u8], InvalidModule> {
        self.around(0..self.size())
    }

    /// All the bytes, of which only those in `range` are sure to be right.
    #[inline]
    pub fn around(&self, range: Range<usize>) -> Result<&[u8], InvalidModule> {
        match &self.0 {
            Storage::Small(bytes) => Ok(bytes),
            Storage::Large(pages) => Ok(pages),
            Storage::Shared(bytes) => Ok(bytes),
            Storage::Stored(stored) => stored.around(range),
        }
    }
}

impl From<Vec<u8>> for ModuleBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Storage::Small(bytes))
    }
}

impl From<Bytes> for ModuleBytes {
    fn from(bytes: Bytes) -> Self {
        Self(Storage::Shared(bytes))
    }
}

impl Default for ModuleBytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<StoredBytes> for ModuleBytes {
    fn from(stored: StoredBytes) -> Self {
        Self(Storage::Stored(Box::new(stored)))
    }
}
