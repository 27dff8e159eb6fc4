//! The operand stack during translation.
//!
//! Each operand has a home in the frame, fixed by its height. A constant or a local is not copied there until something
//! needs it to be, which is called settling it; most are used where they are.

use super::Translator;
use super::locals::Clearing;
use crate::function::{Root, RootId};
use crate::instr::{Action, Instr};
use crate::slots::{Kind, Slot};

/// At most this many operands at the top are unsettled, so that looking through them takes constant time.
const MOST_UNSETTLED: usize = 12;

/// Where an operand's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Home,
    Local(Slot),
    Constant(u64),
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub kind: Kind,
    pub source: Source,
    pub home: Slot,
    /// The homes of the managed references from this operand down.
    roots: Option<RootId>,
}

impl Translator<'_> {
    /// The home of the operand at `height`, or of the next one to be pushed.
    pub(super) fn home_at(&self, height: usize) -> Slot {
        self.operands[..height].last().map_or(self.locals.end, |below| below.home.plus(below.kind.words()))
    }

    pub(super) fn push(&mut self, kind: Kind, source: Source) {
        let (home, mut roots) = (self.home_at(self.operands.len()), self.operands.last().and_then(|below| below.roots));
        if kind == Kind::Managed {
            roots = Some(self.function.roots.push(Root { slot: home, below: roots }));
        }
        self.function.frame_words = self.function.frame_words.max(home.0 + kind.words());
        self.operands.push(Operand { kind, source, home, roots });
        if self.operands.len() - self.settled > MOST_UNSETTLED {
            self.settle(self.settled);
            self.settled += 1;
        }
    }

    /// Pushes an operand that an instruction is about to write.
    pub(super) fn push_home(&mut self, kind: Kind) -> Slot {
        let home = self.home_at(self.operands.len());
        self.push(kind, Source::Home);
        home
    }

    pub(super) fn top(&self) -> Operand {
        *self.operands.last().expect("validation has checked the stack")
    }

    pub(super) fn pop(&mut self) -> Operand {
        let operand = self.top();
        self.truncate(self.operands.len() - 1);
        operand
    }

    pub(super) fn truncate(&mut self, height: usize) {
        self.operands.truncate(height);
        self.settled = self.settled.min(height);
    }

    /// A slot that holds the operand.
    pub(super) fn slot_of(&mut self, operand: Operand) -> Slot {
        match operand.source {
            Source::Home => operand.home,
            Source::Local(slot) => slot,
            Source::Constant(0) => self.locals.zero,
            Source::Constant(bits) => {
                self.set_constant(operand.home, bits);
                operand.home
            }
        }
    }

    pub(super) fn pop_slot(&mut self) -> Slot {
        let operand = self.pop();
        self.slot_of(operand)
    }

    pub(super) fn peek_slot(&mut self) -> Slot {
        self.slot_of(self.top())
    }

    /// Puts the top `count` operands side by side in their homes, and gives the first of those.
    pub(super) fn settle_top(&mut self, count: usize) -> Slot {
        let first = self.operands.len() - count;
        (first.max(self.settled)..self.operands.len()).for_each(|height| self.settle(height));
        self.home_at(first)
    }

    pub(super) fn pop_settled(&mut self, count: usize) -> Slot {
        let first = self.settle_top(count);
        self.truncate(self.operands.len() - count);
        first
    }

    pub(super) fn settle_all(&mut self) {
        self.settle_top(self.operands.len());
        self.settled = self.operands.len();
    }

    /// Puts every managed reference in its home, and gives the chain of those.
    pub(super) fn settle_roots(&mut self) -> Option<RootId> {
        self.settle_where(|operand| operand.kind == Kind::Managed);
        self.operands.last()?.roots
    }

    /// Writes the operand to `target`.
    pub(super) fn copy_operand(&mut self, target: Slot, operand: Operand) {
        match operand.source {
            Source::Home => self.copy_words(target, operand.home, operand.kind.words()),
            Source::Local(slot) => self.copy_words(target, slot, operand.kind.words()),
            Source::Constant(bits) => self.set_constant(target, bits),
        }
    }

    pub(super) fn copy_words(&mut self, target: Slot, source: Slot, words: u32) {
        if target != source && words > 0 {
            self.emit(Instr::new(if words == 1 { Action::Copy } else { Action::CopyWords }, target.0, source.0, words));
        }
    }

    pub(super) fn set_constant(&mut self, target: Slot, bits: u64) {
        self.emit(Instr::new(Action::Const, target.0, bits as u32, (bits >> 32) as u32));
    }

    /// The instruction that has just computed an operand, if nothing has come after it.
    pub(super) fn producer(&mut self, operand: Operand) -> Option<&mut Instr> {
        let instr = &mut self.function.instrs[self.fresh_result?.0 as usize];
        (operand.source == Source::Home && instr.a == operand.home.0).then_some(instr)
    }

    pub(super) fn local_get(&mut self, index: u32) {
        let (slot, kind) = self.locals.get(index, self.offset);
        self.push(kind, Source::Local(slot));
    }

    pub(super) fn local_set(&mut self, index: u32) {
        let (local, value) = (self.locals.get(index, self.offset).0, self.pop());
        // Earlier reads of the local must keep its old value.
        self.settle_where(|operand| operand.source == Source::Local(local));
        match self.producer(value) {
            Some(instr) => instr.a = local.0,
            None => self.copy_operand(local, value),
        }
        self.fresh_result = None;
    }

    /// Clears the shared slots of the locals whose first values are needed from the current opcode on.
    pub(super) fn clear_locals(&mut self) {
        while let Some(Clearing { at, slot, kind }) = self.locals.clearings.pop_if(|next| next.at <= self.offset) {
            if at == self.offset && self.dead_depth.is_none() {
                self.settle_where(|operand| operand.source == Source::Local(slot));
                (0..kind.words()).for_each(|word| self.set_constant(slot.plus(word), 0));
            }
        }
    }

    fn settle_where(&mut self, wanted: impl Fn(&Operand) -> bool) {
        for height in self.settled..self.operands.len() {
            if wanted(&self.operands[height]) {
                self.settle(height);
            }
        }
    }

    fn settle(&mut self, height: usize) {
        let operand = self.operands[height];
        self.copy_operand(operand.home, operand);
        self.operands[height].source = Source::Home;
    }
}
