//! A translated function.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use mimeo_module::{ModuleOffset, TagIndex, indices};
use smallvec::SmallVec;

use super::general::{General, Shared};
use super::instr::Instr;
use super::operation::Operation;
use super::slots::Slot;
use super::switching::TransferSite;

indices! {
    /// An instruction's position in its function.
    Pc;
    /// A place that jumps and handlers lead to.
    Label;
    /// A link in a chain of operands that hold managed references.
    RootId;
    /// A `try` or a `try_table`.
    ScopeId;
}

#[derive(Default)]
pub struct Function {
    pub instrs: Vec<Instr>,
    pub param_words: u32,
    /// The words after the parameters that start as zero.
    pub zeroed_words: u32,
    pub frame_words: u32,
    pub generals: Vec<General>,
    pub shared_accesses: Vec<General<Shared>>,
    pub operations: Vec<Operation>,
    pub transfers: Vec<TransferSite>,
    /// For each instruction, the opcode that it came from.
    pub offsets: Vec<ModuleOffset>,
    pub labels: PrimaryMap<Label, Pc>,
    /// In the order of their instructions. One with no operand roots and no handlers is left out.
    pub sites: Vec<Site>,
    pub managed_locals: Vec<Range<u32>>,
    /// Present in a suspendable engine.
    pub locals: Option<Box<super::translate::Locals>>,
    pub roots: PrimaryMap<RootId, Root>,
    pub scopes: PrimaryMap<ScopeId, Scope>,
}

/// An instruction during which objects may move or an exception may arrive.
pub struct Site {
    /// The instruction after it, where its frame waits.
    pub resume: Pc,
    pub roots: Option<RootId>,
    pub scope: Option<ScopeId>,
}

/// An operand that holds a managed reference. Sites share the chains, which keeps their size linear.
pub struct Root {
    pub slot: Slot,
    pub below: Option<RootId>,
}

pub struct Scope {
    pub handlers: SmallVec<[Handler; 1]>,
    /// Where an exception goes that none of them takes.
    pub outer: Option<ScopeId>,
}

#[derive(Clone, Copy)]
pub struct Handler {
    /// Absent for a handler that takes every exception, and none of its payload.
    pub tag: Option<TagIndex>,
    pub payload: Slot,
    /// Where the exception itself goes, if it is wanted.
    pub exception: Option<Slot>,
    pub target: Label,
}

impl Function {
    /// The opcode that a frame has reached when `resume` is its next instruction.
    pub fn offset_before(&self, resume: Pc) -> ModuleOffset {
        self.offsets[resume.0.saturating_sub(1) as usize]
    }

    /// The slots that hold managed references in a frame that waits at `resume`.
    pub fn roots_at(&self, resume: Pc) -> impl Iterator<Item = Slot> {
        let top = self.site(resume).and_then(|site| site.roots);
        let operands = std::iter::successors(top, |&id| self.roots[id].below).map(|id| self.roots[id].slot);
        self.managed_locals.iter().cloned().flatten().map(Slot).chain(operands)
    }

    /// The handlers of a frame that waits at `resume`, in the order in which they are tried.
    pub fn handlers_at(&self, resume: Pc) -> impl Iterator<Item = &Handler> {
        let innermost = self.site(resume).and_then(|site| site.scope);
        std::iter::successors(innermost, |&id| self.scopes[id].outer).flat_map(|id| &self.scopes[id].handlers)
    }

    fn site(&self, resume: Pc) -> Option<&Site> {
        self.sites.binary_search_by_key(&resume, |site| site.resume).ok().map(|index| &self.sites[index])
    }
}
