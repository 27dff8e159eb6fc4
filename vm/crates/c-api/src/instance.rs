//! Instantiating modules, and finding their exports.

use anyhow::Result;
use mimeo::{Instance, InstancePre};
use mimeo_core::internals::RawHandle;

use crate::boundary::{Own, Status};
use crate::error::{TrapOut, divert};
use crate::externs::wasmtime_extern_t;
use crate::handle::wasmtime_instance_t;
use crate::module::wasmtime_module_t;
use crate::store::Data;

pub type wasmtime_instance_pre_t = InstancePre<Data>;

boxed! { wasmtime_instance_pre_t: wasmtime_instance_pre [_delete]; }

export!(
    /// The imports are in the module's order. Failures are reported as by `wasmtime_func_call`.
    fn wasmtime_instance_new(
        context: Context,
        module: &wasmtime_module_t,
        imports: &[wasmtime_extern_t],
        out: Out<wasmtime_instance_t>,
        trap: TrapOut,
    ) -> Status {
        let imports = imports.iter().map(wasmtime_extern_t::get).collect::<Result<Vec<_>>>();
        let instance = imports.and_then(|imports| Instance::new(context, module, &imports));
        divert(instance.map(|instance| out.set(instance)), trap)?
    }

    fn wasmtime_instance_export_get(
        context: Context,
        instance: &wasmtime_instance_t,
        name: &str,
        out: Out<wasmtime_extern_t>,
    ) -> bool {
        let item = instance.get()?.get_export(&mut context, name);
        out.set_some(item.map(|item| wasmtime_extern_t::new(&mut context, item)).transpose()?)
    }

    /// False past the last export. The store owns the name, which must not be changed.
    fn wasmtime_instance_export_nth(
        context: Context,
        instance: &wasmtime_instance_t,
        index: usize,
        name: Out<*mut std::ffi::c_char>,
        name_len: Out<usize>,
        out: Out<wasmtime_extern_t>,
    ) -> bool {
        let instance = instance.get()?;
        let key = instance.into_parts();
        if !context.data().listed_exports.contains_key(&key) {
            let exports = instance.exports(&mut context).map(|item| (item.name().into(), item.into_extern())).collect();
            context.data_mut().listed_exports.insert(key, exports);
        }
        let Some((text, item)) = context.data().listed_exports[&key].get(index) else { return Ok(false) };
        let (start, len, item) = (text.as_ptr(), text.len(), *item);
        out.set(wasmtime_extern_t::new(&mut context, item)?);
        name.set(start.cast_mut().cast());
        name_len.set(len);
        true
    }

    fn wasmtime_instance_pre_instantiate(
        prepared: &wasmtime_instance_pre_t,
        context: Context,
        out: Out<wasmtime_instance_t>,
        trap: TrapOut,
    ) -> Status {
        divert(prepared.instantiate(context).map(|instance| out.set(instance)), trap)?
    }

    fn wasmtime_instance_pre_module(prepared: &wasmtime_instance_pre_t) -> Own<wasmtime_module_t> {
        prepared.module().clone()
    }
);
