//! Modules that are compiled beforehand.
#![allow(unsafe_code)]

use std::fs::File;
use std::hash::Hash;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use mimeo_code::CodegenOptions;
use mimeo_runtime::BoundsMode;
use mimeo_sys::{Need, files};

use super::{Engine, Module};
use crate::precompiled;
use crate::stored::container::MAGIC;
use crate::stored::fingerprint;

/// What a precompiled file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precompiled {
    /// A core module.
    Module,
    /// A component.
    Component,
}

impl Module {
    /// Compiles every function with full effort, and gives the module with that code, for [`Module::deserialize`].
    ///
    /// It takes as long as the optimizer does for the whole module, on as many threads as the engine may use. The profile of
    /// the runs so far guides it, those that the [`Cache`](crate::Cache) remembers included.
    ///
    /// ```
    /// # use mimeo::*;
    /// # let engine = Engine::default();
    /// let bytes = Module::new(&engine, r#"(func (export "run"))"#)?.serialize()?;
    /// // SAFETY: The bytes are those that `serialize` has given.
    /// let module = unsafe { Module::deserialize(&engine, &bytes) }?;
    /// assert!(module.get_export("run").is_some());
    /// # Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If a function proves invalid under lazy validation, or is too large to compile.
    pub fn serialize(&self) -> Result<Vec<u8>> {
        self.serialize_with_progress(|_, _| {})
    }

    /// Like [`Module::serialize`]. `progress` is called as by [`Module::compile_all`].
    pub fn serialize_with_progress(&self, progress: impl Fn(usize, usize)) -> Result<Vec<u8>> {
        precompiled::write(self.engine().executor(), self.program(), Some(&progress))
    }

    /// Like [`Module::serialize`], but compiles nothing, and so takes only as long as copying the module does.
    ///
    /// Loading the result skips reading and validating. Its functions are compiled as they are called.
    pub fn serialize_without_code(&self) -> Result<Vec<u8>> {
        precompiled::write(self.engine().executor(), self.program(), None)
    }

    /// Loads what [`Module::serialize`] has given, in this release or in any earlier one.
    ///
    /// Code that does not suit this build, processor or engine, or is damaged, is compiled anew from the module's bytes.
    ///
    /// # Safety
    /// The bytes hold machine code, which is run as it is. They must come from Mimeo, by a way that you trust.
    ///
    /// # Errors
    /// If they are no precompiled module, or the module's own bytes in them are damaged. In a large module, a call or
    /// an instantiation that needs the damaged part may be the first to say so.
    pub unsafe fn deserialize(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        // SAFETY: The caller's promise.
        let program = unsafe { precompiled::read(engine.executor(), Bytes::copy_from_slice(bytes.as_ref()), None) }?;
        Ok(Self::of(engine, program)?)
    }

    /// Like [`Module::deserialize`], for a file, which is mapped and not read. Errors name the file.
    ///
    /// # Safety
    /// As there, and nothing may change or shorten the file while the module exists. Replacing it is safe.
    pub unsafe fn deserialize_file(engine: &Engine, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        // SAFETY: The caller's promise.
        unsafe { Self::deserialize_open_file(engine, file) }.with_context(|| path.display().to_string())
    }

    /// Like [`Module::deserialize_file`], for a file that is open.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn deserialize_open_file(engine: &Engine, file: File) -> Result<Self> {
        // SAFETY: The caller's promise.
        let program = unsafe {
            let (bytes, file) = contents(file)?;
            precompiled::read(engine.executor(), bytes, file.as_ref().map(|file| (file, 0)))
        };
        Ok(Self::of(engine, program?)?)
    }
}

/// The bytes of a file, with the file if they are mapped from it.
///
/// # Safety
/// Nothing may change or shorten it while the bytes exist.
pub(super) unsafe fn contents(mut file: File) -> Result<(Bytes, Option<File>)> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() == 0 {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        return Ok((bytes.into(), None));
    }
    // SAFETY: The caller's promise.
    let mapped = unsafe { files::Mapped::new(&file, metadata.len().try_into()?, Need::Required) }?;
    Ok((Bytes::from_owner(mapped), Some(file)))
}

impl Engine {
    /// [`Module::new`], and then [`Module::serialize`].
    pub fn precompile_module(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Module::new(self, bytes)?.serialize()
    }

    /// What these bytes, or their beginning, seem to be. It checks nothing else.
    pub fn detect_precompiled(bytes: &[u8]) -> Option<Precompiled> {
        match bytes.first_chunk()? {
            MAGIC => Some(Precompiled::Module),
            precompiled::component::MAGIC => Some(Precompiled::Component),
            _ => None,
        }
    }

    /// Like [`Engine::detect_precompiled`], for a file.
    pub fn detect_precompiled_file(path: impl AsRef<Path>) -> Result<Option<Precompiled>> {
        let (path, mut start) = (path.as_ref(), Vec::new());
        let read = File::open(path).and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start));
        read.map(|_| Self::detect_precompiled(&start)).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Is equal for two engines if each can use the code that the other precompiles.
    pub fn precompile_compatibility_hash(&self) -> impl Hash + use<> {
        let settings = &self.executor().settings;
        let options = CodegenOptions::new(settings, BoundsMode::Guarded);
        fingerprint((options, settings.tier, settings.guard_memories, settings.low_memory))
    }
}
