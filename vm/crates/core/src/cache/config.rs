//! The options of a cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

/// Options for [`Cache::new`](crate::Cache::new).
#[derive(Clone, Debug)]
pub struct CacheConfig {
    directory: Option<PathBuf>,
    size_limit: u64,
    percent_if_deleting: u8,
    smallest_module: usize,
}

impl Default for CacheConfig {
    fn default() -> Self {
        Self { directory: None, size_limit: 2 << 30, percent_if_deleting: 70, smallest_module: 4 << 10 }
    }
}

/// Defines the methods by which Wasmtime tunes what this cache does not have.
macro_rules! without_effect {
    ($($name:ident($type:ty);)*) => {$(
        /// Changes nothing. The cache is not compressed, and is trimmed by size when something is added.
        pub fn $name(&mut self, _: $type) -> &mut Self {
            self
        }
    )*};
}

impl CacheConfig {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file in Wasmtime's form, of whose `[cache]` table `directory`, `files-total-size-soft-limit` and
    /// `files-total-size-limit-percent-if-deleting` count. With no path, it gives the default options.
    ///
    /// # Errors
    /// If the file cannot be read or is malformed.
    pub fn from_file(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::new()) };
        let read = || -> Result<Self> {
            let Table { directory, size_limit, percent } =
                toml::from_str::<Document>(&std::fs::read_to_string(path)?)?.cache;
            let default = Self::new();
            let size_limit = size_limit.map_or(Ok(default.size_limit), |text| parse_size(&text))?;
            let percent_if_deleting = percent.map_or(Ok(default.percent_if_deleting), |text| {
                text.trim_end_matches('%').parse().with_context(|| format!("`{text}` is not a share such as 70%"))
            })?;
            Ok(Self { directory, size_limit, percent_if_deleting, ..default })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The folder. The default is `$MIMEO_CACHE_DIR`, or else `mimeo` in the user's folder for caches.
    pub fn with_directory(&mut self, directory: impl Into<PathBuf>) -> &mut Self {
        self.directory = Some(directory.into());
        self
    }

    /// The bytes past which the entries that were used least recently are removed. The default is 2 GiB.
    pub fn with_files_total_size_soft_limit(&mut self, limit: u64) -> &mut Self {
        self.size_limit = limit;
        self
    }

    /// The share of that limit that is then kept. The default is 70.
    pub fn with_files_total_size_limit_percent_if_deleting(&mut self, percent: u8) -> &mut Self {
        self.percent_if_deleting = percent;
        self
    }

    /// The bytes that a module must have to get an entry. The default is 4 KiB, below which compiling is quicker.
    pub fn with_smallest_module(&mut self, bytes: usize) -> &mut Self {
        self.smallest_module = bytes;
        self
    }

    without_effect! {
        with_allowed_clock_drift_for_files_from_future(Duration);
        with_baseline_compression_level(i32);
        with_cleanup_interval(Duration);
        with_file_count_limit_percent_if_deleting(u8);
        with_file_count_soft_limit(u64);
        with_optimized_compression_level(i32);
        with_optimized_compression_usage_counter_threshold(u64);
        with_optimizing_compression_task_timeout(Duration);
        with_worker_event_queue_size(u64);
    }

    /// See [`CacheConfig::with_directory`].
    pub fn directory(&self) -> Option<&PathBuf> {
        self.directory.as_ref()
    }

    /// See [`CacheConfig::with_files_total_size_soft_limit`].
    pub fn files_total_size_soft_limit(&self) -> u64 {
        self.size_limit
    }

    /// See [`CacheConfig::with_files_total_size_limit_percent_if_deleting`].
    pub fn files_total_size_limit_percent_if_deleting(&self) -> u8 {
        self.percent_if_deleting
    }

    /// See [`CacheConfig::with_smallest_module`].
    pub fn smallest_module(&self) -> usize {
        self.smallest_module
    }
}

#[derive(Deserialize)]
struct Document {
    cache: Table,
}

#[derive(Deserialize)]
struct Table {
    directory: Option<PathBuf>,
    #[serde(rename = "files-total-size-soft-limit")]
    size_limit: Option<String>,
    #[serde(rename = "files-total-size-limit-percent-if-deleting")]
    percent: Option<String>,
}

fn parse_size(text: &str) -> Result<u64> {
    let (number, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let (prefix, base) = unit.trim().strip_suffix('i').map_or((unit.trim(), 1000_u64), |prefix| (prefix, 1024));
    let power = ["", "K", "M", "G", "T", "P"].iter().position(|&known| known == prefix);
    let size = power.and_then(|power| number.parse::<u64>().ok()?.checked_mul(base.pow(power as u32)));
    size.with_context(|| format!("`{text}` is not a size such as 512Mi or 2G"))
}
