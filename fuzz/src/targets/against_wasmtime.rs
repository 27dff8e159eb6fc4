//! Wasmtime as an outside oracle. It catches what all of Mimeo's tiers share: a wrong `eval`, or a wrong runtime.

use std::process::Command;

use mimeo::{Tier, Trap};

use super::smith;
use crate::finding::{exhausted_resources, script};
use crate::programs::{Genome, Program};
use crate::{Case, Mode, Outcome, Rules, Value, observe};

const OPTIONS: &str = "-Wgc,function-references,exceptions,threads,shared-memory,custom-page-sizes,wide-arithmetic \
    -Oopt-level=0 -Ccache=n -Cparallel-compilation=n";

/// Writes down what Mimeo's interpreter does with a case, and has `wasmtime wast` check that script.
///
/// The command is the one that `WASMTIME` names, or else `wasmtime` on the path.
pub fn against_wasmtime(input: &[u8]) {
    let Some(case) = case(input) else { return };
    let mut trace = observe(&case, Mode::of(Tier::Interpreter));
    // Wasmtime's script runner cannot expect an exception from a start function.
    if trace.steps.iter().any(|step| exhausted_resources(&case, step)) || trace.steps[0].outcome == Outcome::Threw {
        return;
    }
    for step in &mut trace.steps {
        if let Outcome::Trapped(trap) = &mut step.outcome {
            *trap = as_wasmtime_has_it(*trap);
        }
    }
    let (script, file) =
        (script(&case, &trace), tempfile::NamedTempFile::new().expect("there is a temporary directory"));
    std::fs::write(&file, &script).expect("the script can be written");
    let wasmtime = std::env::var_os("WASMTIME").unwrap_or("wasmtime".into());
    let run = Command::new(&wasmtime).arg("wast").args(OPTIONS.split(' ')).arg(file.path()).output();
    let run =
        run.unwrap_or_else(|error| panic!("cannot run {}: {error}; set WASMTIME to its path", wasmtime.display()));
    assert!(run.status.success(), "Wasmtime disagrees with\n{script}\n{}", String::from_utf8_lossy(&run.stderr));
}

/// A generated program or a module from wasm-smith, with results that the specification fixes.
fn case(input: &[u8]) -> Option<Case> {
    let (&kind, input) = input.split_first()?;
    if kind & 1 != 0 {
        return Some(Program::standard(&Genome::from_bytes(input)).case);
    }
    let mut case = smith::case(input, Rules::default())?;
    // Wasmtime's script runner cannot pass this value.
    case.calls.retain(|call| !call.arguments.contains(&Value::Null("exn")));
    Some(case)
}

/// Wasmtime has one trap for every null reference.
fn as_wasmtime_has_it(trap: Trap) -> Trap {
    use Trap::*;
    if matches!(trap, NullFunction | NullStruct | NullArray | NullI31 | NullException) { NullReference } else { trap }
}
