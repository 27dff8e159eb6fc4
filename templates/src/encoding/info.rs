//! What is known about an opcode apart from its meaning.

use super::{Class, Span};

/// A value type, with the lanes that an opcode sees in a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are WebAssembly's")]
pub enum Shape {
    I32,
    I64,
    F32,
    F64,
    I8x16,
    I16x8,
    I32x4,
    I64x2,
    F32x4,
    F64x2,
}

impl Shape {
    /// Whether the type is `v128`.
    #[inline]
    pub const fn is_vector(self) -> bool {
        !matches!(self, Self::I32 | Self::I64 | Self::F32 | Self::F64)
    }

    /// The registers that hold such a value.
    #[inline]
    pub const fn class(self) -> Class {
        if matches!(self, Self::I32 | Self::I64) { Class::Int } else { Class::Float }
    }
}

/// A trap that an opcode can raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trap {
    /// An integer division or remainder by zero.
    DivideByZero = 1,
    /// A quotient or a truncated float that its type cannot hold.
    IntegerOverflow,
    /// A truncation of NaN.
    InvalidConversion,
    /// An access outside the memory.
    MemoryOutOfBounds,
    /// An atomic access that is not aligned to its width. Tiers check this before `eval`, a snippet or a lowering.
    UnalignedAtomic,
}

impl Trap {
    /// Every trap.
    pub const ALL: [Self; 5] = [
        Self::DivideByZero,
        Self::IntegerOverflow,
        Self::InvalidConversion,
        Self::MemoryOutOfBounds,
        Self::UnalignedAtomic,
    ];
}

/// An immediate that is the last argument of an opcode's `eval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Immediate {
    /// An index below this count.
    Lane(u8),
    /// The 16 indices of a shuffle, the first in the lowest byte.
    Mask,
}

/// How an opcode uses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Whether it reads, writes or does both.
    pub kind: AccessKind,
    /// How many bytes it accesses.
    pub width: u8,
    /// Whether it is sequentially consistent, and must be aligned.
    pub atomic: bool,
}

/// What `eval` has to do with the accessed bytes, which it sees as a little-endian integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// It takes them as its first argument, and gives the opcode's result.
    Load,
    /// It gives them.
    Store,
    /// It takes the old ones as its first argument, and gives the new ones. The opcode's result is the old ones.
    Update,
}

/// The signature and properties of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpInfo {
    /// The type of the value that it pushes.
    pub result: Option<Shape>,
    /// The immediate that follows its operands among the arguments of `eval`.
    pub immediate: Option<Immediate>,
    /// Its use of memory. Such an opcode pops an address from under its [`params`](Self::params).
    pub access: Option<Access>,
    /// Whether its first two operands can be swapped.
    pub commutative: bool,
    /// Whether a NaN result may have any sign and payload, so that deterministic mode has to replace it.
    pub arithmetic_nan: bool,
    pub(crate) params: [Shape; 3],
    pub(crate) param_count: u8,
    pub(crate) traps: u8,
    pub(crate) name: Span,
    pub(crate) forms: [Span; 2],
}

impl OpInfo {
    /// The types of the operands that it pops, apart from an address.
    #[inline(always)]
    pub const fn params(&self) -> &[Shape] {
        self.params.split_at(self.param_count as usize).0
    }

    /// The traps that it can raise.
    pub fn traps(&self) -> impl Iterator<Item = Trap> + use<> {
        let traps = self.traps;
        Trap::ALL.into_iter().filter(move |&trap| traps >> trap as u8 & 1 != 0)
    }
}
