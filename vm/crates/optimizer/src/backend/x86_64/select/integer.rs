//! Integer arithmetic. What is narrower than 32 bits is computed in 32.

use cranelift_codegen::ir::{Opcode as Clif, TrapCode, Value};
use mimeo_templates::Condition;

use super::super::Unsupported;
use super::super::encoding::{Alu, Count, Immediate, Opcode, Shift, Size, Unary};
use super::super::ir::{Address, Arg, Base, Binary, Kind, Op, Plain, Rm, Role, Source, VReg};
use super::super::registers::{RAX, RDX};
use super::Selector;
use super::memory::alu_of;
use crate::trap_codes;

impl Selector<'_> {
    pub(super) fn integer(&mut self, opcode: Clif, value: Value, args: &[Value]) -> Result<(), Unsupported> {
        let (result, size) = (self.vreg(value), self.register_size(value));
        let is_narrow = self.size_of(value) < size;
        match (opcode, args) {
            (Clif::Iadd, _) if let Some(sum) = self.parts_of(value).filter(|sum| !sum.is_simple()) => {
                self.lea(result, sum)
            }
            (Clif::Band, &[left, right]) => self.and(result, [left, right]),
            (_, &[left, right]) if let Some(alu) = alu_of(opcode) => {
                self.binary(Binary::Alu(alu), result, [left, right])
            }
            (Clif::Imul, &[left, right]) => self.multiply(result, [left, right]),
            (Clif::Umulhi, &[left, right]) if !is_narrow => self.high_product(Unary::Multiply, result, [left, right]),
            (Clif::Smulhi, &[left, right]) if !is_narrow => {
                self.high_product(Unary::SignedMultiply, result, [left, right])
            }
            (Clif::Bnot, &[source]) => self.unary(Unary::Not, result, source),
            (Clif::Ineg, &[source]) => self.unary(Unary::Negate, result, source),
            (Clif::Ishl, &[source, count]) => self.shift(Shift::Left, result, source, count),
            (Clif::Ushr, &[source, count]) => self.shift(Shift::Right, result, source, count),
            (Clif::Sshr, &[source, count]) => self.shift(Shift::SignedRight, result, source, count),
            (Clif::Rotl | Clif::Rotr, &[source, count]) if !is_narrow => {
                let count = self.constant(count).ok_or(Unsupported)?;
                let to_the_right = if opcode == Clif::Rotl { count.wrapping_neg() } else { count } % (8 * size as u64);
                self.one_operand(
                    Opcode::rotate_right_immediate(size),
                    Immediate::byte(to_the_right as u8),
                    result,
                    source,
                );
            }
            (Clif::Clz, &[source]) if !is_narrow => self.count(Count::LeadingZeros, result, source),
            (Clif::Ctz, &[source]) if !is_narrow => self.count(Count::TrailingZeros, result, source),
            (Clif::Popcnt, &[source]) if !is_narrow => self.count(Count::Ones, result, source),
            (Clif::Bswap, &[source]) if !is_narrow => self.emit(|this| {
                this.value_anywhere(source, size);
                this.arg(result, Role::Def);
                Op::SwapBytes(size)
            }),
            (Clif::Ireduce, &[source]) => self.zero_extend_part(result, source, Size::Dword),
            (Clif::Uextend, &[source]) => self.zero_extend(result, source),
            (Clif::Sextend, &[source]) => match self.only_load(source) {
                Some(load) => self.extended_loads[load] = value.into(),
                None => self.sign_extend(result, source),
            },
            _ => return Err(Unsupported),
        }
        Ok(())
    }

    pub(super) fn sign_extend(&mut self, result: VReg, source: Value) {
        let (from, to) = (self.size_of(source), self.size_for(result));
        self.emit(|this| {
            let source = this.value_anywhere(source, from);
            Op::Plain(Plain::new(Opcode::load_signed(from, to), this.arg(result, Role::Def), source))
        });
    }

    fn binary(&mut self, operation: Binary, result: VReg, [mut left, mut right]: [Value; 2]) {
        let size = self.size_for(result);
        let needs_no_register = |value| self.constant(value).is_some() || self.can_merge(value, size);
        if operation.is_commutative() && needs_no_register(left) && self.constant(right).is_none() {
            (left, right) = (right, left);
        }
        self.emit(|this| {
            let (left, right) = (this.value_anywhere(left, size), this.source(right, size, true));
            let may_share_either = operation.is_commutative() && matches!(right, Source::Rm(Rm::Operand(_)));
            let result = this.arg(result, if may_share_either { Role::Def } else { Role::DefOver(left) });
            Op::Binary { operation, size, result, left, right }
        });
    }

    fn and(&mut self, result: VReg, [left, right]: [Value; 2]) {
        let size = self.size_for(result);
        let inverted = |value| match self.definition(value) {
            Some((Clif::Bnot, &[source])) if self.usage.is_used_once(value) => Some(source),
            _ => None,
        };
        match self.constant(right) {
            Some(0xff) => self.zero_extend_part(result, left, Size::Byte),
            Some(0xffff) => self.zero_extend_part(result, left, Size::Word),
            Some(0xffff_ffff) => self.zero_extend_part(result, left, Size::Dword),
            None if let Some((source, other)) = inverted(left).zip(Some(right)).or(inverted(right).zip(Some(left))) => {
                self.three_operands(Opcode::and_not(size), result, source, other, size);
            }
            _ => self.binary(Binary::Alu(Alu::And), result, [left, right]),
        }
    }

    /// An instruction with a VEX prefix, which reads `size` bytes of its last operand.
    pub(super) fn three_operands(&mut self, opcode: Opcode, result: VReg, third: Value, last: Value, size: Size) {
        self.emit(|this| {
            let (third, last) = (Some(this.in_register(third)), this.rm(last, size, true));
            Op::Plain(Plain { third, ..Plain::new(opcode, this.arg(result, Role::Def), last) })
        });
    }

    fn one_operand(&mut self, opcode: Opcode, immediate: Immediate, result: VReg, source: Value) {
        self.emit(|this| {
            let source = this.rm(source, this.size_for(result), true);
            Op::Plain(Plain { immediate, ..Plain::new(opcode, this.arg(result, Role::Def), source) })
        });
    }

    fn count(&mut self, count: Count, result: VReg, source: Value) {
        self.one_operand(Opcode::count(count, self.size_for(result)), Immediate::NONE, result, source);
    }

    fn multiply(&mut self, result: VReg, [left, right]: [Value; 2]) {
        let size = self.size_for(result);
        match self.immediate(right) {
            Some(factor @ (3 | 5 | 9)) => self.emit(|this| {
                let source = this.in_register(left);
                let (base, index) = (Some(Base::Operand(source)), Some((source, factor.ilog2() as u8)));
                let address = Address { base, index, displacement: 0, fault: None };
                Op::Plain(Plain::new(Opcode::lea(size), this.arg(result, Role::Def), address))
            }),
            Some(factor) => {
                let (opcode, immediate) = Opcode::multiply_immediate(factor, size);
                self.one_operand(opcode, immediate, result, left);
            }
            None if self.immediate(left).is_some() => self.multiply(result, [right, left]),
            None => self.binary(Binary::Multiply, result, [left, right]),
        }
    }

    fn high_product(&mut self, operation: Unary, result: VReg, [left, right]: [Value; 2]) {
        let (size, left) = (self.size_for(result), self.low(left));
        self.emit(|this| {
            this.arg(left, Role::UseIn(RAX));
            this.arg(result, Role::DefIn(RDX));
            let right = if this.constant(right).is_some() {
                this.rm(right, size, false)
            } else {
                this.in_register(right).into()
            };
            Op::Plain(Plain::with_digit(Opcode::unary(size), operation as u8, right, Immediate::NONE))
        });
    }

    fn unary(&mut self, operation: Unary, result: VReg, source: Value) {
        let (source, opcode) = (self.low(source), Opcode::unary(self.size_for(result)));
        self.in_place(result, source, |result| Plain::with_digit(opcode, operation as u8, result, Immediate::NONE));
    }

    fn in_place(&mut self, result: VReg, source: VReg, plain: impl FnOnce(Arg) -> Plain) {
        self.emit(|this| {
            let size = this.size_for(result);
            let (source, result) = (this.anywhere(source, size), this.arg(result, Role::Def));
            Op::InPlace { plain: plain(result), result, source, size }
        });
    }

    fn shift(&mut self, shift: Shift, result: VReg, value: Value, count: Value) {
        let (size, mask) = (self.size_for(result), self.type_of(value).bits() - 1);
        let is_narrow = self.size_of(value) < size;
        let source = match shift {
            Shift::Right if is_narrow => self.whole(value),
            Shift::SignedRight if is_narrow => {
                let extended = self.temporary(Kind::Int32);
                self.sign_extend(extended, value);
                extended
            }
            _ => self.low(value),
        };
        if let Some(count) = self.constant(count) {
            let (opcode, count) = (Opcode::shift_immediate(size), Immediate::byte(count as u8 & mask as u8));
            return self.in_place(result, source, |result| Plain::with_digit(opcode, shift as u8, result, count));
        }
        let mut count = self.low(count);
        if is_narrow {
            let (masked, (opcode, mask)) = (self.temporary(Kind::Int32), Opcode::alu_immediate(mask as i32, size));
            self.in_place(masked, count, |result| Plain::with_digit(opcode, Alu::And as u8, result, mask));
            count = masked;
        }
        self.emit(|this| {
            let (source, third) = (this.anywhere(source, size), Some(this.arg(count, Role::Use)));
            Op::Plain(Plain { third, ..Plain::new(Opcode::shift(shift, size), this.arg(result, Role::Def), source) })
        });
    }

    pub(super) fn add_or_trap(&mut self, value: Value, [left, right]: [Value; 2], code: TrapCode) {
        let (sum, size) = (self.vreg(value), self.size_of(value));
        let [left, right] = [left, right].map(|value| self.low(value));
        self.emit(|this| {
            let (left, right) = (this.arg(left, Role::Use), Source::Rm(this.anywhere(right, size).into()));
            Op::Binary { operation: Binary::Alu(Alu::Add), size, result: this.arg(sum, Role::Def), left, right }
        });
        self.emit(|this| {
            Op::TrapIf(this.compare_registers(Condition::Below, [sum, left], size), trap_codes::known(code))
        });
    }
}
