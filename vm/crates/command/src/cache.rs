//! `vm cache`, and the cache that the other commands use.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use mimeo_core::{Cache, CacheConfig};

use crate::options::{CacheAction, Caching, Grant};
use crate::outcome::Status;
use crate::output::{print_line, size};

/// The user's cache, unless it is turned off or the guest could reach it.
pub fn open(options: &Caching, grants: &[Grant]) -> Option<Cache> {
    let cache = Cache::new(options.config()?).ok()?;
    (grants.is_empty() || !is_granted(cache.directory(), grants)?).then_some(cache)
}

/// Whether a grant holds the folder or a step on the way to it, or lies inside it. The folder need not exist yet.
fn is_granted(folder: &Path, grants: &[Grant]) -> Option<bool> {
    let (existing, real) = folder.ancestors().find_map(|step| Some((step, step.canonicalize().ok()?)))?;
    // A link on the way could lie in a grant, and the guest could point it elsewhere.
    let links = existing.ancestors().filter(|step| real != existing && step.is_symlink());
    let steps: Vec<_> = links.filter_map(|link| link.parent()?.canonicalize().ok()).chain([real.clone()]).collect();
    Some(grants.iter().filter_map(|grant| grant.host.canonicalize().ok()).any(|grant| {
        steps.iter().any(|step| step.starts_with(&grant)) || existing == folder && grant.starts_with(&real)
    }))
}

pub fn run(action: Option<CacheAction>) -> Result<Status> {
    let cache = Cache::new(CacheConfig::new())?;
    let (entries, folder) = (cache.entries()?, cache.directory().display());
    let total = size(entries.iter().map(|entry| entry.size).sum());
    let count = if entries.len() == 1 { "1 entry".to_owned() } else { format!("{} entries", entries.len()) };
    if let Some(CacheAction::Clear) = action {
        cache.clear()?;
        print_line(format_args!("removed {count}, {total}, from {folder}"))?;
        return Ok(Status::SUCCESS);
    }
    if !entries.is_empty() {
        print_line(format_args!("{:<16}  {:>10}  {:>10}  last used", "entry", "size", "module"))?;
    }
    for entry in &entries {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy().escape_debug().to_string();
        let age =
            humantime::format_duration(Duration::from_secs(entry.last_used.elapsed().map_or(0, |age| age.as_secs())));
        print_line(format_args!(
            "{name:<16.16}  {:>10}  {:>10}  {age} ago",
            size(entry.size),
            size(entry.module_size)
        ))?;
    }
    print_line(format_args!("{count}, {total} of {}, in {folder}", size(cache.files_total_size_soft_limit())))?;
    Ok(Status::SUCCESS)
}
