//! The bytes of a component, wherever they come from, and the core modules in them.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use bytes::Bytes;
use mimeo_module::{InvalidModule, MAX_MODULE_SIZE, ModuleBytes};

use super::module::refuse_precompiled;
use super::{Engine, Module};
use crate::cache::Source;
use crate::executor::Verdict;
use crate::precompiled;
use crate::stored::container::Extent;

/// A component in the binary format.
pub struct ComponentBinary {
    bytes: Bytes,
    source: Option<Source>,
    precompiled: Option<PrecompiledModules>,
}

struct PrecompiledModules {
    bytes: Bytes,
    file: Option<File>,
    extents: Vec<Extent>,
}

/// Makes a component of its bytes.
pub trait Decode<R>: FnOnce(ComponentBinary) -> Result<R, InvalidModule> {}

impl<R, F: FnOnce(ComponentBinary) -> Result<R, InvalidModule>> Decode<R> for F {}

impl ComponentBinary {
    /// Whether these bytes, in either format, begin as a component does.
    pub fn recognize(bytes: &[u8]) -> bool {
        #[cfg(feature = "wat")]
        if let Ok(Some(text)) = super::text::Text::recognize(bytes) {
            return text.is_component();
        }
        matches!(bytes, [0, b'a', b's', b'm', _, _, 1, 0, ..])
    }

    /// Decodes the binary format.
    pub fn load_binary<R>(bytes: Vec<u8>, decode: impl Decode<R>) -> Result<R> {
        Ok(decode(Self::new(bytes.into(), None)?)?)
    }

    /// Decodes either format.
    pub fn load<R>(bytes: Vec<u8>, decode: impl Decode<R>) -> Result<R> {
        Ok(Self::load_either(bytes.into(), None, decode)?)
    }

    /// Decodes a file in either format, which errors name.
    pub fn load_file<R>(engine: &Engine, path: &Path, decode: impl Decode<R>) -> Result<R> {
        let (executor, cannot_read) = (engine.executor(), || format!("cannot read {}", path.display()));
        let file = File::open(path).with_context(cannot_read)?;
        let source = engine.cache().and_then(|cache| cache.source(&file, path));
        let bytes = executor.counters.load_time.measure(|| ModuleBytes::read(&file, executor.settings.threads));
        let (bytes, source) = (bytes.with_context(cannot_read)?, source.filter(|source| source.is_still(&file)));
        Ok(Self::load_either(bytes, source, decode).map_err(|error| error.in_file(path))?)
    }

    fn load_either<R>(bytes: ModuleBytes, source: Option<Source>, decode: impl Decode<R>) -> Result<R, InvalidModule> {
        #[cfg(feature = "wat")]
        if let Some(text) = super::text::Text::recognize(bytes.all()?)? {
            return decode(Self::new(text.assemble()?.into(), None)?).map_err(|error| text.locate(error));
        }
        decode(Self::new(bytes.into_shared()?, source)?)
    }

    fn new(bytes: Bytes, source: Option<Source>) -> Result<Self, InvalidModule> {
        refuse_precompiled(&bytes)?;
        if bytes.len() > MAX_MODULE_SIZE {
            return Err(InvalidModule::new(MAX_MODULE_SIZE as u64, "the component is larger than the limit of 1 GiB"));
        }
        Ok(Self { bytes, source, precompiled: None })
    }

    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize(bytes: &[u8]) -> Result<Self> {
        Self::precompiled(Bytes::copy_from_slice(bytes), None)
    }

    /// # Safety
    /// As for [`Module::deserialize_file`].
    pub unsafe fn deserialize_file(file: File) -> Result<Self> {
        // SAFETY: The caller's promise.
        unsafe { super::precompiled::contents(file) }.and_then(|(bytes, file)| Self::precompiled(bytes, file))
    }

    fn precompiled(whole: Bytes, file: Option<File>) -> Result<Self> {
        let (bytes, extents) = precompiled::component::read(&whole)?;
        Ok(Self { bytes, source: None, precompiled: Some(PrecompiledModules { bytes: whole, file, extents }) })
    }

    /// Precompiles a component, given its modules in the order of their bytes.
    pub fn serialize(bytes: &[u8], modules: &[Module], progress: &dyn Fn(usize, usize)) -> Result<Vec<u8>> {
        let serialize = |module: &Module, progress: &dyn Fn(usize, usize)| module.serialize_with_progress(progress);
        precompiled::component::write(bytes, Self::for_each_module(modules, progress, serialize))
    }

    /// Like [`ComponentBinary::serialize`], compiling nothing.
    pub fn serialize_without_code(bytes: &[u8], modules: &[Module]) -> Result<Vec<u8>> {
        precompiled::component::write(bytes, modules.iter().map(Module::serialize_without_code))
    }

    /// Runs `work` on each module, and reports the progress in all their functions together.
    pub fn for_each_module<R>(
        modules: &[Module],
        progress: &dyn Fn(usize, usize),
        work: impl Fn(&Module, &dyn Fn(usize, usize)) -> R,
    ) -> impl ExactSizeIterator<Item = R> {
        let functions = |module: &Module| module.decoded().bodies.len();
        let (mut before, total) = (0, modules.iter().map(functions).sum());
        modules.iter().map(move |module| {
            let outcome = work(module, &|done, _| progress(before + done, total));
            before += functions(module);
            outcome
        })
    }

    /// The whole component.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Loads the module that lies in `range`, and has `number` others before it.
    pub fn module(&self, engine: &Engine, number: usize, range: Range<usize>) -> Result<Module, InvalidModule> {
        let stored = self.precompiled.as_ref().and_then(|PrecompiledModules { bytes, file, extents }| {
            let extent = extents.get(number)?;
            let place = file.as_ref().map(|file| (file, extent.start));
            // SAFETY: The promise to `deserialize`.
            let program = unsafe { precompiled::read(engine.executor(), extent.of(bytes)?, place) }.ok()?;
            (program.prepared.module.size() == range.len()).then_some(program)
        });
        let source = self.source.as_ref().map(|source| source.part(range.clone()));
        let loaded = match stored {
            Some(program) => Module::of(engine, program),
            None => Module::load_binary(engine, self.bytes.slice(range.clone()).into(), source, Verdict::AtLoad),
        };
        loaded.map_err(|error| error.in_component(range.start as u64))
    }
}
