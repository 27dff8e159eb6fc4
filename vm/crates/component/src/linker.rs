//! Collects what components import, by name.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use mimeo_core::internals::call_host;
use mimeo_core::{AsContextMut, Engine, Module, StoreContextMut};

use crate::host_func::{HostDestructor, HostFunc};
use crate::imports::{self, Definition, Namespace};
use crate::types::{self, ComponentFunc};
use crate::{Component, ComponentNamedList, Instance, InstancePre, Lift, Lower, ResourceType, Val};

/// The host's functions, resources and modules, for components in stores whose data is a `T`.
///
/// An import of `a:b/c@0.2.6` is met by `a:b/c@0.2.12`, or by any other version that is compatible with it.
pub struct Linker<T: 'static> {
    engine: Engine,
    root: Namespace,
    allows_shadowing: bool,
    data: PhantomData<fn(T) -> T>,
}

/// The definitions of one instance in a [`Linker`], or those at its top.
pub struct LinkerInstance<'a, T: 'static> {
    names: &'a mut Namespace,
    allows_shadowing: bool,
    data: PhantomData<fn(T) -> T>,
}

impl<T: 'static> Linker<T> {
    /// Makes an empty linker.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), root: IndexMap::new(), allows_shadowing: false, data: PhantomData }
    }

    /// The engine that it was made for.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Whether a definition may replace an earlier one. By default that is an error.
    pub fn allow_shadowing(&mut self, allow: bool) -> &mut Self {
        self.allows_shadowing = allow;
        self
    }

    /// Where imports that are in no instance are defined.
    pub fn root(&mut self) -> LinkerInstance<'_, T> {
        LinkerInstance { names: &mut self.root, allows_shadowing: self.allows_shadowing, data: PhantomData }
    }

    /// See [`LinkerInstance::instance`].
    pub fn instance(&mut self, name: &str) -> Result<LinkerInstance<'_, T>> {
        self.root().into_instance(name)
    }

    /// Finds a component's imports and checks their types, once for any number of instances.
    ///
    /// # Errors
    /// [`MissingImports`](crate::MissingImports), or an error that names the import which does not fit.
    pub fn instantiate_pre(&self, component: &Component) -> Result<InstancePre<T>> {
        ensure!(
            Engine::same(&self.engine, component.engine()),
            "the component and the linker belong to different engines"
        );
        Ok(InstancePre::new(imports::link(&self.root, component)?))
    }

    /// [`Linker::instantiate_pre`], and then [`InstancePre::instantiate`].
    pub fn instantiate(&self, store: impl AsContextMut<Data = T>, component: &Component) -> Result<Instance> {
        self.instantiate_pre(component)?.instantiate(store)
    }

    /// A component's type, with this linker's resource types for those that it imports.
    pub fn substituted_component_type(&self, component: &Component) -> Result<types::Component> {
        Ok(types::Component::new(component.plan().ty.clone(), imports::link(&self.root, component)?.resources))
    }

    /// Defines each missing function as one that fails when it is called, and each missing resource as an unusable one.
    pub fn define_unknown_imports_as_traps(&mut self, component: &Component) -> Result<()> {
        imports::define_traps(&mut self.root, component)
    }

    /// Has each function that is defined by now give `log` one line for each call, with its arguments and results.
    pub fn trace(&mut self, log: impl Fn(&str) + Send + Sync + 'static) -> &mut Self {
        crate::trace::wrap_all(&mut self.root, "", &(Arc::new(log) as _));
        self
    }
}

impl<'a, T: 'static> LinkerInstance<'a, T> {
    /// Defines a function from a closure, whose Rust types must fit the import's.
    ///
    /// An error from it unwinds the guest, and comes out of the call that entered the guest.
    pub fn func_wrap<F, Params, Return>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: Fn(StoreContextMut<'_, T>, Params) -> Result<Return> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + 'static,
        Return: ComponentNamedList + Lower + 'static,
    {
        self.define(
            name,
            Definition::Func(HostFunc::typed(move |store, params| call_host(store, |store| func(store, params)))),
        )
    }

    /// Defines a function that fits any import. It is given that one's type, the arguments, and a place for each result.
    pub fn func_new(
        &mut self,
        name: &str,
        func: impl Fn(StoreContextMut<'_, T>, ComponentFunc, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let func = HostFunc::dynamic(move |store, ty, params, results| {
            call_host(store, |store| func(store, ty, params, results))
        });
        self.define(name, Definition::Func(func))
    }

    /// Defines a core module.
    pub fn module(&mut self, name: &str, module: &Module) -> Result<()> {
        self.define(name, Definition::Module(module.clone()))
    }

    /// Defines a resource type. `dtor` is given the representation of each resource that a guest owns and drops.
    pub fn resource(
        &mut self,
        name: &str,
        ty: ResourceType,
        dtor: impl Fn(StoreContextMut<'_, T>, u32) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.define(
            name,
            Definition::Resource(ty, HostDestructor::new(move |store, rep| call_host(store, |store| dtor(store, rep)))),
        )
    }

    /// The instance of this name, which is made if there is none.
    pub fn instance(&mut self, name: &str) -> Result<LinkerInstance<'_, T>> {
        LinkerInstance { names: self.names, allows_shadowing: self.allows_shadowing, data: PhantomData }
            .into_instance(name)
    }

    /// Like [`LinkerInstance::instance`], for as long as this one could have lived.
    pub fn into_instance(mut self, name: &str) -> Result<Self> {
        if !matches!(self.names.get(name), Some(Definition::Instance(_))) {
            self.define(name, Definition::Instance(Arc::default()))?;
        }
        let Some(Definition::Instance(names)) = self.names.get_mut(name) else {
            unreachable!("it has just been defined")
        };
        Ok(Self { names: Arc::make_mut(names), allows_shadowing: self.allows_shadowing, data: PhantomData })
    }

    /// The definition must be one for stores whose data is a `T`.
    pub(crate) fn define(&mut self, name: &str, definition: Definition) -> Result<()> {
        imports::define(self.names, name, definition, self.allows_shadowing)
    }
}

impl<T> Clone for Linker<T> {
    fn clone(&self) -> Self {
        Self { engine: self.engine.clone(), root: self.root.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Linker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Linker").field(&self.root.keys()).finish()
    }
}
