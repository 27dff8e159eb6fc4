//! Lists, empties and trims a cache's folder. It touches only what has one of the cache's own names.

use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::Cache;

/// Begins the name of the folder for the modules of one size.
pub(super) const SIZE_PREFIX: &str = "size-";
/// Its length is an estimate of the cache's size, so that adding to the cache needs no look at the rest.
pub(super) const LEDGER: &str = "mimeo-usage";

/// What a [`Cache`] holds of one module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheEntry {
    /// Its folder.
    pub path: PathBuf,
    /// The bytes of the module.
    pub module_size: u64,
    /// The bytes of all its files.
    pub size: u64,
    /// When a process last used it.
    pub last_used: SystemTime,
}

impl Cache {
    /// Its entries, the most recently used first.
    ///
    /// # Errors
    /// If the folder exists and cannot be read.
    pub fn entries(&self) -> Result<Vec<CacheEntry>> {
        Ok(self.contents()?.into_iter().filter(|entry| entry.path.is_dir()).collect())
    }

    /// Removes every entry. Processes that are using one go on undisturbed.
    ///
    /// # Errors
    /// If something cannot be removed.
    pub fn clear(&self) -> Result<()> {
        let folders = self.size_folders()?.into_iter().map(|(_, folder)| folder);
        folders.chain([self.directory().join(LEDGER)]).try_for_each(|path| {
            // A process that is running may add to a folder just then.
            let is_harmless = |kind| matches!(kind, io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty);
            let outcome = remove(&path).or_else(|error| if is_harmless(error.kind()) { Ok(()) } else { Err(error) });
            outcome.with_context(|| format!("cannot remove {}", path.display()))
        })
    }

    /// Removes what was used least recently, if the cache is over its limit. Gives the size that is left.
    #[cfg(native)]
    pub(super) fn trim(&self) -> Result<u64> {
        let (mut contents, limit) = (self.contents()?, self.files_total_size_soft_limit());
        let mut size: u64 = contents.iter().map(|entry| entry.size).sum();
        let percent = self.0.config.files_total_size_limit_percent_if_deleting().min(100);
        let kept = if size > limit { limit / 100 * u64::from(percent) } else { size };
        while size > kept
            && let Some(oldest) = contents.pop()
        {
            size -= remove(&oldest.path).map_or(0, |()| oldest.size);
            _ = oldest.path.parent().map(fs::remove_dir);
        }
        Ok(size)
    }

    /// The entries, and the small files that lead to them, the most recently used first.
    fn contents(&self) -> Result<Vec<CacheEntry>> {
        const BLOCK: u64 = 4 << 10;
        let mut found = Vec::new();
        for (module_size, folder) in self.size_folders()? {
            for item in items(&folder) {
                let Ok(last_used) = item.metadata().and_then(|it| it.modified()) else { continue };
                let sizes = items(&item.path())
                    .filter_map(|file| file.metadata().ok())
                    .map(|it| it.len().next_multiple_of(BLOCK));
                found.push(CacheEntry { path: item.path(), module_size, size: BLOCK + sizes.sum::<u64>(), last_used });
            }
        }
        found.sort_by_key(|entry| std::cmp::Reverse(entry.last_used));
        Ok(found)
    }

    fn size_folders(&self) -> Result<Vec<(u64, PathBuf)>> {
        let listing = match self.directory().read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.with_context(|| format!("cannot read {}", self.directory().display()))?,
        };
        let size_of = |item: &DirEntry| item.file_name().to_str()?.strip_prefix(SIZE_PREFIX)?.parse().ok();
        let folders = listing.flatten().filter(|item| item.file_type().is_ok_and(|kind| kind.is_dir()));
        Ok(folders.filter_map(|item| Some((size_of(&item)?, item.path()))).collect())
    }
}

/// What a folder holds, as far as it can be read. Other processes add and remove all the time.
pub(super) fn items(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
