//! The operand values that a snippet is assembled with.

use crate::encoding::{Arch, Coding, Number, Reg, Role, Source, slot};
use crate::probe::Declared;

/// How many numbers a snippet can have.
const NUMBERS: usize = 16;

/// A value for every hole.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub registers: [Reg; slot::REGISTERS],
    /// The numbers as dynasm takes them.
    pub written: [i64; NUMBERS],
    /// The numbers as an encoder takes them.
    pub numbers: [i64; NUMBERS],
}

impl Sample {
    pub fn get(&self, source: Source) -> i64 {
        match source {
            Source::Register(slot) => self.registers[usize::from(slot)].0.into(),
            Source::Value(slot) => self.numbers[usize::from(slot)],
        }
    }

    /// Gives `hole` the value `written`, which is in its domain.
    pub fn set(&mut self, hole: &Hole, written: i64) {
        match hole.source {
            Source::Register(slot) => self.registers[usize::from(slot)] = Reg(written as u8),
            Source::Value(slot) => {
                self.written[usize::from(slot)] = written;
                self.numbers[usize::from(slot)] = match hole.domain.coding {
                    Coding::Logical32 | Coding::Logical64 => hole.domain.fit(written).unwrap_or(-1),
                    _ => written,
                };
            }
        }
    }
}

/// An argument of a snippet, with the values that it can take.
#[derive(Clone, Copy)]
pub struct Hole {
    pub source: Source,
    pub domain: Number,
}

impl Hole {
    /// The holes that `operands` make.
    pub fn all(operands: &[Declared], arch: Arch) -> Vec<Self> {
        let last_register = if arch == Arch::X86_64 { 15 } else { 31 };
        let register = |slot| Self { source: Source::Register(slot), domain: Number::range(0, last_register) };
        let number = |slot, domain| Self { source: Source::Value(slot), domain };
        let mut holes = Vec::new();
        for Declared { operand, .. } in operands {
            match operand.role {
                Role::Literal(domain) | Role::LaneIndex(domain) | Role::FrameSlot(domain) => {
                    holes.push(number(operand.slot, domain));
                }
                Role::Address(mode) => {
                    holes.extend([register(operand.slot), number(slot::DISPLACEMENT, mode.displacement)]);
                    holes.extend(mode.indexed.then(|| register(slot::INDEX)));
                }
                _ if operand.fixed.is_some() => {}
                _ => holes.push(register(operand.slot)),
            }
        }
        holes
    }

    /// Every value of a number, if they are few enough to index a table.
    pub fn tabulated(&self) -> Option<impl Iterator<Item = i64>> {
        let Number { min, max, scale, coding } = self.domain;
        let is_valid = move |&value: &i64| coding != Coding::Flags || self.domain.fit(value).is_some();
        (matches!(self.source, Source::Value(_)) && min >= 0 && max < 256)
            .then(|| (min..=max).step_by(1 << scale).filter(is_valid))
    }

    /// The lowest and the highest value.
    pub fn extremes(&self) -> [i64; 2] {
        match self.domain.coding {
            Coding::Logical32 | Coding::Logical64 => [1, -2],
            _ => [self.domain.min, self.domain.max],
        }
    }

    /// The bits of a value that are not copies of its sign.
    pub fn significant_bits(&self) -> u64 {
        let Number { min, max, .. } = self.domain;
        u64::MAX >> (max.max(!min) | 1).leading_zeros().saturating_sub(1)
    }

    fn draw(&self, random: &mut Random) -> i64 {
        let Number { min, max, scale, coding } = self.domain;
        match coding {
            Coding::Logical32 => random.bit_pattern(5),
            Coding::Logical64 => random.bit_pattern(6),
            Coding::Flags => loop {
                if let Some(condition) = self.domain.fit((random.next() % 16) as i64) {
                    break condition;
                }
            },
            Coding::Plain | Coding::Modulo | Coding::Negated => {
                let (bits, count) = (random.next(), (max.abs_diff(min) >> scale).wrapping_add(1));
                min.wrapping_add((bits.checked_rem(count).unwrap_or(bits) << scale) as i64)
            }
        }
    }
}

/// A fixed sequence of well-mixed bits (SplitMix64), so that every build writes the same tables.
#[derive(Default)]
pub struct Random(u64);

impl Random {
    pub fn sample(&mut self, holes: &[Hole]) -> Sample {
        let mut sample = Sample::default();
        for hole in holes {
            sample.set(hole, hole.draw(self));
        }
        sample
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    /// A rotated run of ones that repeats every `1 << max_log_period` bits or more often.
    fn bit_pattern(&mut self, max_log_period: u64) -> i64 {
        // Half of the draws have the longest period, which alone uses the top bit of each field.
        let period = 2 << (self.next() % (2 * max_log_period)).min(max_log_period - 1);
        let run = u64::MAX >> (63 - self.next() % (period - 1));
        let pattern = (0..64).step_by(period as usize).fold(0, |pattern, shift| pattern | run << shift);
        pattern.rotate_right(self.next() as u32) as i64
    }
}
