//! The operand stack, and the making of values.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{BlockArg, InstBuilder, InstructionData, Opcode, Type, Value};
use mimeo_module::ValType;
use mimeo_runtime::Trap;
use smallvec::SmallVec;

use super::Translator;
use crate::trap_codes;

pub type Values = SmallVec<[Value; 4]>;

pub fn ir_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 | ValType::Ref(_) => I32,
        ValType::I64 => I64,
        ValType::F32 => F32,
        ValType::F64 => F64,
        ValType::V128 => I8X16,
    }
}

pub fn block_args(values: &[Value]) -> SmallVec<[BlockArg; 4]> {
    values.iter().copied().map(BlockArg::Value).collect()
}

impl Translator<'_, '_> {
    pub(super) fn push(&mut self, value: Value) {
        self.stack.push(value);
    }

    pub(super) fn pop(&mut self) -> Value {
        self.stack.pop().expect("the code is valid")
    }

    /// Pops `N` operands, and gives them in the order in which they were pushed.
    pub(super) fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        (*self.pop_many(N)).try_into().expect("there are N values")
    }

    pub(super) fn pop_many(&mut self, count: usize) -> Values {
        self.stack.drain(self.stack.len() - count..).collect()
    }

    pub(super) fn peek(&self) -> Value {
        *self.stack.last().expect("the code is valid")
    }

    pub(super) fn top(&self, count: usize) -> Values {
        self.stack[self.stack.len() - count..].into()
    }

    /// Notes that `value` has the type `ty` from here on. Every reference that may point to an object passes here.
    pub(super) fn typed(&mut self, value: Value, ty: ValType) -> Value {
        if let ValType::Ref(reference) = ty {
            if ty.is_managed() {
                self.manage(value);
            }
            self.refine(value, reference);
        }
        value
    }

    pub(super) fn manage(&mut self, value: Value) {
        if self.managed.insert(value) {
            self.builder.declare_value_needs_stack_map(value);
        }
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    pub(super) fn i32(&mut self, value: u32) -> Value {
        self.ins().iconst(I32, i64::from(value))
    }

    pub(super) fn i64(&mut self, value: u64) -> Value {
        self.ins().iconst(I64, value.cast_signed())
    }

    pub(super) fn vector(&mut self, bits: u128) -> Value {
        let constant = self.builder.func.dfg.constants.insert(bits.to_le_bytes().as_slice().into());
        self.ins().vconst(I8X16, constant)
    }

    /// The value of type `ty` with these low bits.
    pub(super) fn bits(&mut self, ty: ValType, bits: u64) -> Value {
        match ty {
            ValType::I32 | ValType::Ref(_) => self.i32(bits as u32),
            ValType::I64 => self.i64(bits),
            ValType::F32 => self.ins().f32const(Ieee32::with_bits(bits as u32)),
            ValType::F64 => self.ins().f64const(Ieee64::with_bits(bits)),
            ValType::V128 => self.vector(bits.into()),
        }
    }

    pub(super) fn zero(&mut self, ty: ValType) -> Value {
        self.bits(ty, 0)
    }

    /// The unsigned number that an integer is known to be.
    pub(super) fn as_constant(&self, value: Value) -> Option<u64> {
        let dfg = &self.builder.func.dfg;
        match dfg.insts[dfg.value_def(value).inst()?] {
            InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some(imm.bits().cast_unsigned()),
            _ => None,
        }
    }

    /// An integer, extended with zeros to 64 bits.
    pub(super) fn widen(&mut self, value: Value) -> Value {
        if self.type_of(value) == I64 { value } else { self.ins().uextend(I64, value) }
    }

    /// A 64-bit size as the index type of its memory or table.
    pub(super) fn narrow_unless(&mut self, is_64: bool, value: Value) -> Value {
        if is_64 { value } else { self.ins().ireduce(I32, value) }
    }

    /// Pushes the outcome of a comparison.
    pub(super) fn push_flag(&mut self, flag: Value) {
        let value = self.ins().uextend(I32, flag);
        self.push(value);
    }

    pub(super) fn trap_if(&mut self, condition: Value, trap: Trap) {
        self.ins().trapnz(condition, trap_codes::encode(trap));
    }

    pub(super) fn trap_unless(&mut self, condition: Value, trap: Trap) {
        self.ins().trapz(condition, trap_codes::encode(trap));
    }

    pub(super) fn trap(&mut self, trap: Trap) {
        // Cranelift folds a block that only traps into the branch to it, and so loses the trap's position. This read
        // makes no code, but counts as an effect.
        self.ins().get_pinned_reg(I64);
        self.ins().trap(trap_codes::encode(trap));
        self.discard_fuel();
        self.reachable = false;
    }
}
