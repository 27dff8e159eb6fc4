//! Cranelift in a child process, which may do anything without harm to the run.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use mimeo::{Config, OptimizerPlace};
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
        let runner = env::var(format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH.to_uppercase()));
        self.running(&format!("{} '{}' serve-optimizer", runner.unwrap_or_default(), env!("CARGO_BIN_EXE_vm")))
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
