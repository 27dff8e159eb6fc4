//! Both sides of a `fork` go on running and compiling.

use std::time::Duration;

use mimeo::{Config, Engine, Module, Tier, Trap};

use crate::child::{Child, scenarios, unless_emulated};
use crate::guest::{Guest, TEXT, engine};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = scenarios![parent_and_child_do_not_overwrite_each_others_code];
    // qemu aborts when the child of a process with several threads starts one.
    trials.extend(unless_emulated(scenarios![
        the_child_has_timeouts,
        #[cfg(feature = "cranelift")]
        the_child_of_a_busy_optimizer_optimizes,
    ]));
    trials
}

fn parent_and_child_do_not_overwrite_each_others_code() {
    let mut guest = Guest::new(&engine(Tier::Baseline));
    assert_eq!(guest.call("load", 0).unwrap(), 42);
    let (mut signal, sender) = std::io::pipe().unwrap();
    let mut sender = Some(sender);
    let child = Child::start(|| {
        // Waits for the parent to compile, then compiles another function for the same address.
        drop(sender.take());
        std::io::copy(&mut signal, &mut std::io::sink()).unwrap();
        assert_eq!(guest.call("negate", 5).unwrap(), -5);
        guest.exercise();
    });
    assert_eq!(guest.call("double", 5).unwrap(), 10);
    drop(sender);
    assert!(child.wait().success());
    assert_eq!(guest.call("double", 5).unwrap(), 10);
    guest.exercise();
}

fn the_child_has_timeouts() {
    let mut guest = Guest::new(&engine(Tier::Baseline));
    let mut time_out = || {
        guest.store.set_timeout(Duration::from_millis(10)).unwrap();
        assert_eq!(guest.trap("spin", 0), Trap::Interrupt);
    };
    time_out();
    assert!(Child::start(&mut time_out).wait().success());
    time_out();
}

#[cfg(feature = "cranelift")]
fn the_child_of_a_busy_optimizer_optimizes() {
    let engine = Engine::new(Config::new().tier_up_threshold(1).background_threads(1)).unwrap();
    let run_until_optimized = || {
        let before = engine.statistics().optimized_functions;
        let mut guest = Guest::of(&Module::new(&engine, TEXT).unwrap(), || ());
        while engine.statistics().optimized_functions == before {
            assert_eq!(guest.call("sum", 1000).unwrap(), 500_500);
        }
    };
    for _ in 0..10 {
        let mut guest = Guest::new(&engine);
        guest.exercise();
        let child = Child::start(|| {
            assert_eq!(guest.call("negate", 5).unwrap(), -5);
            run_until_optimized();
        });
        run_until_optimized();
        assert!(child.wait().success());
    }
}
