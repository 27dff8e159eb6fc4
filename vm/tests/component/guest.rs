//! The parts that most test components have.

use mimeo::component::{Component, ComponentNamedList, Instance, Lift, Linker, Lower};
use mimeo::{Engine, Result, Store};

/// A component with `$memory`, and a `$realloc` that only ever takes more of it. `OPTIONS` stands for the two.
pub fn component(engine: &Engine, definitions: &str) -> Result<Component> {
    Component::new(
        engine,
        format!("(component {LIBC} {definitions})").replace("OPTIONS", "(memory $memory) (realloc $realloc)"),
    )
}

const LIBC: &str = r#"
    (core module $libc
        (memory (export "memory") 20)
        (global $top (mut i32) (i32.const 0x10000))
        (func (export "realloc") (param $old i32) (param $had i32) (param $align i32) (param $size i32) (result i32)
            (local $new i32)
            (local.set $new (i32.and (i32.add (global.get $top) (i32.const 7)) (i32.const -8)))
            (global.set $top (i32.add (local.get $new) (local.get $size)))
            (memory.copy (local.get $new) (local.get $old) (local.get $had))
            (local.get $new)))
    (core instance $libc (instantiate $libc))
    (alias core export $libc "memory" (core memory $memory))
    (alias core export $libc "realloc" (core func $realloc))"#;

/// Defines `$code`, an instance of a module that imports `$memory` and these core functions, each with its type.
pub fn code(imports: &[(&str, &str)], body: &str) -> String {
    let declared: String =
        imports.iter().map(|(name, ty)| format!(r#"(import "" "{name}" (func ${name} {ty}))"#)).collect();
    let given: String = imports.iter().map(|(name, _)| format!(r#"(export "{name}" (func ${name}))"#)).collect();
    format!(
        r#"(core module $code (import "" "memory" (memory 1)) {declared} {body})
        (core instance $code (instantiate $code (with "" (instance (export "memory" (memory $memory)) {given}))))"#
    )
}

pub fn instantiate<T>(linker: &Linker<T>, data: T, definitions: &str) -> Result<(Store<T>, Instance)> {
    let mut store = Store::new(linker.engine(), data);
    let instance = linker.instantiate(&mut store, &component(linker.engine(), definitions)?)?;
    Ok((store, instance))
}

pub fn call<T, P: ComponentNamedList + Lower, R: ComponentNamedList + Lift>(
    (store, instance): &mut (Store<T>, Instance),
    name: &str,
    params: P,
) -> Result<R> {
    instance.get_typed_func(&mut *store, name)?.call(store, params)
}
