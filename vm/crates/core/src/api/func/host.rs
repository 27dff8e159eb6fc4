//! Turns Rust closures into functions that a guest can call.

use anyhow::{Context, Result};
use mimeo_module::{Signature, TypeHandle, ValType};
use mimeo_runtime::{InstanceId, KnownTypes, RawVal};
use smallvec::{SmallVec, smallvec};

use super::values::{Values, for_each_tuple};
use super::{Caller, WasmResults, WasmTy};
use crate::api::hooks::{Frames, KnownFrames, PinnedFrames, call_host};
use crate::api::store::HostFunction;
use crate::api::{AsContextMut, FuncType, StoreContextMut, Val};

/// What a closure given to [`Func::wrap`](crate::Func::wrap) may return: [`WasmResults`], or a `Result` of them.
pub trait WasmRet: Outcome {}

impl<R: Outcome> WasmRet for R {}

/// The workings of [`WasmRet`], which no other crate can name.
pub trait Outcome {
    type Results: Values;

    fn into_result(self) -> Result<Self::Results>;
}

impl<R: WasmResults> Outcome for R {
    type Results = R;

    #[inline]
    fn into_result(self) -> Result<R> {
        Ok(self)
    }
}

impl<R: WasmResults> Outcome for Result<R> {
    type Results = R;

    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// A closure that [`Func::wrap`](crate::Func::wrap) accepts: an optional [`Caller`], up to 17 [`WasmTy`]s, and a
/// [`WasmRet`] for a result.
pub trait IntoFunc<T, Params, Results>: Send + Sync + 'static {
    #[doc(hidden)]
    fn into_host_function(self) -> HostFunction<T>;
}

macro_rules! closure {
    ($len:tt; $($param:ident $position:tt)*) => {
        #[allow(unused_variables, reason = "there may be no parameters")]
        impl<T: 'static, F, $($param: WasmTy,)* R: WasmRet> IntoFunc<T, ($($param,)*), R> for F
        where
            F: Fn($($param),*) -> R + Send + Sync + 'static,
        {
            fn into_host_function(self) -> HostFunction<T> {
                typed(PinnedFrames, move |_, params: ($($param,)*)| self($(params.$position),*).into_result())
            }
        }

        #[allow(unused_variables, reason = "there may be no parameters")]
        impl<T: 'static, F, $($param: WasmTy,)* R: WasmRet> IntoFunc<T, (Caller<'_, T>, $($param,)*), R> for F
        where
            F: Fn(Caller<'_, T>, $($param),*) -> R + Send + Sync + 'static,
        {
            fn into_host_function(self) -> HostFunction<T> {
                typed(PinnedFrames, move |caller, params: ($($param,)*)| self(caller, $(params.$position),*).into_result())
            }
        }
    };
}
for_each_tuple!(closure);

struct Typed<Params, Results>(Params, Results);

impl<Params: Values, Results: Values> KnownTypes for Typed<Params, Results> {
    const TYPES: Option<(&'static [ValType], &'static [ValType])> = Some((Params::TYPES, Results::TYPES));
}

pub(in crate::api) fn typed<T: 'static, Params: Values, Results: Values, Kind: KnownFrames>(
    _: Kind,
    func: impl Fn(Caller<'_, T>, Params) -> Result<Results> + Send + Sync + 'static,
) -> HostFunction<T> {
    let signature = Signature { params: Params::TYPES.into(), results: Results::TYPES.into() };
    scoped::<T, Typed<Params, Results>, Kind>(
        TypeHandle::of_signature(signature),
        #[inline(always)]
        move |mut store, instance, cells| {
            let params = Params::lift_all(store.as_context_mut().core(), cells);
            let results = call_host(
                store.as_context_mut(),
                Kind::FRAMES,
                #[inline(always)]
                |store| func(Caller { store, instance }, params),
            )?;
            results.lower_all(store.core(), cells)
        },
    )
}

/// A host function that takes and gives [`Val`]s.
pub(in crate::api) fn dynamic<T: 'static>(
    ty: FuncType,
    frames: Frames,
    func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
) -> HostFunction<T> {
    scoped::<T, (), PinnedFrames>(ty.0.clone(), move |mut store, instance, cells| {
        let (signature, core) = (ty.0.signature(), store.as_context_mut().core());
        let params = signature.params.iter().zip(&*cells).map(|(&ty, &cell)| Val::lift(core, cell, ty));
        let params: SmallVec<[Val; 8]> = params.collect();
        let mut results: SmallVec<[Val; 2]> = smallvec![Val::null_func_ref(); signature.results.len()];
        call_host(store.as_context_mut(), frames, |store| func(Caller { store, instance }, &params, &mut results))?;
        let core = store.core();
        for (index, (result, &wanted)) in results.iter().zip(&signature.results).enumerate() {
            let place = || format!("result {index} of a host function does not fit {ty}");
            cells[index] = result.lower(core, wanted).with_context(place)?;
        }
        Ok(())
    })
}

/// A host function whose roots are released when it returns. `Kind` counts only if the types are known.
pub(super) fn scoped<T: 'static, K: KnownTypes, Kind: KnownFrames>(
    ty: TypeHandle,
    body: impl Fn(StoreContextMut<'_, T>, Option<InstanceId>, &mut [RawVal]) -> Result<()> + Send + Sync + 'static,
) -> HostFunction<T> {
    HostFunction::new::<K, Kind, _>(
        ty,
        #[inline(always)]
        move |mut store, instance, cells| {
            let scope = store.as_context_mut().core().open_scope();
            let outcome = body(store.as_context_mut(), instance, cells);
            let core = store.core();
            core.close_scope(scope);
            outcome.map_err(|error| core.cause(error))
        },
    )
}
