//! The data that the generator writes, with the code that turns it into machine code.
//!
//! The generator compiles this folder too, so what it checks against dynasm is what runs in the product. Nothing here
//! holds a pointer: the tables need no relocation when a process starts.

mod code;
mod form;
mod info;
mod machine;
mod number;
mod snippet;

pub use code::Code;
pub use form::{AddressMode, Form, MaskPart, Operand, Role, slot};
pub use info::{Access, AccessKind, Immediate, OpInfo, Shape, Trap};
pub use machine::{Arch, Class, Condition, Feature, Features, Reg};
pub use number::{Coding, Number};
pub use snippet::{FaultSite, Field, MaskTables, Patch, Pools, Short, Snippet, Source, Span};
