//! The store, and the borrowed forms in which functions take it.

mod context;
mod handle;
mod hostcall_fuel;
mod methods;
mod typed;

use std::fmt;

use cranelift_entity::SecondaryMap;
use mimeo_runtime::InstanceId;

pub use self::context::{AsContext, AsContextMut};
pub(super) use self::handle::{StoreId, Stored, foreign};
pub(super) use self::typed::HostFunction;
pub use self::typed::{Core, Store, StoreContext, StoreContextMut};
use super::gc::{Exposed, RootTable};
use super::hooks::Hooks;
use super::interrupt::Deadlines;
use super::pool::Usage;
use super::{Engine, Module};

/// What the API keeps for each store, beside the runtime's state and the embedder's data.
pub(super) struct State {
    pub id: StoreId,
    /// Never replaced, which [`Core::with_executor`] relies on.
    engine: Engine,
    pub modules: SecondaryMap<InstanceId, Option<Module>>,
    pub roots: RootTable,
    pub deadlines: Deadlines,
    pub hooks: Hooks,
    #[cfg(feature = "async")]
    pub fibers: super::fiber::Fibers,
    /// See [`raw::extension`](super::raw::extension).
    pub extension: Option<super::raw::AnyExtension>,
    /// Those of the snapshot that is being restored.
    pub restored_modules: Option<std::sync::Arc<super::snapshot::Modules>>,
    #[cfg(feature = "async")]
    pub event_loop: Option<Box<super::concurrent::EventLoop>>,
    pub exposed: Exposed,
    /// What its instances count against the engine's pool.
    pub lease: Usage,
    hostcall_fuel: usize,
    /// The fuel that does not fit in the runtime's signed count.
    spare_fuel: u64,
}

impl State {
    fn new(engine: &Engine) -> Self {
        Self {
            id: StoreId::fresh(),
            engine: engine.clone(),
            modules: SecondaryMap::new(),
            roots: RootTable::default(),
            deadlines: Deadlines::default(),
            hooks: Hooks::default(),
            #[cfg(feature = "async")]
            fibers: Default::default(),
            extension: None,
            restored_modules: None,
            #[cfg(feature = "async")]
            event_loop: None,
            exposed: Exposed::default(),
            lease: Usage::default(),
            hostcall_fuel: hostcall_fuel::DEFAULT,
            spare_fuel: 0,
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.deadlines.cancel(&self.engine);
        if let Some(pool) = self.engine.pool() {
            pool.give_back(self.lease);
        }
    }
}

impl Core {
    #[inline]
    pub(super) fn engine(&self) -> &Engine {
        &self.state().engine
    }
}

impl<T: Default> Default for Store<T> {
    fn default() -> Self {
        Self::new(&Engine::default(), T::default())
    }
}

impl<T: fmt::Debug> fmt::Debug for Store<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("data", self.data()).finish_non_exhaustive()
    }
}
