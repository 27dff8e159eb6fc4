//! Running the `clif` part of a block.

mod vector;

use cranelift_codegen::ir::{self, Endianness, MemFlagsData};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder};
use prelude::*;

use crate::{Op, OpInfo, Shape, opcodes};

/// What every block's `clif` sees.
pub mod prelude {
    pub use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
    pub use cranelift_codegen::ir::types::*;
    pub use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, Opcode, Value};

    pub use super::Lowering;
}

/// The place that a memory opcode accesses, once its bounds and alignment have been dealt with.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// A native pointer.
    pub pointer: Value,
    /// A displacement from it.
    pub offset: i32,
    /// The flags of the access, with its trap code and alias region.
    pub flags: MemFlagsData,
}

/// Appends the Cranelift IR for `op`, and returns its result if it has one.
///
/// `operands` are its [`params`](OpInfo::params), and a memory opcode needs an `address` too. Every vector, given or
/// returned, has the type `I8X16`. Traps use Cranelift's own codes for division and conversion.
pub fn lower(
    op: Op,
    builder: &mut FunctionBuilder,
    operands: &[Value],
    immediate: u128,
    address: Option<Address>,
) -> Option<Value> {
    macro_rules! select {
        ($($group:ident { $($name:ident)* })*) => {
            match op { $($(Op::$name => <opcodes::$name as Lower>::lower,)*)* }
        };
    }
    let lower: fn(&mut Lowering, &[Value]) -> Option<Value> = for_each_op!(select);

    let info = op.info();
    let mut lowering = Lowering { builder, info, immediate, address };
    let mut typed = [Value::from_u32(0); 3];
    for ((typed, &operand), &shape) in typed.iter_mut().zip(operands).zip(info.params()) {
        *typed = lowering.cast(type_of(shape), operand);
    }
    let result = lower(&mut lowering, &typed[..operands.len()])?;
    let shape = info.result?;
    Some(if shape.is_vector() { lowering.cast(I8X16, result) } else { lowering.widen(result) })
}

fn type_of(shape: Shape) -> Type {
    match shape {
        Shape::I32 => I32,
        Shape::I64 => I64,
        Shape::F32 => F32,
        Shape::F64 => F64,
        Shape::I8x16 => I8X16,
        Shape::I16x8 => I16X8,
        Shape::I32x4 => I32X4,
        Shape::I64x2 => I64X2,
        Shape::F32x4 => F32X4,
        Shape::F64x2 => F64X2,
    }
}

pub trait Lower {
    fn lower(lowering: &mut Lowering, operands: &[Value]) -> Option<Value>;
}

/// What a `clif` can end in.
pub trait Outcome {
    fn value(self) -> Option<Value>;
}

impl Outcome for Value {
    fn value(self) -> Option<Value> {
        Some(self)
    }
}

impl Outcome for ir::Inst {
    fn value(self) -> Option<Value> {
        None
    }
}

/// The first argument of a `clif`.
///
/// Its vector operands have the lanes that the signature names. Its result may have any lanes, and a result that is
/// narrower than its integer type is extended with zeros.
pub struct Lowering<'a, 'f> {
    builder: &'a mut FunctionBuilder<'f>,
    info: &'static OpInfo,
    immediate: u128,
    address: Option<Address>,
}

impl<'f> Lowering<'_, 'f> {
    /// Appends an instruction.
    pub fn ins<'short>(&'short mut self) -> FuncInstBuilder<'short, 'f> {
        self.builder.ins()
    }

    /// The same bits with the type `to`.
    pub fn cast(&mut self, to: Type, value: Value) -> Value {
        if self.type_of(value) == to {
            return value;
        }
        let flags = MemFlagsData::new();
        self.ins().bitcast(to, if to.is_vector() { flags.with_endianness(Endianness::Little) } else { flags }, value)
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    /// The type of the opcode's result.
    pub fn result_type(&self) -> Type {
        type_of(self.info.result.expect("the opcode has a result"))
    }

    /// The opcode's lane.
    pub fn lane(&self) -> u8 {
        self.immediate as u8
    }

    /// The place that the opcode accesses.
    pub fn address(&self) -> Address {
        self.address.expect("a memory opcode is given an address")
    }

    /// Reads the accessed bytes as a value of type `ty`.
    pub fn load(&mut self, ty: Type) -> Value {
        let Address { pointer, offset, flags } = self.address();
        self.ins().load(ty, flags, pointer, offset)
    }

    /// Reads an integer of type `ty`, and extends its sign to the opcode's result.
    pub fn load_signed(&mut self, ty: Type) -> Value {
        let narrow = self.load(ty);
        self.extend_sign(narrow)
    }

    /// Writes as much of `value` as the opcode accesses.
    pub fn store(&mut self, value: Value) -> ir::Inst {
        let (Address { pointer, offset, flags }, value) = (self.address(), self.narrow(value));
        self.ins().store(flags, value, pointer, offset)
    }

    pub fn atomic_load(&mut self) -> Value {
        let (ty, flags, pointer) = (self.accessed_type(), self.address().flags, self.pointer());
        self.ins().atomic_load(ty, flags, pointer)
    }

    pub fn atomic_store(&mut self, value: Value) -> ir::Inst {
        let (flags, pointer, value) = (self.address().flags, self.pointer(), self.narrow(value));
        self.ins().atomic_store(flags, value, pointer)
    }

    pub fn atomic_update(&mut self, operation: AtomicRmwOp, value: Value) -> Value {
        let (ty, flags, pointer, value) =
            (self.accessed_type(), self.address().flags, self.pointer(), self.narrow(value));
        self.ins().atomic_rmw(ty, flags, operation, pointer, value)
    }

    pub fn atomic_compare_exchange(&mut self, expected: Value, replacement: Value) -> Value {
        let (flags, pointer) = (self.address().flags, self.pointer());
        let (expected, replacement) = (self.narrow(expected), self.narrow(replacement));
        self.ins().atomic_cas(flags, pointer, expected, replacement)
    }

    /// Extends the sign of `value` to the opcode's result.
    pub fn extend_sign(&mut self, value: Value) -> Value {
        let to = self.result_type();
        self.ins().sextend(to, value)
    }

    /// Extends the sign of the low part of `value`, which has the type `part`.
    pub fn extend_low(&mut self, part: Type, value: Value) -> Value {
        let low = self.ins().ireduce(part, value);
        self.extend_sign(low)
    }

    fn widen(&mut self, value: Value) -> Value {
        let to = self.result_type();
        if self.type_of(value) == to { value } else { self.ins().uextend(to, value) }
    }

    fn narrow(&mut self, value: Value) -> Value {
        let to = self.accessed_type();
        if self.type_of(value).bytes() == to.bytes() { value } else { self.ins().ireduce(to, value) }
    }

    fn accessed_type(&self) -> Type {
        let width = self.info.access.expect("the opcode accesses memory").width;
        Type::int_with_byte_size(width.into()).expect("an access has the width of an integer")
    }

    /// The address with its displacement, which atomic instructions have no field for.
    fn pointer(&mut self) -> Value {
        let Address { pointer, offset, .. } = self.address();
        if offset == 0 { pointer } else { self.ins().iadd_imm_s(pointer, i64::from(offset)) }
    }
}
