//! The `spectest` module, which every script may import from.

use mimeo_core::{Linker, Memory, MemoryType, Module, Result, Store};

const NAME: &str = "spectest";

const STATE: &str = r#"(module
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref))"#;

/// It needs a proposal, and is left out if the engine has turned that off.
const TABLE_64: &str = r#"(table (export "table64") i64 10 20 funcref)"#;

/// The functions print nothing, so that a report holds only what needs attention.
pub(super) fn define<T: 'static>(linker: &mut Linker<T>, store: &mut Store<T>) -> Result<()> {
    for module in [Module::new(store.engine(), STATE)?].into_iter().chain(Module::new(store.engine(), TABLE_64)) {
        let state = linker.instantiate(&mut *store, &module)?;
        linker.instance(&mut *store, NAME, state)?;
    }
    // The host makes the memories, since a module's would take the low address from the modules of the script.
    for (name, ty) in [("memory", MemoryType::new(1, Some(2))), ("shared_memory", MemoryType::shared(1, 2))] {
        let memory = Memory::new(&mut *store, ty)?;
        linker.define(&*store, NAME, name, memory)?;
    }
    linker.func_wrap(NAME, "print", || {})?;
    linker.func_wrap(NAME, "print_i32", |_: i32| {})?;
    linker.func_wrap(NAME, "print_i64", |_: i64| {})?;
    linker.func_wrap(NAME, "print_f32", |_: f32| {})?;
    linker.func_wrap(NAME, "print_f64", |_: f64| {})?;
    linker.func_wrap(NAME, "print_i32_f32", |_: i32, _: f32| {})?;
    linker.func_wrap(NAME, "print_f64_f64", |_: f64, _: f64| {})?;
    Ok(())
}
