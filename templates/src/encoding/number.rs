//! The values that a hole for a number can take.

use super::Condition;

/// The domain of an immediate, a displacement, a lane or a branch distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// The least value of the hole.
    pub min: i64,
    /// The greatest value of the hole.
    pub max: i64,
    /// How many low bits must be zero.
    pub scale: u8,
    /// How a constant becomes the value of the hole.
    pub coding: Coding,
}

/// The step from a constant to the value of its hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coding {
    /// The constant itself.
    Plain,
    /// The low bits of any constant, as for a shift count.
    Modulo,
    /// The negation of the constant.
    Negated,
    /// AArch64's code for a repeated run of ones in 32 bits.
    Logical32,
    /// AArch64's code for a repeated run of ones in 64 bits.
    Logical64,
    /// The number of a [`Condition`].
    Flags,
}

impl Number {
    /// The integers from `min` to `max`.
    pub const fn range(min: i64, max: i64) -> Self {
        Self { min, max, scale: 0, coding: Coding::Plain }
    }

    /// What to put in the hole for `constant`, if it can be encoded. A 32-bit constant is given sign-extended.
    #[inline(always)]
    pub fn fit(self, constant: i64) -> Option<i64> {
        let value = match self.coding {
            Coding::Plain => constant,
            Coding::Modulo => constant & self.max,
            Coding::Negated => constant.wrapping_neg(),
            Coding::Logical32 => logical_code(u64::from(constant as u32) * 0x1_0000_0001)?,
            Coding::Logical64 => logical_code(constant as u64)?,
            Coding::Flags => Condition::from_number(constant)? as i64,
        };
        (self.min <= value && value <= self.max && value & ((1 << self.scale) - 1) == 0).then_some(value)
    }
}

/// The `N:immr:imms` fields for `pattern`, if it repeats one rotated run of ones.
fn logical_code(pattern: u64) -> Option<i64> {
    if pattern == 0 || pattern == u64::MAX {
        return None;
    }
    let period = [2, 4, 8, 16, 32].into_iter().find(|&bits| pattern.rotate_left(bits) == pattern).unwrap_or(64);
    let run_starts = pattern & !pattern.rotate_left(1);
    if run_starts.count_ones() != 64 / period {
        return None;
    }
    let ones = pattern.count_ones() / (64 / period);
    let rotation = (period - run_starts.trailing_zeros()) % period;
    let size_and_length = (!(2 * period - 1) & 0x3f) | (ones - 1);
    Some(i64::from((period / 64) << 12 | rotation << 6 | size_and_length))
}
