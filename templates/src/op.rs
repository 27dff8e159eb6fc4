//! Opcodes, as values and as types.

use wasmparser::{MemArg, Operator};

use crate::tables::{FORMS, INFO, TEXT};
use crate::{Arch, Form, OpInfo, Trap};

include!(concat!(env!("OUT_DIR"), "/op.rs"));

/// The arguments of an `eval`, each in the low bits of a cell. Unused bits and cells are ignored.
///
/// In order: the accessed bytes if the opcode reads memory, its [`params`](OpInfo::params), then its
/// [`immediate`](OpInfo::immediate).
pub type Arguments = [u128; 3];

/// An `eval` that machine code can call. It replaces the first argument by the result and returns 0, or returns the
/// number of a [`Trap`].
pub type Helper = extern "C" fn(&mut Arguments) -> u32;

/// An opcode with its immediates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The opcode.
    pub op: Op,
    /// The memory and offset of an access.
    pub memarg: Option<MemArg>,
    /// The lane or shuffle mask, or else 0.
    pub immediate: u128,
}

/// An opcode as a type, for code that is compiled once for each.
pub trait Opcode {
    /// The opcode as a value.
    const OP: Op;
    /// Its signature and properties.
    const INFO: OpInfo = *Self::OP.info();

    /// Its meaning. The result has zeros above its width.
    fn eval(arguments: Arguments) -> Result<u128, Trap>;
}

extern "C" fn helper<O: Opcode>(arguments: &mut Arguments) -> u32 {
    match O::eval(*arguments) {
        Ok(result) => {
            arguments[0] = result;
            0
        }
        Err(trap) => trap as u32,
    }
}

impl Op {
    /// The opcode with this name in the text format.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|op| op.name() == name)
    }

    /// Its name in the text format.
    pub fn name(self) -> &'static str {
        &TEXT[self.info().name.range()]
    }

    /// Its signature and properties.
    #[inline(always)]
    pub const fn info(self) -> &'static OpInfo {
        &INFO[self as usize]
    }

    /// Its snippets for `arch`, the best first. With none that suits, a compiler calls the [`helper`](Self::helper).
    #[inline]
    pub fn forms(self, arch: Arch) -> &'static [Form] {
        &FORMS[self.info().forms[arch as usize].range()]
    }

    /// Its monomorphic `eval`, for machine code to call.
    pub fn helper(self) -> Helper {
        macro_rules! select {
            ($($group:ident { $($name:ident)* })*) => {
                match self { $($(Self::$name => helper::<opcodes::$name>,)*)* }
            };
        }
        for_each_op!(select)
    }

    /// Its meaning, as [`Opcode::eval`].
    pub fn eval(self, mut arguments: Arguments) -> Result<u128, Trap> {
        let status = self.helper()(&mut arguments);
        Trap::ALL.into_iter().find(|&trap| trap as u32 == status).map_or(Ok(arguments[0]), Err)
    }
}
