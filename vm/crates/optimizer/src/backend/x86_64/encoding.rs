//! The bytes of an instruction that has a ModRM byte, and the opcodes that the back end uses.

use mimeo_templates::{Condition, Reg};

use super::registers::{RBP, RSP};

/// The bytes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    Byte = 1,
    Word = 2,
    Dword = 4,
    Qword = 8,
    Vector = 16,
}

/// In the order of their numbers in a VEX prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    None,
    X66,
    F3,
    F2,
}

/// The bytes before the opcode, in the order of their numbers in a VEX prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    Primary,
    X0f,
    X0f38,
    X0f3a,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    prefix: Prefix,
    map: Map,
    byte: u8,
    is_wide: bool,
    is_vex: bool,
    /// Whether a register stands for its low byte, which takes a REX prefix from `spl` to `dil`.
    has_byte_registers: bool,
}

/// The operations of two integers that share their encodings, each with its digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
}

/// Each with its digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left = 4,
    Right = 5,
    SignedRight = 7,
}

/// The digits of [`Opcode::unary`].
#[derive(Clone, Copy)]
pub enum Unary {
    Test = 0,
    Not = 2,
    Negate = 3,
    Multiply = 4,
    SignedMultiply = 5,
}

/// The opcodes of [`Opcode::count`].
#[derive(Clone, Copy)]
pub enum Count {
    Ones = 0xb8,
    TrailingZeros = 0xbc,
    LeadingZeros = 0xbd,
}

/// The opcodes of [`Opcode::scalar`].
#[derive(Clone, Copy)]
pub enum Scalar {
    Load = 0x10,
    Store = 0x11,
    Sqrt = 0x51,
    Add = 0x58,
    Multiply = 0x59,
    /// To the other size of float.
    Convert = 0x5a,
    Subtract = 0x5c,
    Min = 0x5d,
    Divide = 0x5e,
    Max = 0x5f,
    CompareToMask = 0xc2,
}

impl Opcode {
    pub const COPY_VECTOR: Self = Self::vex(Prefix::None, Map::X0f, 0x28, Size::Dword);
    pub const AND_VECTOR: Self = Self::vex(Prefix::None, Map::X0f, 0x54, Size::Dword);
    pub const XOR_VECTOR: Self = Self::vex(Prefix::None, Map::X0f, 0x57, Size::Dword);
    /// With the digit 2 a call, and with 4 a jump.
    pub const INDIRECT: Self = Self::legacy(Map::Primary, 0xff, Size::Dword);
    pub const EXCHANGE: Self = Self::legacy(Map::Primary, 0x87, Size::Qword);

    const fn legacy(map: Map, byte: u8, size: Size) -> Self {
        let prefix = if matches!(size, Size::Word) { Prefix::X66 } else { Prefix::None };
        let (is_wide, has_byte_registers) = (matches!(size, Size::Qword), matches!(size, Size::Byte));
        Self { prefix, map, byte, is_wide, is_vex: false, has_byte_registers }
    }

    /// An opcode whose form for bytes is the one before it.
    const fn sized(byte: u8, size: Size) -> Self {
        Self::legacy(Map::Primary, byte - matches!(size, Size::Byte) as u8, size)
    }

    const fn vex(prefix: Prefix, map: Map, byte: u8, size: Size) -> Self {
        Self { prefix, map, byte, is_wide: matches!(size, Size::Qword), is_vex: true, has_byte_registers: false }
    }

    /// Fills the rest of the register with zeros.
    pub fn load(size: Size) -> Self {
        match size {
            Size::Byte => Self { has_byte_registers: true, ..Self::legacy(Map::X0f, 0xb6, Size::Dword) },
            Size::Word => Self::legacy(Map::X0f, 0xb7, Size::Dword),
            _ => Self::sized(0x8b, size),
        }
    }

    pub fn load_signed(from: Size, to: Size) -> Self {
        match from {
            Size::Byte => Self { has_byte_registers: true, ..Self::legacy(Map::X0f, 0xbe, to) },
            Size::Word => Self::legacy(Map::X0f, 0xbf, to),
            _ => Self::legacy(Map::Primary, 0x63, to),
        }
    }

    pub fn store(size: Size) -> Self {
        Self::sized(0x89, size)
    }

    pub fn store_immediate(size: Size) -> Self {
        Self::sized(0xc7, size)
    }

    pub fn lea(size: Size) -> Self {
        Self::legacy(Map::Primary, 0x8d, size)
    }

