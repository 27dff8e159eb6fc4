//! The handle to everything that modules and stores share.

use std::fmt;
use std::sync::{Arc, Weak};

use anyhow::Result;

use super::interrupt::Epochs;
use super::pool::Pool;
use super::shared_memory::SharedMemories;
use super::{Config, Statistics};
use crate::executor::Executor;

/// Compiles and runs modules under one [`Config`]. It is cheap to clone, and threads may share it.
///
/// A [`Module`](crate::Module) can be instantiated only in a [`Store`](crate::Store) of the same engine.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    executor: Executor,
    config: Config,
    epochs: Epochs,
    pool: Option<Pool>,
    shared_memories: SharedMemories,
    #[cfg(feature = "async")]
    stacks: super::fiber::Stacks,
}

impl Engine {
    /// Makes an engine.
    ///
    /// # Errors
    /// If the options ask for something that this build, processor or process cannot do.
    pub fn new(config: &Config) -> Result<Self> {
        config.check()?;
        let executor = Executor::new(config.resolve())?;
        if config.epochs {
            executor.check_interruptible()?;
        }
        Ok(Self(Arc::new(Shared {
            executor,
            config: config.clone(),
            epochs: Epochs::default(),
            pool: config.pool.clone().map(Pool::new),
            shared_memories: SharedMemories::default(),
            #[cfg(feature = "async")]
            stacks: Default::default(),
        })))
    }

    /// The options that it was made with.
    #[inline]
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Whether two handles are to the same engine.
    #[inline]
    pub fn same(a: &Self, b: &Self) -> bool {
        Arc::ptr_eq(&a.0, &b.0)
    }

    /// Why [`Tier::Auto`](crate::Tier::Auto) uses the interpreter, if the system has refused executable memory.
    pub fn fallback_reason(&self) -> Option<&str> {
        self.0.executor.fallback_reason.as_deref()
    }

    /// What the engine has done so far, over all its modules.
    pub fn statistics(&self) -> Statistics {
        self.0.executor.counters.read()
    }

    /// Advances the epoch, and stops each store whose [deadline](crate::Store::set_epoch_deadline) that reaches.
    ///
    /// Any thread may call this, but a signal handler may not.
    pub fn increment_epoch(&self) {
        self.0.epochs.increment();
    }

    /// Whether its stores are interpreted, as Wasmtime's are by Pulley.
    pub fn is_pulley(&self) -> bool {
        !self.0.executor.is_compiling()
    }

    /// Does nothing: a thread is set up by its first call.
    pub fn tls_eager_initialize() {}

    /// A handle that does not keep the engine alive, as for a thread that advances its epoch.
    pub fn weak(&self) -> EngineWeak {
        EngineWeak(Arc::downgrade(&self.0))
    }

    #[inline]
    pub(crate) fn executor(&self) -> &Executor {
        &self.0.executor
    }

    pub(super) fn cache(&self) -> Option<&crate::Cache> {
        let Config { cache, settings, .. } = &self.0.config;
        cache.as_ref().filter(|_| !settings.coverage && !settings.debug_jit)
    }

    #[cfg(feature = "async")]
    pub(super) fn stacks(&self) -> &super::fiber::Stacks {
        &self.0.stacks
    }

    pub(super) fn shared_memories(&self) -> &SharedMemories {
        &self.0.shared_memories
    }

    #[inline]
    pub(super) fn pool(&self) -> Option<&Pool> {
        self.0.pool.as_ref()
    }

    pub(super) fn epochs(&self) -> &Epochs {
        &self.0.epochs
    }
}

macro_rules! getters {
    ($($name:ident $setter:ident: $type:ty = |$config:ident| $value:expr;)*) => {
        impl Engine {$(
            #[doc = concat!("What [`Config::", stringify!($setter), "`] has set.")]
            pub fn $name(&self) -> $type {
                let $config = self.config();
                $value
            }
        )*}
    };
}

getters! {
    get_async_stack_size async_stack_size: usize = |config| config.async_stack_size;
    get_consume_fuel consume_fuel: bool = |config| config.settings.fuel;
    get_debug_info debug_info: bool = |config| config.settings.debug_jit;
    get_epoch_interruption epoch_interruption: bool = |config| config.epochs;
    get_max_wasm_stack max_wasm_stack: usize = |config| config.settings.max_stack;
    get_wasm_features wasm_features: crate::WasmFeatures = |config| config.component_proposals();
}

impl Default for Engine {
    fn default() -> Self {
        Self::new(&Config::default()).expect("the default options work everywhere")
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(self.config()).finish()
    }
}

/// A handle to an [`Engine`] that does not keep it alive.
#[derive(Clone, Debug)]
pub struct EngineWeak(Weak<Shared>);

impl EngineWeak {
    /// The engine, if it still exists.
    pub fn upgrade(&self) -> Option<Engine> {
        self.0.upgrade().map(Engine)
    }
}
