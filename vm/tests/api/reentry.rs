//! A host and a guest that call each other, to any depth.

use mimeo::{Caller, Config, Engine, Func, Result, Store, Tier, Trap, TypedFunc};

use crate::tiers::{assert_traps, instantiate, on_every_tier};

const GUEST: &str = r#"(import "" "" (func $host (param i32) (result i32)))
    (func (export "run") (param i32) (result i32) (i32.add (call $host (local.get 0)) (i32.const 1)))"#;

/// An export that comes back to itself through the host as often as its argument says, and gives that count plus one.
fn descent(store: &mut Store<()>) -> Result<TypedFunc<u32, u32>> {
    let host = Func::wrap(&mut *store, |mut caller: Caller<'_, ()>, left: u32| {
        let run = caller.get_export("run").and_then(|run| run.into_func()).unwrap();
        if left == 0 { Ok(0) } else { run.typed::<u32, u32>(&caller)?.call(&mut caller, left - 1) }
    });
    instantiate(store, GUEST, &[host.into()])?.get_typed_func(store, "run")
}

#[test]
fn endless_reentry_is_a_trap_even_on_a_small_thread() {
    let test = || {
        on_every_tier(|engine| {
            let mut store = Store::new(engine, ());
            let run = descent(&mut store)?;
            assert_traps(run.call(&mut store, u32::MAX), Trap::StackOverflow);
            assert_eq!(run.call(&mut store, 10)?, 11);
            Ok(())
        });
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(test).unwrap().join().unwrap();
}

/// Calls a guest on the first engine, whose host function does the same with the others.
fn through(engines: &[Engine]) -> Result<u32> {
    let [engine, others @ ..] = engines else { return Ok(0) };
    let (mut store, others) = (Store::new(engine, ()), others.to_vec());
    let host = Func::wrap(&mut store, move |_: u32| through(&others));
    instantiate(&mut store, GUEST, &[host.into()])?.get_typed_func::<u32, u32>(&mut store, "run")?.call(&mut store, 0)
}

#[test]
fn interpreted_and_compiled_stores_nest_in_each_other() {
    let interpreter = Engine::new(Config::new().tier(Tier::Interpreter)).unwrap();
    on_every_tier(|engine| {
        let engines = [&interpreter, engine, &interpreter, &interpreter, engine, &interpreter].map(Engine::clone);
        assert_eq!(through(&engines)?, 6);
        Ok(())
    });
}
