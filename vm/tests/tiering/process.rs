//! Cranelift in a child process, which may do anything without harm to the run.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use mimeo::{Config, OptimizerPlace, Tier, Trap};
use tempfile::TempDir;

use crate::{Guest, synchronous, wait_until};

/// Three functions that each give their argument back after that many iterations.
fn guest(config: &Config) -> Guest {
    let function = |name| {
        format!(
            r#"(func (export "{name}") (param $n i32) (result i32) (local $i i32)
                (loop (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
                (local.get $i))"#
        )
    };
    Guest::new(config, &format!("(module {})", ["first", "second", "third"].map(function).concat()))
}

/// Starts optimizers through a shell that notes the id of each.
struct Launcher(TempDir);

impl Launcher {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn running(&self, command: &str) -> OptimizerPlace {
        let script = format!(r#"echo $$ > "$0"; exec {command}"#);
        OptimizerPlace::Process("sh".into(), vec!["-c".into(), script.into(), self.0.path().join("id").into()])
    }

    fn real(&self) -> OptimizerPlace {
        self.running(&format!("{} '{}' serve-optimizer", mimeo_rerun::runner(), env!("CARGO_BIN_EXE_vm")))
    }

    /// The id of the last one started.
    fn id(&self) -> String {
        fs::read_to_string(self.0.path().join("id")).unwrap().trim().into()
    }

    fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).status().unwrap().success());
    }

    fn wait_until_reaped(&self) {
        let entry = PathBuf::from("/proc").join(self.id());
        wait_until("the optimizer is gone", || !entry.exists());
    }
}

/// The functions optimized and failed so far, after a hot call that must give the right result.
fn run(guest: &mut Guest, export: &str) -> (u64, u64) {
    assert_eq!(guest.call(export, 1000).unwrap(), 1000);
    let statistics = guest.engine.statistics();
    (statistics.optimized_functions, statistics.failed_functions)
}

fn survives(signal: &str) {
    let launcher = Launcher::new();
    let mut guest = guest(synchronous(50).optimizer(launcher.real()));
    assert_eq!(run(&mut guest, "first"), (1, 0));
    launcher.signal(signal);
    assert_eq!(run(&mut guest, "second"), (1, 1));
    launcher.wait_until_reaped();
    assert_eq!(run(&mut guest, "third"), (2, 1));
    drop(guest);
    launcher.wait_until_reaped();
}

#[test]
fn a_killed_optimizer_costs_one_function_and_is_replaced() {
    survives("KILL");
}

#[test]
fn a_stalled_optimizer_costs_one_function_and_is_replaced() {
    survives("STOP");
}

#[test]
fn the_program_does_not_wait_for_a_stalled_optimizer() {
    let launcher = Launcher::new();
    let mut guest = guest(Config::new().tier_up_threshold(50).optimizer(launcher.real()));
    wait_until("a function is optimized", || run(&mut guest, "first") == (1, 0));
    launcher.signal("STOP");
    assert_eq!(run(&mut guest, "second").0, 1);
    drop(guest);
    launcher.wait_until_reaped();
}

#[test]
fn a_program_that_is_no_optimizer_leaves_functions_in_the_baseline() {
    let launcher = Launcher::new();
    let missing = OptimizerPlace::Process(launcher.0.path().join("missing"), Vec::new());
    for place in [missing, launcher.running("true"), launcher.running("yes >&0")] {
        assert_eq!(run(&mut guest(synchronous(50).optimizer(place)), "first"), (0, 1));
    }
    launcher.wait_until_reaped();
}

/// A function that gives its argument back, with this many stores on the way.
fn long_function(name: &str, stores: usize) -> String {
    let stores: String = (0..stores).map(|at| format!("(i32.store offset={at} (local.get 0) (local.get 0))")).collect();
    format!(r#"(func (export "{name}") (param i32) (result i32) {stores} (local.get 0))"#)
}

#[test]
fn only_a_large_function_starts_a_process_if_so_asked() {
    let launcher = Launcher::new();
    let OptimizerPlace::Process(program, arguments) = launcher.real() else { unreachable!() };
    let text = format!("(module (memory 1) {} {})", long_function("small", 100), long_function("large", 5000));
    let mut config = Config::new();
    config.tier(Tier::Optimized).optimizer(OptimizerPlace::ProcessForLargeJobs(program, arguments));
    let mut guest = Guest::new(&config, &text);
    assert_eq!(run(&mut guest, "small"), (1, 0));
    assert!(!launcher.0.path().join("id").exists());
    assert_eq!(run(&mut guest, "large"), (2, 0));
    drop(guest);
    launcher.wait_until_reaped();

    config.optimizer(OptimizerPlace::ProcessForLargeJobs(launcher.0.path().join("missing"), Vec::new()));
    assert_eq!(run(&mut Guest::new(&config, &text), "large"), (1, 0));
}

#[test]
fn an_interrupt_ends_the_wait_for_a_compile() {
    for mut config in [synchronous(1), Config::new().tier(Tier::Optimized).clone()] {
        let launcher = Launcher::new();
        let text = format!("(module (memory 1) {} {})", long_function("first", 200), long_function("second", 200));
        let mut guest = Guest::new(config.optimizer(launcher.real()), &text);
        assert_eq!(run(&mut guest, "first"), (1, 0));
        launcher.signal("STOP");
        guest.store.set_timeout(Duration::from_millis(100)).unwrap();
        assert_eq!(guest.call("second", 1).unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
        // Had the guest waited, the stalled job would have failed by now.
        assert_eq!(guest.engine.statistics().failed_functions, 0);

        launcher.signal("CONT");
        guest.store.clear_timeout();
        wait_until("the job is done", || run(&mut guest, "second") == (2, 0));
    }
}
