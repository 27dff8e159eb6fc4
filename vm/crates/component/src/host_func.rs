//! The host's functions and destructors, without the type of their store's data.
//!
//! Each is made for one `T`. A [`Linker`](crate::Linker) and an [`InstancePre`](crate::InstancePre) of that `T` are
//! its only way into a store, so it may take the store that it is given for one of that type.
#![allow(unsafe_code)]

use std::pin::Pin;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use mimeo_core::internals::{self, Accessor, AnyStore};
use mimeo_core::{AsContext, AsContextMut, StoreContextMut};

use crate::abi::{Cx, Place, dynamic};
use crate::call::Incoming;
use crate::tasks::Finish;
use crate::ty::{FuncTy, Ty};
use crate::types::ComponentFunc;
use crate::{Lift, Lower, ResourceType, Val};

pub trait Body: Fn(&mut Cx<'_>, &Incoming<'_>) -> Result<()> + Send + Sync + 'static {}

impl<F: Fn(&mut Cx<'_>, &Incoming<'_>) -> Result<()> + Send + Sync + 'static> Body for F {}

pub struct HostFunc<F: ?Sized = dyn Body> {
    pub check: fn(&FuncTy, &[ResourceType]) -> Result<()>,
    pub body: F,
}

impl HostFunc {
    pub fn new(check: fn(&FuncTy, &[ResourceType]) -> Result<()>, body: impl Body) -> Arc<Self> {
        Arc::new(HostFunc { check, body })
    }

    pub fn typed<T: 'static, Params: Lift, Return: Lower + 'static>(
        func: impl Fn(StoreContextMut<'_, T>, Params) -> Result<Return> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::new(check_types::<Params, Return>, move |cx: &mut Cx<'_>, call: &Incoming<'_>| {
            let place = call.params(cx)?;
            let params = Params::lift(cx, &call.ty.params, place)?;
            // SAFETY: This file's invariant.
            let results = func(unsafe { internals::restore(cx.store.as_context_mut()) }, params)?;
            let place = call.results(cx)?;
            results.lower(cx, &call.ty.results, place)
        })
    }

    pub fn dynamic<T: 'static>(
        func: impl Fn(StoreContextMut<'_, T>, ComponentFunc, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::new(
            |_, _| Ok(()),
            move |cx: &mut Cx<'_>, call: &Incoming<'_>| {
                let (ty, params, mut results) = dynamic_arguments(cx, call)?;
                // SAFETY: This file's invariant.
                func(unsafe { internals::restore(cx.store.as_context_mut()) }, ty, &params, &mut results)?;
                let place = call.results(cx)?;
                dynamic_results(cx, &results, &call.ty.results, place)
            },
        )
    }

    pub fn failing(name: String) -> Arc<Self> {
        Self::new(|_, _| Ok(()), move |_: &mut Cx<'_>, _: &Incoming<'_>| bail!(UnknownImport(name.clone())))
    }
}

/// With a place for each result.
fn dynamic_arguments(cx: &mut Cx<'_>, call: &Incoming<'_>) -> Result<(ComponentFunc, Vec<Val>, Vec<Val>)> {
    let (place, ty) = (call.params(cx)?, ComponentFunc::new(call.ty.clone(), cx.options.resources.clone()));
    Ok((ty, dynamic::lift_all(cx, &call.ty.params, place)?, vec![Val::Bool(false); call.ty.results.members.len()]))
}

fn dynamic_results(cx: &mut Cx<'_>, results: &[Val], ty: &Ty, place: Place) -> Result<()> {
    dynamic::check_all(results, ty, &cx.options.resources).context("a host function's result does not fit")?;
    dynamic::lower_all(cx, results, ty, place)
}

pub type BoxedFuture<'a, R> = Pin<Box<dyn Future<Output = Result<R>> + Send + 'a>>;
type Start = dyn Fn(&mut Cx<'_>, &Incoming<'_>) -> Result<BoxedFuture<'static, Finish>> + Send + Sync;

/// A function whose future runs beside the guest's tasks.
pub struct ConcurrentFunc {
    pub check: fn(&FuncTy, &[ResourceType]) -> Result<()>,
    /// Lifts the arguments.
    pub start: Box<Start>,
}

fn accessor<T>(store: &mut AnyStore<'_>) -> Accessor<T> {
    // SAFETY: This file's invariant.
    Accessor::of(unsafe { internals::restore::<T>(store.as_context_mut()) }.as_context())
}

impl ConcurrentFunc {
    pub fn typed<T: 'static, Params: Lift, Return: Lower + 'static>(
        func: impl Fn(&Accessor<T>, Params) -> BoxedFuture<'_, Return> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let func = Arc::new(func);
        let start: Box<Start> = Box::new(move |cx, call| {
            let (func, accessor, place) = (func.clone(), accessor(&mut cx.store), call.params(cx)?);
            let params = Params::lift(cx, &call.ty.params, place)?;
            Ok(Box::pin(async move {
                let results = func(&accessor, params).await?;
                Ok(Box::new(move |cx: &mut Cx<'_>, ty: &Ty, place| results.lower(cx, ty, place)) as Finish)
            }))
        });
        Arc::new(Self { check: check_types::<Params, Return>, start })
    }

    pub fn dynamic<T: 'static>(
        func: impl for<'a> Fn(&'a Accessor<T>, ComponentFunc, &'a [Val], &'a mut [Val]) -> BoxedFuture<'a, ()>
        + Send
        + Sync
        + 'static,
    ) -> Arc<Self> {
        let func = Arc::new(func);
        let start: Box<Start> = Box::new(move |cx, call| {
            let (func, accessor, (ty, params, mut results)) =
                (func.clone(), accessor(&mut cx.store), dynamic_arguments(cx, call)?);
            Ok(Box::pin(async move {
                func(&accessor, ty, &params, &mut results).await?;
                Ok(Box::new(move |cx: &mut Cx<'_>, ty: &Ty, place| dynamic_results(cx, &results, ty, place)) as Finish)
            }))
        });
        Arc::new(Self { check: |_, _| Ok(()), start })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown import: `{0}` has not been defined")]
struct UnknownImport(String);

pub fn check_types<Params: crate::ComponentType, Return: crate::ComponentType>(
    ty: &FuncTy,
    resources: &[ResourceType],
) -> Result<()> {
    Params::typecheck(&ty.params, resources).context("type mismatch with parameters")?;
    Return::typecheck(&ty.results, resources).context("type mismatch with results")
}

type Destroy = dyn Fn(AnyStore<'_>, u32) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub struct HostDestructor(pub Arc<Destroy>);

impl HostDestructor {
    pub fn new<T: 'static>(
        destroy: impl Fn(StoreContextMut<'_, T>, u32) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        // SAFETY: This file's invariant.
        Self(Arc::new(move |store, rep| destroy(unsafe { internals::restore(store) }, rep)))
    }
}
