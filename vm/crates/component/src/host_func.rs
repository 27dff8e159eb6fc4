//! The host's functions and destructors, without the type of their store's data.
//!
//! Each is made for one `T`. A [`Linker`](crate::Linker) and an [`InstancePre`](crate::InstancePre) of that `T` are
//! its only way into a store, so it may take the store that it is given for one of that type.
#![allow(unsafe_code)]

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContextMut, StoreContextMut};

use crate::abi::{Cx, dynamic};
use crate::call::Incoming;
use crate::ty::FuncTy;
use crate::types::ComponentFunc;
use crate::{Lift, Lower, ResourceType, Val};

pub trait Body: Fn(&mut Cx<'_>, &Incoming<'_>) -> Result<()> + Send + Sync + 'static {}

impl<F: Fn(&mut Cx<'_>, &Incoming<'_>) -> Result<()> + Send + Sync + 'static> Body for F {}

pub struct HostFunc<F: ?Sized = dyn Body> {
    pub check: fn(&FuncTy, &[ResourceType]) -> Result<()>,
    pub body: F,
}

impl HostFunc {
    fn new(check: fn(&FuncTy, &[ResourceType]) -> Result<()>, body: impl Body) -> Arc<Self> {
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
                let (place, ty) = (call.params(cx)?, ComponentFunc::new(call.ty.clone(), cx.options.resources.clone()));
                let params = dynamic::lift_all(cx, &call.ty.params, place)?;
                let mut results = vec![Val::Bool(false); call.ty.results.members.len()];
                // SAFETY: This file's invariant.
                func(unsafe { internals::restore(cx.store.as_context_mut()) }, ty, &params, &mut results)?;
                let place = call.results(cx)?;
                dynamic::check_all(&results, &call.ty.results, &cx.options.resources)
                    .context("a host function's result does not fit")?;
                dynamic::lower_all(cx, &results, &call.ty.results, place)
            },
        )
    }

    pub fn failing(name: String) -> Arc<Self> {
        Self::new(|_, _| Ok(()), move |_: &mut Cx<'_>, _: &Incoming<'_>| bail!(UnknownImport(name.clone())))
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