    /// With the register on the left.
    pub fn alu(alu: Alu, size: Size) -> Self {
        Self::sized(alu as u8 * 8 + 3, size)
    }

    /// With the register on the right.
    pub fn alu_in_memory(alu: Alu, size: Size) -> Self {
        Self::sized(alu as u8 * 8 + 1, size)
    }

    /// Takes an [`Alu`] as its digit.
    pub fn alu_immediate(value: i32, size: Size) -> (Self, Immediate) {
        match i8::try_from(value) {
            Ok(short) if size != Size::Byte => (Self::sized(0x83, size), Immediate::byte(short.cast_unsigned())),
            _ => (Self::sized(0x81, size), Immediate::new(value, size)),
        }
    }

    pub fn test(size: Size) -> Self {
        Self::sized(0x85, size)
    }

    /// Takes a [`Unary`] as its digit.
    pub fn unary(size: Size) -> Self {
        Self::sized(0xf7, size)
    }

    pub fn multiply(size: Size) -> Self {
        Self::legacy(Map::X0f, 0xaf, size)
    }

    pub fn multiply_immediate(value: i32, size: Size) -> (Self, Immediate) {
        match i8::try_from(value) {
            Ok(short) => (Self::sized(0x6b, size), Immediate::byte(short.cast_unsigned())),
            Err(_) => (Self::sized(0x69, size), Immediate::new(value, size)),
        }
    }

    /// Takes a [`Shift`] as its digit.
    pub fn shift_immediate(size: Size) -> Self {
        Self::sized(0xc1, size)
    }

    /// The count is the third register.
    pub fn shift(shift: Shift, size: Size) -> Self {
        let prefix = match shift {
            Shift::Left => Prefix::X66,
            Shift::Right => Prefix::F2,
            Shift::SignedRight => Prefix::F3,
        };
        Self::vex(prefix, Map::X0f38, 0xf7, size)
    }

    pub fn rotate_right_immediate(size: Size) -> Self {
        Self::vex(Prefix::F2, Map::X0f3a, 0xf0, size)
    }

    /// It is the third register that is inverted.
    pub fn and_not(size: Size) -> Self {
        Self::vex(Prefix::None, Map::X0f38, 0xf2, size)
    }

    pub fn count(count: Count, size: Size) -> Self {
        Self { prefix: Prefix::F3, ..Self::legacy(Map::X0f, count as u8, size) }
    }

    pub fn conditional_move(condition: Flags, size: Size) -> Self {
        Self::legacy(Map::X0f, 0x40 + condition.0, size)
    }

    pub fn set(condition: Flags) -> Self {
        Self::legacy(Map::X0f, 0x90 + condition.0, Size::Byte)
    }

    /// An operation on one float of this size. Loads and stores also take a vector.
    pub fn scalar(operation: Scalar, size: Size) -> Self {
        let prefix = match size {
            Size::Dword => Prefix::F3,
            Size::Qword => Prefix::F2,
            _ => Prefix::None,
        };
        Self::vex(prefix, Map::X0f, operation as u8, Size::Dword)
    }

    pub fn compare_floats(size: Size) -> Self {
        Self::vex(if size == Size::Qword { Prefix::X66 } else { Prefix::None }, Map::X0f, 0x2e, Size::Dword)
    }

    pub fn round(size: Size) -> Self {
        Self::vex(Prefix::X66, Map::X0f3a, if size == Size::Qword { 0x0b } else { 0x0a }, Size::Dword)
    }

    pub fn bits_to_float(size: Size) -> Self {
        Self::vex(Prefix::X66, Map::X0f, 0x6e, size)
    }

    /// The float is the register, and the integer the other operand.
    pub fn float_to_bits(size: Size) -> Self {
        Self::vex(Prefix::X66, Map::X0f, 0x7e, size)
    }
}

/// A test of the flags, by its number in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(pub u8);

impl Flags {
    /// After a comparison of floats, that one is NaN.
    pub const PARITY: Self = Self(10);

