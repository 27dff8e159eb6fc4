//! The frame of one generated function: its signature, its locals and its statements.

use std::collections::BTreeSet;

use super::genome::Tape;
use super::types::{Ty, clause};

/// Roughly the most opcodes that one call may run.
const MOST_COST: u64 = 30_000;
/// How deeply expressions and statements nest.
const MOST_DEPTH: u32 = 6;

/// What a whole program may use. Leaving things out lets the rest meet more often.
#[derive(Clone, Copy)]
pub struct Traits {
    pub deterministic: bool,
    /// Relaxed opcodes, whose results differ between engines, the older encoding of exceptions, and later proposals.
    pub extensions: bool,
    pub takes_risks: bool,
    pub references: bool,
    pub exceptions: bool,
    pub imports: bool,
    pub continuations: bool,
    pub memories: &'static [&'static str],
}

impl Traits {
    pub fn new(tape: &mut Tape<'_>, deterministic: bool, extensions: bool) -> Self {
        const MEMORIES: [&[&str]; 6] = [
            &["$memory"],
            &["$memory"],
            &["$memory", "$second_memory"],
            &["$wide_memory"],
            &["$memory", "$wide_memory"],
            &["$foreign_memory", "$memory"],
        ];
        let [takes_risks, references, exceptions, imports] = [2, 2, 2, 3].map(|odds| tape.one_in(odds));
        let has_small_pages = extensions && tape.one_in(6);
        let memories = if has_small_pages { &["$byte_memory", "$memory"] } else { tape.pick(&MEMORIES) };
        let continuations = extensions && tape.one_in(4);
        Self { deterministic, extensions, takes_risks, references, exceptions, imports, continuations, memories }
    }
}

/// A function that has been written.
#[derive(Clone)]
pub struct Callee {
    pub name: String,
    pub params: Vec<Ty>,
    pub results: Vec<Ty>,
    pub is_exported: bool,
    pub cost: u64,
    /// Whether an exception is meant to leave it.
    pub throws: bool,
}

/// A construct that the code being written lies in.
#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub carried: Vec<Ty>,
    /// The counter of a loop, which every branch to it must decrement.
    pub counter: Option<String>,
    /// Whether this is a `catch` of the older encoding, which `rethrow` can name.
    pub is_catch: bool,
}

pub struct Writer<'a> {
    pub tape: Tape<'a>,
    pub traits: Traits,
    pub callees: &'a [Callee],
    pub own: Callee,
    pub labels: Vec<Label>,
    /// How often the code being written may run in one call.
    pub repeats: u64,
    /// How many enclosing handlers take every exception.
    pub protection: u32,
    code: String,
    /// How many locals of each type there are to choose from.
    locals_per_type: usize,
    locals: BTreeSet<(Ty, usize)>,
    scratch: BTreeSet<(String, Ty)>,
    names: u32,
    depth: u32,
}

impl<'a> Writer<'a> {
    /// Writes a function from its tapes: one for the signature, one for the results, and one for each statement.
    pub fn function(index: usize, tapes: &'a [Vec<u8>], traits: Traits, callees: &'a [Callee]) -> (Callee, String) {
        let tape = |index: usize| Tape(tapes.get(index).map_or(&[], Vec::as_slice));
        let own = Callee {
            name: format!("f{index}"),
            params: vec![],
            results: vec![],
            is_exported: false,
            cost: 0,
            throws: false,
        };
        let mut writer = Self {
            tape: tape(0),
            traits,
            callees,
            own,
            labels: Vec::new(),
            repeats: 1,
            protection: 0,
            code: String::new(),
            locals_per_type: 1,
            locals: BTreeSet::new(),
            scratch: BTreeSet::new(),
            names: 0,
            depth: 0,
        };
        writer.choose_signature(index == 0);
        let (uninitialized, is_one_loop) = (writer.tape.seed(), writer.tape.one_in(3));
        let fails_to_leave = (writer.risks() && writer.tape.one_in(2)).then(|| writer.tape.below(3));
        let statements = |writer: &mut Self| {
            for bytes in tapes.iter().skip(2).filter(|bytes| !bytes.is_empty()) {
                writer.tape = Tape(bytes);
                while !writer.tape.0.is_empty() {
                    writer.statement();
                }
            }
        };
        if is_one_loop {
            writer.counted_loop(24, &[], &[], statements)
        } else {
            statements(&mut writer)
        }
        writer
            .locals
            .clone()
            .into_iter()
            .for_each(|(ty, index)| writer.line(format!("(call $see_{0} (local.get ${0}_{index}))", ty.name())));
        writer.tape = tape(1);
        match fails_to_leave {
            Some(way) => writer.failing_tail_call(way),
            None => writer.ending(),
        }
        let text = writer.text(uninitialized);
        (writer.own, text)
    }

