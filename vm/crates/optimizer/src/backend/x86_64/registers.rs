//! The machine's registers, and their roles in [the calling convention](mimeo_code::abi).

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use mimeo_templates::{Class, Reg};

pub const RAX: Reg = Reg::int(0);
pub const RCX: Reg = Reg::int(1);
pub const RDX: Reg = Reg::int(2);
pub const RSP: Reg = Reg::int(4);
pub const RBP: Reg = Reg::int(5);
pub const PINNED: Reg = Reg::int(15);
/// Holds no value, so that it can break a cycle of moves.
pub const FLOAT_SCRATCH: Reg = Reg::float(15);

pub const INT_PARAMS: [Reg; 6] = [Reg::int(7), Reg::int(6), RDX, RCX, Reg::int(8), Reg::int(9)];
pub const INT_RESULTS: [Reg; 2] = [RAX, RCX];
pub const EXCEPTION: Reg = RAX;
/// Carries no argument.
pub const CALL_TARGET: Reg = RAX;

/// One more than the largest [`Reg`].
pub const REGISTER_COUNT: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    /// `rbx`, `r12`, `r13` and `r14`.
    pub const PRESERVED: Self = Self(0x7008);
    const INTS: Self = Self(0xffff & !(1 << RSP.0 | 1 << RBP.0 | 1 << PINNED.0));
    const FLOATS: Self = Self(0xffff << 32 & !(1 << FLOAT_SCRATCH.0));
    /// What a call destroys.
    pub const VOLATILE: Self = Self((Self::INTS.0 | Self::FLOATS.0) & !Self::PRESERVED.0);

    /// The registers that may hold values of a class.
    pub fn of_class(class: Class) -> Self {
        match class {
            Class::Int => Self::INTS,
            Class::Float => Self::FLOATS,
        }
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The lowest, as the first eight registers have the shortest encodings.
    pub fn first(self) -> Option<Reg> {
        self.iter().next()
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let lowest = (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))?;
            self.0 &= self.0 - 1;
            Some(lowest)
        })
    }
}

impl From<Reg> for RegSet {
    fn from(reg: Reg) -> Self {
        Self(1 << reg.0)
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> Self {
        registers.into_iter().fold(Self::EMPTY, |set, reg| set | reg)
    }
}

impl<T: Into<Self>> BitOr<T> for RegSet {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitOrAssign<T> for RegSet {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl<T: Into<Self>> Sub<T> for RegSet {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}
