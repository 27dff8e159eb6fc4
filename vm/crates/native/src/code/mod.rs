//! A module's machine code, which its instances and threads share.
//!
//! It lies in one [`CodeSpace`], together with the [`data`] that it reaches relative to the program counter.

mod data;
mod install;
mod lookup;
mod profile;
mod stored;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Acquire;

use anyhow::{Context, Result, ensure};
use mimeo_code::{CodegenOptions, ModuleEnv, Warmth, coverage};
use mimeo_module::settings::Settings;
use mimeo_module::statistics::Counters;
use mimeo_module::{Composite, DefinedFuncIndex, Module, ModuleOffset};
use mimeo_runtime::{CallTables, Instance, InstanceCode};
use mimeo_sys::{self as sys, CodeSpace, ForkSafeMutex};

pub(crate) use self::data::Data;
use self::install::Versions;
pub use self::lookup::FunctionCode;
use self::lookup::{Installed, RecentCalls};
pub use self::stored::{Directory, Watermark};
use crate::tools::Registration;

/// The address of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeAddress(pub usize);

/// Supplies one module's code on demand. It runs on the guest's thread, and may neither collect nor run guest code.
pub trait Compiler: Send + Sync {
    /// Installs code for a function that is being called and has none.
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()>;

    /// Reacts to a counter that has run out, at the function's entry or at a loop's header, and sets it again.
    ///
    /// For a loop it may give the code of a loop entry, which then replaces the running frame.
    fn on_hot(&self, _: &Arc<ModuleCode>, _: DefinedFuncIndex, _header: Option<ModuleOffset>) -> Option<CodeAddress> {
        None
    }

    fn warmth(&self, _: &ModuleCode, _: DefinedFuncIndex) -> Warmth {
        Warmth::Unknown
    }
}

/// Where a module's code goes.
pub enum CodePlace {
    /// Among that of other modules, which takes the fewest mappings.
    Shared,
    /// In a space whose contents another process can use as they are.
    Storable {
        /// The bytes of stored code that it is to start with.
        stored: usize,
        /// Called after each installation.
        observer: Box<dyn Fn() + Send + Sync>,
    },
}

/// The code of one module for one bounds mode.
pub struct ModuleCode {
    pub env: ModuleEnv,
    pub settings: Arc<Settings>,
    pub counters: Arc<Counters>,
    pub compiler: Box<dyn Compiler>,
    /// Declared before `space`, so that it is withdrawn before the addresses can be reused.
    pub(crate) registration: Registration,
    space: CodeSpace,
    /// Held for the whole of an installation.
    versions: ForkSafeMutex<Versions>,
    installed: Installed,
    recent_calls: RecentCalls,
    /// Under a lock of its own, so that whoever stores the code never holds up an installation.
    watermark: ForkSafeMutex<Watermark>,
    /// By [tag](mimeo_code::TypeTag).
    type_ids: Box<[u32]>,
    /// Present if the code is storable.
    observer: Option<Box<dyn Fn() + Send + Sync>>,
}

/// The room that a module's code may need.
fn most_code(module: &Module) -> usize {
    /// Real code grows about fourfold, and may be compiled several times.
    const GROWTH: usize = 256;
    const GROWTH_UNDER_A_LIMIT: usize = 12;
    /// A call or a branch of two bytes moves every value of its type, however many those are.
    const GROWTH_PER_VALUE: usize = 32;
    /// Without a file for code, each version of a function may take a page.
    const PER_FUNCTION: usize = 8 << 10;
    if sys::address_space_is_limited() {
        return module.code_size() * GROWTH_UNDER_A_LIMIT + module.bodies.len() * 64;
    }
    let values = module.types.values().map(|ty| match &ty.composite {
        Composite::Func(signature) => signature.params.len() + signature.results.len(),
        Composite::Struct(_) | Composite::Array(_) | Composite::Cont(_) => 0,
    });
    let growth = GROWTH.max(values.max().unwrap_or(0) * GROWTH_PER_VALUE);
    module.code_size() * growth + module.bodies.len() * PER_FUNCTION
}

impl ModuleCode {
    pub fn new(
        module: Arc<Module>,
        settings: Arc<Settings>,
        counters: Arc<Counters>,
        options: CodegenOptions,
        compiler: Box<dyn Compiler>,
        place: CodePlace,
    ) -> Result<Arc<Self>> {
        let fits = !options.coverage || module.code_size() <= coverage::MOST_CODE;
        ensure!(fits, "coverage takes modules with at most {} MiB of code", coverage::MOST_CODE >> 20);
        let env = ModuleEnv::new(module, options);
        let (data, code, for_perf) = (env.data.size(), most_code(&env.module), settings.perf_map);
        let (space, observer) = match place {
            CodePlace::Shared => (CodeSpace::new(data, code, for_perf), None),
            CodePlace::Storable { stored, observer } => {
                (CodeSpace::alone(data, code + stored, for_perf), Some(observer))
            }
        };
        let space = space.context("cannot reserve room for the module's code")?;
        if settings.debug_jit {
            space.code_memory().use_private_pages().context("cannot make room for code that a debugger can change")?;
        }
        Data::initialize(&env, &space).context("cannot allocate the module's function slots")?;
        let (registration, versions, installed) =
            (Registration::new(space.code()), Default::default(), Default::default());
        let type_ids = std::iter::once(0).chain(env.module.types.values().map(|ty| ty.id.0)).collect();
        Ok(Arc::new(Self {
            env,
            settings,
            counters,
            compiler,
            registration,
            space,
            versions,
            installed,
            recent_calls: RecentCalls::new(),
            watermark: ForkSafeMutex::default(),
            type_ids,
            observer,
        }))
    }

    /// The code of an instance, unless that is interpreted.
    pub fn of(instance: &Instance) -> Option<&Self> {
        (&*instance.code as &dyn std::any::Any).downcast_ref()
    }

    #[inline]
    pub fn module(&self) -> &Arc<Module> {
        &self.env.module
    }

    /// Whether the function's slot holds its code, as it then always will. A function that is not has never run.
    #[inline]
    pub fn is_compiled(&self, func: DefinedFuncIndex) -> bool {
        self.cells().type_tag(func).load(Acquire) != 0
    }

    /// What the function's slot holds now.
    #[inline]
    pub fn best_code(&self, func: DefinedFuncIndex) -> Option<CodeAddress> {
        self.is_compiled(func).then(|| CodeAddress(self.cells().slot(func).load(Acquire)))
    }

    /// The countdown that baseline code decrements. It starts at 0, so set it before the code is installed.
    pub fn counter(&self, func: DefinedFuncIndex) -> &AtomicI32 {
        self.cells().counter(func)
    }

    /// The addresses that this module's code has or may come to have.
    pub fn code_range(&self) -> Range<usize> {
        self.space.code()
    }
}

impl InstanceCode for ModuleCode {
    fn call_tables(&self) -> CallTables {
        let (data, layout) = (self.space.data().cast_const(), &self.env.data);
        let (slots, type_tags) = (data.wrapping_add(layout.slots).cast(), data.wrapping_add(layout.type_tags).cast());
        CallTables { data, slots, type_tags, type_ids: self.type_ids.as_ptr() }
    }

    fn code_range(&self) -> Range<usize> {
        self.space.code()
    }

    fn code_size(&self) -> usize {
        self.space.code_memory().end() - self.space.code().start
    }
}
