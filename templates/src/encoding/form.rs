//! One way to compile an opcode: a snippet, with what it asks of the register allocator.

use super::{Class, Condition, Features, Number, Reg, Snippet, Span};

/// Where each operand of a form goes in the arguments of [`Snippet::emit`](super::Snippet).
///
/// The places are the same for all forms, so that a compiler can use a simple one without reading its operands.
pub mod slot {
    /// The register of the result, also where it overwrites an input.
    pub const RESULT: u8 = 0;
    /// The registers of the inputs. The first is the base of an address.
    pub const INPUTS: [u8; 3] = [1, 2, 4];
    /// The index register of an address.
    pub const INDEX: u8 = 3;
    /// The register of the first temporary or constant; the others follow.
    pub const TEMPORARIES: u8 = 5;
    /// How many registers a snippet can have.
    pub const REGISTERS: usize = 16;

    /// The number for an immediate operand or a lane.
    pub const IMMEDIATE: u8 = 0;
    /// The number for the displacement of an address or a frame slot.
    pub const DISPLACEMENT: u8 = 1;
}

/// A snippet for an opcode. A compiler takes the first form that suits the processor and the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The machine code.
    pub snippet: Snippet,
    /// What the processor must have.
    pub features: Features,
    /// If set, the result is not in a register: it is 1 when the flags meet this condition.
    pub condition: Option<Condition>,
    pub(crate) operands: Span,
    pub(crate) faults: Span,
    pub(crate) text: Span,
}

/// A named hole of a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// What the snippet does with it.
    pub role: Role,
    /// The class of its register.
    pub class: Class,
    /// The one register that it must be in.
    pub fixed: Option<Reg>,
    /// Which of the opcode's operands it is. An address is the first.
    pub input: Option<u8>,
    /// Its index among the snippet's registers or numbers.
    pub slot: u8,
    pub(crate) name: Span,
}

/// What a snippet does with an operand.
///
/// An `i32` has zeros in the upper half of its register, on entry to a snippet and on leaving it. A register that is
/// written differs from that of every other operand, [`Role::Out`] excepted. Any snippet may change the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// `reg`: an input that is left as it is. Two of them may share a register.
    Input,
    /// `clobber`: an input that is destroyed.
    Clobber,
    /// `inout`: an input that becomes the result.
    Inout,
    /// `reuse`: as `inout`, but the form suits only when the input need not be copied first.
    Reuse,
    /// `out`: the result, written after the last read of any input, whose register it may share.
    Out,
    /// `fresh`: the result, written at any time.
    Fresh,
    /// `temp` or `ftemp`: a register for the snippet's own use.
    Temporary,
    /// `constant(bits)`: a vector temporary that starts with this value.
    Constant(u128),
    /// `left_mask` or `right_mask`: a vector temporary that starts with the lanes of a shuffle.
    ShuffleMask(MaskPart),
    /// `imm8`, `uimm(12)` and the like: an input that is a constant of this domain.
    Literal(Number),
    /// `lane`: the opcode's lane index.
    LaneIndex(Number),
    /// `slot`: an input that is read from the frame, at a displacement of this domain from the frame pointer.
    FrameSlot(Number),
    /// `mem` or `ptr`: the address that the opcode accesses. Its registers are left as they are.
    Address(AddressMode),
}

/// Which operand of a shuffle a mask selects from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MaskPart {
    /// The first: indices into it, and 0x80 for the lanes of the second.
    Left,
    /// The second: indices into it, and 0x80 for the lanes of the first.
    Right,
}

impl MaskPart {
    /// This part of the shuffle `mask`.
    pub fn of(self, mask: u128) -> u128 {
        u128::from_le_bytes(mask.to_le_bytes().map(|index| match (self, index < 16) {
            (Self::Left, true) => index,
            (Self::Right, false) => index - 16,
            _ => 0x80,
        }))
    }
}

/// How a snippet computes an address: base, plus index if it has one, plus displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressMode {
    /// Whether there is an index register. On x86_64, `rsp` there stands for none.
    pub indexed: bool,
    /// The displacements that fit.
    pub displacement: Number,
}
