//! Backtraces through inlined calls.

use mimeo::{Config, Tier, WasmBacktrace};

use crate::Guest;

const TRAPS: &str = r#"(module
    (memory 1)
    (func $load (param i32) (result i32) (i32.load (local.get 0)))
    (func $check (param i32) (result i32) (if (local.get 0) (then unreachable)) (i32.const 0))
    (func $forward (param i32) (result i32) (return_call $load (local.get 0)))
    (func $nested (param i32) (result i32) (i32.xor (call $load (local.get 0)) (local.get 0)))
    (func (export "sum") (param i32) (result i32) (i32.add (local.get 0) (call $load (local.get 0))))
    (func (export "divisor") (param i32) (result i32) (i32.div_u (local.get 0) (call $load (local.get 0))))
    (func (export "branch") (param i32) (result i32) (if (call $load (local.get 0)) (then unreachable)) (i32.const 0))
    (func (export "conditional") (param i32) (result i32) (call $check (local.get 0)))
    (func (export "nested") (param i32) (result i32) (call $nested (local.get 0)))
    (func (export "inner tail call") (param i32) (result i32) (call $forward (local.get 0)))
    (func (export "outer tail call") (param i32) (result i32) (return_call $nested (local.get 0))))"#;

#[test]
fn inlined_calls_leave_the_same_frames_and_offsets() {
    for export in ["sum", "divisor", "branch", "conditional", "nested", "inner tail call", "outer tail call"] {
        let [expected, actual] = [Tier::Interpreter, Tier::Optimized].map(|tier| {
            let mut guest = Guest::new(Config::new().tier(tier), TRAPS);
            let error = guest.call(export, 1 << 20).unwrap_err();
            assert_eq!(guest.engine.statistics().inlined_calls > 0, tier == Tier::Optimized);
            let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
            frames.iter().map(|frame| (frame.func_index(), frame.module_offset())).collect::<Vec<_>>()
        });
        assert_eq!(actual, expected, "{export}");
    }
}
