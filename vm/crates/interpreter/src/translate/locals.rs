//! Where a function's locals lie: each in a slot of its own, or if there are many, in slots that they take in turn.

use std::collections::BTreeSet;
use std::ops::Range;

use mimeo_module::{InvalidModule, Module, ModuleOffset, Signature};
use wasmparser::FunctionBody;

use super::lifetimes::{Flow, Lifetime, Mention};
use crate::slots::{Kind, Slot, words_of};

/// Declared locals that take no more words than this keep slots of their own.
const FEW_WORDS: u32 = 64;

/// Neighbouring locals of one kind.
struct Run {
    first: u32,
    count: u32,
    slot: Slot,
    kind: Kind,
}

/// A slot that has to be cleared before an instruction.
#[derive(Clone, Copy)]
pub struct Clearing {
    pub at: ModuleOffset,
    pub slot: Slot,
    pub kind: Kind,
}

#[derive(Default)]
pub struct Locals {
    /// By runs, since a few bytes can declare thousands of them.
    runs: Vec<Run>,
    /// Where slots are shared, the one for each instruction that names a declared local, in order.
    shared: Vec<(ModuleOffset, Slot)>,
    /// The last comes first.
    pub clearings: Vec<Clearing>,
    /// The slots that hold managed references.
    pub managed: Vec<Range<u32>>,
    /// A slot that always holds zero.
    pub zero: Slot,
    /// The words after the parameters that start as zero.
    pub zeroed_words: u32,
    /// The slot after all of these.
    pub end: Slot,
}

impl Locals {
    pub fn read(
        module: &Module,
        signature: &Signature,
        body: &FunctionBody<'_>,
        may_share: bool,
    ) -> Result<Self, InvalidModule> {
        let mut locals = Self::default();
        signature.params.iter().for_each(|&ty| locals.add(1, ty.into()));
        let (first_declared, mut managed) = (Slot(words_of(&signature.params)), locals.managed_runs());
        for declaration in body.get_locals_reader()? {
            let (count, ty) = declaration?;
            locals.add(count, module.val_type(ty).into());
        }
        if locals.end.0 - first_declared.0 <= FEW_WORDS || !may_share {
            (managed, locals.zero, locals.end) = (locals.managed_runs(), locals.end, locals.end.plus(1));
            locals.zeroed_words = locals.end.0 - first_declared.0;
        } else {
            let (flow, mentions) = Flow::read(body, signature.params.len() as u32)?;
            managed.push(locals.share_slots(flow, mentions, first_declared));
        }
        Ok(Self { managed, ..locals })
    }

    /// The local that the instruction at `at` names by `index`.
    pub fn get(&self, index: u32, at: ModuleOffset) -> (Slot, Kind) {
        let run = self.run_of(index);
        match self.shared.binary_search_by_key(&at, |&(at, _)| at) {
            Ok(found) => (self.shared[found].1, run.kind),
            Err(_) => (run.slot.plus((index - run.first) * run.kind.words()), run.kind),
        }
    }

    fn run_of(&self, index: u32) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.first <= index) - 1]
    }

    fn managed_runs(&self) -> Vec<Range<u32>> {
        self.runs.iter().filter(|run| run.kind == Kind::Managed).map(|run| run.slot.0..run.slot.0 + run.count).collect()
    }

    fn add(&mut self, count: u32, kind: Kind) {
        match self.runs.last_mut() {
            Some(run) if run.kind == kind => run.count += count,
            last => {
                let first = last.map_or(0, |run| run.first + run.count);
                self.runs.push(Run { first, count, slot: self.end, kind });
            }
        }
        self.end = self.end.plus(count * kind.words());
    }

    /// Lays out a zero of any kind from `first` on, then the references, which it returns, then the other values.
    fn share_slots(&mut self, mut flow: Flow, mut mentions: Vec<Mention>, first: Slot) -> Range<u32> {
        (self.zero, self.end) = (first, first.plus(Kind::Vector.words()));
        mentions.sort_by_key(|mention| mention.local);
        let mut lifetimes = Vec::new();
        for mut mentions in mentions.chunk_by(|left, right| left.local == right.local) {
            if mentions.iter().all(|mention| !mention.is_write) {
                self.shared.extend(mentions.iter().map(|mention| (mention.at, self.zero)));
                continue;
            }
            let kind = self.run_of(mentions[0].local).kind;
            for lifetime in flow.lifetimes(mentions) {
                let (inside, later) = mentions.split_at(mentions.partition_point(|mention| mention.at <= lifetime.end));
                lifetimes.push((kind, lifetime, inside));
                mentions = later;
            }
        }
        lifetimes.sort_by_key(|(_, lifetime, _)| lifetime.start);

        // The collector reads every slot for references, so those have to start as zero.
        let first_managed = self.end.0;
        self.place(Kind::Managed, &lifetimes);
        let managed = first_managed..self.end.0;
        self.zeroed_words = self.end.0 - first.0;
        self.place(Kind::Scalar, &lifetimes);
        self.place(Kind::Vector, &lifetimes);
        self.shared.sort_unstable_by_key(|&(at, _)| at);
        self.clearings.sort_by_key(|clearing| std::cmp::Reverse(clearing.at));
        managed
    }

    /// Gives slots to the lifetimes of one kind, which are in the order of their starts.
    fn place(&mut self, kind: Kind, lifetimes: &[(Kind, Lifetime, &[Mention])]) {
        let mut taken_until = BTreeSet::<(ModuleOffset, u32)>::new();
        for &(_, lifetime, mentions) in lifetimes.iter().filter(|lifetime| lifetime.0 == kind) {
            let slot = match taken_until.first() {
                Some(&(end, slot)) if end < lifetime.start => {
                    taken_until.pop_first();
                    Slot(slot)
                }
                _ => {
                    let slot = self.end;
                    self.end = slot.plus(kind.words());
                    slot
                }
            };
            taken_until.insert((lifetime.end, slot.0));
            self.shared.extend(mentions.iter().map(|mention| (mention.at, slot)));
            self.clearings.extend(lifetime.needs_zero.then_some(Clearing { at: lifetime.start, slot, kind }));
        }
    }
}
