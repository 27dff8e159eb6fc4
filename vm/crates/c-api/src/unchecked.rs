//! Calls whose values carry no types, for which the host answers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use anyhow::Result;
use mimeo::{AnyRef, Caller, ExnRef, ExternRef, Func, RootScope, ValRaw};

use crate::boundary::{Env, Own, Status};
use crate::error::{TrapOut, divert, raise};
use crate::func::wasmtime_caller_t;
use crate::gc::{Root, wasmtime_anyref_t, wasmtime_exnref_t, wasmtime_externref_t};
use crate::handle::wasmtime_func_t;
use crate::linker::wasmtime_linker_t;
use crate::standard::wasm_trap_t;
use crate::store::Data;
use crate::types::wasm_functype_t;

type wasmtime_val_raw_t = ValRaw;
const _: () = assert!(size_of::<ValRaw>() == 16 && align_of::<ValRaw>() == align_of::<u64>());
declare!([" A value without its type. A collection invalidates a reference in it."] wasmtime_val_raw_t Union(&[
    ("i32", "i32"),
    ("i64", "i64"),
    ("f32", "f32"),
    ("f64", "f64"),
    ("v128", "wasmtime_v128"),
    ("anyref", "u32"),
    ("externref", "u32"),
    ("exnref", "u32"),
    ("funcref", "*mut c_void"),
]));

callbacks! {
    /// Reads its arguments from `values` and writes its results there, each of which must have the right type.
    wasmtime_func_unchecked_callback_t(
        env: *mut c_void,
        caller: &mut wasmtime_caller_t<'_>,
        values: *mut wasmtime_val_raw_t,
        values_len: usize,
    ) -> Own<wasm_trap_t>;
}

fn host_function(
    callback: wasmtime_func_unchecked_callback_t,
    env: Env,
) -> impl Fn(Caller<'_, Data>, &mut [MaybeUninit<ValRaw>]) -> Result<()> {
    move |mut caller, values| raise(callback(env.data(), &mut caller, values.as_mut_ptr().cast(), values.len()))
}

export!(
    fn wasmtime_func_new_unchecked(
        context: Context,
        ty: &wasm_functype_t,
        callback: Required<wasmtime_func_unchecked_callback_t>,
        env: Env,
        out: Out<wasmtime_func_t>,
    ) {
        let (ty, func) = (ty.func(context.engine()), host_function(callback, env));
        // SAFETY: The host answers for the results.
        out.set_or_default(ty.map(|ty| unsafe { Func::new_unchecked(context, ty, func) }.into()))?
    }

    fn wasmtime_linker_define_func_unchecked(
        linker: &mut wasmtime_linker_t,
        module: &str,
        name: &str,
        ty: &wasm_functype_t,
        callback: Required<wasmtime_func_unchecked_callback_t>,
        env: Env,
    ) -> Status {
        let ty = ty.func(linker.engine())?;
        // SAFETY: The host answers for the results.
        unsafe { linker.func_new_unchecked(module, name, ty, host_function(callback, env)) }?;
    }

    /// `values` holds arguments of the right types, and has room for the results.
    fn wasmtime_func_call_unchecked(
        context: Context,
        func: &wasmtime_func_t,
        values: &mut [MaybeUninit<wasmtime_val_raw_t>],
        trap: TrapOut,
    ) -> Status {
        let values = std::ptr::slice_from_raw_parts_mut(values.as_mut_ptr().cast(), values.len());
        // SAFETY: The host answers for the arguments.
        divert(unsafe { func.get()?.call_unchecked(context, values) }, trap)?
    }

    fn wasmtime_func_from_raw(context: Context, raw: *mut c_void, out: Out<wasmtime_func_t>) {
        // SAFETY: The host has it from this store.
        out.set(unsafe { Func::from_raw(context, raw) }.map(wasmtime_func_t::from).unwrap_or_default())
    }

    fn wasmtime_func_to_raw(context: Context, func: &wasmtime_func_t) -> *mut c_void {
        func.nullable().map(|func| func.to_raw(context)).unwrap_or_default()
    }
);

macro_rules! raw_references {
    ($($kind:ident $type:ident $prefix:ident;)*) => {$(
        export! {
            fn [$prefix _from_raw](context: Context, raw: u32, out: Out<$type>) {
                let mut scope = RootScope::new(context);
                let target = $kind::from_raw(&mut scope, raw);
                out.set_or_default(Root::nullable(&mut scope, target))?
            }

            fn [$prefix _to_raw](context: Context, reference: Option<&$type>) -> u32 {
                reference.and_then(Root::target).map(|target| target.to_raw(context)).transpose()?.unwrap_or(0)
            }
        }
    )*};
}
raw_references! {
    AnyRef wasmtime_anyref_t wasmtime_anyref;
    ExnRef wasmtime_exnref_t wasmtime_exnref;
    ExternRef wasmtime_externref_t wasmtime_externref;
}
