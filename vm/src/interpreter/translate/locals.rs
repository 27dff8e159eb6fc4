//! Where a function's locals lie.

use std::ops::Range;

use wasmparser::FunctionBody;

use crate::interpreter::slots::{Kind, Slot};
use crate::module::{InvalidModule, Module, Signature};

/// Neighbouring locals of one kind.
struct Run {
    first: u32,
    count: u32,
    slot: Slot,
    kind: Kind,
}

/// The locals by runs, since a few bytes can declare thousands of them.
#[derive(Default)]
pub struct Locals(Vec<Run>);

impl Locals {
    pub fn read(module: &Module, signature: &Signature, body: &FunctionBody<'_>) -> Result<Self, InvalidModule> {
        let mut locals = Self::default();
        signature.params.iter().for_each(|&ty| locals.add(1, ty.into()));
        for declaration in body.get_locals_reader()? {
            let (count, ty) = declaration?;
            locals.add(count, module.val_type(ty).into());
        }
        Ok(locals)
    }

    pub fn get(&self, index: u32) -> (Slot, Kind) {
        let run = &self.0[self.0.partition_point(|run| run.first <= index) - 1];
        (run.slot.plus((index - run.first) * run.kind.words()), run.kind)
    }

    /// The slot after the last local.
    pub fn end(&self) -> Slot {
        self.0.last().map_or(Slot(0), |run| run.slot.plus(run.count * run.kind.words()))
    }

    /// The slots that hold managed references.
    pub fn managed(&self) -> impl Iterator<Item = Range<u32>> {
        self.0.iter().filter(|run| run.kind == Kind::Managed).map(|run| run.slot.0..run.slot.0 + run.count)
    }

    fn add(&mut self, count: u32, kind: Kind) {
        let slot = self.end();
        match self.0.last_mut() {
            Some(run) if run.kind == kind => run.count += count,
            last => {
                let first = last.map_or(0, |run| run.first + run.count);
                self.0.push(Run { first, count, slot, kind });
            }
        }
    }
}
