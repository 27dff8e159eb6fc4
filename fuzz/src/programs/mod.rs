//! Generates valid programs that end, and that favour what breaks a one-pass compiler.
//!
//! A program's functions call only later ones, and each loop counts down a local of its own. Operations that can trap
//! are guarded unless the program takes a risk. Whatever is computed reaches a result, a global or a memory.

mod calls;
mod continuations;
mod control;
mod exceptions;
mod function;
mod genome;
mod kernels;
mod memory;
mod objects;
mod prelude;
mod types;
mod values;

use mimeo::Tier;

use self::function::{Callee, Traits, Writer};
pub use self::genome::Genome;
use self::genome::Tape;
use crate::case::Source;
use crate::numbers::Number;
use crate::{Call, Case, Finding, Mode, Outcome, Rules, hold_to, observe};

/// What is worth knowing of a program on which all modes agree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// Whether every call returned.
    pub ran_to_the_end: bool,
    /// Whether some run went from a baseline loop into optimized code.
    pub entered_a_loop: bool,
    /// Whether its own memory lay at the low address in some run.
    pub had_low_memory: bool,
    /// Whether some mode took code from where it was stored.
    pub loaded_code: bool,
    /// Whether a suspended call went on in another thread, or in another store.
    pub moved: bool,
    /// How many of its modes had optimized code that was all from the optimizer's own back end.
    pub own_back_end_modes: u32,
}

/// A generated program.
pub struct Program {
    /// Its module and calls.
    pub case: Case,
    /// The modes to compare with the interpreter.
    pub modes: Vec<Mode>,
}

impl Program {
    /// The program that a genome stands for.
    pub fn new(genome: &Genome) -> Self {
        Self::generate(genome, true)
    }

    /// The same with only what the standard fixes, so that another engine must give the same results.
    pub fn standard(genome: &Genome) -> Self {
        Self::generate(genome, false)
    }

    fn generate(genome: &Genome, extensions: bool) -> Self {
        let mut tape = Tape(&genome.groups[0][0]);
        // The small amounts run out in the middle of a call.
        let fuel = tape.pick(&[None, None, None, None, None, Some(1 << 40), Some(1 << 40), Some(1500)]);
        let rules = Rules { deterministic: tape.one_in(4), fuel };
        let rules = if extensions { rules } else { Rules::default() };
        let traits = Traits::new(&mut tape, rules.deterministic, extensions);
        let modes = Mode::all(u32::from(tape.seed()) << 16 | u32::from(tape.seed()));

        let (mut callees, mut code): (Vec<Callee>, _) = (Vec::new(), String::new());
        for (index, tapes) in genome.groups[1..].iter().enumerate().rev() {
            let (callee, text) = Writer::function(index, tapes, traits, &callees);
            if traits.continuations {
                code.insert_str(0, &continuations::drivers(&callee));
            }
            callees.push(callee);
            code.insert_str(0, &text);
        }
        if code.contains("$functions") {
            let names: String = callees.iter().map(|callee| format!(" ${}", callee.name)).collect();
            code += &format!("\n  (table $functions funcref (elem{names}))");
        }
        let text = format!("(module{}{code})", prelude::used_by(&code));
        let library = text.contains("\"library\"").then(|| library(tape.one_in(3)));

        let mut calls = Vec::new();
        for _ in 0..=tape.below(4) {
            calls.extend(callees.iter().rev().filter_map(|callee| call_of(callee, tape.seed())));
        }
        Self { case: Case { library, module: Source::from_text(text), calls, rules, may_exhaust: false }, modes }
    }

    /// Holds each of its modes to the interpreter.
    pub fn check(&self) -> Result<Summary, Finding> {
        let interpreter = Mode::of(Tier::Interpreter);
        let expected = observe(&self.case, interpreter);
        if let Some(Outcome::Failed(error)) =
            expected.steps.iter().map(|step| &step.outcome).find(|it| matches!(it, Outcome::Failed(_)))
        {
            return Err(Finding::new(&self.case, interpreter, &expected, error));
        }
        let mut summary = Summary { ran_to_the_end: expected.ran_to_the_end(), ..Summary::default() };
        for &mode in &self.modes {
            let trace = hold_to(&expected, &self.case, mode)?;
            summary.entered_a_loop |= trace.loop_entries > 0;
            summary.loaded_code |= trace.functions_loaded > 0;
            summary.own_back_end_modes += u32::from(trace.has_only_own_back_end);
            summary.moved |= trace.moves > 0;
            summary.had_low_memory |= trace.has_low_memory;
        }
        Ok(summary)
    }
}

/// The first instance whose memory 0 is a 32-bit one gets the low address. Mostly that is left to the program.
fn library(takes_low_address: bool) -> Source {
    let first_memory = if takes_low_address { "" } else { "(memory i64 0)" };
    Source::from_text(include_str!("library.wat").replace("(memory $own", &format!("{first_memory} (memory $own")))
}

fn call_of(callee: &Callee, seed: u16) -> Option<Call> {
    let number = |index: u16| Number::from_seed(seed.wrapping_mul(2 * index + 1));
    let arguments = callee.params.iter().zip(0..).map(|(ty, index)| Some(number(index).value(ty.shape()?)));
    Some(Call {
        name: callee.name.clone(),
        arguments: arguments.collect::<Option<_>>().filter(|_| callee.is_exported)?,
    })
}
