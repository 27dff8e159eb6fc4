//! The functions that a component exports.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContext, AsContextMut, StoreContext};

use crate::abi::{Cx, dynamic};
use crate::call::Lifted;
use crate::host_func::check_types;
use crate::state::{FuncIndex, Stored};
use crate::tasks::call_concurrently;
use crate::types::ComponentFunc;
use crate::{AsAccessor, ComponentNamedList, Lift, Lower, Val};

/// A function of a component's instance, in one store.
#[derive(Clone, Copy, Debug)]
pub struct Func(pub(crate) Stored<FuncIndex>);

impl Func {
    #[inline]
    fn lifted<'a, T>(&self, store: StoreContext<'a, T>) -> Result<&'a Arc<Lifted>> {
        self.0.open(store).map(|(state, index)| &state.funcs[index])
    }

    /// Its type.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn ty(&self, store: impl AsContext) -> ComponentFunc {
        let (state, index) = self.0.expect(store.as_context());
        ComponentFunc::new(state.funcs[index].ty.clone(), state.funcs[index].options.resources.clone())
    }

    /// Checks its type once, for calls that take and give tuples of Rust values.
    ///
    /// # Errors
    /// If `Params` and `Return` do not fit its type.
    pub fn typed<Params, Return>(&self, store: impl AsContext) -> Result<TypedFunc<Params, Return>>
    where
        Params: ComponentNamedList + Lower,
        Return: ComponentNamedList + Lift,
    {
        let lifted = self.lifted(store.as_context())?;
        check_types::<Params, Return>(&lifted.ty, &lifted.options.resources)?;
        Ok(TypedFunc::assume(*self))
    }

    /// Calls it, checking the arguments. `results` must be as long as its list of results, and may hold anything.
    ///
    /// # Errors
    /// If the arguments do not fit, or the call fails. After a failed call its instance cannot be entered again.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        self.call_in(internals::erase(store.as_context_mut()), params, results)
    }

    fn call_in(&self, store: AnyStore<'_>, params: &[Val], results: &mut [Val]) -> Result<()> {
        let lifted = self.checked(store.as_context(), params, results)?;
        let values = lifted.call(
            store,
            |cx, place| dynamic::lower_all(cx, params, &lifted.ty.params, place),
            dynamic::lift_all,
        )?;
        results.iter_mut().zip(values).for_each(|(result, value)| *result = value);
        Ok(())
    }

    fn checked<T>(&self, store: StoreContext<'_, T>, params: &[Val], results: &[Val]) -> Result<Arc<Lifted>> {
        let lifted = self.lifted(store)?;
        let (takes, gives) = (lifted.ty.params.members.len(), lifted.ty.results.members.len());
        ensure!(params.len() == takes, "expected {takes} arguments, got {}", params.len());
        ensure!(results.len() == gives, "expected room for {gives} results, got {}", results.len());
        dynamic::check_all(params, &lifted.ty.params, &lifted.options.resources).context("an argument does not fit")?;
        Ok(lifted.clone())
    }

    /// Like [`Func::call`], where the guest may wait for futures and yield. Dropping the future stops it.
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut<Data: Send>,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        internals::on_fiber(store.as_context_mut(), |store| self.call(store, params, results)).await?
    }

    /// Like [`Func::call`], as one of any number of calls that the store's event loop runs by turns.
    ///
    /// Dropping the future does not stop a call that has begun. A trap ends the whole loop.
    pub async fn call_concurrent(
        self,
        accessor: impl AsAccessor<Data: Send>,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        let accessor = accessor.as_accessor();
        let lifted = accessor.with(|access| self.checked(access.as_context(), params, results))?;
        let lower = |cx: &mut Cx<'_>, place| dynamic::lower_all(cx, params, &lifted.ty.params, place);
        let values = call_concurrently(accessor, &lifted, lower, dynamic::lift_all).await?;
        results.iter_mut().zip(values).for_each(|(result, value)| *result = value);
        Ok(())
    }

    /// Does nothing, as [`Func::post_return`] does.
    pub async fn post_return_async(&self, _store: impl AsContextMut<Data: Send>) -> Result<()> {
        Ok(())
    }

    /// Does nothing, as each call runs the `post-return` function itself.
    pub fn post_return(&self, _store: impl AsContextMut) -> Result<()> {
        Ok(())
    }
}

/// A [`Func`] that is known to take `Params` and to give `Return`, both of which are tuples.
pub struct TypedFunc<Params, Return> {
    func: Func,
    types: PhantomData<fn(Params) -> Return>,
}

impl<Params: ComponentNamedList + Lower, Return: ComponentNamedList + Lift> TypedFunc<Params, Return> {
    /// Like [`Func::typed`], without the check.
    ///
    /// # Safety
    /// [`Func::typed`] must succeed for these types.
    pub unsafe fn new_unchecked(func: Func) -> Self {
        Self::assume(func)
    }

    /// The function, without its types.
    pub fn func(&self) -> &Func {
        &self.func
    }

    /// Calls the function.
    ///
    /// # Errors
    /// As for [`Func::call`].
    #[inline]
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Return> {
        let store = internals::erase(store.as_context_mut());
        let lifted = self.func.lifted(store.as_context())?.clone();
        lifted.call(store, |cx, place| params.lower(cx, &lifted.ty.params, place), Return::lift)
    }

    /// See [`Func::call_async`].
    pub async fn call_async(&self, mut store: impl AsContextMut<Data: Send>, params: Params) -> Result<Return> {
        internals::on_fiber(store.as_context_mut(), |store| self.call(store, params)).await?
    }

    /// See [`Func::call_concurrent`].
    pub async fn call_concurrent(self, accessor: impl AsAccessor<Data: Send>, params: Params) -> Result<Return> {
        let accessor = accessor.as_accessor();
        let lifted = accessor.with(|access| self.func.lifted(access.as_context()).cloned())?;
        call_concurrently(
            accessor,
            &lifted,
            |cx: &mut Cx<'_>, place| params.lower(cx, &lifted.ty.params, place),
            Return::lift,
        )
        .await
    }

    /// Does nothing, as [`Func::post_return`] does.
    pub async fn post_return_async(&self, _store: impl AsContextMut<Data: Send>) -> Result<()> {
        Ok(())
    }

    /// Does nothing, as each call runs the `post-return` function itself.
    pub fn post_return(&self, _store: impl AsContextMut) -> Result<()> {
        Ok(())
    }
}

impl<Params, Return> TypedFunc<Params, Return> {
    pub(crate) fn assume(func: Func) -> Self {
        Self { func, types: PhantomData }
    }
}

impl<Params, Return> Clone for TypedFunc<Params, Return> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Params, Return> Copy for TypedFunc<Params, Return> {}

impl<Params, Return> fmt::Debug for TypedFunc<Params, Return> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedFunc").field(&self.func).finish()
    }
}
