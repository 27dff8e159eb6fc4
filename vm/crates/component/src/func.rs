//! The functions that a component exports.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContext, AsContextMut, StoreContext};

use crate::abi::dynamic;
use crate::call::Lifted;
use crate::host_func::check_types;
use crate::state::{FuncIndex, Stored};
use crate::types::ComponentFunc;
use crate::{ComponentNamedList, Lift, Lower, Val};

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
        let lifted = self.lifted(store.as_context())?.clone();
        let (ty, given) = (&lifted.ty, (params.len(), results.len()));
        let (takes, gives) = (ty.params.members.len(), ty.results.members.len());
        ensure!(given.0 == takes, "expected {takes} arguments, got {}", given.0);
        ensure!(given.1 == gives, "expected room for {gives} results, got {}", given.1);
        dynamic::check_all(params, &ty.params, &lifted.options.resources).context("an argument does not fit")?;
        let values = lifted.call_from_host(
            store,
            |cx, place| dynamic::lower_all(cx, params, &ty.params, place),
            |cx, place| dynamic::lift_all(cx, &ty.results, place),
        )?;
        results.iter_mut().zip(values).for_each(|(result, value)| *result = value);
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
        lifted.call_from_host(
            store,
            |cx, place| params.lower(cx, &lifted.ty.params, place),
            |cx, place| Return::lift(cx, &lifted.ty.results, place),
        )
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
