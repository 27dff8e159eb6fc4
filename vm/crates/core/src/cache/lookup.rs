//! Finds a module in the cache: by its file's identity without reading it, or else by the hash of its bytes.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use mimeo_module::settings::Validation;
use mimeo_module::{InvalidModule, ModuleBytes, Recover};
use mimeo_runtime::PreparedModule;
use mimeo_sys::files::Identity;

use super::Cache;
use super::entry::{Entry, Found};
use super::folder::{self, MODULE_FILE};
use crate::executor::{Executor, Verdict};
use crate::program::Program;
use crate::stored::container::Container;

/// A file whose identity changes whenever its bytes do.
pub struct Source {
    identity: Identity,
    path: PathBuf,
}

/// What a module's first instance is going to have in its memory.
#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Initial,
    /// A snapshot's contents, so the stored image is not worth checking.
    Saved,
}

impl Source {
    /// Whether it has not changed while it was read.
    pub fn is_still(&self, file: &File) -> bool {
        Identity::of(file) == Some(self.identity)
    }

    /// One module of a component's file, for [`Cache::load`].
    pub fn part(&self, range: Range<usize>) -> Self {
        Self { identity: self.identity.part(range), path: PathBuf::new() }
    }
}

impl Cache {
    /// A module that would fill much of the cache would only drive out the others.
    fn admits(&self, size: u64) -> bool {
        (self.0.config.smallest_module() as u64..=self.files_total_size_soft_limit() / 2).contains(&size)
    }

    pub(crate) fn source(&self, file: &File, path: &Path) -> Option<Source> {
        let identity = Identity::of(file).filter(|identity| self.admits(identity.size()))?;
        Some(Source { identity, path: path::absolute(path).ok()? })
    }

    /// Loads a module from the cache's own copy, if an earlier process has noted what this file holds.
    pub(crate) fn find(&self, executor: &Executor, source: &Source) -> Option<Program> {
        let hash = self.is_trusted().then(|| self.noted_hash(source.identity))??;
        let (path, threads) = (source.path.clone(), executor.settings.threads);
        let recover: Recover = Box::new(move || {
            let bytes = ModuleBytes::read(&File::open(&path).ok()?, threads).ok()?;
            (blake3::hash(bytes.all().ok()?) == hash).then_some(bytes)
        });
        self.find_copy(executor, source.identity.size(), hash, recover, Memory::Initial)
    }

    /// The same for a snapshot's module, whose hash is known. `recover` gives its bytes, should the copy be damaged.
    pub(crate) fn find_by_hash(
        &self,
        executor: &Executor,
        size: u64,
        hash: blake3::Hash,
        recover: Recover,
    ) -> Option<Program> {
        (self.admits(size) && self.is_trusted())
            .then(|| self.find_copy(executor, size, hash, recover, Memory::Saved))?
    }

    fn find_copy(
        &self,
        executor: &Executor,
        size: u64,
        hash: blake3::Hash,
        recover: Recover,
        memory: Memory,
    ) -> Option<Program> {
        executor.counters.load_time.measure(|| {
            let entry = self.entry_folder(size, &hash);
            let stored = entry.join(MODULE_FILE);
            let recover: Recover = Box::new(move || {
                _ = std::fs::remove_file(&stored);
                recover()
            });
            let (prepared, found) = open(&entry, hash, memory, |container| container.stored_bytes(recover))?;
            Some(self.hit(executor, prepared, found, hash, None))
        })
    }

    fn noted_hash(&self, identity: Identity) -> Option<blake3::Hash> {
        let (alias, seed) = self.alias(identity);
        blake3::Hash::from_slice(&folder::read_note(&alias, seed)?).ok()
    }

    /// Loads a module from its bytes, with the cache's help if it has them, and otherwise has them added.
    pub(crate) fn load(
        &self,
        executor: &Executor,
        bytes: ModuleBytes,
        source: Option<Source>,
        verdict: Verdict,
    ) -> Result<Program, InvalidModule> {
        let (size, mut identity) = (bytes.size() as u64, source.map(|source| source.identity));
        if !self.admits(size) {
            return executor.load(bytes, verdict);
        }
        let (mut hash, mut bytes) = (None, Some(bytes));
        if self.size_folder(size).is_dir() && self.is_trusted() {
            let found = executor.counters.load_time.measure(|| {
                let noted = identity.and_then(|identity| self.noted_hash(identity));
                identity.take_if(|_| noted.is_some());
                let hash = *hash.insert(noted.or_else(|| Some(blake3::hash(bytes.as_ref()?.all().ok()?)))?);
                let (prepared, found) = open(&self.entry_folder(size, &hash), hash, Memory::Initial, |_| bytes.take())?;
                Some(self.hit(executor, prepared, found, hash, identity))
            });
            if let Some(program) = found {
                return Ok(program);
            }
        }
        self.0.misses.fetch_add(1, Relaxed);
        executor.counters.cache_misses.add(1);
        let mut program =
            executor.load(bytes.expect("an outline that is whole describes the bytes with its hash"), verdict)?;
        if executor.settings.validation == Validation::Eager || program.prepared.module.is_validated() {
            program.entry = Some(Entry::new(self, executor, &program.prepared, Found::No, hash, identity));
        }
        Ok(program)
    }

    fn hit(
        &self,
        executor: &Executor,
        prepared: PreparedModule,
        found: Found,
        hash: blake3::Hash,
        alias: Option<Identity>,
    ) -> Program {
        self.0.hits.fetch_add(1, Relaxed);
        executor.counters.cache_hits.add(1);
        let mut program = executor.adopt(prepared);
        program.entry = Some(Entry::new(self, executor, &program.prepared, found, Some(hash), alias));
        program
    }
}

fn open(
    entry: &Path,
    hash: blake3::Hash,
    memory: Memory,
    bytes: impl FnOnce(&Container) -> Option<ModuleBytes>,
) -> Option<(PreparedModule, Found)> {
    let (file, contents) = folder::map(&entry.join(MODULE_FILE))?;
    let container = Container::open(contents).ok().filter(|container| container.hash == hash)?;
    let image_file = (memory == Memory::Initial).then_some((file, 0));
    // SAFETY: Only Mimeo writes to the cache, and each caller gives bytes with this hash.
    let prepared = unsafe { container.load(|| bytes(&container), image_file) }?;
    Some((prepared, if container.has_bytes() { Found::WithBytes } else { Found::WithoutBytes }))
}
