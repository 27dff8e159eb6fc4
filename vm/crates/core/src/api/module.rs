//! Loads modules and describes them.

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use mimeo_module::{self as module, Entity, FEATURES, InvalidModule, ModuleBytes};

use super::{Engine, ExternType};
use crate::cache::Source;
use crate::executor::Verdict;
use crate::program::Program;

/// A validated module. It is cheap to clone, and threads may share it along with all code compiled for it.
///
/// Loading compiles nothing: each function is compiled at its first call.
///
/// ```
/// # let engine = mimeo::Engine::default();
/// let module = mimeo::Module::new(&engine, r#"(module (func (export "run")))"#)?;
/// assert!(module.exports().any(|export| export.name() == "run"));
/// # mimeo::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    id: ModuleId,
    engine: Engine,
    program: Program,
}

/// Tells modules apart, even after one has been dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct ModuleId(u64);

impl ModuleId {
    fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl Module {
    /// Loads a module in the binary or the text format, which are told apart by content.
    ///
    /// # Errors
    /// An [`InvalidModule`], with the cause and its offset, or its line and column.
    pub fn new(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_vec(engine, bytes.as_ref().to_vec())
    }

    /// Like [`Module::new`], without copying the bytes.
    pub fn from_vec(engine: &Engine, bytes: Vec<u8>) -> Result<Self> {
        Ok(Self::load(engine, bytes.into(), None, None, Verdict::AtLoad)?)
    }

    /// Like [`Module::new`], for the contents of a file. Errors name the file.
    pub fn from_file(engine: &Engine, file: impl AsRef<Path>) -> Result<Self> {
        Self::read(engine, file.as_ref(), Verdict::AtLoad)
    }

    pub(super) fn read(engine: &Engine, path: &Path, verdict: Verdict) -> Result<Self> {
        let executor = engine.executor();
        let cannot_read = || format!("cannot read {}", path.display());
        let file = File::open(path).with_context(cannot_read)?;
        let source = engine.cache().and_then(|cache| cache.source(&file, path));
        let loaded = match engine.cache().zip(source.as_ref()).and_then(|(cache, source)| cache.find(executor, source))
        {
            Some(program) => Self::of(engine, program),
            None => {
                let bytes = executor.counters.load_time.measure(|| ModuleBytes::read(&file, executor.settings.threads));
                Self::load(
                    engine,
                    bytes.with_context(cannot_read)?,
                    source.filter(|source| source.is_still(&file)),
                    Some(path),
                    verdict,
                )
            }
        };
        let module = loaded.map_err(|error| error.in_file(path))?;
        super::source_map::attach(module.decoded(), path);
        Ok(module)
    }

    /// Like [`Module::new`], for the binary format only.
    pub fn from_binary(engine: &Engine, binary: &[u8]) -> Result<Self> {
        Ok(Self::load_binary(engine, binary.to_vec().into(), None, Verdict::AtLoad)?)
    }

    /// Checks a module in the binary format, all of it even where validation is lazy.
    ///
    /// # Errors
    /// An [`InvalidModule`].
    pub fn validate(engine: &Engine, binary: &[u8]) -> Result<()> {
        let mut module = module::Module::decode(binary.to_vec().into())?;
        module.validate(engine.executor().settings.threads)?;
        Ok(check_proposals(engine, binary)?)
    }

    fn load(
        engine: &Engine,
        bytes: ModuleBytes,
        source: Option<Source>,
        #[cfg_attr(not(feature = "wat"), allow(unused_variables))] path: Option<&Path>,
        verdict: Verdict,
    ) -> Result<Self, InvalidModule> {
        #[cfg(feature = "wat")]
        if let Some(text) = super::text::Text::recognize(bytes.all()?)? {
            let binary = engine.executor().counters.load_time.measure(|| text.assemble())?;
            let module =
                Self::load_binary(engine, binary.into(), None, Verdict::AtLoad).map_err(|error| text.locate(error))?;
            if let Some(path) = path {
                _ = module.decoded().source_map.set(text.source_map(path));
            }
            return Ok(module);
        }
        Self::load_binary(engine, bytes, source, verdict)
    }

    pub(super) fn load_binary(
        engine: &Engine,
        bytes: ModuleBytes,
        source: Option<Source>,
        verdict: Verdict,
    ) -> Result<Self, InvalidModule> {
        refuse_precompiled(bytes.all()?)?;
        if super::Snapshot::detect(bytes.all()?) {
            let cause = "this is a snapshot; go on with it by `vm resume`, or load it with `Snapshot::from_file`";
            return Err(InvalidModule::new(0, cause));
        }
        // Only a valid module can be checked for its proposals.
        let verdict = if engine.config().proposals == FEATURES { verdict } else { Verdict::AtLoad };
        let program = match engine.cache() {
            Some(cache) => cache.load(engine.executor(), bytes, source, verdict)?,
            None => engine.executor().load(bytes, verdict)?,
        };
        Self::of(engine, program)
    }

    pub(super) fn of(engine: &Engine, program: Program) -> Result<Self, InvalidModule> {
        if engine.config().proposals != FEATURES {
            check_proposals(engine, program.prepared.module.bytes()?)?;
        }
        Ok(Self(Arc::new(Loaded { id: ModuleId::fresh(), engine: engine.clone(), program })))
    }

    /// Writes to the engine's [`Cache`](crate::Cache) all that it lacks of this module, and waits until that is done.
    ///
    /// Dropping the module does the same, so this is for a process that ends without doing so.
    pub fn flush_cache(&self) {
        self.program().flush();
    }

    /// Compiles every function now, as its first call would, on as many threads as the engine may use.
    ///
    /// `progress` is called on this thread, with the number of functions that are done and their total.
    ///
    /// # Errors
    /// If a function proves invalid under lazy validation, or there is no memory for its code.
    pub fn compile_all(&self, progress: impl Fn(usize, usize)) -> Result<()> {
        let executor = self.engine().executor();
        let compile = executor.precompiler(self.program())?;
        executor.for_each_function(self.decoded(), &progress, compile)
    }

    /// The engine that loaded it.
    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// Whether two handles are to the same module.
    pub fn same(a: &Self, b: &Self) -> bool {
        Arc::ptr_eq(&a.0, &b.0)
    }

    /// The name in its name section.
    pub fn name(&self) -> Option<&str> {
        self.decoded().name()
    }

    /// Whether instantiating it runs a function.
    pub fn has_start_function(&self) -> bool {
        self.decoded().start.is_some()
    }

    /// The size of all its function bodies, in bytes of WebAssembly.
    pub fn code_size(&self) -> usize {
        self.decoded().code_size()
    }

    /// The memories and tables that each instance defines.
    pub fn resources_required(&self) -> ResourcesRequired {
        let module = self.decoded();
        let memories = module.memories.values().skip(module.imported.memories as usize);
        let tables = module.tables.values().skip(module.imported.tables as usize);
        ResourcesRequired {
            num_memories: memories.len() as u32,
            max_initial_memory_size: memories.map(|memory| memory.limits.minimum).max(),
            num_tables: tables.len() as u32,
            max_initial_table_size: tables.map(|table| table.ty.limits.minimum).max(),
        }
    }

    /// Its imports, in the order that [`Instance::new`](crate::Instance::new) takes them.
    pub fn imports(&self) -> impl ExactSizeIterator<Item = ImportType<'_>> + '_ {
        self.decoded().imports.iter().map(|import| ImportType { owner: self.decoded(), import })
    }

    /// Its exports.
    pub fn exports(&self) -> impl ExactSizeIterator<Item = ExportType<'_>> + '_ {
        self.decoded().exports.iter().map(|export| ExportType { owner: self.decoded(), export })
    }

    /// The type of the export with this name.
    pub fn get_export(&self, name: &str) -> Option<ExternType> {
        Some(ExternType::from_raw(self.decoded().entity_type(self.decoded().export(name)?)))
    }

    /// Looks up an export once, so that each instance can then find it without comparing names.
    pub fn get_export_index(&self, name: &str) -> Option<ModuleExport> {
        Some(ModuleExport { module: self.0.id, entity: self.decoded().export(name)? })
    }

    #[inline]
    pub(crate) fn program(&self) -> &Program {
        &self.0.program
    }

    #[inline]
    pub(crate) fn decoded(&self) -> &Arc<module::Module> {
        &self.0.program.prepared.module
    }
}

pub(super) fn refuse_precompiled(bytes: &[u8]) -> Result<(), InvalidModule> {
    let Some(kind) = Engine::detect_precompiled(bytes) else { return Ok(()) };
    let cause = format!(
        "this is a precompiled file, which holds machine code; if you trust it, run it with `vm run --allow-precompiled`, \
        or load it with `{kind:?}::deserialize`"
    );
    Err(InvalidModule::new(0, cause))
}

/// Refuses a valid module that uses a proposal which the engine has turned off.
fn check_proposals(engine: &Engine, binary: &[u8]) -> Result<(), InvalidModule> {
    let allowed = engine.config().proposals;
    if allowed != FEATURES
        && let Err(error) = wasmparser::Validator::new_with_features(allowed).validate_all(binary)
    {
        let cause = format!("the module needs a proposal that the engine has turned off: {}", error.message());
        return Err(InvalidModule::new(error.offset(), cause));
    }
    Ok(())
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// What an instance of a module needs, from [`Module::resources_required`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourcesRequired {
    /// How many memories it defines.
    pub num_memories: u32,
    /// The pages that the largest of them starts with.
    pub max_initial_memory_size: Option<u64>,
    /// How many tables it defines.
    pub num_tables: u32,
    /// The elements that the largest of them starts with.
    pub max_initial_table_size: Option<u64>,
}

/// An export of one module, from [`Module::get_export_index`].
#[derive(Clone, Copy, Debug)]
pub struct ModuleExport {
    module: ModuleId,
    entity: Entity,
}

impl ModuleExport {
    #[inline]
    pub(super) fn entity_in(&self, module: &Module) -> Option<Entity> {
        (self.module == module.0.id).then_some(self.entity)
    }
}

/// One import of a [`Module`].
#[derive(Clone)]
pub struct ImportType<'module> {
    owner: &'module module::Module,
    import: &'module module::Import,
}

impl<'module> ImportType<'module> {
    /// The first part of its name.
    pub fn module(&self) -> &'module str {
        &self.import.module
    }

    /// The second part of its name.
    pub fn name(&self) -> &'module str {
        &self.import.name
    }

    /// What it must be.
    pub fn ty(&self) -> ExternType {
        ExternType::from_raw(self.owner.entity_type(self.import.entity))
    }
}

impl fmt::Debug for ImportType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(import {:?} {:?} {})", self.module(), self.name(), self.ty())
    }
}

/// One export of a [`Module`].
#[derive(Clone)]
pub struct ExportType<'module> {
    owner: &'module module::Module,
    export: &'module module::Export,
}

impl<'module> ExportType<'module> {
    /// Its name.
    pub fn name(&self) -> &'module str {
        &self.export.name
    }

    /// What it is.
    pub fn ty(&self) -> ExternType {
        ExternType::from_raw(self.owner.entity_type(self.export.entity))
    }
}

impl fmt::Debug for ExportType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(export {:?} {})", self.name(), self.ty())
    }
}
