//! Mimeo's opcode definitions, and the machine-code encoders generated from them.
//!
//! Each value or memory opcode is one block in `ops/`, which gives its meaning ([`Opcode::eval`]), its snippets for
//! each architecture ([`Op::forms`]) and its Cranelift lowering. The machine code that the compiler and the runtime
//! need for themselves is in `snippets/`, and becomes the functions under [`x86_64`] and [`aarch64`].
//!
//! This crate is a part of Mimeo, and its interface may change in any release.

#[macro_use]
mod op;
#[macro_use]
mod syntax;

mod cell;
pub mod coverage;
mod encoding;
#[cfg(feature = "cranelift")]
mod lower;
#[path = "../ops/mod.rs"]
mod ops;
mod semantics;
mod tables;

pub use encoding::{
    Access, AccessKind, AddressMode, Arch, Class, Code, Coding, Condition, FaultSite, Feature, Features, Form,
    Immediate, MaskPart, Number, OpInfo, Operand, Patch, Reg, Role, Shape, Short, Snippet, Source, Trap, slot,
};
#[cfg(feature = "cranelift")]
pub use lower::{Address, lower};
pub use named::{aarch64, x86_64};
pub use op::{Arguments, Helper, Instruction, Op, Opcode, opcodes};

#[allow(clippy::all, reason = "generated")]
mod named {
    include!(concat!(env!("OUT_DIR"), "/snippets.rs"));
}
