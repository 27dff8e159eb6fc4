//! Components: loading them, finding their exports, and calling those.

mod items;
mod linker;
mod resource;
mod types;
mod value;

use std::mem::MaybeUninit;

use mimeo::component::{Component, ComponentExportIndex, Val};

use self::items::{wasmtime_component_func_type_t, wasmtime_component_type_t};
pub use self::linker::wasmtime_component_linker_t;
use self::value::{from_c, to_c, wasmtime_component_val_t};
use crate::asynchronous::wasmtime_call_future_t;
use crate::boundary::{Own, Status};
use crate::config::wasm_engine_t;
use crate::error::wasmtime_error_t;
use crate::handle::{wasmtime_component_func_t, wasmtime_component_instance_t};
use crate::module::path;
use crate::value::fill;
use crate::vector::wasm_byte_vec_t;

type wasmtime_component_t = Component;
type wasmtime_component_export_index_t = ComponentExportIndex;

boxed! {
    wasmtime_component_t: wasmtime_component [_clone _delete];
    wasmtime_component_export_index_t: wasmtime_component_export_index [_clone _delete];
}

export!(
    fn wasmtime_component_new(engine: &wasm_engine_t, bytes: &[u8], out: Out<Own<wasmtime_component_t>>) -> Status {
        out.set(Component::new(engine, bytes)?)
    }

    /// As `wasmtime_module_serialize`.
    fn wasmtime_component_serialize(component: &wasmtime_component_t, out: Out<wasm_byte_vec_t>) -> Status {
        out.set(component.serialize_without_code()?)
    }

    /// The bytes are trusted, as they may hold machine code.
    fn wasmtime_component_deserialize(
        engine: &wasm_engine_t,
        bytes: &[u8],
        out: Out<Own<wasmtime_component_t>>,
    ) -> Status {
        // SAFETY: The host trusts them.
        out.set(unsafe { Component::deserialize(engine, bytes) }?)
    }

    /// The file is trusted, and must not change while the component exists.
    fn wasmtime_component_deserialize_file(
        engine: &wasm_engine_t,
        file: &CStr,
        out: Out<Own<wasmtime_component_t>>,
    ) -> Status {
        // SAFETY: The host trusts it.
        out.set(unsafe { Component::deserialize_file(engine, path(file)) }?)
    }

    fn wasmtime_component_type(component: &wasmtime_component_t) -> Own<wasmtime_component_type_t> {
        component.component_type()
    }

    /// Looks inside the exported instance `parent`, or at the top if that is null. Null if there is no such export.
    fn wasmtime_component_get_export_index(
        component: &wasmtime_component_t,
        parent: Option<&wasmtime_component_export_index_t>,
        name: &str,
    ) -> Option<Box<wasmtime_component_export_index_t>> {
        component.get_export_index(parent, name)
    }

    /// As `wasmtime_component_get_export_index`.
    fn wasmtime_component_instance_get_export_index(
        instance: &wasmtime_component_instance_t,
        context: Context,
        parent: Option<&wasmtime_component_export_index_t>,
        name: &str,
    ) -> Option<Box<wasmtime_component_export_index_t>> {
        instance.get()?.get_export_index(context, parent, name)
    }

    fn wasmtime_component_instance_get_func(
        instance: &wasmtime_component_instance_t,
        context: Context,
        index: &wasmtime_component_export_index_t,
        out: Out<wasmtime_component_func_t>,
    ) -> bool {
        out.set_some(instance.get()?.get_func(context, index))
    }

    fn wasmtime_component_func_type(
        func: &wasmtime_component_func_t,
        context: Context,
    ) -> Own<wasmtime_component_func_type_t> {
        func.get()?.ty(&context)
    }

    /// Only success sets the results, which the caller then owns.
    fn wasmtime_component_func_call(
        func: &wasmtime_component_func_t,
        context: Context,
        args: &[wasmtime_component_val_t],
        results: &mut [MaybeUninit<wasmtime_component_val_t>],
    ) -> Status {
        let mut values = vec![Val::Bool(false); results.len()];
        func.get()?.call(context, &from_c(args)?, &mut values)?;
        fill(results, to_c(&values)?)
    }

    /// As `wasmtime_func_call_async`.
    fn wasmtime_component_func_call_async(
        func: &wasmtime_component_func_t,
        context: Context,
        args: &[wasmtime_component_val_t],
        results: &mut [MaybeUninit<wasmtime_component_val_t>],
        error: Out<Own<wasmtime_error_t>>,
    ) -> Own<wasmtime_call_future_t> {
        let (func, args) = (func.get(), from_c(args));
        let call = async move {
            let mut values = vec![Val::Bool(false); results.len()];
            func?.call_async(context, &args?, &mut values).await?;
            to_c(&values).map(|values| fill(results, values))
        };
        wasmtime_call_future_t::new(call, None, error)
    }

    /// Does nothing, as each call has done it already.
    fn wasmtime_component_func_post_return(func: &wasmtime_component_func_t, context: Context) -> Status {
        func.get()?.post_return(context)?
    }
);
