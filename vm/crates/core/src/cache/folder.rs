//! The names in a cache's folder, and how its files are read and written.
//!
//! ```text
//! size-1350024/               the modules of one size; without it, a miss needs no hash
//!     file-5f0c…              leads from a file's identity to the hash of its bytes
//!     9a41…/                  an entry, named for that hash and the build
//!         module              a container
//!         77e2….0, 77e2….1    a chain of segments, for one set of options
//!         77e2….profile       the history of that code
//!         shapes              the types in the frames that were last suspended or restored
//! ```
//!
//! A file that is mapped is complete before it gets its name, and never changes afterwards.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use mimeo_sys::Need;
use mimeo_sys::files::{self, Identity};
use tempfile::NamedTempFile;
use twox_hash::XxHash3_64;

use super::Cache;
use super::upkeep::{self, LEDGER, SIZE_PREFIX};
use crate::stored::BUILD_ID;

pub const MODULE_FILE: &str = "module";
const DRAFT_PREFIX: &str = "draft-";
/// A draft of this age has lost its process.
const OLDEST_DRAFT: Duration = Duration::from_secs(600);
/// The bytes that each byte of the ledger stands for.
const LEDGER_UNIT: u64 = 16 << 10;
const LARGEST_NOTE: u64 = 64 << 20;

impl Cache {
    /// Whether the folder exists, and only this user can have put things in it.
    pub(super) fn is_trusted(&self) -> bool {
        files::is_own_folder(self.directory()).unwrap_or(false)
    }

    pub(super) fn size_folder(&self, size: u64) -> PathBuf {
        self.directory().join(format!("{SIZE_PREFIX}{size}"))
    }

    pub(super) fn entry_folder(&self, size: u64, hash: &blake3::Hash) -> PathBuf {
        self.size_folder(size).join(&blake3::keyed_hash(BUILD_ID, hash.as_bytes()).to_hex()[..32])
    }

    /// The note that leads from a file to its hash, and the seed of that note's checksum.
    pub(super) fn alias(&self, identity: Identity) -> (PathBuf, u64) {
        let digest = blake3::hash(identity.0.map(u64::to_le_bytes).as_flattened());
        let seed = u64::from_le_bytes(*digest.as_bytes().last_chunk().expect("a hash is longer"));
        (self.size_folder(identity.size()).join(format!("file-{}", &digest.to_hex()[..32])), seed)
    }

    /// Makes an entry's folder if need be, and clears away what a killed process has left there.
    pub(super) fn prepare(&self, entry: &Path) -> io::Result<()> {
        files::create_private_folders(self.directory())?;
        self.is_trusted().then_some(()).ok_or(io::ErrorKind::PermissionDenied)?;
        files::create_private_folders(entry)?;
        for draft in
            upkeep::items(entry).filter(|item| item.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()))
        {
            if draft.metadata()?.modified()?.elapsed().is_ok_and(|age| age > OLDEST_DRAFT) {
                _ = upkeep::remove(&draft.path());
            }
        }
        Ok(())
    }

    /// Notes that the cache grows by this much, and trims it if it may have passed its limit.
    pub(super) fn charge(&self, bytes: u64) -> io::Result<()> {
        let path = self.directory().join(LEDGER);
        let (mut ledger, before) = files::open_private(&path, OpenOptions::new().append(true).create(true))?;
        let (units, limit) = (bytes.div_ceil(LEDGER_UNIT), self.files_total_size_soft_limit());
        fits(before + units)?;
        // An empty ledger may have been lost.
        if before > 0 && (before + units).saturating_mul(LEDGER_UNIT) <= limit {
            return ledger.write_all(&vec![0; units as usize]);
        }
        let total = self.trim().map_err(io::Error::other)?.div_ceil(LEDGER_UNIT) + units;
        fits(total).and_then(|()| ledger.set_len(total))
    }
}

/// Passing `ulimit -f` would end the process.
fn fits(end: u64) -> io::Result<()> {
    if files::fits_size_limit(end) { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
}

pub fn map(path: &Path) -> Option<(File, Bytes)> {
    let (file, len) = files::open_private(path, OpenOptions::new().read(true)).ok()?;
    // SAFETY: Only this user can write to the file, and Mimeo never does once the file has its name.
    let mapped = unsafe { files::Mapped::new(&file, len.try_into().ok()?, Need::Optional) }.ok()?;
    Some((file, Bytes::from_owner(mapped)))
}

/// A file that is being written. It is removed unless it is published.
pub struct Draft {
    file: NamedTempFile,
    position: u64,
}

impl Draft {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder)?, position: 0 })
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn publish(self, path: &Path) -> io::Result<()> {
        // ext4 would take a rename onto a file for a request to write the new one to disk.
        _ = upkeep::remove(path);
        self.file.persist(path).map(drop).map_err(|failure| failure.error)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        fits(self.position + bytes.len() as u64)?;
        self.file.write(bytes).inspect(|&written| self.position += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Draft {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to).inspect(|&position| self.position = position)
    }
}

/// Opens a note: a small file that is read whole, and so can be rewritten in place. Says whether it is new.
pub fn open_note(path: &Path) -> io::Result<(File, bool)> {
    files::open_private(path, OpenOptions::new().write(true).create(true)).map(|(file, len)| (file, len == 0))
}

pub fn write_note(mut note: &File, seed: u64, contents: &[u8]) -> io::Result<()> {
    let head = [XxHash3_64::oneshot_with_seed(seed, contents), contents.len() as u64].map(u64::to_le_bytes);
    let bytes = [head.as_flattened(), contents].concat();
    fits(bytes.len() as u64)?;
    note.rewind()?;
    note.write_all(&bytes)
}

pub fn read_note(path: &Path, seed: u64) -> Option<Vec<u8>> {
    let (mut file, len) = files::open_private(path, OpenOptions::new().read(true)).ok()?;
    let mut bytes = vec![0; len.min(LARGEST_NOTE) as usize];
    file.read_exact(&mut bytes).ok()?;
    let [checksum, len] = bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
    let contents = bytes[16..].get(..usize::try_from(len).ok()?)?;
    (XxHash3_64::oneshot_with_seed(seed, contents) == checksum).then(|| contents.to_vec())
}
