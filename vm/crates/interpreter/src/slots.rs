//! How a frame holds values.
//!
//! A frame is a row of 64-bit words: the parameters, the other locals with a word that is always zero, then the operand
//! stack. A vector takes two words, the low one first. Every other value takes one and has zeros above its width, so an
//! address or a length reads the same whether it is an `i32` or an `i64`.

use mimeo_module::ValType;
use mimeo_runtime::{RawVal, Ref};
use mimeo_templates::Shape;

/// A word's position in its frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(pub u32);

impl Slot {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub fn plus(self, words: u32) -> Self {
        Self(self.0 + words)
    }
}

/// As much of a value's type as the interpreter needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A number or a function reference.
    Scalar,
    Vector,
    /// A reference that the collector must find.
    Managed,
}

impl Kind {
    #[inline(always)]
    pub fn words(self) -> u32 {
        if self == Self::Vector { 2 } else { 1 }
    }
}

impl From<ValType> for Kind {
    #[inline]
    fn from(ty: ValType) -> Self {
        match ty {
            ValType::V128 => Self::Vector,
            _ if ty.is_managed() => Self::Managed,
            _ => Self::Scalar,
        }
    }
}

impl From<Shape> for Kind {
    #[inline(always)]
    fn from(shape: Shape) -> Self {
        if shape.is_vector() { Self::Vector } else { Self::Scalar }
    }
}

/// The words that values of these types take side by side.
pub fn words_of(types: &[ValType]) -> u32 {
    types.iter().map(|&ty| Kind::from(ty).words()).sum()
}

/// The words of the stack from the start of one frame.
pub struct Slots<'a>(pub &'a mut [u64]);

impl Slots<'_> {
    #[inline(always)]
    pub fn word(&self, slot: Slot) -> u64 {
        self.0[slot.index()]
    }

    #[inline(always)]
    pub fn set_word(&mut self, slot: Slot, word: u64) {
        self.0[slot.index()] = word;
    }

    #[inline(always)]
    pub fn reference(&self, slot: Slot) -> Ref {
        Ref(self.word(slot) as u32)
    }

    #[inline(always)]
    pub fn bits(&self, slot: Slot, kind: Kind) -> u128 {
        let high = if kind == Kind::Vector { self.word(slot.plus(1)) } else { 0 };
        u128::from(high) << 64 | u128::from(self.word(slot))
    }

    #[inline(always)]
    pub fn set_bits(&mut self, slot: Slot, kind: Kind, bits: u128) {
        self.set_word(slot, bits as u64);
        if kind == Kind::Vector {
            self.set_word(slot.plus(1), (bits >> 64) as u64);
        }
    }

    /// Copies a run of words, which may overlap its copy.
    #[inline(always)]
    pub fn copy(&mut self, to: Slot, from: Slot, words: u32) {
        match words {
            0 => {}
            1 => self.set_word(to, self.word(from)),
            _ => self.0.copy_within(from.index()..from.plus(words).index(), to.index()),
        }
    }

    /// Reads the value at `next`, and moves `next` past it.
    #[inline]
    pub fn take(&self, next: &mut Slot, ty: ValType) -> RawVal {
        let kind = Kind::from(ty);
        self.bits(std::mem::replace(next, next.plus(kind.words())), kind).into()
    }

    /// Writes a value at `next`, and moves `next` past it.
    #[inline]
    pub fn put(&mut self, next: &mut Slot, ty: ValType, value: RawVal) {
        let (kind, bits) = (Kind::from(ty), if ty.size() == 4 { value.u32().into() } else { value.u128() });
        self.set_bits(std::mem::replace(next, next.plus(kind.words())), kind, bits);
    }
}
