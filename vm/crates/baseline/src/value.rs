//! What the compiler knows about an operand: its type, and where it is.

use mimeo_code::RegSet;
use mimeo_module::ValType;
use mimeo_templates::{Class, Reg, Shape};

/// A type as far as machine code cares. A function reference is an `I32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    I32,
    I64,
    F32,
    F64,
    V128,
    /// 32 bits that the collector must know about.
    Managed,
}

impl Ty {
    #[inline(always)]
    pub fn size(self) -> u32 {
        match self {
            Self::I32 | Self::F32 | Self::Managed => 4,
            Self::I64 | Self::F64 => 8,
            Self::V128 => 16,
        }
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        if matches!(self, Self::F32 | Self::F64 | Self::V128) { Class::Float } else { Class::Int }
    }

    /// The type of an index into a memory or table.
    pub fn index(is_64: bool) -> Self {
        if is_64 { Self::I64 } else { Self::I32 }
    }
}

impl From<ValType> for Ty {
    #[inline(always)]
    fn from(ty: ValType) -> Self {
        match ty {
            ValType::I32 => Self::I32,
            ValType::I64 => Self::I64,
            ValType::F32 => Self::F32,
            ValType::F64 => Self::F64,
            ValType::V128 => Self::V128,
            ValType::Ref(_) if ty.is_managed() => Self::Managed,
            ValType::Ref(_) => Self::I32,
        }
    }
}

impl From<Shape> for Ty {
    fn from(shape: Shape) -> Self {
        match shape {
            Shape::I32 => Self::I32,
            Shape::I64 => Self::I64,
            Shape::F32 => Self::F32,
            Shape::F64 => Self::F64,
            _ => Self::V128,
        }
    }
}

/// A displacement from [`Backend::FRAME`](super::Backend::FRAME).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub i32);

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a register that it owns.
    Temporary,
    /// In the register of the local that it was read from.
    LocalRegister,
    /// In the slot of the local that it was read from.
    LocalSlot,
    /// In the slot for its position on the operand stack.
    Spilled,
    /// Nowhere yet. Its bits are a 32-bit constant, extended with its sign for a wider type.
    Constant,
}

/// An operand, packed so that it moves in one register: a slot or constant, a register, a type and a place.
///
/// A value that was read from a local has that local's slot even while it is in a register, which identifies the local.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(u64);

impl Value {
    #[inline(always)]
    const fn new(place: Place, ty: Ty, reg: Reg, data: i32) -> Self {
        Self((data as u32 as u64) << 32 | (reg.0 as u64) << 16 | (ty as u64) << 8 | place as u64)
    }

    #[inline(always)]
    pub const fn constant(ty: Ty, bits: i32) -> Self {
        Self::new(Place::Constant, ty, Reg(0), bits)
    }

    #[inline(always)]
    pub const fn temporary(ty: Ty, reg: Reg) -> Self {
        Self::new(Place::Temporary, ty, reg, 0)
    }

    #[inline(always)]
    pub const fn spilled(ty: Ty, slot: Slot) -> Self {
        Self::new(Place::Spilled, ty, Reg(0), slot.0)
    }

    #[inline(always)]
    pub const fn local_in_slot(ty: Ty, slot: Slot) -> Self {
        Self::new(Place::LocalSlot, ty, Reg(0), slot.0)
    }

    #[inline(always)]
    pub const fn local_in_register(ty: Ty, slot: Slot, reg: Reg) -> Self {
        Self::new(Place::LocalRegister, ty, reg, slot.0)
    }

    #[inline(always)]
    pub const fn place(self) -> Place {
        match self.0 as u8 {
            0 => Place::Temporary,
            1 => Place::LocalRegister,
            2 => Place::LocalSlot,
            3 => Place::Spilled,
            _ => Place::Constant,
        }
    }

    #[inline(always)]
    pub const fn is(self, place: Place) -> bool {
        self.0 as u8 == place as u8
    }

    #[inline(always)]
    pub const fn is_in_register(self) -> bool {
        self.0 as u8 <= Place::LocalRegister as u8
    }

    /// Whether it is a pending read of a local.
    #[inline(always)]
    pub const fn is_local(self) -> bool {
        self.is(Place::LocalRegister) | self.is(Place::LocalSlot)
    }

    #[inline(always)]
    pub const fn ty(self) -> Ty {
        match (self.0 >> 8) as u8 {
            0 => Ty::I32,
            1 => Ty::I64,
            2 => Ty::F32,
            3 => Ty::F64,
            4 => Ty::V128,
            _ => Ty::Managed,
        }
    }

    /// Its register, if it is in one.
    #[inline(always)]
    pub const fn reg(self) -> Reg {
        Reg((self.0 >> 16) as u8)
    }

    /// Whether it is in this register.
    #[inline(always)]
    pub fn is_in(self, reg: Reg) -> bool {
        self.is_in_register() & (self.reg() == reg)
    }

    /// Its slot, unless it is a temporary or a constant.
    #[inline(always)]
    pub const fn slot(self) -> Slot {
        Slot(self.bits())
    }

    /// Its bits, if it is a constant.
    #[inline(always)]
    pub const fn bits(self) -> i32 {
        (self.0 >> 32) as i32
    }

    /// The register that it owns, if any.
    #[inline(always)]
    pub const fn owned(self) -> RegSet {
        RegSet((self.is(Place::Temporary) as u64) << (self.reg().0 % 64))
    }

    /// The register that it is in, if any.
    #[inline(always)]
    pub const fn occupied(self) -> RegSet {
        RegSet((self.is_in_register() as u64) << (self.reg().0 % 64))
    }

    /// The same bits under another type of the same size.
    pub const fn retyped(self, ty: Ty) -> Self {
        Self::new(self.place(), ty, self.reg(), self.bits())
    }
}
