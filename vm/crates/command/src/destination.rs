//! A file that is written whole, once the work is done.
//!
//! It may lie in a directory that the guest is granted, where that can put a link to anywhere. So its path is resolved
//! before the guest runs, and never trusted again.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, Mode, OFlags, open, openat, renameat, unlinkat};

/// Linux can hold on to a folder that may not be listed.
#[cfg(any(target_os = "linux", target_os = "android"))]
const HOLD: OFlags = OFlags::PATH;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const HOLD: OFlags = OFlags::RDONLY;

/// It replaces an old file only when it is complete, as a running program may have that one mapped.
pub struct Destination<'a> {
    path: &'a Path,
    place: Place,
    /// Whether only its owner may read it, and it has to outlast a crash of the system.
    is_precious: bool,
}

enum Place {
    /// A name in a folder.
    Entry(OwnedFd, OsString),
    /// A device or a pipe, as it was found. Opening it may wait, so that is left for later.
    Special(Metadata),
}

impl<'a> Destination<'a> {
    /// Finds out now, and not after long work, whether it can be written.
    pub fn new(path: &'a Path) -> Result<Self> {
        let place = Place::find(path).with_context(|| cannot_write(path))?;
        Ok(Self { path, place, is_precious: false })
    }

    /// The same for a regular file with the only copy of a user's data.
    pub fn precious(path: &'a Path) -> Result<Self> {
        let found = Self::new(path)?;
        ensure!(matches!(found.place, Place::Entry(..)), "{}: it is not a regular file", cannot_write(path));
        Ok(Self { is_precious: true, ..found })
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    pub fn fill(&self, bytes: &[u8]) -> Result<()> {
        self.fill_with(|mut file| Ok(file.write_all(bytes)?))
    }

    pub fn fill_with(&self, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let outcome = match &self.place {
            Place::Entry(folder, name) => self.replace(folder, name, write),
            Place::Special(found) => reopen(self.path, found).and_then(|file| write(&file)),
        };
        outcome.with_context(|| cannot_write(self.path))
    }

    fn replace(&self, folder: &OwnedFd, name: &OsStr, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let draft = Draft::new(folder, Mode::from_raw_mode(if self.is_precious { 0o600 } else { 0o666 }))?;
        write(&draft.file)?;
        if self.is_precious {
            draft.file.sync_all()?;
        }
        renameat(folder, &draft.name, folder, name)?;
        if self.is_precious {
            // Not every system can make the new name durable.
            _ = openat(folder, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).and_then(rustix::fs::fsync);
        }
        Ok(())
    }
}

impl Place {
    fn find(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir() && !path.as_os_str().as_bytes().ends_with(b"/"), "it is a folder");
        if let Some(found) = fs::metadata(path).ok().filter(|found| !found.is_file()) {
            return Ok(Self::Special(found));
        }
        // A link of the user's stays a link.
        let target = path.canonicalize().or_else(|_| path::absolute(path))?;
        let (folder, name) = target.parent().zip(target.file_name()).context("it is a folder")?;
        let folder = open(folder, HOLD | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Draft::new(&folder, Mode::empty())?;
        Ok(Self::Entry(folder, name.to_owned()))
    }
}

fn reopen(path: &Path, found: &Metadata) -> Result<File> {
    let file = File::from(open(path, OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?);
    let identity = |it: &Metadata| (it.dev(), it.ino(), it.file_type());
    ensure!(identity(&file.metadata()?) == identity(found), "it has been replaced");
    Ok(file)
}

/// A new file, which is removed again unless it has been renamed.
struct Draft<'a> {
    folder: &'a OwnedFd,
    name: String,
    file: File,
}

impl<'a> Draft<'a> {
    fn new(folder: &'a OwnedFd, mode: Mode) -> io::Result<Self> {
        let name = format!(".tmp{:016x}", RandomState::new().hash_one(()));
        let file = openat(folder, &name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC, mode)?;
        Ok(Self { folder, name, file: file.into() })
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        _ = unlinkat(self.folder, &self.name, AtFlags::empty());
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
