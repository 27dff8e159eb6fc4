//! Compares two runs of a case, and writes a difference down as a script.

use std::fmt;

use mimeo::{MemoryType, Trap};

use crate::case::{Contents, LIBRARY};
use crate::{Call, Case, Mode, Outcome, Step, Trace, Value, observe};

/// The one value that scripts have no pattern for.
const EXCEPTION: Value = Value::Reference("exn");

/// A case that went wrong. It displays as a `.wast` script whose comments say how.
#[derive(Clone)]
pub struct Finding(String);

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\n{self}")
    }
}

/// Runs a case in one mode, and gives the trace if it agrees with `expected`.
///
/// With `MIMEO_FUZZ_LOG` set to a path, the script is written there first, so that it outlives a crash.
pub fn hold_to(expected: &Trace, case: &Case, mode: Mode) -> Result<Trace, Finding> {
    if let Some(path) = std::env::var_os("MIMEO_FUZZ_LOG") {
        let script = Finding::new(case, mode, expected, "This was the last case to run.").0;
        std::fs::write(&path, script).unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    }
    let actual = std::panic::catch_unwind(|| observe(case, mode));
    let actual = actual.map_err(|_| Finding::new(case, mode, expected, "Mimeo panicked."))?;
    match difference(case, expected, &actual) {
        Some(difference) => Err(Finding::new(case, mode, expected, &difference)),
        None => Ok(actual),
    }
}

/// The first way in which two traces differ.
fn difference(case: &Case, expected: &Trace, actual: &Trace) -> Option<String> {
    let mut backtraces = expected.backtraces.iter().zip(&actual.backtraces);
    for (index, (expected, actual)) in expected.steps.iter().zip(&actual.steps).enumerate() {
        // Frames have different sizes and keep different objects alive, so nothing after such a trap can be compared.
        if [expected, actual].into_iter().any(|step| exhausted_resources(case, step)) && case.may_exhaust {
            return None;
        }
        if expected != actual {
            let what = index.checked_sub(1).map_or("Instantiation".to_owned(), |call| invocation(&case.calls[call]));
            return Some(format!(
                "Step {index}: {what}\nshould give {}\nbut gave    {}",
                describe(expected),
                describe(actual)
            ));
        }
        if let Some((expected, actual)) = backtraces.next().filter(|(expected, actual)| expected != actual) {
            let [expected, actual] = [expected, actual].map(|frames| &frames[..frames.len().min(20)]);
            return Some(format!("Step {index} should fail in the frames {expected:x?}\nbut failed in {actual:x?}"));
        }
    }
    let ((name, expected), (_, actual)) =
        expected.state.iter().zip(&actual.state).find(|(left, right)| left != right)?;
    Some(match (expected, actual) {
        (Contents::Memory(_, expected), Contents::Memory(_, actual)) => {
            let at = expected.iter().zip(actual).take_while(|(left, right)| left == right).count();
            format!("Memory {name:?} should have {:?} at {at}, but has {:?}.", expected.get(at), actual.get(at))
        }
        _ => format!("Export {name:?} should hold {expected:?}\nbut holds {actual:?}"),
    })
}

pub(crate) fn exhausted_resources(case: &Case, step: &Step) -> bool {
    match step.outcome {
        Outcome::Trapped(Trap::StackOverflow) => !case.rules.deterministic,
        Outcome::Trapped(trap) => trap == Trap::AllocationTooLarge,
        _ => false,
    }
}

impl Finding {
    pub(crate) fn new(case: &Case, mode: Mode, expected: &Trace, difference: &str) -> Self {
        let comments: String = difference.lines().map(|line| format!(";; {line}\n")).collect();
        Self(format!(";; vm wast {mode}{}\n{comments}{}", case.rules, script(case, expected)))
    }
}

/// A script that asserts a trace: every outcome, every exported global and a checksum of every exported memory.
pub(crate) fn script(case: &Case, trace: &Trace) -> String {
    let mut lines = Vec::new();
    if let Some(library) = &case.library {
        lines.extend([library.text(), format!("(register {LIBRARY:?})")]);
    }
    lines.push(match trace.steps.first().map(|step| &step.outcome) {
        Some(Outcome::Trapped(trap)) => format!("(assert_trap {} {:?})", case.module.text(), trap.reason()),
        Some(Outcome::Threw) => format!("(assert_exception {})", case.module.text()),
        _ => case.module.text(),
    });
    let steps = case.calls.iter().zip(trace.steps.iter().skip(1));
    lines.extend(steps.map(|(call, step)| assertion(&invocation(call), &step.outcome)));
    let mut checksums = Vec::new();
    for (name, contents) in &trace.state {
        match contents {
            Contents::Global(EXCEPTION) | Contents::Table(_) => {}
            Contents::Global(value) => lines.push(format!("(assert_return (get {}) {value})", quoted(name))),
            Contents::Memory(ty, bytes) => checksums.push(checksum(name, ty, bytes)),
        }
    }
    lines.extend((!checksums.is_empty()).then(|| format!("(register \"subject\")\n{}", checksums.join("\n"))));
    lines.join("\n") + "\n"
}

/// A module that sums up an exported memory, and the assertion of that sum.
fn checksum(name: &str, ty: &MemoryType, bytes: &[u8]) -> String {
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let sum = Value::I64(words.fold(0, |sum: u64, word| sum.wrapping_mul(33).wrapping_add(word)));
    let (name, index) = (quoted(name), if ty.is_64() { "i64" } else { "i32" });
    let sharing = ty.maximum().filter(|_| ty.is_shared()).map(|pages| format!(" {pages} shared")).unwrap_or_default();
    let (page_size, words) = (ty.page_size(), bytes.len() / 8);
    format!(
        r#"(module (import "subject" {name} (memory {index} 0{sharing} (pagesize {page_size})))
  (func (export "checksum") (result i64) (local $at {index}) (local $sum i64)
    (loop $next (if ({index}.lt_u ({index}.shr_u (local.get $at) ({index}.const 3)) ({index}.const {words})) (then
      (local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 33)) (i64.load (local.get $at))))
      (local.set $at ({index}.add (local.get $at) ({index}.const 8))) (br $next))))
    (local.get $sum)))
(assert_return (invoke "checksum") {sum})"#
    )
}

fn invocation(call: &Call) -> String {
    format!("(invoke {}{})", quoted(&call.name), list(&call.arguments))
}

fn assertion(action: &str, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Returned(results) if results.contains(&EXCEPTION) => action.to_owned(),
        Outcome::Returned(results) => format!("(assert_return {action}{})", list(results)),
        Outcome::Trapped(trap) => format!("(assert_trap {action} {:?})", trap.reason()),
        Outcome::Threw => format!("(assert_exception {action})"),
        Outcome::Failed(_) => action.to_owned(),
    }
}

fn describe(step: &Step) -> String {
    let outcome = match &step.outcome {
        Outcome::Returned(results) => format!("results{}", list(results)),
        Outcome::Trapped(trap) => trap.to_string(),
        Outcome::Threw => "an exception".to_owned(),
        Outcome::Failed(error) => format!("the error {error}"),
    };
    step.fuel.map_or(outcome.clone(), |fuel| format!("{outcome}, leaving {fuel} fuel"))
}

fn list(values: &[Value]) -> String {
    values.iter().map(|value| format!(" {value}")).collect()
}

fn quoted(name: &str) -> String {
    let escape =
        |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!("\\{byte:02x}") };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}
