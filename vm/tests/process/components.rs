//! A component's tasks leave nothing behind in the host.

use libtest_mimic::Trial;
use mimeo::component::{Component, Linker};
use mimeo::{Engine, Store};

use crate::child::{scenarios, unless_emulated};
use crate::residence::{MIB, resident};

pub fn trials() -> Vec<Trial> {
    unless_emulated(scenarios![waits_that_never_reach_the_event_loop_take_no_memory]).collect()
}

const YIELDING: &str = r#"(component
    (core func $yield (canon thread.yield))
    (core module $m
        (import "" "yield" (func $yield (result i32)))
        (func (export "run") (param i32)
            (loop (drop (call $yield)) (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))
    (core instance $m (instantiate $m (with "" (instance (export "yield" (func $yield))))))
    (func (export "run") (param "count" u32) (canon lift (core func $m "run"))))"#;

fn waits_that_never_reach_the_event_loop_take_no_memory() {
    let engine = Engine::default();
    let (component, mut store) = (Component::new(&engine, YIELDING).unwrap(), Store::new(&engine, ()));
    let instance = Linker::new(&engine).instantiate(&mut store, &component).unwrap();
    let run = instance.get_typed_func::<(u32,), ()>(&mut store, "run").unwrap();
    run.call(&mut store, (200_000,)).unwrap();
    let before = resident();
    run.call(&mut store, (1_500_000,)).unwrap();
    let growth = resident().saturating_sub(before);
    assert!(growth < 10 * MIB, "{growth} bytes");
}
