//! The modules and instances of `wasm.h`.

use anyhow::{Result, bail};
use mimeo::{Instance, Module};

use super::object::{Object, Referent, wasm_extern_t, wasm_extern_vec_t, wasm_instance_t, wasm_module_t, wasm_trap_t};
use super::wasm_store_t;
use crate::boundary::{Own, catch};
use crate::error::TrapOut;
use crate::module::{exports, imports, serialize};
use crate::types::{wasm_exporttype_vec_t, wasm_importtype_vec_t};
use crate::vector::wasm_byte_vec_t;

type wasm_shared_module_t = Module;

boxed! { wasm_shared_module_t: wasm_shared_module [_delete]; }

fn wrap(module: Module) -> wasm_module_t {
    wasm_module_t::without_store(Referent::Module(module))
}

fn instantiate(
    store: &wasm_store_t,
    module: &wasm_module_t,
    imports: &[Own<wasm_extern_t>],
) -> Result<wasm_instance_t> {
    let imports = imports.iter().map(|item| item.get()?.item()).collect::<Result<Vec<_>>>()?;
    let instance = Instance::new(store.context(), module.module()?, &imports)?;
    Ok(wasm_instance_t::new(Object::new(Referent::Instance(instance)), Some(store.clone())))
}

export!(
    /// Null if the module is invalid. `wasmtime_module_validate` says why.
    fn wasm_module_new(store: &wasm_store_t, binary: &wasm_byte_vec_t) -> Option<Box<wasm_module_t>> {
        Module::from_binary(store.context().engine(), binary).ok().map(wrap)
    }

    fn wasm_module_validate(store: &wasm_store_t, binary: &wasm_byte_vec_t) -> bool {
        Module::validate(store.context().engine(), binary).is_ok()
    }

    fn wasm_module_imports(module: &wasm_module_t, out: Out<wasm_importtype_vec_t>) {
        out.set_or_default(module.module().map(imports))?
    }

    fn wasm_module_exports(module: &wasm_module_t, out: Out<wasm_exporttype_vec_t>) {
        out.set_or_default(module.module().map(exports))?
    }

    fn wasm_module_serialize(module: &wasm_module_t, out: Out<wasm_byte_vec_t>) {
        out.set_or_default(module.module().and_then(serialize))?
    }

    /// The bytes are trusted, as they may hold machine code.
    fn wasm_module_deserialize(store: &wasm_store_t, bytes: &wasm_byte_vec_t) -> Option<Box<wasm_module_t>> {
        // SAFETY: The host trusts them.
        unsafe { Module::deserialize(store.context().engine(), &**bytes) }.ok().map(wrap)
    }

    fn wasm_module_share(module: &wasm_module_t) -> Own<wasm_shared_module_t> {
        module.module()?.clone()
    }

    /// Null if the store is of another engine.
    fn wasm_module_obtain(store: &wasm_store_t, module: &wasm_shared_module_t) -> Option<Box<wasm_module_t>> {
        mimeo::Engine::same(store.context().engine(), module.engine()).then(|| wrap(module.clone()))
    }

    /// Null on any failure, whose cause then goes to `trap` unless that is null.
    fn wasm_instance_new(
        store: &wasm_store_t,
        module: &wasm_module_t,
        imports: Option<&wasm_extern_vec_t>,
        trap: TrapOut,
    ) -> Option<Box<wasm_instance_t>> {
        let (instance, failure) = match catch(|| instantiate(store, module, imports.map_or(&[], |imports| imports))) {
            Ok(instance) => (Some(instance), Own(None)),
            Err(error) => (None, wasm_trap_t::trap(error).into()),
        };
        if let Some(trap) = trap {
            trap.set(failure);
        }
        instance
    }

    fn wasm_instance_exports(instance: &wasm_instance_t, out: Out<wasm_extern_vec_t>) {
        out.set_or_default(catch(|| {
            let Referent::Instance(inner) = instance.referent() else { bail!("the object is no instance") };
            let mut store = instance.store()?.context();
            let items: Vec<_> = inner.exports(&mut store).map(mimeo::Export::into_extern).collect();
            items.into_iter().map(|item| store.data_mut().item(item).map(Own::from)).collect()
        }))?
    }
);
