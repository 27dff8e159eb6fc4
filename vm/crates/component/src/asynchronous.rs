//! The forms of linking and instantiating that wait for futures.

use std::sync::Arc;

use anyhow::Result;
use mimeo_core::internals::{await_host, call_async_host, on_fiber};
use mimeo_core::{AsContextMut, StoreContextMut};

use crate::host_func::{BoxedFuture, ConcurrentFunc, HostDestructor, HostFunc};
use crate::imports::Definition;
use crate::types::ComponentFunc;
use crate::{
    Accessor, AccessorTask, Component, ComponentNamedList, Instance, InstancePre, Lift, Linker, LinkerInstance, Lower,
    ResourceType, Val,
};

type UnpinnedFuture<'a, R> = Box<dyn Future<Output = Result<R>> + Send + 'a>;

impl<T: Send + 'static> InstancePre<T> {
    /// Like [`InstancePre::instantiate`], where start functions may wait for futures.
    pub async fn instantiate_async(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        on_fiber(store.as_context_mut(), |store| self.instantiate(store)).await?
    }
}

impl<T: Send + 'static> Linker<T> {
    /// [`Linker::instantiate_pre`], and then [`InstancePre::instantiate_async`].
    pub async fn instantiate_async(
        &self,
        store: impl AsContextMut<Data = T>,
        component: &Component,
    ) -> Result<Instance> {
        self.instantiate_pre(component)?.instantiate_async(store).await
    }
}

/// A host function's wait for its future, which holds the store meanwhile.
macro_rules! wait {
    (|$store:ident| $future:expr) => {
        call_async_host($store, |store| await_host(store, |$store| Box::into_pin($future))?)
    };
}

/// An `_async` definition keeps the store while it waits, so the guest must have been called by an `_async` method. A
/// `_concurrent` one meets an `async` import, and lets the store's other tasks run.
impl<T: 'static> LinkerInstance<'_, T> {
    /// Like [`LinkerInstance::func_wrap`].
    pub fn func_wrap_async<Params, Return, F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: Fn(StoreContextMut<'_, T>, Params) -> UnpinnedFuture<'_, Return> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + 'static,
        Return: ComponentNamedList + Lower + 'static,
    {
        self.define(name, Definition::Func(HostFunc::typed(move |store, params| wait!(|store| func(store, params)))))
    }

    /// Like [`LinkerInstance::func_new`].
    pub fn func_new_async<F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: for<'a> Fn(StoreContextMut<'a, T>, ComponentFunc, &'a [Val], &'a mut [Val]) -> UnpinnedFuture<'a, ()>,
        F: Send + Sync + 'static,
    {
        let func = HostFunc::dynamic(move |store, ty, params, results| {
            call_async_host(store, |mut store| {
                await_host(store.as_context_mut(), |store| Box::into_pin(func(store, ty, params, results)))?
            })
        });
        self.define(name, Definition::Func(func))
    }

    /// Like [`LinkerInstance::resource`].
    pub fn resource_async<F>(&mut self, name: &str, ty: ResourceType, dtor: F) -> Result<()>
    where
        F: Fn(StoreContextMut<'_, T>, u32) -> UnpinnedFuture<'_, ()> + Send + Sync + 'static,
    {
        self.define(
            name,
            Definition::Resource(ty, HostDestructor::new(move |store, rep| wait!(|store| dtor(store, rep)))),
        )
    }

    /// Like [`LinkerInstance::func_wrap`]. The future is dropped if the guest cancels the call.
    pub fn func_wrap_concurrent<Params, Return, F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: Fn(&Accessor<T>, Params) -> BoxedFuture<'_, Return> + Send + Sync + 'static,
        Params: ComponentNamedList + Lift + 'static,
        Return: ComponentNamedList + Lower + 'static,
    {
        self.define(name, Definition::ConcurrentFunc(ConcurrentFunc::typed(func)))
    }

    /// Like [`LinkerInstance::func_new`].
    pub fn func_new_concurrent<F>(&mut self, name: &str, func: F) -> Result<()>
    where
        F: for<'a> Fn(&'a Accessor<T>, ComponentFunc, &'a [Val], &'a mut [Val]) -> BoxedFuture<'a, ()>
            + Send
            + Sync
            + 'static,
    {
        self.define(name, Definition::ConcurrentFunc(ConcurrentFunc::dynamic(func)))
    }

    /// Like [`LinkerInstance::resource`]. The destructor is spawned, and the guest does not wait for it.
    pub fn resource_concurrent<F>(&mut self, name: &str, ty: ResourceType, dtor: F) -> Result<()>
    where
        F: Fn(&Accessor<T>, u32) -> BoxedFuture<'_, ()> + Send + Sync + 'static,
    {
        struct Destroy<F>(Arc<F>, u32);

        impl<T: 'static, F: Fn(&Accessor<T>, u32) -> BoxedFuture<'_, ()> + Send + Sync + 'static> AccessorTask<T>
            for Destroy<F>
        {
            fn run(self, accessor: &Accessor<T>) -> impl Future<Output = Result<()>> + Send {
                (self.0)(accessor, self.1)
            }
        }

        let dtor = Arc::new(dtor);
        self.resource(name, ty, move |store, rep| store.spawn(Destroy(dtor.clone(), rep)).map(drop))
    }
}
