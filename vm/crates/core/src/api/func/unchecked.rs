//! Calls whose values carry no types.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;

use anyhow::{Result, ensure};
use mimeo_module::{self as module, HeapType, Signature};
use mimeo_runtime::{RawVal, Ref};
use smallvec::{SmallVec, smallvec};

use super::host::{dynamic, scoped};
use super::{Caller, Func, TypedFunc, WasmParams, WasmResults};
use crate::api::hooks::{Frames, PinnedFrames, call_host};
use crate::api::store::{Core, HostFunction};
use crate::api::{AsContext, AsContextMut, FuncType, Linker, Val, ValType};

/// A value without its type: 16 bytes, with the value in the low ones. It has the layout of C's `wasmtime_val_raw_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ValRaw {
    low: u64,
    high: u64,
}

macro_rules! scalars {
    ($($new:ident $get:ident $what:literal: $type:ty as $bits:ty;)*) => {$(
        #[doc = concat!("Holds ", $what, ".")]
        #[inline]
        pub fn $new(value: $type) -> Self {
            Self { low: u64::from(value as $bits), high: 0 }
        }

        #[doc = concat!("Reads it as ", $what, ".")]
        #[inline]
        pub fn $get(&self) -> $type {
            self.low as $type
        }
    )*};
}

#[allow(clippy::unnecessary_cast, clippy::useless_conversion, reason = "one macro serves every type")]
impl ValRaw {
    scalars! {
        i32 get_i32 "an `i32`": i32 as u32;
        u32 get_u32 "an `i32` without a sign": u32 as u32;
        i64 get_i64 "an `i64`": i64 as u64;
        u64 get_u64 "an `i64` without a sign": u64 as u64;
        f32 get_f32 "the bits of an `f32`": u32 as u32;
        f64 get_f64 "the bits of an `f64`": u64 as u64;
        externref get_externref "a number from [`ExternRef::to_raw`](crate::ExternRef::to_raw)": u32 as u32;
        anyref get_anyref "a number from [`AnyRef::to_raw`](crate::AnyRef::to_raw)": u32 as u32;
        exnref get_exnref "a number from [`ExnRef::to_raw`](crate::ExnRef::to_raw)": u32 as u32;
    }

    /// The null of every hierarchy.
    #[inline]
    pub fn null() -> Self {
        Self::u32(0)
    }

    /// Holds a `v128`.
    #[inline]
    pub fn v128(value: u128) -> Self {
        Self { low: value as u64, high: (value >> 64) as u64 }
    }

    /// Reads it as a `v128`.
    #[inline]
    pub fn get_v128(&self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    /// Holds what [`Func::to_raw`] has given.
    #[inline]
    pub fn funcref(value: *mut c_void) -> Self {
        Self::u64(value.addr() as u64)
    }

    /// Reads it as an argument for [`Func::from_raw`].
    #[inline]
    pub fn get_funcref(&self) -> *mut c_void {
        std::ptr::without_provenance_mut(self.get_u32() as usize)
    }

    /// The cell for a number or a vector. Bytes past the value are not trusted to be zero.
    #[inline]
    fn cell(self, ty: module::ValType) -> RawVal {
        match ty {
            module::ValType::I64 | module::ValType::F64 => self.low.into(),
            module::ValType::V128 => self.get_v128().into(),
            _ => self.get_u32().into(),
        }
    }

    #[inline]
    fn of(cell: RawVal, ty: module::ValType) -> Self {
        Self::v128(Self::v128(cell.u128()).cell(ty).u128())
    }
}

impl Val {
    /// The value without its type. A managed reference in it is good until something allocates or collects.
    ///
    /// # Errors
    /// If it is a reference from another store, or whose scope has ended.
    pub fn to_raw(&self, mut store: impl AsContextMut) -> Result<ValRaw> {
        let core = store.as_context_mut().core();
        core.strip(*self, self.raw_type(core)?)
    }

