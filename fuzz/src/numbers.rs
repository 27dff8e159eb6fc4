//! Numbers at which arithmetic and encodings change their behaviour.

use mimeo_templates::Shape;

use crate::Value;

/// A value of some shape, before the shape is known. The default is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number {
    /// Picks a family of values for each lane.
    pub family: u8,
    pub bits: u128,
}

impl Number {
    /// The number that a short seed stands for; 0 gives zero.
    pub fn from_seed(seed: u16) -> Self {
        let bits = u128::from(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        Self { family: seed as u8, bits: bits ^ bits >> 61 }
    }

    pub fn bits(self, shape: Shape) -> u128 {
        let (width, is_float) = lane_type(shape);
        let lanes = if shape.is_vector() { 128 / width } else { 1 };
        (0..lanes).fold(0, |vector, index| {
            // Some vectors have equal lanes, as a splat gives.
            let source = if self.family >= 224 { 0 } else { index };
            let random = self.bits.rotate_right(source * width) as u64;
            let family = if source == 0 { self.family } else { self.family ^ (random >> 40) as u8 };
            let lane = if is_float { float(width, family, random) } else { integer(width, family, random) };
            vector | u128::from(lane & u64::MAX >> (64 - width)) << (index * width)
        })
    }

    pub fn value(self, shape: Shape) -> Value {
        value_of(shape, self.bits(shape))
    }
}

/// The width of a lane, and whether it is a float.
pub fn lane_type(shape: Shape) -> (u32, bool) {
    match shape {
        Shape::I8x16 => (8, false),
        Shape::I16x8 => (16, false),
        Shape::I32 | Shape::I32x4 => (32, false),
        Shape::I64 | Shape::I64x2 => (64, false),
        Shape::F32 | Shape::F32x4 => (32, true),
        Shape::F64 | Shape::F64x2 => (64, true),
    }
}

pub fn value_of(shape: Shape, bits: u128) -> Value {
    match shape {
        Shape::I32 => Value::I32(bits as u32),
        Shape::I64 => Value::I64(bits as u64),
        Shape::F32 => Value::F32(bits as u32),
        Shape::F64 => Value::F64(bits as u64),
        _ => Value::V128(bits),
    }
}

/// The shape's type in the text format.
pub fn type_name(shape: Shape) -> &'static str {
    match shape {
        Shape::I32 => "i32",
        Shape::I64 => "i64",
        Shape::F32 => "f32",
        Shape::F64 => "f64",
        _ => "v128",
    }
}

fn integer(width: u32, family: u8, random: u64) -> u64 {
    let power = 1u64 << ((random >> 8) as u32 % width);
    let nudge = |number: u64| number.wrapping_add([0, u64::MAX, 1][(random % 3) as usize]);
    match family % 8 {
        0 => nudge(0),
        1 => random % 70,
        2 => [1 << (width - 1), (1 << (width - 1)) - 1, u64::MAX, 0][(random % 4) as usize],
        3 => nudge(power),
        4 => nudge(power.wrapping_neg()),
        // Immediates of 8 and 12 bits, the latter also shifted.
        5 => [random as i8 as u64, random & 0xfff, random & 0xff_f000, (random & 0xfff).wrapping_neg()]
            [(random >> 24) as usize % 4],
        // Runs of ones, which AArch64 can encode.
        6 => (power - 1).rotate_left(random as u32 % width),
        _ => random,
    }
}

fn float(width: u32, family: u8, random: u64) -> u64 {
    let (fraction_bits, sign) = (if width == 32 { 23 } else { 52 }, (random & 1) << (width - 1));
    let (fraction, quiet) = ((1u64 << fraction_bits) - 1, 1 << (fraction_bits - 1));
    let infinity = u64::MAX >> (65 - width) & !fraction;
    let bits_of = |number: f64| if width == 32 { (number as f32).to_bits().into() } else { number.to_bits() };
    let pick = (random >> 1) as usize;
    sign | match family % 8 {
        0 => bits_of((pick % 4) as f64),
        1 => bits_of((pick % 40) as f64 / 4.0),
        2 => [infinity, 0, infinity - 1, 1, fraction, fraction + 1][pick % 6],
        3 => infinity | [quiet, quiet | random >> 8 & fraction, 1 | random >> 8 & fraction >> 1][pick % 3],
        // The limits of conversions and of exact integers, with their neighbours.
        4 | 5 => bits_of(2f64.powi([0, -1, 23, 24, 31, 32, 52, 53, 63, 64][pick % 10])) + (random >> 16) % 3 - 1,
        6 => bits_of(f64::from((random >> 8) as u32) + [0.0, 0.5][pick % 2]),
        _ => random,
    }
}