    pub fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl From<Condition> for Flags {
    fn from(condition: Condition) -> Self {
        Self(condition as u8)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Immediate {
    value: i32,
    pub len: u8,
}

impl Immediate {
    pub const NONE: Self = Self { value: 0, len: 0 };

    /// An operand of eight bytes takes four, with their sign extended.
    pub fn new(value: i32, size: Size) -> Self {
        Self { value, len: size.min(Size::Dword) as u8 }
    }

    pub fn byte(value: u8) -> Self {
        Self::new(value.into(), Size::Byte)
    }
}

/// The middle field of the ModRM byte.
#[derive(Clone, Copy, Debug)]
pub enum Field<R> {
    Register(R),
    /// More of the opcode.
    Digit(u8),
}

/// The operand that may be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Reg),
    /// The index comes with the count by which it is shifted.
    Memory {
        base: Option<Reg>,
        index: Option<(Reg, u8)>,
        displacement: i32,
    },
    /// At a distance from the next instruction, which is filled in later: the four bytes before the immediate.
    Relative,
}

impl Location {
    pub fn at(base: Reg, displacement: i32) -> Self {
        Self::Memory { base: Some(base), index: None, displacement }
    }
}

pub fn encode(code: &mut Vec<u8>, opcode: Opcode, field: Field<Reg>, third: Option<Reg>, rm: Location, imm: Immediate) {
    let (base, index) = match rm {
        Location::Register(reg) => (Some(reg), None),
        Location::Memory { base, index, .. } => (base, index.map(|(reg, _)| reg)),
        Location::Relative => (None, None),
    };
    let (reg, middle) = match field {
        Field::Register(reg) => (Some(reg), reg.number() & 7),
        Field::Digit(digit) => (None, digit),
    };
    let high_bit = |reg: Option<Reg>| reg.map_or(0, |reg| reg.number() >> 3);
    let (extensions, wide) = (high_bit(reg) << 2 | high_bit(index) << 1 | high_bit(base), u8::from(opcode.is_wide));

    if opcode.is_vex {
        let last = (!third.map_or(0, Reg::number) & 15) << 3 | opcode.prefix as u8;
        match opcode.map == Map::X0f && wide == 0 && extensions & 3 == 0 {
            true => code.extend([0xc5, (!extensions & 4) << 5 | last]),
            false => code.extend([0xc4, !extensions << 5 | opcode.map as u8, wide << 7 | last]),
        }
    } else {
        code.extend([None, Some(0x66), Some(0xf3), Some(0xf2)][opcode.prefix as usize]);
        let is_new_byte = |reg: Option<Reg>| opcode.has_byte_registers && reg.is_some_and(|reg| reg.number() >= 4);
        // The others with byte registers only extend one, or have a digit.
        let is_byte = opcode.map == Map::Primary;
        if wide | extensions != 0
            || is_byte && is_new_byte(reg)
            || matches!(rm, Location::Register(_)) && is_new_byte(base)
        {
            code.push(0x40 | wide << 3 | extensions);
        }
        code.extend_from_slice([&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]][opcode.map as usize]);
    }
    code.push(opcode.byte);
    encode_location(code, middle << 3, rm);
    code.extend_from_slice(&imm.value.to_le_bytes()[..imm.len.into()]);
}

/// The low bits of `rsp` announce a SIB byte or the lack of an index, and those of `rbp` the lack of a base.
fn encode_location(code: &mut Vec<u8>, middle: u8, location: Location) {
    let low = |reg: Reg| reg.number() & 7;
    let (base, index, displacement) = match location {
        Location::Register(reg) => return code.push(0xc0 | middle | low(reg)),
        Location::Relative => return code.extend([middle | low(RBP), 0, 0, 0, 0]),
        Location::Memory { base, index, displacement } => (base, index, displacement),
    };
    let (mode, len) = match base {
        None => (0, 4),
        Some(base) if displacement == 0 && low(base) != low(RBP) => (0, 0),
        Some(_) if i8::try_from(displacement).is_ok() => (0x40, 1),
        Some(_) => (0x80, 4),
    };
    match (base, index) {
        (Some(base), None) if low(base) != low(RSP) => code.push(mode | middle | low(base)),
        _ => {
            let (index, shift) = index.unwrap_or((RSP, 0));
            code.extend([mode | middle | low(RSP), shift << 6 | low(index) << 3 | low(base.unwrap_or(RBP))]);
        }
    }
    code.extend_from_slice(&displacement.to_le_bytes()[..len]);
}

/// An instruction with no ModRM byte, whose last opcode byte names its register.
pub fn encode_with_register(code: &mut Vec<u8>, opcode: &[u8], reg: Reg, size: Size) {
    let rex = u8::from(size == Size::Qword) << 3 | reg.number() >> 3;
    code.extend((rex != 0).then_some(0x40 | rex));
    code.extend_from_slice(opcode);
    *code.last_mut().expect("there is an opcode") |= reg.number() & 7;
}
