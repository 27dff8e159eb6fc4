//! Functions that would cost Cranelift too much.

use mimeo::{Config, Tier};

use crate::{Guest, synchronous};

#[test]
fn costly_shapes_run_in_the_baseline() {
    let waiting_operands = format!("{} {}", "(i32.div_u (local.get 0) (local.get 0))".repeat(20_000), "i32.add ".repeat(19_999));
    let nested_loops = format!("{} {} (i32.const 20000)", "loop ".repeat(2000), "(br_if 0 (i32.eqz (local.get 0))) end ".repeat(2000));
    for body in [waiting_operands, nested_loops] {
        let text = format!(r#"(module (func (export "run") (param i32) (result i32) {body}))"#);
        for config in [&synchronous(1), Config::new().tier(Tier::Optimized)] {
            let mut guest = Guest::new(config, &text);
            assert_eq!(guest.call("run", 1).unwrap(), 20_000);
            let done = guest.engine.statistics();
            assert_eq!((done.over_budget_functions, done.optimized_functions, done.failed_functions), (1, 0, 0));
        }
    }
}
