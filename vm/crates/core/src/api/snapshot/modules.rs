//! The modules of a snapshot's instances, which are read only when they are needed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use mimeo_module::ModuleBytes;
use mimeo_runtime::InstanceId;
use mimeo_sys::ForkSafeMutex;

use crate::api::{Engine, Module};
use crate::executor::Verdict;

pub struct Modules {
    pub(super) distinct: Vec<SavedModule>,
    /// For each instance, a position in that list.
    pub(super) of_instances: Vec<u32>,
}

pub(super) struct SavedModule {
    origin: Origin,
    pub len: u64,
    hash: OnceLock<blake3::Hash>,
    /// The last that has been found to have these bytes.
    known: ForkSafeMutex<Option<Module>>,
}

#[derive(Clone)]
pub(super) enum Origin {
    Loaded(Module),
    Bytes(Bytes),
    /// With the module's position in it.
    File(Arc<Mutex<File>>, u64),
}

impl Modules {
    pub(super) fn of<'a>(modules: impl Iterator<Item = &'a Module>) -> Self {
        let (mut distinct, mut positions) = (Vec::new(), HashMap::new());
        let position = |module: &Module| {
            *positions.entry(Arc::as_ptr(module.decoded())).or_insert_with(|| {
                let (len, known) = (module.decoded().size() as u64, ForkSafeMutex::new(Some(module.clone())));
                distinct.push(SavedModule {
                    origin: Origin::Loaded(module.clone()),
                    len,
                    hash: OnceLock::new(),
                    known,
                });
                distinct.len() as u32 - 1
            })
        };
        Self { of_instances: modules.map(position).collect(), distinct }
    }

    pub(super) fn load(&self, engine: &Engine) -> Result<Vec<Module>> {
        let load = |(index, &position): (usize, &u32)| {
            self.distinct[position as usize].load(engine).with_context(|| format!("in the module of instance {index}"))
        };
        self.of_instances.iter().enumerate().map(load).collect()
    }

    /// Does ahead of time what the cache makes short. Whatever fails is tried again when it is needed.
    pub(super) fn prefetch(&self, engine: &Engine) {
        // A later instance's memory may not lie where its module expects, so it would need other code.
        let Some(&first) = self.of_instances.first() else { return };
        let (executor, module) = (engine.executor(), self.distinct[first as usize].load_from_cache(engine));
        if let Ok(Some(module)) = module
            && !executor.settings.debug_jit
            && !mimeo_sys::address_space_is_limited()
        {
            _ = executor.code(module.program(), executor.expected_bounds(&module.program().prepared));
        }
    }

    /// Fails unless the instance with this number was one of `module`.
    pub(in crate::api) fn check(&self, instance: InstanceId, module: &Module) -> Result<()> {
        let (number, count) = (instance.0, self.of_instances.len());
        let position = self.of_instances.get(number as usize);
        let saved =
            &self.distinct[*position.with_context(|| format!("the snapshot has only {count} instances"))? as usize];
        if !saved.known().is_some_and(|known| Module::same(&known, module)) {
            let is_same = blake3::hash(module.decoded().bytes()?) == saved.hash()?;
            ensure!(is_same, "instance {number} of the snapshot is of another module");
            saved.remember(module);
        }
        Ok(())
    }
}

impl SavedModule {
    pub fn stored(origin: Origin, len: u64, hash: blake3::Hash) -> Self {
        Self { origin, len, hash: hash.into(), known: ForkSafeMutex::new(None) }
    }

    pub fn hash(&self) -> Result<blake3::Hash> {
        match self.hash.get() {
            Some(&hash) => Ok(hash),
            None => self.with_bytes(|bytes| Ok(*self.hash.get_or_init(|| blake3::hash(bytes)))),
        }
    }

    pub fn with_bytes<R>(&self, work: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
        match &self.origin {
            Origin::Loaded(module) => work(module.decoded().bytes()?),
            stored => work(&stored.read(self.len, self.hash()?)?),
        }
    }

    fn known(&self) -> Option<Module> {
        self.known.lock().clone()
    }

    fn remember(&self, module: &Module) {
        // Dropping a module may write to the cache, which must not happen under the lock.
        let forgotten = self.known.lock().replace(module.clone());
        drop(forgotten);
    }

    fn load(&self, engine: &Engine) -> Result<Module> {
        if let Some(known) = self.known().filter(|known| Engine::same(known.engine(), engine)) {
            return Ok(known);
        }
        match self.load_from_cache(engine)? {
            Some(module) => Ok(module),
            None => {
                let bytes = self.origin.read(self.len, self.hash()?)?;
                Ok(self.adopt(Module::load_binary(engine, bytes.into(), None, Verdict::AtLoad)?))
            }
        }
    }

    /// The cache's own copy is valid whatever the file holds, and the state is checked against the module in use.
    fn load_from_cache(&self, engine: &Engine) -> Result<Option<Module>> {
        let (origin, len, hash) = (self.origin.clone(), self.len, self.hash()?);
        let recover = Box::new(move || origin.read(len, hash).ok().map(ModuleBytes::from));
        let program = engine.cache().and_then(|cache| cache.find_by_hash(engine.executor(), len, hash, recover));
        program.map(|program| Ok(self.adopt(Module::of(engine, program)?))).transpose()
    }

    fn adopt(&self, module: Module) -> Module {
        #[cfg(native)]
        module.program().entry.iter().for_each(|entry| entry.recall_shapes());
        self.remember(&module);
        module
    }
}

impl Origin {
    fn read(&self, len: u64, hash: blake3::Hash) -> Result<Bytes> {
        let bytes = match self {
            Self::Loaded(module) => return Ok(Bytes::copy_from_slice(module.decoded().bytes()?)),
            Self::Bytes(bytes) => bytes.clone(),
            Self::File(file, start) => {
                let (mut file, mut bytes) = (file.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
                bytes.try_reserve_exact(len as usize)?;
                file.seek(SeekFrom::Start(*start))?;
                (&*file).take(len).read_to_end(&mut bytes)?;
                bytes.into()
            }
        };
        ensure!(blake3::hash(&bytes) == hash, "the snapshot is damaged: the module does not match its hash");
        Ok(bytes)
    }
}
