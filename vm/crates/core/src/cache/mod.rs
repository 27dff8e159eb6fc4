//! The cache, through which a process goes on from where earlier ones have stopped. `docs/cache.md` has its design.
//!
//! Nothing here fails a load or a call: whatever cannot be read is a miss, and whatever cannot be written is left out.

mod config;
#[cfg(native)]
mod entry;
#[cfg(native)]
mod folder;
#[cfg(native)]
mod lookup;
#[cfg(native)]
mod track;
#[cfg(not(native))]
mod unsupported;
mod upkeep;
#[cfg(native)]
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, path};

use anyhow::{Context, Result};

pub use self::config::CacheConfig;
#[cfg(native)]
pub use self::entry::Entry;
#[cfg(native)]
pub use self::lookup::Source;
#[cfg(not(native))]
pub use self::unsupported::Source;
pub use self::upkeep::CacheEntry;

/// A folder in which modules, their code and their profiles are kept for later processes. It is cheap to clone, and
/// engines, threads and processes may share it.
///
/// Whoever can write to the folder can run code in every process that uses it, so never grant it to a guest.
///
/// ```
/// # let folder = std::env::temp_dir().join("mimeo-example-cache");
/// let cache = mimeo::Cache::new(mimeo::CacheConfig::new().with_directory(folder).clone())?;
/// let engine = mimeo::Engine::new(mimeo::Config::new().cache(Some(cache)))?;
/// # mimeo::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Cache(Arc<Shared>);

#[derive(Default)]
struct Shared {
    config: CacheConfig,
    directory: PathBuf,
    hits: AtomicUsize,
    misses: AtomicUsize,
    #[cfg(native)]
    writer: writer::Writer,
}

impl Cache {
    /// The folder is not touched until a module is loaded, and is made when there is something to put in it.
    ///
    /// # Errors
    /// If no folder is named, and the user has none for caches.
    pub fn new(config: CacheConfig) -> Result<Self> {
        let named = || std::env::var_os("MIMEO_CACHE_DIR").filter(|name| !name.is_empty()).map(PathBuf::from);
        let directory = config.directory().cloned().or_else(named).or_else(|| Some(dirs::cache_dir()?.join("mimeo")));
        let directory = path::absolute(directory.context("the user has no folder for caches; set MIMEO_CACHE_DIR")?)?;
        Ok(Self(Arc::new(Shared { config, directory, ..Shared::default() })))
    }

    /// [`CacheConfig::from_file`], and then [`Cache::new`].
    pub fn from_file(path: Option<&Path>) -> Result<Self> {
        Self::new(CacheConfig::from_file(path)?)
    }

    /// Its folder.
    pub fn directory(&self) -> &PathBuf {
        &self.0.directory
    }

    /// See [`CacheConfig::with_files_total_size_soft_limit`].
    pub fn files_total_size_soft_limit(&self) -> u64 {
        self.0.config.files_total_size_soft_limit()
    }

    /// How many modules this process has found in it.
    pub fn cache_hits(&self) -> usize {
        self.0.hits.load(Relaxed)
    }

    /// How many it has looked for and not found.
    pub fn cache_misses(&self) -> usize {
        self.0.misses.load(Relaxed)
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cache").field(self.directory()).finish()
    }
}
