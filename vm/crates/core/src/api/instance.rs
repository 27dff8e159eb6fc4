//! Instances and their exports.

use anyhow::{Context, Result, ensure};
use mimeo_runtime::{self as runtime, InstanceId};

use super::store::{Core, Stored};
use super::{
    AsContextMut, Engine, Export, Extern, Func, Global, Memory, Module, ModuleExport, StoreContext, StoreContextMut,
    Table, Tag, TypedFunc, WasmParams, WasmResults,
};

/// A [`Module`] bound to its imports, in one [`Store`](crate::Store). Given another store, a method with no `Result`
/// panics.
#[derive(Clone, Copy, Debug)]
pub struct Instance(pub(super) Stored<InstanceId>);

macro_rules! getters {
    ($($get:ident $into:ident $kind:ident)*) => {$(
        #[doc = concat!("The export with this name, if there is one and it is a [`", stringify!($kind), "`].")]
        pub fn $get(&self, store: impl AsContextMut, name: &str) -> Option<$kind> {
            self.get_export(store, name)?.$into()
        }
    )*};
}

impl Instance {
    /// Instantiates a module with its imports in order, and runs its start function. A [`Linker`](crate::Linker) finds
    /// imports by name.
    ///
    /// # Errors
    /// If an import does not fit, the module is from another engine, a limit is reached, or initialization traps.
    pub fn new(mut store: impl AsContextMut, module: &Module, imports: &[Extern]) -> Result<Self> {
        let core = store.as_context_mut().core();
        // The engine keeps a shared memory until it is imported, so a failure must not skip any.
        let imports: Vec<_> = imports.iter().map(|import| import.import(core)).collect();
        core.new_instance(module, &imports.into_iter().collect::<Result<Vec<_>>>()?)
    }

    /// The module that it was made from.
    pub fn module<'a, T: 'static>(&self, store: impl Into<StoreContext<'a, T>>) -> &'a Module {
        let core = store.into().core();
        core.state().modules[core.expect(self.0)].as_ref().expect("an instance with a handle has its module")
    }

    /// Its exports, in the module's order.
    pub fn exports<'a, T: 'static, C: Into<StoreContextMut<'a, T>>>(
        &self,
        store: C,
    ) -> impl ExactSizeIterator<Item = Export<'a>> + use<'a, T, C> {
        let core = &*store.into().core();
        core.exports(core.expect(self.0))
    }

    /// The export with this name.
    pub fn get_export(&self, mut store: impl AsContextMut, name: &str) -> Option<Extern> {
        let core = store.as_context_mut().core();
        core.export(core.expect(self.0), name)
    }

    /// Like [`Instance::get_export`], without comparing names. There is none if `export` is of another module.
    pub fn get_module_export(&self, mut store: impl AsContextMut, export: &ModuleExport) -> Option<Extern> {
        let core = store.as_context_mut().core();
        core.module_export(core.expect(self.0), export)
    }

    getters! {
        get_func into_func Func
        get_global into_global Global
        get_table into_table Table
        get_memory into_memory Memory
        get_tag into_tag Tag
    }

    /// The exported function with this name, checked as by [`Func::typed`].
    ///
    /// # Errors
    /// If there is no such function, or it has another type.
    pub fn get_typed_func<Params: WasmParams, Results: WasmResults>(
        &self,
        mut store: impl AsContextMut,
        name: &str,
    ) -> Result<TypedFunc<Params, Results>> {
        let mut store = store.as_context_mut();
        let core = store.as_context_mut().core();
        let func = core.export(self.id(core)?, name).and_then(Extern::into_func);
        let func = func.with_context(|| format!("failed to find function export `{name}`"))?;
        func.typed(&store).with_context(|| format!("failed to convert function `{name}` to the given type"))
    }

    pub(super) fn id(&self, core: &Core) -> Result<InstanceId> {
        core.open(self.0)
    }
}

impl<T> super::Store<T> {
    /// Its instances, in the order in which they were made. One whose start function has failed, or has been
    /// [suspended](crate::SuspendHandle), is among them.
    pub fn instances(&self) -> impl DoubleEndedIterator<Item = Instance> {
        let core = super::AsContext::as_context(self).core();
        core.instances.iter().filter(|(_, instance)| instance.is_complete()).map(|(id, _)| Instance(core.handle(id)))
    }
}

impl Core {
    pub(super) fn new_instance(&mut self, module: &Module, imports: &[runtime::Extern]) -> Result<Instance> {
        ensure!(Engine::same(self.engine(), module.engine()), "the module and the store belong to different engines");
        match module.decoded().start {
            Some(_) => self.call_guest(|core| core.add_instance(module, imports)),
            None => self.add_instance(module, imports),
        }
    }

    fn add_instance(&mut self, module: &Module, imports: &[runtime::Extern]) -> Result<Instance> {
        self.survive_fork();
        self.take_from_pool(module)?;
        // The start function may call the host, which may look up exports through the module.
        let id = self.instances.next_key();
        if let Some(saved) = &self.state().restored_modules {
            saved.check(id, module)?;
        }
        self.state_mut().modules[id] = Some(module.clone());
        match self.with_executor(|executor, store| executor.instantiate(store, module.program(), imports)) {
            Ok(id) => Ok(Instance(self.handle(id))),
            Err(failure) => Err(self.failed(failure)),
        }
    }

    #[inline]
    pub(super) fn export(&self, id: InstanceId, name: &str) -> Option<Extern> {
        let instance = &self.instances[id];
        Some(Extern::from_raw(self, instance.resolve(instance.module.export(name)?)))
    }

    #[inline]
    pub(super) fn module_export(&self, id: InstanceId, export: &ModuleExport) -> Option<Extern> {
        let entity = export.entity_in(self.state().modules[id].as_ref()?)?;
        Some(Extern::from_raw(self, self.instances[id].resolve(entity)))
    }

    pub(super) fn exports(&self, id: InstanceId) -> impl ExactSizeIterator<Item = Export<'_>> {
        let instance = &self.instances[id];
        let item = |entity| Extern::from_raw(self, instance.resolve(entity));
        instance.module.exports.iter().map(move |export| Export { name: &export.name, item: item(export.entity) })
    }
}
