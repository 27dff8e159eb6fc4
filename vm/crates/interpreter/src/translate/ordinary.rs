//! The opcodes that `mimeo-templates` defines.

use mimeo_module::MemoryIndex;
use mimeo_templates::{Instruction, Op, Shape};
use wasmparser::{MemArg, Operator};

use super::operands::{Operand, Source};
use super::{Translator, memory_of};
use crate::general::General;
use crate::instr::{Action, Forms, Instr};
use crate::slots::{Kind, Slot};

impl Translator<'_> {
    /// Translates an opcode that leaves control alone.
    pub(super) fn ordinary(&mut self, operator: &Operator<'_>) {
        // References compare as the 32-bit numbers that they are.
        let op = match operator {
            Operator::I32Eqz | Operator::RefIsNull => self.against_zero(Op::I32Eq),
            Operator::I64Eqz => self.against_zero(Op::I64Eq),
            Operator::RefEq => Op::I32Eq,
            _ => match Instruction::from_operator(operator) {
                Some(instruction) => return self.instruction(instruction),
                None => return self.runtime_operator(operator),
            },
        };
        self.instruction(Instruction { op, memarg: None, immediate: 0 });
    }

    fn against_zero(&mut self, op: Op) -> Op {
        self.push(Kind::Scalar, Source::Constant(0));
        op
    }

    fn instruction(&mut self, instruction: Instruction) {
        let info = instruction.op.info();
        let in_first_memory = |memarg| {
            let ty = self.module.memories[memory_of(memarg)];
            memory_of(memarg) == MemoryIndex(0) && !ty.is_64 && !ty.shared
        };
        let is_plain = instruction.memarg.is_none_or(in_first_memory)
            && !(info.arithmetic_nan && self.settings.has_canonical_nans());
        let Some(forms) = Forms::of(instruction.op).filter(|_| is_plain) else { return self.general(instruction) };
        match (instruction.memarg, info.params()) {
            (Some(memarg), []) => {
                let (address, offset) = self.pop_address(memarg);
                self.emit_result(Kind::Scalar, forms.plain, address.0, offset);
            }
            (Some(memarg), &[shape, ..]) => {
                let value = self.pop();
                let ((action, value), (address, offset)) =
                    (self.last_operand(forms, value, shape), self.pop_address(memarg));
                self.emit(Instr::new(action, offset, address.0, value));
            }
            (None, &[_, shape]) => {
                let (mut right, mut left) = (self.pop(), self.pop());
                if info.commutative && !info.arithmetic_nan && matches!(left.source, Source::Constant(_)) {
                    (left, right) = (right, left);
                }
                let ((action, right), left) = (self.last_operand(forms, right, shape), self.slot_of(left));
                self.emit_result(Kind::Scalar, action, left.0, right);
            }
            (None, _) => {
                let operand = self.pop_slot();
                self.emit_result(Kind::Scalar, forms.plain, operand.0, 0);
            }
        }
    }

    /// The action that suits an opcode's last operand, with the field that stands for that operand.
    fn last_operand(&mut self, forms: Forms, operand: Operand, shape: Shape) -> (Action, u32) {
        let fits = |bits: u64| matches!(shape, Shape::I32 | Shape::F32) || i32::try_from(bits.cast_signed()).is_ok();
        match (forms.constant, operand.source) {
            (Some(action), Source::Constant(bits)) if fits(bits) => (action, bits as u32),
            _ => (forms.plain, self.slot_of(operand).0),
        }
    }

    /// Pops an address in a 32-bit memory, and gives a slot and an offset that add up to the place accessed.
    fn pop_address(&mut self, memarg: MemArg) -> (Slot, u32) {
        let address = self.pop();
        if let Source::Constant(bits) = address.source
            && let Ok(sum) = u32::try_from(bits + memarg.offset)
        {
            return (self.locals.zero, sum);
        }
        (self.slot_of(address), memarg.offset as u32)
    }

    fn general(&mut self, Instruction { op, memarg, immediate }: Instruction) {
        let mut operands = [self.locals.zero; 3];
        operands[..op.info().params().len()].iter_mut().rev().for_each(|operand| *operand = self.pop_slot());
        let (memory, address, offset) = match memarg {
            Some(memarg) => (memory_of(memarg), self.pop_slot(), memarg.offset),
            None => (MemoryIndex(0), self.locals.zero, 0),
        };
        let (is_first, function) = (memory == MemoryIndex(0), &mut self.function);
        let (action, count) = if memarg.is_some() && self.module.memories[memory].shared {
            let run = General::shared_runner(op);
            function.shared_accesses.push(General { run, operands, immediate, memory, address, offset });
            (if is_first { Action::Shared } else { Action::SharedElsewhere }, function.shared_accesses.len())
        } else {
            let run = General::runner(op, self.settings.has_canonical_nans());
            function.generals.push(General { run, operands, immediate, memory, address, offset });
            (if is_first { Action::General } else { Action::GeneralElsewhere }, function.generals.len())
        };
        let index = count as u32 - 1;
        match op.info().result {
            Some(shape) => self.emit_result(shape.into(), action, index, 0),
            None => self.emit(Instr::new(action, 0, index, 0)),
        }
    }
}
