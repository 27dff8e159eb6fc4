//! What the host can supply as a future: functions, limiters and call hooks.

use anyhow::{Error, Result};
use async_trait::async_trait;

use crate::api::fiber::{Fibers, await_host};
use crate::api::func::{dynamic, typed};
use crate::api::hooks::{Frames, MovableFrames};
use crate::api::interrupt::Deadlines;
use crate::api::store::HostFunction;
use crate::api::*;

/// The parameters of an async host function: one [`WasmTy`], or a tuple of up to 17.
pub trait WasmTyList: WasmParams {}

impl<P: WasmParams> WasmTyList for P {}

impl Func {
    /// Like [`Func::wrap`], for a closure that takes a [`Caller`] and a tuple, and gives a boxed future.
    ///
    /// The guest sees an ordinary call. It fails unless it is under [`Func::call_async`] or the like, with no
    /// synchronous host function in between.
    pub fn wrap_async<T: 'static, F, Params: WasmTyList, R: WasmRet>(
        mut store: impl AsContextMut<Data = T>,
        func: F,
    ) -> Self
    where
        F: for<'a> Fn(Caller<'a, T>, Params) -> Box<dyn Future<Output = R> + Send + 'a> + Send + Sync + 'static,
    {
        Self::from_host(store.as_context_mut(), &typed_async(func))
    }

    /// Like [`Func::new`], for a closure that gives a boxed future. See [`Func::wrap_async`].
    pub fn new_async<T: 'static, F>(mut store: impl AsContextMut<Data = T>, ty: FuncType, func: F) -> Self
    where
        F: for<'a> Fn(Caller<'a, T>, &'a [Val], &'a mut [Val]) -> Box<dyn Future<Output = Result<()>> + Send + 'a>
            + Send
            + Sync
            + 'static,
    {
        Self::from_host(store.as_context_mut(), &dynamic_async(ty, func))
    }
}

impl<T: 'static> Linker<T> {
    /// Defines a host function, as [`Func::wrap_async`] makes one.
    pub fn func_wrap_async<F, Params: WasmTyList, R: WasmRet>(
        &mut self,
        module: &str,
        name: &str,
        func: F,
    ) -> Result<&mut Self>
    where
        F: for<'a> Fn(Caller<'a, T>, Params) -> Box<dyn Future<Output = R> + Send + 'a> + Send + Sync + 'static,
    {
        self.define_host(module, name, typed_async(func))
    }

    /// Defines a host function, as [`Func::new_async`] makes one.
    pub fn func_new_async<F>(&mut self, module: &str, name: &str, ty: FuncType, func: F) -> Result<&mut Self>
    where
        F: for<'a> Fn(Caller<'a, T>, &'a [Val], &'a mut [Val]) -> Box<dyn Future<Output = Result<()>> + Send + 'a>
            + Send
            + Sync
            + 'static,
    {
        self.define_host(module, name, dynamic_async(ty, func))
    }
}

fn typed_async<T: 'static, F, Params: WasmTyList, R: WasmRet>(func: F) -> HostFunction<T>
where
    F: for<'a> Fn(Caller<'a, T>, Params) -> Box<dyn Future<Output = R> + Send + 'a> + Send + Sync + 'static,
{
    typed(
        MovableFrames,
        #[inline(always)]
        move |caller, params| caller.block_on(|caller| Box::into_pin(func(caller, params)))?.into_result(),
    )
}

fn dynamic_async<T: 'static, F>(ty: FuncType, func: F) -> HostFunction<T>
where
    F: for<'a> Fn(Caller<'a, T>, &'a [Val], &'a mut [Val]) -> Box<dyn Future<Output = Result<()>> + Send + 'a>
        + Send
        + Sync
        + 'static,
{
    dynamic(ty, Frames::Movable, move |caller, params, results| {
        caller.block_on(|caller| Box::into_pin(func(caller, params, results)))?
    })
}

/// A [`ResourceLimiter`] that may wait before it answers. Implement it with the `async-trait` crate.
#[async_trait]
pub trait ResourceLimiterAsync: Send {
    /// See [`ResourceLimiter::memory_growing`].
    async fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool>;

    /// See [`ResourceLimiter::memory_grow_failed`].
    fn memory_grow_failed(&mut self, _error: Error) -> Result<()> {
        Ok(())
    }

    /// See [`ResourceLimiter::table_growing`].
    async fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool>;

    /// See [`ResourceLimiter::table_grow_failed`].
    fn table_grow_failed(&mut self, _error: Error) -> Result<()> {
        Ok(())
    }

    /// See [`ResourceLimiter::instances`].
    fn instances(&self) -> usize {
        10_000
    }

    /// See [`ResourceLimiter::tables`].
    fn tables(&self) -> usize {
        10_000
    }

    /// See [`ResourceLimiter::memories`].
    fn memories(&self) -> usize {
        10_000
    }
}

/// Makes the fiber that asks a limiter wait for its answer.
struct Waiting<'a> {
    limiter: &'a mut dyn ResourceLimiterAsync,
    fibers: &'a Fibers,
    deadlines: &'a Deadlines,
}

impl ResourceLimiter for Waiting<'_> {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let answer = async { self.limiter.memory_growing(current, desired, maximum).await };
        self.fibers.await_host(self.deadlines.interruption(), answer)?
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        self.limiter.memory_grow_failed(error)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let answer = async { self.limiter.table_growing(current, desired, maximum).await };
        self.fibers.await_host(self.deadlines.interruption(), answer)?
    }

    fn table_grow_failed(&mut self, error: Error) -> Result<()> {
        self.limiter.table_grow_failed(error)
    }

    fn instances(&self) -> usize {
        self.limiter.instances()
    }

    fn tables(&self) -> usize {
        self.limiter.tables()
    }

    fn memories(&self) -> usize {
        self.limiter.memories()
    }
}

/// A [call hook](Store::call_hook) that may wait. Implement it with the `async-trait` crate.
#[async_trait]
pub trait CallHookHandler<T>: Send {
    /// Called whenever control passes between host and guest. An error fails the call.
    async fn handle_call_event(&self, store: StoreContextMut<'_, T>, hook: CallHook) -> Result<()>;
}

impl<T> Store<T> {
    /// Like [`Store::limiter`], for one that may wait. Whatever asks it fails unless it is under an `_async` method.
    pub fn limiter_async(
        &mut self,
        mut find: impl (FnMut(&mut T) -> &mut dyn ResourceLimiterAsync) + Send + Sync + 'static,
    ) {
        self.set_limiter(move |state, data, ask| {
            ask(&mut Waiting { limiter: find(data), fibers: &state.fibers, deadlines: &state.deadlines })
        });
    }

    /// Like [`Store::call_hook`], for one that may wait. Every call must then be made with an `_async` method.
    pub fn call_hook_async(&mut self, hook: impl CallHookHandler<T> + Sync + 'static) {
        self.set_call_hook(move |store, border| await_host(store, |store| hook.handle_call_event(store, border))?);
    }
}
