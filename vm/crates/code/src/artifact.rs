//! One version of a function's code. Nothing in it depends on the process that has made it.

use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use serde::{Deserialize, Serialize};

use crate::Relocation;
use crate::tables::{CodeOffset, Position, SideTables};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    pub func: DefinedFuncIndex,
    pub kind: CodeKind,
    /// The code before relocation.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub tables: SideTables,
    /// Where each part came from, if a listing has asked. In order of address, and each applies up to the next.
    #[serde(skip)]
    pub marks: Vec<(CodeOffset, Mark)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CodeKind {
    /// Baseline code that counts its work, from which tiering learns what is hot.
    Counting,
    /// The same code in the same frame, which also counts its branches and the targets of its indirect calls.
    Profiling,
    Baseline,
    Optimized,
    /// Optimized code that starts at the header of the loop whose opcode is at this offset.
    ///
    /// Its one argument points to 16-byte cells: every local, then the operand stack from the bottom. It reads them
    /// all before any call. Fuel has been stored but not tested, and the call's depth has been counted.
    LoopEntry(ModuleOffset),
    /// Baseline code that takes up a suspended frame, at any of its polls and calls. It takes no arguments.
    Resumption,
}

impl CodeKind {
    pub fn is_baseline(self) -> bool {
        matches!(self, Self::Counting | Self::Profiling | Self::Baseline | Self::Resumption)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Counting | Self::Profiling | Self::Baseline => "baseline",
            Self::Optimized => "optimized",
            Self::LoopEntry(_) => "optimized loop",
            Self::Resumption => "resumed baseline",
        }
    }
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

impl Mark {
    /// In debuggable code, a return instruction, at which the frame is gone.
    pub const RETURN: Self = Self::Section("return");
}
