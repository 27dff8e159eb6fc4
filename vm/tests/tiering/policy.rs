//! What gets optimized, and when.

use mimeo::{Config, Engine, Store, Tier};

use crate::{Guest, synchronous, wait_until};

const SUM: &str = r#"(module
    (func (export "sum") (param $n i32) (result i32) (local $sum i32)
        (loop $again
            (local.set $sum (i32.add (local.get $sum) (local.get $n)))
            (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
        (local.get $sum)))"#;

#[test]
fn cold_code_stays_in_the_baseline() {
    let mut guest = Guest::new(Config::new().tier_up_sync(true), SUM);
    assert_eq!(guest.call("sum", 100).unwrap(), 5050);
    let statistics = guest.engine.statistics();
    assert_eq!((statistics.baseline_functions, statistics.optimized_functions), (1, 0));
}

#[test]
fn one_long_call_moves_to_optimized_code_and_later_calls_start_there() {
    let mut guest = Guest::new(&synchronous(50), SUM);
    for _ in 0..2 {
        assert_eq!(guest.call("sum", 1000).unwrap(), 500_500);
        let statistics = guest.engine.statistics();
        assert_eq!((statistics.optimized_functions, statistics.osr_entries), (1, 1));
    }
}

#[test]
fn a_background_thread_optimizes_hot_code() {
    let mut guest = Guest::new(&Config::new(), SUM);
    wait_until("the function is optimized", || {
        assert_eq!(guest.call("sum", 10_000).unwrap(), 50_005_000);
        guest.engine.statistics().optimized_functions == 1
    });
}

#[test]
fn the_optimized_tier_makes_no_baseline_code() {
    let mut guest = Guest::new(Config::new().tier(Tier::Optimized), SUM);
    assert_eq!(guest.call("sum", 100).unwrap(), 5050);
    let statistics = guest.engine.statistics();
    assert_eq!((statistics.baseline_functions, statistics.optimized_functions), (0, 1));
}

#[test]
fn a_cycle_that_a_folded_branch_cuts_off_is_no_failure() {
    let text = r#"(module (memory 1)
        (func (export "run") (param $x i32) (result i32) (local $state i32) (local $y i32) (local $n i32)
            (local.set $state (i32.load (i32.const 12)))
            (loop $outer
                (local.set $y (i32.add (local.get $x) (i32.const 0)))
                (if (i32.add (i32.const 0) (i32.const 0)) (then
                    (local.set $y (i32.add (local.get $y) (i32.const 5)))
                    (loop $dispatch
                        (block (block (br_table 0 1 (local.get $state)))
                            (i32.store (i32.const 0) (i32.mul (local.get $y) (local.get $y))))
                        (i32.store (i32.const 4) (i32.mul (local.get $y) (local.get $x)))
                        (if (i32.load (i32.const 8)) (then (local.set $state (i32.const 0)) (br $dispatch))))))
                (br_if $outer (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 10))))
            (local.get $n)))"#;
    let mut guest = Guest::new(Config::new().tier(Tier::Optimized), text);
    assert_eq!(guest.call("run", 1).unwrap(), 10);
    assert_eq!(guest.engine.statistics().failed_functions, 0);
}

#[test]
fn a_changed_target_crosses_its_guard() {
    let text = r#"(module
        (type $get (func (result i32)))
        (table funcref (elem $one $thousand))
        (func $one (type $get) (i32.const 1))
        (func $thousand (type $get) (i32.const 1000))
        (func (export "run") (param $n i32) (result i32) (local $sum i32)
            (loop $again
                (local.set $sum (i32.add (local.get $sum) (call_indirect (type $get) (i32.eq (local.get $n) (i32.const 1)))))
                (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
            (local.get $sum)))"#;
    for devirtualize in [true, false] {
        let mut guest = Guest::new(synchronous(50).devirtualize(devirtualize), text);
        assert_eq!(guest.call("run", 500).unwrap(), 1499);
        let statistics = guest.engine.statistics();
        assert_eq!((statistics.guarded_calls > 0, statistics.left_indirect_calls == 0), (devirtualize, devirtualize));
    }
}

#[test]
fn the_soundness_script_runs_guarded_code() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../spec-tests/scripts/devirtualization/soundness.wast");
    let script = std::fs::read_to_string(path).unwrap();
    for threshold in [1, 50, 1000] {
        let engine = Engine::new(&synchronous(threshold)).unwrap();
        assert!(mimeo::script::run(&mut Store::new(&engine, ()), &script).failures.is_empty());
        let statistics = engine.statistics();
        assert!(statistics.guarded_calls > 0 && statistics.osr_entries > 0 && statistics.failed_functions == 0);
    }
}
