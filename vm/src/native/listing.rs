//! A function's code for any architecture, with where each part came from. It is shown, and never installed.

use super::tables::{CodeOffset, Position, SideTables};
use super::{Relocation, Stub};
use crate::module::DefinedFuncIndex;

pub struct Listing {
    /// The code before relocation.
    pub code: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub tables: SideTables,
    /// In order of address. Each applies up to the next.
    pub marks: Vec<(CodeOffset, Mark)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The code of an opcode, if it has any.
    Opcode(Position),
    /// The code of an opcode that was copied from one of its snippets.
    Template(Position),
    /// The code of an opcode that calls its helper.
    Helper(Position),
    /// Code that belongs to no one opcode, such as the prologue.
    Section(&'static str),
    /// Constants or a jump table.
    Data,
}

/// What lies at an address in a module's reservation.
pub enum Symbol {
    StubCell(Stub),
    Slot(DefinedFuncIndex),
    TypeIds,
    Counter(DefinedFuncIndex),
    CallProfile,
    Code(DefinedFuncIndex),
}
