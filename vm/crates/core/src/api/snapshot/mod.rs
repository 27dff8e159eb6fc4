//! Saves the state of a store's instances, and gives it to new stores.

mod file;
mod modules;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use mimeo_runtime::snapshot::{Contents, LoadObject};

pub(super) use self::modules::Modules;
use super::store::Core;
use super::{AsContextMut, Engine, Module, Store};

const FAILED: &str = "cannot restore the snapshot";

/// The state of all of a store's instances at one moment: their memories, tables, globals and objects, and the call
/// that is [suspended](crate::SuspendHandle), if one is. It is cheap to clone, and threads may share it.
///
/// It depends on no engine, tier, process or architecture. New stores share its memories until they write to them.
///
/// ```
/// # use mimeo::*;
/// # let engine = Engine::default();
/// let module = Module::new(&engine, r#"(global $count (mut i32) (i32.const 0))
///     (func (export "next") (result i32) (global.set $count (i32.add (global.get $count) (i32.const 1))) (global.get $count))"#)?;
/// let next = |store: &mut Store<()>, instance: Instance| instance.get_typed_func::<(), i32>(&mut *store, "next")?.call(store, ());
/// let mut store = Store::new(&engine, ());
/// let instance = Instance::new(&mut store, &module, &[])?;
/// assert_eq!(next(&mut store, instance)?, 1);
///
/// let snapshot = Snapshot::take(&mut store)?;
/// for _ in 0..2 {
///     let mut store = Store::new(&engine, ());
///     let instance = snapshot.restore(&mut store, |store| Instance::new(store, &module, &[]))?;
///     assert_eq!(next(&mut store, instance)?, 2);
/// }
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) contents: Arc<Contents>,
    modules: Arc<Modules>,
    /// What the component layer has saved, if the store held a component.
    pub(crate) components: Option<Arc<[u8]>>,
    fuel: Option<u64>,
    attachments: BTreeMap<String, Arc<[u8]>>,
}

impl Snapshot {
    /// Saves a store, which stays as it is. The embedder's data is not part of it: see [`Snapshot::attach`].
    ///
    /// # Errors
    /// If a guest is running in it, or can reach something that cannot be saved: a memory that threads share, a
    /// continuation, a host function that no instance imports, or an object of the host's.
    pub fn take(store: impl AsContextMut) -> Result<Self> {
        Self::take_with(store, |_| bail!("an object of the host's cannot be saved without a hook"))
    }

    /// Like [`Snapshot::take`], where `save` turns each of the host's objects that a guest can reach into bytes. It is
    /// given the data of an [`ExternRef`](crate::ExternRef), or a component's `HeldResource`.
    pub fn take_with(
        mut store: impl AsContextMut,
        mut save: impl FnMut(&(dyn Any + Send + Sync)) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let core = store.as_context_mut().core();
        let mut take = || -> Result<Self> {
            let contents = Arc::new(core.capture(&mut save)?);
            let components = core.state().extension.as_ref().map(|it| (it.save)(&*it.state, &mut save)).transpose()?;
            let modules = core.instances.keys().map(|id| core.state().modules[id].as_ref().expect("it is complete"));
            let (modules, components) = (Arc::new(Modules::of(modules)), components.map(Arc::from));
            Ok(Self { contents, modules, components, fuel: core.fuel().ok(), attachments: BTreeMap::new() })
        };
        take().context("cannot take a snapshot")
    }

    /// Gives its state to a store that has no instances yet.
    ///
    /// `instantiate` must make the same instances as the saved store had, of modules or of components, in the same
    /// order and linked in the same way, and must call none of them. No start function runs. Their imports are whatever
    /// it supplies now, and the store's limits apply, so a snapshot grants nothing. Its result is handed on.
    ///
    /// # Errors
    /// If `instantiate` fails or makes other instances, or if the state is not one that those can have. The store should
    /// then be dropped.
    pub fn restore<T, R>(
        &self,
        store: &mut Store<T>,
        instantiate: impl FnOnce(&mut Store<T>) -> Result<R>,
    ) -> Result<R> {
        self.restore_with(store, |_| bail!("an object of the host's cannot be restored without a hook"), instantiate)
    }

    /// Like [`Snapshot::restore`], where `load` makes each of the host's objects from the bytes that were saved for it.
    pub fn restore_with<T, R>(
        &self,
        store: &mut Store<T>,
        mut load: impl FnMut(&[u8]) -> Result<Box<dyn Any + Send + Sync>>,
        instantiate: impl FnOnce(&mut Store<T>) -> Result<R>,
    ) -> Result<R> {
        let core = store.as_context_mut().core();
        core.begin_restoring(&self.contents).context(FAILED)?;
        core.state_mut().restored_modules = Some(self.modules.clone());
        let made = catch_unwind(AssertUnwindSafe(|| instantiate(store)));

        let core = store.as_context_mut().core();
        let is_same_store = core.restoring.take().is_some_and(|contents| Arc::ptr_eq(&contents, &self.contents));
        core.state_mut().restored_modules = None;
        let made = made.unwrap_or_else(|panic| resume_unwind(panic))?;
        ensure!(is_same_store, "{FAILED}: the store has been replaced");
        core.uninterrupted(|store| store.finish_restoring(&self.contents, &mut load)).context(FAILED)?;
        self.restore_components(core, &mut load).context(FAILED)?;
        Ok(made)
    }

    fn restore_components(&self, core: &mut Core, load: &mut LoadObject<'_>) -> Result<()> {
        if core.state().extension.is_some() {
            ensure!(core.suspension.call.take().is_none(), "a call cannot be resumed in a component");
        }
        match (&mut core.state_mut().extension, &self.components) {
            (Some(extension), Some(saved)) => (extension.restore)(&mut *extension.state, saved, load),
            (None, None) => Ok(()),
            (None, Some(_)) => bail!("it was taken of a component"),
            (Some(_), None) => bail!("it was taken of no component"),
        }
    }

    /// The module of each instance, in order. A snapshot holds its modules, so a file needs no other.
    ///
    /// # Errors
    /// If one is damaged, or the engine refuses it.
    pub fn modules(&self, engine: &Engine) -> Result<Vec<Module>> {
        self.modules.load(engine)
    }

    /// Whether it holds a call, which [`Store::resume`] goes on with.
    pub fn has_suspended_call(&self) -> bool {
        self.contents.state.call.is_some()
    }

    /// The fuel that the store had left, if it counted any. [`Store::set_fuel`] gives it to a new one.
    pub fn fuel(&self) -> Option<u64> {
        self.fuel
    }

    /// Keeps some of the host's own state with it, in place of any with this name.
    pub fn attach(&mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.attachments.insert(name.into(), bytes.into().into());
        self
    }

    /// What has been attached under this name.
    pub fn attachment(&self, name: &str) -> Option<&[u8]> {
        self.attachments.get(name).map(|bytes| &**bytes)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("instances", &self.contents.state.instances.len()).finish_non_exhaustive()
    }
}
