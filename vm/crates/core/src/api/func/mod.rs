//! Functions: calling the guest's, and defining the host's.
#![allow(unsafe_code)]

mod caller;
mod host;
mod typed;
mod unchecked;
mod values;

use anyhow::{Context, Result, ensure};
use mimeo_runtime::{Function, RawVal, Ref};
use smallvec::{SmallVec, smallvec};

pub use self::caller::Caller;
pub(super) use self::host::dynamic;
#[cfg(feature = "async")]
pub(super) use self::host::typed;
pub use self::host::{IntoFunc, WasmRet};
pub use self::typed::{RawFunc, TypedFunc};
pub use self::unchecked::ValRaw;
pub use self::values::{WasmParams, WasmResults, WasmTy};
use super::hooks::Frames;
use super::store::{Core, HostFunction, Stored};
use super::{AsContext, AsContextMut, FuncType, StoreContextMut, Val};

/// A function of a guest or of the host, in one [`Store`](crate::Store).
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let double = Func::wrap(&mut store, |x: i32| x * 2);
/// let mut results = [Val::I32(0)];
/// double.call(&mut store, &[Val::I32(21)], &mut results)?;
/// assert_eq!(results[0].unwrap_i32(), 42);
/// assert_eq!(double.typed::<i32, i32>(&store)?.call(&mut store, 4)?, 8);
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Func(pub(super) Stored<Ref>);

impl Func {
    /// Makes a host function from a closure, whose Rust types give its WebAssembly type.
    ///
    /// The closure takes an optional [`Caller`] and then [`WasmTy`]s. It returns nothing, one value or a tuple, or a
    /// `Result` of those. An error unwinds the guest, which cannot catch it, and comes out of the call that entered the
    /// guest; so does a panic.
    pub fn wrap<T: 'static, Params, Results>(
        mut store: impl AsContextMut<Data = T>,
        func: impl IntoFunc<T, Params, Results>,
    ) -> Self {
        Self::from_host(store.as_context_mut(), &func.into_host_function())
    }

    /// Makes a host function whose type is known only at run time.
    ///
    /// `func` is given the arguments and a place for each result. Results of the wrong type are an error in the call.
    pub fn new<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::from_host(store.as_context_mut(), &dynamic(ty, Frames::Pinned, func))
    }

    /// Like [`Func::wrap`]. It never fails, as the process aborts if Rust's allocator does.
    pub fn try_wrap<T: 'static, Params, Results>(
        store: impl AsContextMut<Data = T>,
        func: impl IntoFunc<T, Params, Results>,
    ) -> Result<Self> {
        Ok(Self::wrap(store, func))
    }

    /// Like [`Func::new`], and it never fails either.
    pub fn try_new<T: 'static>(
        store: impl AsContextMut<Data = T>,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &[Val], &mut [Val]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self::new(store, ty, func))
    }

    pub(super) fn from_host<T>(mut store: StoreContextMut<'_, T>, func: &HostFunction<T>) -> Self {
        let reference = func.add_to(&mut store);
        Self(store.core().handle(reference))
    }

    /// Its type.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn ty(&self, store: impl AsContext) -> FuncType {
        let core = store.as_context().core();
        FuncType(core.func_type(core.function(core.expect(self.0))).clone())
    }

    /// Whether its type [matches](FuncType::matches) `ty`. Panics as [`Func::ty`] does.
    pub fn matches_ty(&self, store: impl AsContext, ty: &FuncType) -> bool {
        self.ty(store).matches(ty)
    }

    /// Calls it, checking the arguments. `results` must be as long as its list of results, and may hold anything.
    ///
    /// # Errors
    /// If the arguments do not fit or the call fails. The error then downcasts to a [`Trap`](crate::Trap), a
    /// [`ThrownException`](crate::ThrownException) or what a host function returned, and to a
    /// [`WasmBacktrace`](crate::WasmBacktrace). The store stays usable.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        store.as_context_mut().core().call_guest(|core| self.call_in(core, params, results))
    }

    fn call_in(&self, core: &mut Core, params: &[Val], results: &mut [Val]) -> Result<()> {
        let function = core.function(core.open(self.0)?);
        let signature = core.func_type(function).signature();
        let (takes, gives) = (signature.params.len(), signature.results.len());
        ensure!(params.len() == takes, "expected {takes} arguments, got {}, for (func{signature})", params.len());
        ensure!(
            results.len() == gives,
            "expected room for {gives} results, got {}, for (func{signature})",
            results.len()
        );
        let mut cells: SmallVec<[RawVal; 8]> = smallvec![RawVal::ZERO; takes.max(gives)];
        for (index, (param, &ty)) in params.iter().zip(&signature.params).enumerate() {
            cells[index] =
                param.lower(core, ty).with_context(|| format!("argument {index} does not fit (func{signature})"))?;
        }
        // SAFETY: `lower` has checked each argument.
        unsafe { core.call(function, &mut cells) }?;
        for (index, result) in results.iter_mut().enumerate() {
            let ty = core.func_type(function).signature().results[index];
            *result = Val::lift(core, cells[index], ty);
        }
        Ok(())
    }

    /// Checks its type once, for calls that take and give plain Rust values.
    ///
    /// # Errors
    /// If `Params` and `Results` do not fit its type.
    pub fn typed<Params: WasmParams, Results: WasmResults>(
        &self,
        store: impl AsContext,
    ) -> Result<TypedFunc<Params, Results>> {
        TypedFunc::new(store.as_context().core(), *self)
    }
}

impl Core {
    /// Calls one of this store's functions. `cells` holds the arguments, and receives the results.
    ///
    /// # Safety
    /// Each argument must be a valid value of its parameter's type in this store.
    unsafe fn call(&mut self, function: Function, cells: &mut [RawVal]) -> Result<()> {
        // SAFETY: The caller's promise, and the executor is the store's own.
        self.with_executor(|executor, store| unsafe { executor.call(store, function, cells) })
            .map_err(|failure| self.failed(failure))
    }
}
