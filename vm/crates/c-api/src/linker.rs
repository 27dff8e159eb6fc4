//! Supplying imports by name.

use mimeo::Linker;

use crate::boundary::{Own, Status};
use crate::config::wasm_engine_t;
use crate::error::{TrapOut, divert};
use crate::externs::wasmtime_extern_t;
use crate::func::{host_function, wasmtime_func_callback_t};
use crate::handle::{wasmtime_func_t, wasmtime_instance_t};
use crate::instance::wasmtime_instance_pre_t;
use crate::module::wasmtime_module_t;
use crate::store::Data;
use crate::types::wasm_functype_t;

pub type wasmtime_linker_t = Linker<Data>;

boxed! { wasmtime_linker_t: wasmtime_linker [_clone _delete]; }

export!(
    fn wasmtime_linker_new(engine: &wasm_engine_t) -> Own<wasmtime_linker_t> {
        Linker::new(engine)
    }

    fn wasmtime_linker_allow_shadowing(linker: &mut wasmtime_linker_t, allow: bool) {
        linker.allow_shadowing(allow);
    }

    fn wasmtime_linker_define(
        linker: &mut wasmtime_linker_t,
        context: Context,
        module: &str,
        name: &str,
        item: &wasmtime_extern_t,
    ) -> Status {
        linker.define(&context, module, name, item.get()?)?;
    }

    /// The function belongs to no store, so the linker can serve many.
    fn wasmtime_linker_define_func(
        linker: &mut wasmtime_linker_t,
        module: &str,
        name: &str,
        ty: &wasm_functype_t,
        callback: Required<wasmtime_func_callback_t>,
        env: Env,
    ) -> Status {
        linker.func_new(module, name, ty.func(linker.engine())?, host_function(callback, env))?;
    }

    fn wasmtime_linker_define_instance(
        linker: &mut wasmtime_linker_t,
        context: Context,
        name: &str,
        instance: &wasmtime_instance_t,
    ) -> Status {
        linker.instance(context, name, instance.get()?)?;
    }

    fn wasmtime_linker_define_unknown_imports_as_traps(
        linker: &mut wasmtime_linker_t,
        module: &wasmtime_module_t,
    ) -> Status {
        linker.define_unknown_imports_as_traps(module)?
    }

    fn wasmtime_linker_define_unknown_imports_as_default_values(
        linker: &mut wasmtime_linker_t,
        context: Context,
        module: &wasmtime_module_t,
    ) -> Status {
        linker.define_unknown_imports_as_default_values(context, module)?
    }

    /// Defines a module's exports. A command gets a new instance for each call, and a reactor is initialized now.
    fn wasmtime_linker_module(
        linker: &mut wasmtime_linker_t,
        context: Context,
        name: &str,
        module: &wasmtime_module_t,
    ) -> Status {
        linker.module(context, name, module)?;
    }

    fn wasmtime_linker_instantiate(
        linker: &wasmtime_linker_t,
        context: Context,
        module: &wasmtime_module_t,
        out: Out<wasmtime_instance_t>,
        trap: TrapOut,
    ) -> Status {
        divert(linker.instantiate(context, module).map(|instance| out.set(instance)), trap)?
    }

    fn wasmtime_linker_instantiate_pre(
        linker: &wasmtime_linker_t,
        module: &wasmtime_module_t,
        out: Out<Own<wasmtime_instance_pre_t>>,
    ) -> Status {
        out.set(linker.instantiate_pre(module)?)
    }

    fn wasmtime_linker_get_default(
        linker: &wasmtime_linker_t,
        context: Context,
        module: &str,
        out: Out<wasmtime_func_t>,
    ) -> Status {
        out.set(linker.get_default(context, module)?)
    }

    fn wasmtime_linker_get(
        linker: &wasmtime_linker_t,
        context: Context,
        module: &str,
        name: &str,
        out: Out<wasmtime_extern_t>,
    ) -> bool {
        let item = linker.get(&mut context, module, name).ok();
        out.set_some(item.map(|item| wasmtime_extern_t::new(&mut context, item)).transpose()?)
    }
);
