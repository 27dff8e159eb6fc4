//! The functions, globals, tables and memories of `wasm.h`.

use std::ffi::c_void;

use anyhow::{Context as _, Result, ensure};
use mimeo::{Func, Global, Memory, RootScope, Table, Val};

use super::object::{wasm_extern_t, wasm_func_t, wasm_global_t, wasm_memory_t, wasm_ref_t, wasm_table_t, wasm_trap_t};
use super::value::{Scope, from_ref, to_ref, wasm_val_t, wasm_val_vec_t};
use super::wasm_store_t;
use crate::boundary::{Own, catch};
use crate::error::raise;
use crate::types::{
    wasm_externkind_t, wasm_externtype_t, wasm_functype_t, wasm_globaltype_t, wasm_memorytype_t, wasm_tabletype_t,
};
use crate::value::{Values, fill};
use crate::vector::wasm_byte_t;

type wasm_table_size_t = u32;
type wasm_memory_pages_t = u32;
declare!([] wasm_table_size_t Alias("u32"));
declare!([] wasm_memory_pages_t Alias("u32"));

callbacks! {
    /// Borrows the arguments, and gives away the results. It returns null, or a trap that ends the guest's call.
    wasm_func_callback_t(args: &wasm_val_vec_t, results: &mut wasm_val_vec_t) -> Own<wasm_trap_t>;
    wasm_func_callback_with_env_t(
        env: *mut c_void,
        args: &wasm_val_vec_t,
        results: &mut wasm_val_vec_t,
    ) -> Own<wasm_trap_t>;
}

macro_rules! accessors {
    ($($name:ident $into:ident $kind:ident;)*) => {
        impl wasm_ref_t {$(
            pub fn $name(&self) -> Result<$kind> {
                self.item()?.$into().context(concat!("the object is no ", stringify!($name)))
            }
        )*}
    };
}
accessors! {
    func into_func Func;
    global into_global Global;
    table into_table Table;
    memory into_memory Memory;
}

fn type_of(item: &wasm_extern_t) -> Result<wasm_externtype_t> {
    Ok(wasm_externtype_t::new(item.item()?.ty(item.store()?.context())))
}

fn to_c(scope: &mut impl Scope, values: &[Val]) -> Result<Vec<wasm_val_t>> {
    values.iter().map(|&value| wasm_val_t::new(scope, value)).collect()
}

fn new_func(
    store: &wasm_store_t,
    ty: &wasm_functype_t,
    callback: impl Fn(&wasm_val_vec_t, &mut wasm_val_vec_t) -> Own<wasm_trap_t> + Send + Sync + 'static,
) -> Result<wasm_func_t> {
    let mut store = store.context();
    let ty = ty.func(store.engine())?;
    let result_types: Vec<_> = ty.results().collect();
    let func = Func::new(&mut store, ty, move |mut caller, args, results| {
        let (args, mut given) = (to_c(&mut caller, args)?.into(), vec![wasm_val_t::default(); results.len()].into());
        raise(callback(&args, &mut given))?;
        ensure!(given.len() == results.len(), "expected {} results, got {}", results.len(), given.len());
        for ((result, given), ty) in results.iter_mut().zip(given.iter()).zip(&result_types) {
            *result = given.to_val(&mut caller, ty)?;
        }
        Ok(())
    });
    store.data_mut().item(func)
}

fn call(func: &wasm_func_t, args: &[wasm_val_t], results: Option<&mut wasm_val_vec_t>) -> Result<()> {
    let (mut scope, func) = (RootScope::new(func.store()?.context()), func.func()?);
    let (ty, places) = (func.ty(&scope), results.map(wasm_val_vec_t::places).unwrap_or_default());
    let (takes, gives) = (ty.params().len(), ty.results().len());
    ensure!(args.len() == takes, "expected {takes} arguments, got {}, for {ty}", args.len());
    ensure!(places.len() >= gives, "expected room for {gives} results, got {}, for {ty}", places.len());
    let args: Values<_> =
        args.iter().zip(ty.params()).map(|(arg, ty)| arg.to_val(&mut scope, &ty)).collect::<Result<_>>()?;
    let mut values = Values::from_elem(Val::I32(0), gives);
    func.call(&mut scope, &args, &mut values)?;
    to_c(&mut scope, &values).map(|values| fill(places, values))
}

export!(
    fn wasm_extern_kind(item: &wasm_extern_t) -> wasm_externkind_t {
        type_of(item)?.kind()
    }

    fn wasm_extern_type(item: &wasm_extern_t) -> Own<wasm_externtype_t> {
        type_of(item)?
    }

    fn wasm_func_new(
        store: &wasm_store_t,
        ty: &wasm_functype_t,
        callback: Required<wasm_func_callback_t>,
    ) -> Own<wasm_func_t> {
        new_func(store, ty, move |args, results| callback(args, results))?
    }

    fn wasm_func_new_with_env(
        store: &wasm_store_t,
        ty: &wasm_functype_t,
        callback: Required<wasm_func_callback_with_env_t>,
        env: Env,
    ) -> Own<wasm_func_t> {
        new_func(store, ty, move |args, results| callback(env.data(), args, results))?
    }

    fn wasm_func_type(func: &wasm_func_t) -> Own<wasm_functype_t> {
        type_of(func)?
    }

    fn wasm_func_param_arity(func: &wasm_func_t) -> usize {
        func.func()?.ty(func.store()?.context()).params().len()
    }

    fn wasm_func_result_arity(func: &wasm_func_t) -> usize {
        func.func()?.ty(func.store()?.context()).results().len()
    }

    /// Gives null, or a trap for any failure. Only success sets the results, which the caller then owns.
    fn wasm_func_call(
        func: Option<&wasm_func_t>,
        args: Option<&wasm_val_vec_t>,
        results: Option<&mut wasm_val_vec_t>,
    ) -> Option<Box<wasm_trap_t>> {
        catch(|| call(non_null!(func), args.map_or(&[], |args| args), results)).err().map(wasm_trap_t::trap)
    }
);

