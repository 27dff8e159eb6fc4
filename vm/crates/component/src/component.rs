//! Loads components and describes them.
#![allow(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use bytes::Bytes;
use mimeo_core::internals::ComponentBinary;
use mimeo_core::{Engine, InvalidModule, Module};

use crate::plan::{self, Export, ExportIndex, Plan};
use crate::types::{self, ComponentItem};
use crate::{ResourceType, names};

/// A validated component. It is cheap to clone, and threads may share it along with all code compiled for it.
///
/// Loading compiles nothing: each function is compiled at its first call.
#[derive(Clone)]
pub struct Component(Arc<Loaded>);

struct Loaded {
    id: u64,
    engine: Engine,
    bytes: Bytes,
    plan: Plan,
}

impl Component {
    /// Loads a component in the binary or the text format, which are told apart by content.
    ///
    /// # Errors
    /// An [`InvalidModule`], with the cause and its place.
    pub fn new(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_vec(engine, bytes.as_ref().to_vec())
    }

    /// Like [`Component::new`], without copying the bytes.
    pub fn from_vec(engine: &Engine, bytes: Vec<u8>) -> Result<Self> {
        ComponentBinary::load(bytes, |binary| Self::decode(engine, &binary))
    }

    /// Like [`Component::new`], for the contents of a file. Errors name the file.
    pub fn from_file(engine: &Engine, file: impl AsRef<Path>) -> Result<Self> {
        ComponentBinary::load_file(engine, file.as_ref(), |binary| Self::decode(engine, &binary))
    }

    /// Like [`Component::new`], for the binary format only.
    pub fn from_binary(engine: &Engine, binary: &[u8]) -> Result<Self> {
        ComponentBinary::load_binary(binary.to_vec(), |binary| Self::decode(engine, &binary))
    }

    /// Whether these bytes, in either format, begin as a component does. It checks nothing else.
    pub fn detect(bytes: &[u8]) -> bool {
        ComponentBinary::recognize(bytes)
    }

    /// Checks a component in the binary format, all of it even where validation is lazy.
    ///
    /// # Errors
    /// An [`InvalidModule`].
    pub fn validate(engine: &Engine, binary: &[u8]) -> Result<()> {
        plan::parse(engine, binary)?.modules.into_iter().try_for_each(|range| {
            let start = range.start as u64;
            let Err(error) = Module::validate(engine, &binary[range]) else { return Ok(()) };
            Err(error.downcast::<InvalidModule>()?.in_component(start).into())
        })
    }

