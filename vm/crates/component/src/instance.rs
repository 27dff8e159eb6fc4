//! Instances of components, and their exports.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Result};
use mimeo_core::{AsContext, AsContextMut, Engine, Module, StoreContext, internals};

use crate::imports::Linked;
use crate::plan::{Export, ItemTy};
use crate::root::{self, Root};
use crate::state::{RootIndex, Stored};
use crate::types::ComponentItem;
use crate::{
    Component, ComponentExportIndex, ComponentNamedList, ExportLookup, Func, Lift, Lower, ResourceType, TypedFunc,
};

/// A [`Component`] with its imports, from [`Linker::instantiate_pre`](crate::Linker::instantiate_pre). This is the
/// fastest way to make many instances. It is cheap to clone, and threads may share it.
pub struct InstancePre<T: 'static> {
    pub(crate) linked: Arc<Linked>,
    data: PhantomData<fn(T) -> T>,
}

impl<T: 'static> InstancePre<T> {
    /// The imports must be for stores whose data is a `T`.
    pub(crate) fn new(linked: impl Into<Arc<Linked>>) -> Self {
        Self { linked: linked.into(), data: PhantomData }
    }

    /// The component.
    pub fn component(&self) -> &Component {
        &self.linked.component
    }

    /// The engine that loaded it.
    pub fn engine(&self) -> &Engine {
        self.component().engine()
    }

    /// Makes an instance, and runs the start functions of its modules.
    ///
    /// # Errors
    /// If the store is of another engine, a limit is reached, or initialization traps.
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        root::instantiate(internals::erase(store.as_context_mut()), &self.linked).map(Instance)
    }
}

impl<T> Clone for InstancePre<T> {
    fn clone(&self) -> Self {
        Self::new(self.linked.clone())
    }
}

/// A [`Component`] bound to its imports, in one store. Given another store, a method with no `Result` panics.
#[derive(Clone, Copy, Debug)]
pub struct Instance(pub(crate) Stored<RootIndex>);

impl Instance {
    #[track_caller]
    fn root<'a, T>(&self, store: StoreContext<'a, T>) -> &'a Root {
        let (state, index) = self.0.expect(store);
        &state.roots[index]
    }

    /// The exported function with this name or index.
    pub fn get_func(&self, mut store: impl AsContextMut, name: impl ExportLookup) -> Option<Func> {
        let store = internals::erase(store.as_context_mut());
        let component = &self.root(store.as_context()).linked.component;
        let Export::Func(lift) = component.plan().exports[name.lookup(component, None)?.index].0 else { return None };
        let (_, root) = self.0.expect(store.as_context());
        Some(Func(root::exported(store, root, lift)))
    }

    /// The exported function with this name or index, checked as by [`Func::typed`].
    ///
    /// # Errors
    /// If there is no such function, or it has another type.
    pub fn get_typed_func<Params, Results>(
        &self,
        mut store: impl AsContextMut,
        name: impl ExportLookup,
    ) -> Result<TypedFunc<Params, Results>>
    where
        Params: ComponentNamedList + Lower,
        Results: ComponentNamedList + Lift,
    {
        let (mut store, quoted) =
            (store.as_context_mut(), || name.name().map(|it| format!(" `{it}`")).unwrap_or_default());
        self.0.open(store.as_context())?;
        let func =
            self.get_func(&mut store, &name).with_context(|| format!("failed to find function export{}", quoted()))?;
        func.typed(&store).with_context(|| format!("failed to convert function{} to the given type", quoted()))
    }

    /// The exported core module with this name or index.
    pub fn get_module(&self, store: impl AsContextMut, name: impl ExportLookup) -> Option<Module> {
        let root = self.root(store.as_context());
        let component = &root.linked.component;
        match &component.plan().exports[name.lookup(component, None)?.index].0 {
            Export::Module(module) => Some(root.linked.module(module).clone()),
            _ => None,
        }
    }

    /// The exported resource type with this name or index.
    pub fn get_resource(&self, store: impl AsContextMut, name: impl ExportLookup) -> Option<ResourceType> {
        let root = self.root(store.as_context());
        let component = &root.linked.component;
        match component.plan().exports[name.lookup(component, None)?.index].1 {
            ItemTy::Resource(index) => Some(index.of(&root.resources)),
            _ => None,
        }
    }

    /// Like [`Component::get_export`], with this instance's resource types.
    pub fn get_export(
        &self,
        store: impl AsContextMut,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<(ComponentItem, ComponentExportIndex)> {
        let root = self.root(store.as_context());
        let found = root.linked.component.get_export_index(instance, name)?;
        Some((ComponentItem::new(&root.linked.component.plan().exports[found.index].1, &root.resources), found))
    }

    /// See [`Component::get_export_index`].
    pub fn get_export_index(
        &self,
        store: impl AsContextMut,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<ComponentExportIndex> {
        self.root(store.as_context()).linked.component.get_export_index(instance, name)
    }

    /// What it was made from.
    pub fn instance_pre<T>(&self, store: impl AsContext<Data = T>) -> InstancePre<T> {
        InstancePre::new(self.root(store.as_context()).linked.clone())
    }
}
