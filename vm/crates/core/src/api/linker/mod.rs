//! Finds a module's imports by name.

mod missing;
mod prepared;
mod stand_ins;

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};

pub use self::missing::{MissingImports, UnknownImportError};
pub use self::prepared::InstancePre;
use super::func::dynamic;
use super::hooks::Frames;
use super::store::HostFunction;
use super::{
    AsContext, AsContextMut, Caller, Engine, Extern, ExternType, Func, FuncType, ImportType, Instance, IntoFunc,
    Memory, Module, SharedMemory, StoreContextMut, Val,
};

/// Named definitions with which to instantiate modules, in stores whose data is a `T`.
///
/// Host functions belong to no store, so a linker that has only those can be made once and shared between threads.
/// Anything else that it defines can be imported only in its own store.
///
/// ```
/// # use mimeo::*;
/// # let engine = Engine::default();
/// let mut linker = Linker::new(&engine);
/// linker.func_wrap("host", "answer", || 42)?;
/// let module = Module::new(&engine, r#"(func (export "ask") (import "host" "answer") (result i32))"#)?;
/// let mut store = Store::new(&engine, ());
/// let instance = linker.instantiate(&mut store, &module)?;
/// assert_eq!(instance.get_typed_func::<(), i32>(&mut store, "ask")?.call(&mut store, ())?, 42);
/// # Result::<()>::Ok(())
/// ```
pub struct Linker<T> {
    engine: Engine,
    modules: HashMap<Box<str>, Names<T>>,
    allow_shadowing: bool,
    allow_unknown_exports: bool,
}

type Names<T> = HashMap<Box<str>, Definition<T>>;

enum Definition<T> {
    Host(HostFunction<T>),
    Stored(Extern),
    Shared(SharedMemory),
}

impl<T: 'static> Definition<T> {
    #[inline]
    fn realize(&self, store: StoreContextMut<'_, T>) -> Extern {
        match self {
            Self::Host(func) => Func::from_host(store, func).into(),
            Self::Stored(item) => *item,
            Self::Shared(memory) => {
                let core = store.core();
                // A store of another engine gets an extern that it will refuse.
                memory.add_to(core).map_or_else(|_| memory.clone().into(), |id| Memory(core.handle(id)).into())
            }
        }
    }
}

impl<T> Linker<T> {
    /// Makes a linker with no definitions.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), modules: HashMap::new(), allow_shadowing: false, allow_unknown_exports: false }
    }

    /// The engine that it was made with.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Whether a later definition may replace an earlier one. By default, defining a name twice is an error.
    pub fn allow_shadowing(&mut self, allow: bool) -> &mut Self {
        self.allow_shadowing = allow;
        self
    }

    /// Whether [`Linker::module`] ignores a command's unexpected exports instead of refusing them.
    pub fn allow_unknown_exports(&mut self, allow: bool) -> &mut Self {
        self.allow_unknown_exports = allow;
        self
    }
}