    /// The value of type `ty` that `raw` holds.
    ///
    /// # Safety
    /// A reference must come from this store, and be of that type.
    ///
    /// # Panics
    /// If it proves not to be.
    pub unsafe fn from_raw(mut store: impl AsContextMut, raw: ValRaw, ty: ValType) -> Self {
        store.as_context_mut().core().restore(raw, ty.raw()).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Core {
    fn strip(&mut self, value: Val, ty: module::ValType) -> Result<ValRaw> {
        match ty {
            module::ValType::Ref(reference) if reference.heap.top() != HeapType::Func => {
                self.expose(reference.heap.top(), |core| Ok(value.lower(core, ty)?.reference())).map(ValRaw::u32)
            }
            _ => Ok(ValRaw::of(value.lower(self, ty)?, ty)),
        }
    }

    fn restore(&mut self, raw: ValRaw, ty: module::ValType) -> Result<Val> {
        if let module::ValType::Ref(reference) = ty {
            self.recover(reference.heap.top(), raw.get_u32())?;
        }
        Ok(Val::lift(self, raw.cell(ty), ty))
    }

    fn restore_all(&mut self, raw: &[ValRaw], types: &[module::ValType]) -> Result<SmallVec<[Val; 8]>> {
        raw.iter().zip(types).map(|(&raw, &ty)| self.restore(raw, ty)).collect()
    }

    fn strip_all(&mut self, values: &[Val], types: &[module::ValType], raw: &mut [ValRaw]) -> Result<()> {
        let mut places = values.iter().zip(types).zip(raw);
        places.try_for_each(|((&value, &ty), raw)| self.strip(value, ty).map(|stripped| *raw = stripped))
    }
}

/// References go the checked way, on which they are rooted while a call hook runs.
fn has_references(Signature { params, results }: &Signature) -> bool {
    params.iter().chain(results).any(|ty| matches!(ty, module::ValType::Ref(_)))
}

impl Func {
    /// Like [`Func::new`], but `func` finds the arguments in a slice, and leaves the results in the same.
    ///
    /// # Safety
    /// When `func` succeeds, it must have written each result, and a reference as [`Val::from_raw`] takes it.
    pub unsafe fn new_unchecked<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &mut [MaybeUninit<ValRaw>]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        // SAFETY: The caller's promise.
        Self::from_host(store.as_context_mut(), &unsafe { untyped(ty, func) })
    }

    /// Like [`Func::call`], with the arguments in a slice that then receives the results.
    ///
    /// # Safety
    /// The slice must be valid and initialized, and a reference in it as [`Val::from_raw`] takes it.
    pub unsafe fn call_unchecked(&self, mut store: impl AsContextMut, params_and_returns: *mut [ValRaw]) -> Result<()> {
        // SAFETY: The caller's promise.
        let (core, raw) = (store.as_context_mut().core(), unsafe { &mut *params_and_returns });
        let function = core.function(core.open(self.0)?);
        let signature = core.func_type(function).signature();
        let needed = signature.params.len().max(signature.results.len());
        ensure!(raw.len() >= needed, "expected room for {needed} values, got {}, for (func{signature})", raw.len());
        if has_references(signature) {
            let (ty, scope) = (core.func_type(function).clone(), core.open_scope());
            let outcome = self.call_with_references(core, ty.signature(), raw);
            core.close_scope(scope);
            return outcome;
        }
        let mut cells: SmallVec<[RawVal; 8]> = smallvec![RawVal::ZERO; needed];
        cells.iter_mut().zip(raw.iter().zip(&signature.params)).for_each(|(cell, (raw, &ty))| *cell = raw.cell(ty));
        // SAFETY: Any bits are a valid number.
        core.call_guest(|core| unsafe { core.call(function, &mut cells) })?;
        let results = cells.iter().zip(&core.func_type(function).signature().results);
        raw.iter_mut().zip(results).for_each(|(raw, (&cell, &ty))| *raw = ValRaw::of(cell, ty));
        Ok(())
    }

    fn call_with_references(&self, core: &mut Core, signature: &Signature, raw: &mut [ValRaw]) -> Result<()> {
        let params = core.restore_all(raw, &signature.params)?;
        let mut results: SmallVec<[Val; 2]> = smallvec![Val::I32(0); signature.results.len()];
        core.call_guest(|core| self.call_in(core, &params, &mut results))?;
        core.strip_all(&results, &signature.results, raw)
    }

    /// What stands for it in a [`ValRaw`], for as long as the store lasts. It is no address.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn to_raw(&self, mut store: impl AsContextMut) -> *mut c_void {
        ValRaw::u32(store.as_context_mut().core().expect(self.0).0).get_funcref()
    }

