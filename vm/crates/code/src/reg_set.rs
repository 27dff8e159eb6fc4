//! Sets of registers, for both compilers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use mimeo_templates::{Class, Reg};

/// A set of registers of both classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    /// How many registers there can be.
    pub const CAPACITY: usize = u64::BITS as usize;

    #[inline(always)]
    pub const fn of(regs: &[Reg]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < regs.len() {
            bits |= 1 << (regs[index].0 % 64);
            index += 1;
        }
        Self(bits)
    }

    /// Every register of a class.
    #[inline(always)]
    pub const fn class(class: Class) -> Self {
        Self((u32::MAX as u64) << (32 * class as u32))
    }

    #[inline(always)]
    pub const fn has(self, reg: Reg) -> bool {
        self.0 >> (reg.0 % 64) & 1 != 0
    }

    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline(always)]
    pub fn lowest(mut self) -> Option<Reg> {
        self.next()
    }

    #[inline(always)]
    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << (reg.0 % 64);
    }

    #[inline(always)]
    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << (reg.0 % 64));
    }

    #[inline(always)]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub const fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline(always)]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// Takes the members out, lowest first.
impl Iterator for RegSet {
    type Item = Reg;

    #[inline(always)]
    fn next(&mut self) -> Option<Reg> {
        let lowest = (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))?;
        self.0 &= self.0 - 1;
        Some(lowest)
    }
}

impl From<Reg> for RegSet {
    #[inline(always)]
    fn from(reg: Reg) -> Self {
        Self::of(&[reg])
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> Self {
        registers.into_iter().fold(Self::EMPTY, |set, reg| set | reg)
    }
}

impl<T: Into<Self>> BitOr<T> for RegSet {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: T) -> Self {
        self.union(other.into())
    }
}

impl<T: Into<Self>> BitOrAssign<T> for RegSet {
    #[inline(always)]
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        self.within(other)
    }
}

impl<T: Into<Self>> Sub<T> for RegSet {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: T) -> Self {
        self.without(other.into())
    }
}
