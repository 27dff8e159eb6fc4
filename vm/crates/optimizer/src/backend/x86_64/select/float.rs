//! Arithmetic on one float.

use cranelift_codegen::ir::{Opcode as Clif, Value};

use super::super::Unsupported;
use super::super::encoding::{Immediate, Opcode, Scalar, Size};
use super::super::ir::{Op, Plain, Role, VReg};
use super::Selector;

/// Keeps a rounding from reporting that it was inexact.
const QUIETLY: u8 = 8;

impl Selector<'_> {
    pub(super) fn float(&mut self, opcode: Clif, value: Value, args: &[Value]) -> Result<(), Unsupported> {
        let (result, size) = (self.vreg(value), self.size_of(value));
        let sign = 1_u128 << (self.type_of(value).bits() - 1);
        let round = |mode: u8| (Opcode::round(size), Immediate::byte(mode | QUIETLY));
        let scalar = |operation, size| (Opcode::scalar(operation, size), Immediate::NONE);
        match (opcode, args) {
            (Clif::Bitcast, &[source]) if self.type_of(value).is_int() => {
                let source = self.low(source);
                self.float_to_bits(result, source);
            }
            _ if !self.type_of(value).is_float() => return Err(Unsupported),
            (Clif::Bitcast, &[source]) if self.type_of(source).is_int() => self.emit(|this| {
                let source = this.rm(source, size, true);
                Op::Plain(Plain::new(Opcode::bits_to_float(size), this.arg(result, Role::Def), source))
            }),
            (Clif::Fadd, &[left, right]) => self.commutative(Scalar::Add, result, [left, right]),
            (Clif::Fmul, &[left, right]) => self.commutative(Scalar::Multiply, result, [left, right]),
            (Clif::Fsub, &[left, right]) => {
                self.three_operands(Opcode::scalar(Scalar::Subtract, size), result, left, right, size)
            }
            (Clif::Fdiv, &[left, right]) => {
                self.three_operands(Opcode::scalar(Scalar::Divide, size), result, left, right, size)
            }
            (Clif::Fabs, &[source]) => self.mask(Opcode::AND_VECTOR, sign - 1, result, source),
            (Clif::Fneg, &[source]) => self.mask(Opcode::XOR_VECTOR, sign, result, source),
            (Clif::Sqrt, &[source]) => self.one_float(scalar(Scalar::Sqrt, size), result, source),
            (Clif::Fpromote | Clif::Fdemote, &[source]) => {
                self.one_float(scalar(Scalar::Convert, self.size_of(source)), result, source);
            }
            (Clif::Nearest, &[source]) => self.one_float(round(0), result, source),
            (Clif::Floor, &[source]) => self.one_float(round(1), result, source),
            (Clif::Ceil, &[source]) => self.one_float(round(2), result, source),
            (Clif::Trunc, &[source]) => self.one_float(round(3), result, source),
            _ => return Err(Unsupported),
        }
        Ok(())
    }

    pub(super) fn float_to_bits(&mut self, result: VReg, source: VReg) {
        self.emit(|this| {
            let opcode = Opcode::float_to_bits(this.size_for(result));
            Op::Plain(Plain::new(opcode, this.arg(source, Role::Use), this.arg(result, Role::Def)))
        });
    }

    fn commutative(&mut self, operation: Scalar, result: VReg, [mut left, mut right]: [Value; 2]) {
        let size = self.size_of(left);
        if self.constant(left).is_some() || self.can_merge(left, size) {
            (left, right) = (right, left);
        }
        self.three_operands(Opcode::scalar(operation, size), result, left, right, size);
    }

    fn mask(&mut self, opcode: Opcode, bits: u128, result: VReg, source: Value) {
        self.emit(|this| {
            let (third, mask) = (Some(this.in_register(source)), this.pooled(bits, Size::Vector));
            Op::Plain(Plain { third, ..Plain::new(opcode, this.arg(result, Role::Def), mask) })
        });
    }

    /// The upper lanes come from the operand too, so that the instruction waits for nothing else.
    fn one_float(&mut self, (opcode, immediate): (Opcode, Immediate), result: VReg, source: Value) {
        self.emit(|this| {
            let source = this.in_register(source);
            Op::Plain(Plain {
                third: Some(source),
                immediate,
                ..Plain::new(opcode, this.arg(result, Role::Def), source)
            })
        });
    }
}
