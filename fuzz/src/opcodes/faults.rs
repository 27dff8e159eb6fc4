//! Gives an opcode operands that come straight from memory, and lets each load fail in turn.
//!
//! A back end may merge those loads into the opcode's instructions, and must still report each at its own place.

use mimeo::{Tier, Trap};
use mimeo_templates::{Features, Op, Shape};

use super::instruction_text;
use crate::case::{Call, Source};
use crate::numbers::type_name;
use crate::{Case, Finding, Mode, Outcome, Value, hold_to, observe};

const OUT_OF_BOUNDS: u32 = 1 << 16;
/// Memory is zero but for this place, which holds an address that is out of bounds.
const BAD_POINTER: u32 = 64;
/// Each function is there for both back ends, as a fence sends it to Cranelift.
const STARTS: [&str; 2] = ["nop", "atomic.fence"];

/// Holds the optimizer's traps and backtraces to the interpreter's.
pub fn check_failed_loads(op: Op) -> Result<(), Finding> {
    let info = op.info();
    let shapes: Vec<Shape> = info.access.map(|_| Shape::I32).into_iter().chain(info.params().iter().copied()).collect();
    let load = |(local, &shape): (usize, &Shape)| format!("local.get {local} {}.load ", type_name(shape));
    let operation = shapes.iter().enumerate().map(load).collect::<String>() + &instruction_text(op, "", 0);
    let bodies = match info.result.map(type_name) {
        Some(ty) => {
            let add = if ty == "v128" { "i32x4" } else { ty };
            vec![
                format!("(result {ty}) START {operation}"),
                format!("START local.get 0 {operation} {ty}.store"),
                // A later load that is merged no longer stands between the opcode and its own.
                format!("(result {ty}) START {operation} local.get 0 {ty}.load offset=128 {add}.add"),
            ]
        }
        None => vec![format!("START {operation}")],
    };

    let count = shapes.len();
    let only = |place: u32, index: usize| (0..count).map(|other| if other == index { place } else { 0 }).collect();
    let mut places: Vec<Vec<u32>> = (0..count).map(|index| only(OUT_OF_BOUNDS, index)).collect();
    places.push(vec![OUT_OF_BOUNDS; count]);
    places.extend(info.access.map(|_| only(BAD_POINTER, 0)));

    let mut text = format!("(module (memory 1) (data (i32.const {BAD_POINTER}) \"\\00\\00\\02\")");
    let mut calls = Vec::new();
    for (index, body) in bodies.iter().flat_map(|body| STARTS.map(|start| body.replace("START", start))).enumerate() {
        let name = format!("f{index}");
        text += &format!("\n  (func (export \"{name}\") (param{}) {body})", " i32".repeat(count));
        let call = |places: &Vec<u32>| Call {
            name: name.clone(),
            arguments: places.iter().copied().map(Value::I32).collect(),
        };
        calls.extend(places.iter().map(call));
    }
    let case = Case { module: Source::from_text(text + ")"), calls, ..Case::default() };
    let (expected, optimized) = (observe(&case, Mode::of(Tier::Interpreter)), Mode::of(Tier::Optimized));
    let failures = expected.steps.iter().filter(|step| step.outcome == Outcome::Trapped(Trap::MemoryOutOfBounds));
    assert_eq!(failures.count(), case.calls.len(), "every call of {} should fail", op.name());
    [optimized, optimized.with_features(Features::NONE)]
        .into_iter()
        .try_for_each(|mode| hold_to(&expected, &case, mode).map(drop))
}
