//! Calling functions with checked values, and being called.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use anyhow::Result;
use mimeo::{AsContextMut, Caller, Func, RootScope, Val};
use smallvec::smallvec;

use crate::boundary::{Env, Own, Status};
use crate::error::{TrapOut, divert, raise};
use crate::externs::wasmtime_extern_t;
use crate::handle::wasmtime_func_t;
use crate::standard::wasm_trap_t;
use crate::store::{Context, Data};
use crate::types::wasm_functype_t;
use crate::value::{Values, fill, from_c, to_c, wasmtime_val_t};

pub type wasmtime_caller_t<'a> = Caller<'a, Data>;

callbacks! {
    /// Borrows the arguments, and gives away the results. It returns null, or a trap that ends the guest's call.
    wasmtime_func_callback_t(
        env: *mut c_void,
        caller: &mut wasmtime_caller_t<'_>,
        args: *const wasmtime_val_t,
        args_len: usize,
        results: *mut wasmtime_val_t,
        results_len: usize,
    ) -> Own<wasm_trap_t>;
}

/// The values of one call to the host, as C sees them.
pub struct HostCall {
    pub args: Values<wasmtime_val_t>,
    pub results: Values<wasmtime_val_t>,
}

impl HostCall {
    pub fn new(caller: &mut Caller<'_, Data>, args: &[Val], results: &[Val]) -> Result<Self> {
        Ok(Self { args: to_c(caller, args)?, results: smallvec![wasmtime_val_t::default(); results.len()] })
    }

    pub fn finish(self, caller: &mut Caller<'_, Data>, results: &mut [Val]) -> Result<()> {
        for (result, given) in results.iter_mut().zip(&self.results) {
            *result = given.to_val(caller)?;
        }
        Ok(())
    }
}

pub fn host_function(
    callback: wasmtime_func_callback_t,
    env: Env,
) -> impl Fn(Caller<'_, Data>, &[Val], &mut [Val]) -> Result<()> {
    move |mut caller, args, results| {
        let mut call = HostCall::new(&mut caller, args, results)?;
        let (given, places) = (call.args.as_ptr(), call.results.as_mut_ptr());
        raise(callback(env.data(), &mut caller, given, args.len(), places, results.len()))?;
        call.finish(&mut caller, results)
    }
}

export!(
    fn wasmtime_func_new(
        context: Context,
        ty: &wasm_functype_t,
        callback: Required<wasmtime_func_callback_t>,
        env: Env,
        out: Out<wasmtime_func_t>,
    ) {
        let ty = ty.func(context.engine());
        out.set_or_default(ty.map(|ty| Func::new(context, ty, host_function(callback, env)).into()))?
    }

    fn wasmtime_func_type(context: &Context, func: &wasmtime_func_t) -> Own<wasm_functype_t> {
        wasm_functype_t::new(func.get()?.ty(context))
    }

    /// A trap or an uncaught exception goes to `trap`, and any other failure is returned. Only success sets the
    /// results, which the caller then owns.
    fn wasmtime_func_call(
        context: Context,
        func: &wasmtime_func_t,
        args: &[wasmtime_val_t],
        results: &mut [MaybeUninit<wasmtime_val_t>],
        trap: TrapOut,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let (args, mut values) = (from_c(&mut scope, args)?, Values::from_elem(Val::I32(0), results.len()));
        let outcome = func.get()?.call(&mut scope, &args, &mut values);
        divert(outcome.and_then(|()| to_c(&mut scope, &values)).map(|values| fill(results, values)), trap)?
    }

    fn wasmtime_caller_context<'a>(caller: &'a mut wasmtime_caller_t) -> Option<Context<'a>> {
        Some(caller.as_context_mut())
    }

    fn wasmtime_caller_export_get(caller: &mut wasmtime_caller_t, name: &str, out: Out<wasmtime_extern_t>) -> bool {
        out.set_some(caller.get_export(name).map(|item| wasmtime_extern_t::new(&mut *caller, item)).transpose()?)
    }
);