impl<T: 'static> Linker<T> {
    /// Defines a host function, as [`Func::wrap`] makes one.
    pub fn func_wrap<Params, Results>(
        &mut self,
        module: &str,
        name: &str,
        func: impl IntoFunc<T, Params, Results>,
    ) -> Result<&mut Self> {
        self.define_host(module, name, func.into_host_function())
    }

    /// Defines a host function, as [`Func::new`] makes one.
    pub fn func_new(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        self.define_host(module, name, dynamic(ty, Frames::Pinned, func))
    }

    pub(super) fn define_host(&mut self, module: &str, name: &str, func: HostFunction<T>) -> Result<&mut Self> {
        self.insert(module, name, Definition::Host(func))
    }

    /// Defines something that is in `store`, or a [`SharedMemory`], which any store can then import.
    pub fn define(
        &mut self,
        store: impl AsContext<Data = T>,
        module: &str,
        name: &str,
        item: impl Into<Extern>,
    ) -> Result<&mut Self> {
        let core = store.as_context().core();
        let definition = match item.into() {
            Extern::SharedMemory(id) => Definition::Shared(id.take(core.engine())?),
            item => item.raw(core).map(|_| Definition::Stored(item))?,
        };
        self.insert(module, name, definition)
    }

    /// Defines every export of an instance, under `module_name`.
    pub fn instance(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module_name: &str,
        instance: Instance,
    ) -> Result<&mut Self> {
        let core = store.as_context_mut().core();
        for export in core.exports(instance.id(core)?) {
            self.insert(module_name, export.name(), Definition::Stored(export.into_extern()))?;
        }
        Ok(self)
    }

    /// Defines a module's exports under `module_name`, by WASI's conventions.
    ///
    /// A module that exports `_start` is a command: each call to one of its functions runs in a new instance. Any other
    /// is instantiated now, and its `_initialize` is called if it has one.
    pub fn module(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module_name: &str,
        module: &Module,
    ) -> Result<&mut Self> {
        let exports = |name| matches!(module.get_export(name), Some(ExternType::Func(_)));
        match (exports("_start"), exports("_initialize")) {
            (true, true) => bail!("`{module_name}` exports both `_start` and `_initialize`"),
            (true, false) => self.command(module_name, module),
            (false, initializes) => {
                let instance = self.instantiate(&mut store, module)?;
                if initializes {
                    instance.get_typed_func::<(), ()>(&mut store, "_initialize")?.call(&mut store, ())?;
                }
                self.instance(store, module_name, instance)
            }
        }
    }

    fn command(&mut self, module_name: &str, module: &Module) -> Result<&mut Self> {
        /// What toolchains export from a command without being asked to.
        const CUSTOMARY: [&str; 7] = [
            "memory",
            "__indirect_function_table",
            "table",
            "__data_end",
            "__heap_base",
            "__dso_handle",
            "__rtti_base",
        ];
        let prepared = self.instantiate_pre(module)?;
        for export in module.exports() {
            let ExternType::Func(ty) = export.ty() else {
                let allowed = self.allow_unknown_exports || CUSTOMARY.contains(&export.name());
                ensure!(allowed, "the command `{module_name}` exports `{}`, which is not a function", export.name());
                continue;
            };
            let (prepared, name) = (prepared.clone(), export.name().to_owned());
            let run = dynamic(ty, Frames::Movable, move |mut caller, params, results| {
                let func = prepared.instantiate(&mut caller)?.get_func(&mut caller, &name);
                func.expect("the module exports this function").call(&mut caller, params, results)
            });
            self.define_host(module_name, export.name(), run)?;
        }
        Ok(self)
    }

    /// Gives a definition a second name.
    pub fn alias(&mut self, module: &str, name: &str, as_module: &str, as_name: &str) -> Result<&mut Self> {
        self.insert(as_module, as_name, self.require(module, name)?.clone())
    }

    /// Repeats every definition of `module` under `as_module`.
    pub fn alias_module(&mut self, module: &str, as_module: &str) -> Result<()> {
        for (name, definition) in self.modules.get(module).cloned().unwrap_or_default() {
            self.insert(as_module, &name, definition)?;
        }
        Ok(())
    }

    /// Instantiates a module with the definitions that its imports name, and runs its start function.
    ///
    /// # Errors
    /// [`MissingImports`], or as for [`Instance::new`].
    pub fn instantiate(&self, store: impl AsContextMut<Data = T>, module: &Module) -> Result<Instance> {
        self.instantiate_pre(module)?.instantiate(store)
    }

    /// Looks up a module's imports once, for a host that makes many instances of it.
    ///
    /// # Errors
    /// [`MissingImports`], or if a host function has the wrong type. Other types are checked at instantiation.
    pub fn instantiate_pre(&self, module: &Module) -> Result<InstancePre<T>> {
        let found = module.imports().map(|import| self.find(import.module(), import.name()).cloned());
        match found.collect() {
            Some(definitions) => InstancePre::new(module, definitions),
            None => Err(MissingImports::error(self.missing(module))),
        }
    }

    /// A definition, as an item of `store`.
    ///
    /// # Errors
    /// If there is none with this name.
    pub fn get(&self, mut store: impl AsContextMut<Data = T>, module: &str, name: &str) -> Result<Extern> {
        Ok(self.require(module, name)?.realize(store.as_context_mut()))
    }

    /// The definition that an import names.
    pub fn get_by_import(&self, store: impl AsContextMut<Data = T>, import: &ImportType<'_>) -> Option<Extern> {
        self.get(store, import.module(), import.name()).ok()
    }

    /// The function that runs `module`: the one named `""` or `_start`, or else one that does nothing.
    ///
    /// # Errors
    /// If something with one of those names is not a function.
    pub fn get_default(&self, mut store: impl AsContextMut<Data = T>, module: &str) -> Result<Func> {
        match self.find(module, "").or_else(|| self.find(module, "_start")) {
            Some(definition) => (definition.realize(store.as_context_mut()).into_func())
                .with_context(|| format!("the default export of `{module}` is not a function")),
            None => Ok(Func::wrap(store, || {})),
        }
    }

    /// Every definition with the two parts of its name, in no particular order.
    pub fn iter(&self, mut store: impl AsContextMut<Data = T>) -> impl Iterator<Item = (&str, &str, Extern)> {
        let all = self.modules.iter().flat_map(|(module, names)| names.iter().map(move |entry| (module, entry)));
        all.map(move |(module, (name, definition))| (&**module, &**name, definition.realize(store.as_context_mut())))
    }

    fn missing<'m>(&self, module: &'m Module) -> Vec<ImportType<'m>> {
        module.imports().filter(|import| self.find(import.module(), import.name()).is_none()).collect()
    }

    fn find(&self, module: &str, name: &str) -> Option<&Definition<T>> {
        self.modules.get(module)?.get(name)
    }

    fn require(&self, module: &str, name: &str) -> Result<&Definition<T>> {
        self.find(module, name).with_context(|| format!("{module}.{name} has not been defined"))
    }

    fn insert(&mut self, module: &str, name: &str, definition: Definition<T>) -> Result<&mut Self> {
        let names = self.modules.entry(module.into()).or_default();
        ensure!(self.allow_shadowing || !names.contains_key(name), "{module}.{name} is defined twice");
        names.insert(name.into(), definition);
        Ok(self)
    }
}

impl<T> Clone for Definition<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Host(func) => Self::Host(func.clone()),
            Self::Stored(item) => Self::Stored(*item),
            Self::Shared(memory) => Self::Shared(memory.clone()),
        }
    }
}

impl<T> Clone for Linker<T> {
    fn clone(&self) -> Self {
        Self { engine: self.engine.clone(), modules: self.modules.clone(), ..*self }
    }
}

impl<T> Default for Linker<T> {
    fn default() -> Self {
        Self::new(&Engine::default())
    }
}

impl<T> fmt::Debug for Linker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linker").field("modules", &self.modules.keys()).finish_non_exhaustive()
    }
}
