//! Holds each opcode of `mimeo-templates` to its `eval`, wherever its operands are.

mod access;
mod faults;
mod probe;

use mimeo::Tier;
use mimeo_templates::{Arch, Features, Form, Immediate, Op};
use proptest::collection::vec;
use proptest::strategy::Strategy;

pub use self::faults::check_failed_loads;
pub use self::probe::Probe;
use crate::case::Source;
use crate::{Case, Finding, Mode, Outcome, Rules, Trace, hold_to};

/// How many probes share a module.
const PROBES: usize = 40;
/// Cranelift is slow and places operands by itself, so it gets only the first few.
const OPTIMIZED_PROBES: usize = 5;

/// The probes for one module. Shrinking leaves one of them.
pub fn probes() -> impl Strategy<Value = Vec<Probe>> {
    // A shrunken `bool` is false, which drops its probe.
    let marked = (vec(proptest::bool::weighted(1.0), PROBES), vec(Probe::strategy(), PROBES));
    marked.prop_map(|(kept, probes)| {
        probes.into_iter().zip(kept).filter_map(|(probe, kept)| kept.then_some(probe)).collect()
    })
}

/// The forms of an opcode that this processor can run.
pub fn usable_forms(op: Op) -> Vec<&'static Form> {
    let host = Arch::ALL.into_iter().filter(|arch| arch.name() == std::env::consts::ARCH);
    host.flat_map(|arch| op.forms(arch)).filter(|form| Features::host().contains(form.features)).collect()
}

/// The baseline with each set of features that one of the opcode's forms needs.
fn baseline_modes(op: Op) -> Vec<Mode> {
    let baseline = Mode::of(Tier::Baseline);
    let mut modes = vec![baseline];
    modes.extend(op.info().access.map(|_| baseline.with_checked_bounds()));
    for features in usable_forms(op).iter().map(|form| form.features).chain([Features::NONE]) {
        if !modes.contains(&baseline.with_features(features)) {
            modes.push(baseline.with_features(features));
        }
    }
    modes
}

/// Runs the probes wherever snippets are used.
pub fn check_snippets(op: Op, probes: &[Probe]) -> Result<(), Finding> {
    check_in(&baseline_modes(op), op, probes, false)
}

/// Runs the probes on every tier.
pub fn check(op: Op, probes: &[Probe]) -> Result<(), Finding> {
    let mut modes = vec![Mode::of(Tier::Interpreter), Mode::helpers_only()];
    modes.extend(baseline_modes(op));
    let (optimized, few) = (Mode::of(Tier::Optimized), &probes[..probes.len().min(OPTIMIZED_PROBES)]);
    let other = if op.info().access.is_some() {
        optimized.with_checked_bounds()
    } else {
        optimized.with_features(Features::NONE)
    };
    check_in(&modes, op, probes, false)?;
    check_in(&[optimized, other], op, few, false)?;
    if op.info().arithmetic_nan {
        check_in(&modes, op, probes, true)?;
        check_in(&[optimized], op, few, true)?;
    }
    Ok(())
}

fn check_in(modes: &[Mode], op: Op, probes: &[Probe], deterministic: bool) -> Result<(), Finding> {
    let mut text =
        format!("(module\n  (func $nothing){}", if op.info().access.is_some() { access::MEMORIES } else { "" });
    let (mut calls, mut expected) = (Vec::new(), Trace::default());
    expected.steps.push(Outcome::Returned(Vec::new()).into());
    for (index, probe) in probes.iter().enumerate() {
        let written = probe.write(op, &format!("probe{index}"), deterministic);
        text += &written.function;
        calls.push(written.call);
        expected.steps.push(written.outcome.into());
    }
    let (module, rules) = (Source::from_text(text + ")"), Rules { deterministic, fuel: None });
    let case = Case { module, calls, rules, ..Case::default() };
    modes.iter().try_for_each(|&mode| hold_to(&expected, &case, mode).map(drop))
}

/// The name and immediates of an opcode in the text format. `memarg` is that of an access.
pub(crate) fn instruction_text(op: Op, memarg: &str, immediate: u128) -> String {
    let lanes = match op.info().immediate {
        Some(Immediate::Lane(_)) => format!(" {immediate}"),
        Some(Immediate::Mask) => immediate.to_le_bytes().map(|lane| format!(" {lane}")).concat(),
        None => String::new(),
    };
    format!("{}{memarg}{lanes}", op.name())
}

/// A valid immediate for an opcode, made from any bits.
pub(crate) fn immediate_from(op: Op, bits: u128) -> u128 {
    let each_byte = |byte: u8| u128::from_le_bytes([byte; 16]);
    match op.info().immediate {
        Some(Immediate::Lane(count)) => bits % u128::from(count),
        // A shuffle that reads one operand only has forms of its own.
        Some(Immediate::Mask) => match bits >> 126 {
            0 => bits & each_byte(15),
            1 => bits & each_byte(15) | each_byte(16),
            _ => bits & each_byte(31),
        },
        None => 0,
    }
}