export!(
    fn wasm_global_new(store: &wasm_store_t, ty: &wasm_globaltype_t, value: &wasm_val_t) -> Own<wasm_global_t> {
        let (mut scope, ty) = (RootScope::new(store.context()), ty.global()?);
        let value = value.to_val(&mut scope, ty.content())?;
        let global = Global::new(&mut scope, ty.clone(), value)?;
        drop(scope);
        store.context().data_mut().item(global)?
    }

    fn wasm_global_type(global: &wasm_global_t) -> Own<wasm_globaltype_t> {
        type_of(global)?
    }

    fn wasm_global_get(global: &wasm_global_t, out: Out<wasm_val_t>) {
        let mut scope = RootScope::new(global.store()?.context());
        let value = global.global()?.get(&mut scope);
        out.set_or_default(wasm_val_t::new(&mut scope, value))?
    }

    fn wasm_global_set(global: &wasm_global_t, value: &wasm_val_t) {
        let (mut scope, global) = (RootScope::new(global.store()?.context()), global.global()?);
        let ty = global.ty(&scope);
        let value = value.to_val(&mut scope, ty.content())?;
        global.set(&mut scope, value)?
    }
);

export!(
    fn wasm_table_new(store: &wasm_store_t, ty: &wasm_tabletype_t, init: Option<&wasm_ref_t>) -> Own<wasm_table_t> {
        let (mut scope, ty) = (RootScope::new(store.context()), ty.table()?);
        let init = to_ref(&mut scope, init, ty.element())?;
        let table = Table::new(&mut scope, ty.clone(), init)?;
        drop(scope);
        store.context().data_mut().item(table)?
    }

    fn wasm_table_type(table: &wasm_table_t) -> Own<wasm_tabletype_t> {
        type_of(table)?
    }

    /// Null if the element is, or the index is out of bounds.
    fn wasm_table_get(table: &wasm_table_t, index: wasm_table_size_t) -> Option<Box<wasm_ref_t>> {
        let mut scope = RootScope::new(table.store()?.context());
        let Some(element) = table.table()?.get(&mut scope, index.into()) else { return Ok(None) };
        from_ref(&mut scope, element)?
    }

    fn wasm_table_set(table: &wasm_table_t, index: wasm_table_size_t, value: Option<&wasm_ref_t>) -> bool {
        let (mut scope, table) = (RootScope::new(table.store()?.context()), table.table()?);
        let ty = table.ty(&scope);
        to_ref(&mut scope, value, ty.element()).and_then(|value| table.set(&mut scope, index.into(), value)).is_ok()
    }

    fn wasm_table_size(table: &wasm_table_t) -> wasm_table_size_t {
        table.table()?.size(table.store()?.context()).try_into().unwrap_or(u32::MAX)
    }

    fn wasm_table_grow(table: &wasm_table_t, delta: wasm_table_size_t, init: Option<&wasm_ref_t>) -> bool {
        let (mut scope, table) = (RootScope::new(table.store()?.context()), table.table()?);
        let ty = table.ty(&scope);
        to_ref(&mut scope, init, ty.element()).and_then(|init| table.grow(&mut scope, delta.into(), init)).is_ok()
    }
);

export!(
    fn wasm_memory_new(store: &wasm_store_t, ty: &wasm_memorytype_t) -> Own<wasm_memory_t> {
        let memory = Memory::new(store.context(), ty.memory()?.clone())?;
        store.context().data_mut().item(memory)?
    }

    fn wasm_memory_type(memory: &wasm_memory_t) -> Own<wasm_memorytype_t> {
        type_of(memory)?
    }

    /// Valid until the memory grows.
    fn wasm_memory_data(memory: &wasm_memory_t) -> *mut wasm_byte_t {
        memory.memory()?.data_ptr(memory.store()?.context())
    }

    fn wasm_memory_data_size(memory: &wasm_memory_t) -> usize {
        memory.memory()?.data_size(memory.store()?.context())
    }

    fn wasm_memory_size(memory: &wasm_memory_t) -> wasm_memory_pages_t {
        memory.memory()?.size(memory.store()?.context()).try_into().unwrap_or(u32::MAX)
    }

    fn wasm_memory_grow(memory: &wasm_memory_t, delta: wasm_memory_pages_t) -> bool {
        memory.memory()?.grow(memory.store()?.context(), delta.into()).is_ok()
    }
);