    /// The function that `raw` stands for, unless that is null.
    ///
    /// # Safety
    /// It must come from this store.
    pub unsafe fn from_raw(mut store: impl AsContextMut, raw: *mut c_void) -> Option<Self> {
        let core = store.as_context_mut().core();
        let target = core.recover(HeapType::Func, raw.addr() as u32).unwrap_or_else(|error| panic!("{error}"));
        (target != Ref::NULL).then(|| Self(core.handle(target)))
    }
}

impl<Params: WasmParams, Results: WasmResults> TypedFunc<Params, Results> {
    /// Like [`Func::typed`].
    ///
    /// # Safety
    /// The types must fit. Mimeo checks them all the same, and panics.
    pub unsafe fn new_unchecked(store: impl AsContext, func: Func) -> Self {
        func.typed(store).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl<T: 'static> Linker<T> {
    /// Defines a host function, as [`Func::new_unchecked`] makes one.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn func_new_unchecked(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        func: impl Fn(Caller<'_, T>, &mut [MaybeUninit<ValRaw>]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        // SAFETY: The caller's promise.
        self.define_host(module, name, unsafe { untyped(ty, func) })
    }
}

/// # Safety
/// As for [`Func::new_unchecked`].
unsafe fn untyped<T: 'static>(
    ty: FuncType,
    func: impl Fn(Caller<'_, T>, &mut [MaybeUninit<ValRaw>]) -> Result<()> + Send + Sync + 'static,
) -> HostFunction<T> {
    let (handle, signature) = (ty.0.clone(), ty.0.signature());
    let needed = signature.params.len().max(signature.results.len());
    let func = move |caller: Caller<'_, T>, raw: &mut [ValRaw]| {
        // SAFETY: The layouts agree, and `func` leaves the results initialized, which alone are read again.
        func(caller, unsafe { &mut *(std::ptr::from_mut(raw) as *mut [MaybeUninit<ValRaw>]) })
    };
    if has_references(signature) {
        return dynamic(ty, Frames::Pinned, move |mut caller, params, results| {
            let mut raw: SmallVec<[ValRaw; 8]> = smallvec![ValRaw::null(); needed];
            caller.as_context_mut().core().strip_all(params, &handle.signature().params, &mut raw)?;
            func(Caller { store: caller.store.as_context_mut(), instance: caller.instance }, &mut raw)?;
            let core = caller.as_context_mut().core();
            results.copy_from_slice(&core.restore_all(&raw[..results.len()], &handle.signature().results)?);
            Ok(())
        });
    }
    scoped::<T, (), PinnedFrames>(ty.0, move |store, instance, cells| {
        let cells = &mut cells[..needed];
        // SAFETY: A cell has the fields of a `ValRaw`, and at least its alignment.
        let raw = unsafe { &mut *(std::ptr::from_mut(cells) as *mut [ValRaw]) };
        call_host(store, Frames::Pinned, |store| func(Caller { store, instance }, raw))?;
        let results = cells.iter_mut().zip(&handle.signature().results);
        results.for_each(|(cell, &ty)| *cell = ValRaw::v128(cell.u128()).cell(ty));
        Ok(())
    })
}