    fn choose_signature(&mut self, is_entry: bool) {
        self.locals_per_type = self.tape.pick(&[1, 2, 3, 3, 5, 12]);
        let references = self.traits.references;
        self.traits.references = references && !is_entry;
        self.own.params = self.types(&[0, 1, 2, 3, 4, 7, 10, 22]);
        // A function can end in a tail call only to one with the same results.
        self.own.results = match self.callees.last() {
            Some(callee) if self.tape.one_in(3) && (callee.is_exported || !is_entry) => callee.results.clone(),
            _ if self.tape.one_in(4) => vec![Ty::I32],
            _ => self.types(&[0, 1, 1, 2, 3, 5, 12]),
        };
        self.traits.references = references;
        self.own.throws = self.traits.exceptions && !is_entry && self.tape.one_in(2);
        self.own.is_exported =
            !self.own.throws && self.own.params.iter().chain(&self.own.results).all(|ty| ty.shape().is_some());
    }

    /// The whole function. Its parameters are the first locals of their types, and the other locals get first values.
    fn text(&self, uninitialized: u16) -> String {
        let Callee { name, params, results, is_exported, .. } = &self.own;
        let mut text = format!("\n  (func ${name}");
        text.extend((*is_exported && !self.traits.continuations).then(|| format!(" (export {name:?})")));
        let mut locals = self.locals.clone();
        for (position, &ty) in params.iter().enumerate() {
            let index = params[..position].iter().filter(|&&earlier| earlier == ty).count();
            text += &format!(" (param ${}_{index} {ty})", ty.name());
            locals.remove(&(ty, index));
        }
        text += &clause("result", results);
        let names = locals.iter().map(|&(ty, index)| (format!("${}_{index}", ty.name()), ty));
        text.extend(names.chain(self.scratch.iter().cloned()).map(|(name, ty)| format!("\n    (local {name} {ty})")));
        for (ty, index) in locals {
            let value = match ty.shape() {
                Some(_) if uninitialized >> index & 1 == 0 => continue,
                Some(shape) => crate::numbers::Number::from_seed(index as u16 * 41 + 7).value(shape).to_string(),
                None => format!("(global.get $global_{})", ty.name()),
            };
            text += &format!("\n    (local.set ${}_{index} {value})", ty.name());
        }
        text + &self.code + ")"
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.own.cost += self.repeats;
        self.code.push_str("\n    ");
        self.code.extend(self.labels.iter().map(|_| "  ").chain([line.as_ref()]));
    }

    /// Whether the function can afford this much more work each time that it gets here.
    pub fn affords(&self, cost: u64) -> bool {
        self.own.cost + self.repeats * cost <= MOST_COST
    }

    /// Whether to leave out a guard, so that the next operation may trap.
    pub fn risks(&mut self) -> bool {
        self.traits.takes_risks && self.tape.one_in(24)
    }

    /// Runs `write` one level down. Gives false, with nothing written, at the deepest level.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> bool {
        if self.depth >= MOST_DEPTH {
            return false;
        }
        self.depth += 1;
        write(self);
        self.depth -= 1;
        true
    }

    /// Whether to stop at a leaf, which grows more likely with depth.
    pub fn wants_leaf(&mut self) -> bool {
        self.tape.below(MOST_DEPTH as usize + 3) <= self.depth as usize
    }

    pub fn ty(&mut self) -> Ty {
        if self.traits.references && self.tape.one_in(3) {
            Ty::reference(&mut self.tape)
        } else {
            Ty::number(&mut self.tape)
        }
    }

    /// As many types as one of `counts` says.
    pub fn types(&mut self, counts: &[usize]) -> Vec<Ty> {
        (0..self.tape.pick(counts)).map(|_| self.ty()).collect()
    }

    pub fn local(&mut self, ty: Ty) -> String {
        let params = self.own.params.iter().filter(|&&param| param == ty).count();
        let index = self.tape.below(self.locals_per_type.max(params).min(16));
        self.locals.insert((ty, index));
        format!("${}_{index}", ty.name())
    }

    /// A local that only the writer's own sequences use.
    pub fn scratch(&mut self, name: String, ty: Ty) -> String {
        self.scratch.insert((name.clone(), ty));
        name
    }

    pub fn fresh_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("${stem}{}", self.names)
    }

    pub fn statement(&mut self) {
        self.nested(|writer| match writer.tape.below(20) {
            0..=5 => {
                let ty = writer.ty();
                writer.value(ty);
                writer.consume(&[ty]);
            }
            6 | 7 => writer.store(),
            8 => writer.bulk_memory(),
            9 | 10 => writer.branch(),
            11..=13 => {
                let results = writer.types(&[0, 0, 1, 2, 4]);
                writer.construct(&results);
                writer.consume(&results);
            }
            14 => writer.crowd(),
            15 | 16 => writer.call_statement(),
            17 => writer.retarget(),
            18 if writer.traits.exceptions => writer.throw(),
            _ if writer.traits.references => writer.mutate_object(),
            _ => writer.crowd(),
        });
    }

    pub fn statements(&mut self) {
        (0..self.tape.below(4)).for_each(|_| self.statement());
    }
}
