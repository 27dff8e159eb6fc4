//! What the host can start as a future.

use std::any::Any;

use anyhow::Result;

use crate::api::fiber::on_fiber;
use crate::api::*;

impl Func {
    /// Like [`Func::call`], but the call can wait for async host functions, and yield on fuel or epochs.
    ///
    /// It works on any executor, and may move between threads while it waits. Dropping the future unwinds the call,
    /// drops the futures that it was waiting for, and leaves the store usable.
    ///
    /// ```
    /// # use mimeo::*;
    /// async fn double(store: &mut Store<()>, x: i32) -> Result<i32> {
    ///     let func = Func::wrap_async(&mut *store, |_, (x,): (i32,)| Box::new(async move { x * 2 }));
    ///     let mut results = [Val::I32(0)];
    ///     func.call_async(store, &[Val::I32(x)], &mut results).await?;
    ///     Ok(results[0].unwrap_i32())
    /// }
    /// ```
    pub async fn call_async(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        on_fiber(store.as_context_mut(), |store| self.call(store, params, results)).await?
    }
}

impl<Params: WasmParams, Results: WasmResults> TypedFunc<Params, Results> {
    /// Like [`TypedFunc::call`], but it can wait as [`Func::call_async`] does.
    pub async fn call_async(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        on_fiber(store.as_context_mut(), |store| self.call(store, params)).await?
    }
}

impl Instance {
    /// Like [`Instance::new`], but the start function and the limiter can wait.
    pub async fn new_async(mut store: impl AsContextMut, module: &Module, imports: &[Extern]) -> Result<Self> {
        on_fiber(store.as_context_mut(), |store| Self::new(store, module, imports)).await?
    }
}

impl<T: 'static> InstancePre<T> {
    /// Like [`InstancePre::instantiate`], but the start function and the limiter can wait.
    pub async fn instantiate_async(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        on_fiber(store.as_context_mut(), |store| self.instantiate(store)).await?
    }
}

impl<T: 'static> Linker<T> {
    /// Like [`Linker::instantiate`], but the start function and the limiter can wait.
    pub async fn instantiate_async(&self, store: impl AsContextMut<Data = T>, module: &Module) -> Result<Instance> {
        self.instantiate_pre(module)?.instantiate_async(store).await
    }

    /// Like [`Linker::module`], but instantiation and `_initialize` can wait.
    pub async fn module_async(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module_name: &str,
        module: &Module,
    ) -> Result<&mut Self> {
        on_fiber(store.as_context_mut(), |store| self.module(store, module_name, module).map(drop)).await??;
        Ok(self)
    }
}

impl Memory {
    /// Like [`Memory::new`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn new_async(mut store: impl AsContextMut, ty: MemoryType) -> Result<Self> {
        on_fiber(store.as_context_mut(), |store| Self::new(store, ty)).await?
    }

    /// Like [`Memory::grow`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn grow_async(&self, mut store: impl AsContextMut, delta: u64) -> Result<u64> {
        on_fiber(store.as_context_mut(), |store| self.grow(store, delta)).await?
    }
}

impl Table {
    /// Like [`Table::new`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn new_async(mut store: impl AsContextMut, ty: TableType, init: Ref) -> Result<Self> {
        on_fiber(store.as_context_mut(), |store| Self::new(store, ty, init)).await?
    }

    /// Like [`Table::grow`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn grow_async(&self, mut store: impl AsContextMut, delta: u64, init: Ref) -> Result<u64> {
        on_fiber(store.as_context_mut(), |store| self.grow(store, delta, init)).await?
    }
}

impl ExternRef {
    /// Like [`ExternRef::new`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn new_async<V: Any + Send + Sync>(mut store: impl AsContextMut, value: V) -> Result<Rooted<Self>> {
        on_fiber(store.as_context_mut(), |store| Self::new(store, value)).await?
    }
}

impl StructRef {
    /// Like [`StructRef::new`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn new_async(
        mut store: impl AsContextMut,
        allocator: &StructRefPre,
        fields: &[Val],
    ) -> Result<Rooted<Self>> {
        on_fiber(store.as_context_mut(), |store| Self::new(store, allocator, fields)).await?
    }
}

impl ArrayRef {
    /// Like [`ArrayRef::new`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn new_async(
        mut store: impl AsContextMut,
        allocator: &ArrayRefPre,
        elem: &Val,
        len: u32,
    ) -> Result<Rooted<Self>> {
        on_fiber(store.as_context_mut(), |store| Self::new(store, allocator, elem, len)).await?
    }

    /// Like [`ArrayRef::new_fixed`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn new_fixed_async(
        mut store: impl AsContextMut,
        allocator: &ArrayRefPre,
        elems: &[Val],
    ) -> Result<Rooted<Self>> {
        on_fiber(store.as_context_mut(), |store| Self::new_fixed(store, allocator, elems)).await?
    }
}

impl ExnRef {
    /// Like [`ExnRef::new`], for a store with an [async limiter](crate::Store::limiter_async).
    pub async fn new_async(
        mut store: impl AsContextMut,
        allocator: &ExnRefPre,
        tag: &Tag,
        fields: &[Val],
    ) -> Result<Rooted<Self>> {
        on_fiber(store.as_context_mut(), |store| Self::new(store, allocator, tag, fields)).await?
    }
}
