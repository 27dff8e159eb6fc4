//! Stack switching where it meets the host and its limits.

use std::time::Duration;

use mimeo::{Caller, Config, Engine, Extern, Func, Instance, Result, Store, Trap, Val};

use crate::tiers::{assert_fails, assert_traps, instantiate, on_every_tier, on_every_tier_with};

const GUEST: &str = r#"(type $run (func)) (type $task (cont $run))
    (type $list (struct (field (ref null $list)) (field (ref $task))))
    (import "" "" (func $host))
    (tag $yield)
    (global $depth (export "depth") (mut i32) (i32.const 0))
    (elem declare func $ticker $host $nest)
    (func $step (param (ref $task)) (result (ref $task))
        (block (result (ref $task)) (resume $task (on $yield 0) (local.get 0)) (unreachable)))
    (func $ticker (export "tick") (loop (suspend $yield) (br 0)))
    (func (export "spin") (cont.new $task (ref.func $ticker)) (loop (param (ref $task)) (call $step) (br 0)))
    (func (export "hoard") (local $all (ref null $list))
        (loop (local.set $all (struct.new $list (local.get $all) (call $step (cont.new $task (ref.func $ticker))))) (br 0)))
    (func $nest (export "nest")
        (global.set $depth (i32.add (global.get $depth) (i32.const 1)))
        (resume $task (cont.new $task (ref.func $nest))))
    (func (export "through_host") (block (result (ref $task))
        (resume $task (on $yield 0) (cont.new $task (ref.func $host))) (return)) (unreachable))
    (func (export "make") (result (ref null $task)) (cont.new $task (ref.func $ticker)))
    (func (export "is_null") (param (ref null $task)) (result i32) (ref.is_null (local.get 0)))"#;

struct Guest(Store<()>, Instance);

impl Guest {
    /// Its host function calls back into a function that suspends, and expects that to fail.
    fn new(engine: &Engine) -> Result<Self> {
        let mut store = Store::new(engine, ());
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, ()>| {
            let tick = caller.get_export("tick").and_then(Extern::into_func).unwrap();
            assert_traps(tick.call(&mut caller, &[], &mut []), Trap::UnhandledTag);
        });
        let instance = instantiate(&mut store, GUEST, &[host.into()])?;
        Ok(Self(store, instance))
    }

    fn call(&mut self, name: &str, arguments: &[Val], results: &mut [Val]) -> Result<()> {
        self.1.get_func(&mut self.0, name).unwrap().call(&mut self.0, arguments, results)
    }

    fn run(&mut self, name: &str) -> Result<()> {
        self.call(name, &[], &mut [])
    }
}

#[test]
fn a_suspension_does_not_pass_a_host_function() {
    on_every_tier(|engine| Guest::new(engine)?.run("through_host"));
}

#[test]
fn the_host_sees_whether_a_continuation_is_null_and_passes_only_null() {
    on_every_tier(|engine| {
        let (mut guest, mut made, mut is_null) = (Guest::new(engine)?, [Val::I32(0)], [Val::I32(0)]);
        guest.call("make", &[], &mut made)?;
        assert!(matches!(made, [Val::ContRef(Some(_))]));
        assert_fails(guest.call("is_null", &made, &mut is_null), "cont");
        guest.call("is_null", &[Val::ContRef(None)], &mut is_null)?;
        assert_eq!(is_null[0].i32(), Some(1));
        Ok(())
    });
}

#[test]
fn fuel_and_time_stop_a_guest_that_only_switches() {
    on_every_tier_with(Config::new().consume_fuel(true), |engine| {
        let mut guest = Guest::new(engine)?;
        guest.0.set_fuel(100_000)?;
        assert_traps(guest.run("spin"), Trap::OutOfFuel);
        Ok(())
    });
    on_every_tier(|engine| {
        let mut guest = Guest::new(engine)?;
        guest.0.set_timeout(Duration::from_millis(20))?;
        assert_traps(guest.run("spin"), Trap::Interrupt);
        Ok(())
    });
}

#[test]
fn suspended_frames_count_against_the_heap_and_running_ones_against_the_stack() {
    on_every_tier_with(Config::new().max_heap(1 << 20).max_wasm_stack(1 << 18), |engine| {
        let mut guest = Guest::new(engine)?;
        assert_traps(guest.run("hoard"), Trap::AllocationTooLarge);
        assert_traps(guest.run("nest"), Trap::StackOverflow);
        guest.run("through_host")
    });
}

#[test]
fn continuations_nest_equally_deep_on_every_tier_in_deterministic_mode() {
    on_every_tier_with(Config::new().deterministic(true), |engine| {
        let mut guest = Guest::new(engine)?;
        assert_traps(guest.run("nest"), Trap::StackOverflow);
        let depth = guest.1.get_global(&mut guest.0, "depth").unwrap().get(&mut guest.0);
        assert_eq!(depth.i32(), Some(10_001));
        Ok(())
    });
}