    fn decode(engine: &Engine, binary: &ComponentBinary) -> Result<Self, InvalidModule> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let parsed = plan::parse(engine, binary.bytes())?;
        let modules =
            parsed.modules.into_iter().enumerate().map(|(number, range)| binary.module(engine, number, range));
        let plan = plan::flatten(engine, &parsed.root, modules.collect::<Result<_, _>>()?)?;
        Ok(Self(Arc::new(Loaded {
            id: NEXT.fetch_add(1, Relaxed),
            engine: engine.clone(),
            bytes: binary.bytes().clone(),
            plan,
        })))
    }

    /// Compiles every function with full effort, as [`Module::serialize`] does.
    pub fn serialize(&self) -> Result<Vec<u8>> {
        self.serialize_with_progress(|_, _| {})
    }

    /// Like [`Component::serialize`]. `progress` is called as by [`Module::compile_all`].
    pub fn serialize_with_progress(&self, progress: impl Fn(usize, usize)) -> Result<Vec<u8>> {
        ComponentBinary::serialize(&self.0.bytes, self.modules(), &progress)
    }

    /// Like [`Component::serialize`], but compiles nothing. See [`Module::serialize_without_code`].
    pub fn serialize_without_code(&self) -> Result<Vec<u8>> {
        ComponentBinary::serialize_without_code(&self.0.bytes, self.modules())
    }

    /// Loads what [`Component::serialize`] has given, in this release or in any earlier one.
    ///
    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        // SAFETY: The caller's promise.
        Ok(Self::decode(engine, &unsafe { ComponentBinary::deserialize(bytes.as_ref()) }?)?)
    }

    /// Like [`Component::deserialize`], for a file, which is mapped and not read. Errors name the file.
    ///
    /// # Safety
    /// As for [`Module::deserialize_file`].
    pub unsafe fn deserialize_file(engine: &Engine, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        // SAFETY: The caller's promise.
        let binary = unsafe { ComponentBinary::deserialize_file(file) };
        binary.and_then(|binary| Ok(Self::decode(engine, &binary)?)).with_context(|| path.display().to_string())
    }

    /// [`Module::compile_all`], for each of its modules.
    pub fn compile_all(&self, progress: impl Fn(usize, usize)) -> Result<()> {
        ComponentBinary::for_each_module(self.modules(), &progress, |module, progress| module.compile_all(progress))
            .collect()
    }

    /// [`Module::flush_cache`], for each of its modules.
    pub fn flush_cache(&self) {
        self.modules().iter().for_each(Module::flush_cache);
    }

    /// The core modules in it, those of nested components included, in the order of their bytes.
    pub fn modules(&self) -> &[Module] {
        &self.0.plan.modules
    }

    /// Its binary form.
    pub fn binary(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The engine that loaded it.
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// Its imports and exports. Their resource types are placeholders until it is linked and instantiated.
    pub fn component_type(&self) -> types::Component {
        types::Component::new(self.plan().ty.clone(), self.abstract_resources().collect())
    }

    /// Looks up an export, of the component or of an instance that it exports. A compatible version will do.
    pub fn get_export_index(
        &self,
        instance: Option<&ComponentExportIndex>,
        name: impl ExportLookup,
    ) -> Option<ComponentExportIndex> {
        name.lookup(self, instance)
    }

    /// Like [`Component::get_export_index`], with the export's type.
    pub fn get_export(
        &self,
        instance: Option<&ComponentExportIndex>,
        name: impl ExportLookup,
    ) -> Option<(ComponentItem, ComponentExportIndex)> {
        let found = name.lookup(self, instance)?;
        Some((ComponentItem::new(&self.plan().exports[found.index].1, &self.abstract_resources().collect()), found))
    }

    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    pub(crate) fn abstract_resources(&self) -> impl Iterator<Item = ResourceType> {
        self.plan().resources.keys().map(|index| ResourceType::placeholder(self.0.id, index))
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Component").finish_non_exhaustive()
    }
}

/// An export of one component, which each of its instances can find without comparing names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ComponentExportIndex {
    component: u64,
    pub(crate) index: ExportIndex,
}

/// The name of an export, or its [`ComponentExportIndex`].
pub trait ExportLookup {
    #[doc(hidden)]
    fn lookup(&self, component: &Component, instance: Option<&ComponentExportIndex>) -> Option<ComponentExportIndex>;

    #[doc(hidden)]
    fn name(&self) -> Option<&str> {
        None
    }
}

impl ExportLookup for ComponentExportIndex {
    fn lookup(&self, component: &Component, _: Option<&ComponentExportIndex>) -> Option<ComponentExportIndex> {
        Some(*self).filter(|_| self.component == component.0.id)
    }
}

impl ExportLookup for str {
    fn lookup(&self, component: &Component, instance: Option<&ComponentExportIndex>) -> Option<ComponentExportIndex> {
        let exports = match instance {
            None => &component.plan().export_names,
            Some(instance) => match &component.plan().exports[instance.lookup(component, None)?.index].0 {
                Export::Instance(exports) => exports,
                _ => return None,
            },
        };
        Some(ComponentExportIndex { component: component.0.id, index: *names::find(exports, self)? })
    }

    fn name(&self) -> Option<&str> {
        Some(self)
    }
}

macro_rules! forward {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> ExportLookup for $type {
            fn lookup(&self, component: &Component, instance: Option<&ComponentExportIndex>) -> Option<ComponentExportIndex> {
                (**self).lookup(component, instance)
            }

            fn name(&self) -> Option<&str> {
                (**self).name()
            }
        }
    )*};
}
forward! {
    [T: ExportLookup + ?Sized] &T;
    [] String;
}

/// Gives [`Engine`] Wasmtime's method. It must be in scope, as `use mimeo::*` brings about.
pub trait PrecompileComponent {
    /// [`Component::new`], and then [`Component::serialize`].
    fn precompile_component(&self, bytes: &[u8]) -> Result<Vec<u8>>;
}

impl PrecompileComponent for Engine {
    fn precompile_component(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Component::new(self, bytes)?.serialize()
    }
}
