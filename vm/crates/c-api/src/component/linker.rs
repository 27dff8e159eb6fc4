//! Supplying the imports of components.

use std::cell::UnsafeCell;
use std::ffi::c_void;

use mimeo::component::{Linker, LinkerInstance};

use super::items::wasmtime_component_func_type_t;
use super::resource::wasmtime_component_resource_type_t;
use super::value::{from_c, to_c, wasmtime_component_val_t};
use super::wasmtime_component_t;
use crate::asynchronous::{host_future, wasmtime_async_continuation_t, wasmtime_call_future_t};
use crate::boundary::{Own, Status};
use crate::config::wasm_engine_t;
use crate::error::wasmtime_error_t;
use crate::handle::wasmtime_component_instance_t;
use crate::module::wasmtime_module_t;
use crate::store::{Context, Data};

pub type wasmtime_component_linker_t = Linker<Data>;
/// C uses the linker or the instance that it came from only after deleting it.
type wasmtime_component_linker_instance_t = LinkerInstance<'static, Data>;

boxed! {
    wasmtime_component_linker_t: wasmtime_component_linker [_delete];
    wasmtime_component_linker_instance_t: wasmtime_component_linker_instance [_delete];
}

callbacks! {
    /// Borrows the arguments, though it may move values out of them, and gives away the results.
    wasmtime_component_func_callback_t(
        env: *mut c_void,
        context: Context<'_>,
        ty: &wasmtime_component_func_type_t,
        args: *mut wasmtime_component_val_t,
        args_len: usize,
        results: *mut wasmtime_component_val_t,
        results_len: usize,
    ) -> Status;

    /// Begins a host function. All that it is given stays valid until its continuation has finished.
    wasmtime_component_func_async_callback_t(
        env: *mut c_void,
        context: Context<'_>,
        ty: &wasmtime_component_func_type_t,
        args: *mut wasmtime_component_val_t,
        args_len: usize,
        results: *mut wasmtime_component_val_t,
        results_len: usize,
        error: *mut Status,
        continuation: &mut wasmtime_async_continuation_t,
    );

    wasmtime_component_resource_destructor_t(env: *mut c_void, context: Context<'_>, rep: u32) -> Status;
}

fn take_results(given: &[wasmtime_component_val_t], results: &mut [mimeo::component::Val]) -> anyhow::Result<()> {
    from_c(given).map(|mut given| results.swap_with_slice(&mut given))
}

export!(
    fn wasmtime_component_linker_new(engine: &wasm_engine_t) -> Own<wasmtime_component_linker_t> {
        Linker::new(engine)
    }

    fn wasmtime_component_linker_allow_shadowing(linker: &mut wasmtime_component_linker_t, allow: bool) {
        linker.allow_shadowing(allow);
    }

    /// The linker must not be used until the result is deleted.
    fn wasmtime_component_linker_root(
        linker: &'static mut wasmtime_component_linker_t,
    ) -> Own<wasmtime_component_linker_instance_t> {
        linker.root()
    }

    fn wasmtime_component_linker_define_unknown_imports_as_traps(
        linker: &mut wasmtime_component_linker_t,
        component: &wasmtime_component_t,
    ) -> Status {
        linker.define_unknown_imports_as_traps(component)?
    }

    fn wasmtime_component_linker_instantiate(
        linker: &wasmtime_component_linker_t,
        context: Context,
        component: &wasmtime_component_t,
        out: Out<wasmtime_component_instance_t>,
    ) -> Status {
        out.set(linker.instantiate(context, component)?)
    }

    fn wasmtime_component_linker_instantiate_async(
        linker: &'static wasmtime_component_linker_t,
        context: Context,
        component: &'static wasmtime_component_t,
        out: Out<wasmtime_component_instance_t>,
        error: Out<Own<wasmtime_error_t>>,
    ) -> Own<wasmtime_call_future_t> {
        let call = async move { linker.instantiate_async(context, component).await.map(|instance| out.set(instance)) };
        wasmtime_call_future_t::new(call, None, error)
    }

    /// `parent` must not be used until the result is deleted.
    fn wasmtime_component_linker_instance_add_instance(
        parent: &'static mut wasmtime_component_linker_instance_t,
        name: &str,
        out: Out<Own<wasmtime_component_linker_instance_t>>,
    ) -> Status {
        out.set(parent.instance(name)?)
    }

    fn wasmtime_component_linker_instance_add_module(
        instance: &mut wasmtime_component_linker_instance_t,
        name: &str,
        module: &wasmtime_module_t,
    ) -> Status {
        instance.module(name, module)?
    }

    fn wasmtime_component_linker_instance_add_func(
        instance: &mut wasmtime_component_linker_instance_t,
        name: &str,
        callback: Required<wasmtime_component_func_callback_t>,
        env: Env,
    ) -> Status {
        instance.func_new(name, move |context, ty, args, results| {
            let (mut args, mut given) = (to_c(args)?, vec![Default::default(); results.len()]);
            callback(env.data(), context, &ty, args.as_mut_ptr(), args.len(), given.as_mut_ptr(), given.len())
                .into_result()?;
            take_results(&given, results)
        })?
    }

    fn wasmtime_component_linker_instance_add_func_async(
        instance: &mut wasmtime_component_linker_instance_t,
        name: &str,
        callback: Required<wasmtime_component_func_async_callback_t>,
        env: Env,
    ) -> Status {
        instance.func_new_async(name, move |context, ty, args, results| {
            let data = env.data();
            host_future(async move {
                let (mut args, mut given) = (to_c(args)?, vec![Default::default(); results.len()]);
                let (error, mut rest) = (UnsafeCell::<Status>::default(), Default::default());
                let (values, places) = (args.as_mut_ptr(), given.as_mut_ptr());
                callback(data, context, &ty, values, args.len(), places, given.len(), error.get(), &mut rest);
                rest.finished().await;
                error.into_inner().into_result()?;
                take_results(&given, results)
            })
        })?
    }

    fn wasmtime_component_linker_instance_add_resource(
        instance: &mut wasmtime_component_linker_instance_t,
        name: &str,
        ty: &wasmtime_component_resource_type_t,
        destructor: Required<wasmtime_component_resource_destructor_t>,
        env: Env,
    ) -> Status {
        instance.resource(name, *ty, move |context, rep| destructor(env.data(), context, rep).into_result())?
    }
);
