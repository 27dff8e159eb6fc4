//! Comparisons, which are made again by each instruction that depends on one.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{InstructionData, Opcode as Clif, TrapCode, Value};
use mimeo_templates::Condition;

use super::super::encoding::{Alu, Flags, Immediate, Opcode, Scalar, Size, Unary};
use super::super::ir::{Kind, Op, Plain, Role, Source, Test, VReg};
use super::Selector;
use crate::trap_codes;

/// How many extensions and comparisons with zero a test looks through.
const DEEPEST_TEST: u32 = 8;

fn condition_of(relation: IntCC) -> Condition {
    match relation {
        IntCC::Equal => Condition::Equal,
        IntCC::NotEqual => Condition::NotEqual,
        IntCC::SignedLessThan => Condition::Less,
        IntCC::SignedGreaterThanOrEqual => Condition::GreaterEqual,
        IntCC::SignedGreaterThan => Condition::Greater,
        IntCC::SignedLessThanOrEqual => Condition::LessEqual,
        IntCC::UnsignedLessThan => Condition::Below,
        IntCC::UnsignedGreaterThanOrEqual => Condition::AboveEqual,
        IntCC::UnsignedGreaterThan => Condition::Above,
        IntCC::UnsignedLessThanOrEqual => Condition::BelowEqual,
    }
}

impl Selector<'_> {
    /// Tests that an integer is not zero.
    pub(super) fn test(&mut self, value: Value) -> Test {
        self.test_within(value, self.is_only_for_its_user(value))
    }

    fn is_only_for_its_user(&self, value: Value) -> bool {
        self.usage.is_used_once(value) && self.vregs[value].is_none()
    }

    /// The value that this one extends or compares with zero, and whether the two are zero together.
    fn passed_on(&self, value: Value) -> Option<(Value, bool)> {
        match self.dfg.insts[self.inst_of(value)?] {
            InstructionData::Unary { opcode: Clif::Uextend, arg } => Some((arg, true)),
            InstructionData::IntCompare {
                cond: cond @ (IntCC::Equal | IntCC::NotEqual), args: [left, right], ..
            } => (self.constant(right) == Some(0)).then_some((left, cond == IntCC::NotEqual)),
            _ => None,
        }
    }

    /// `is_only_copy` says that nothing else computes the value, so that this may carry out its loads.
    fn test_within(&mut self, mut value: Value, mut is_only_copy: bool) -> Test {
        let mut is_plain = true;
        for _ in 0..DEEPEST_TEST {
            let Some((inner, is_same)) = self.passed_on(value) else { break };
            (value, is_only_copy, is_plain) =
                (inner, is_only_copy && self.is_only_for_its_user(inner), is_plain == is_same);
        }
        let size = self.size_of(value);
        let test = match self.inst_of(value).map(|inst| self.dfg.insts[inst]) {
            Some(InstructionData::IntCompare { args, cond, .. }) => self.compare(cond, args, is_only_copy),
            Some(InstructionData::FloatCompare { args, cond, .. }) => self.compare_floats(cond, args, is_only_copy),
            Some(InstructionData::Binary { opcode: Clif::Band, args }) if self.usage.is_used_once(value) => {
                self.test_bits(args, is_only_copy)
            }
            _ if is_only_copy && self.can_merge(value, size) => {
                let (opcode, zero) = Opcode::alu_immediate(0, size);
                let plain = Plain::with_digit(opcode, Alu::Compare as u8, self.merge_load(value), zero);
                Test { plain, flags: Condition::NotEqual.into() }
            }
            _ => self.test_itself(value),
        };
        if is_plain { test } else { test.negated() }
    }

    /// Tests that two integers have a bit in common.
    fn test_bits(&mut self, [left, right]: [Value; 2], is_only_copy: bool) -> Test {
        let size = match (self.size_of(left), self.constant(right)) {
            (whole, _) if is_only_copy && self.can_merge(left, whole) => whole,
            (_, Some(..=0xff)) => Size::Byte,
            (whole, Some(..=0x7fff_ffff)) => whole.min(Size::Dword),
            (whole, _) => whole,
        };
        let plain = match self.immediate(right).map(|mask| Immediate::new(mask, size)) {
            Some(mask) => {
                Plain::with_digit(Opcode::unary(size), Unary::Test as u8, self.rm(left, size, is_only_copy), mask)
            }
            None => Plain::new(Opcode::test(size), self.in_register(left), self.rm(right, size, is_only_copy)),
        };
        Test { plain, flags: Condition::NotEqual.into() }
    }

    /// Sets the flags as a comparison with zero does.
    fn test_itself(&mut self, value: Value) -> Test {
        let register = self.in_register(value);
        Test {
            plain: Plain::new(Opcode::test(self.size_of(value)), register, register),
            flags: Condition::NotEqual.into(),
        }
    }

    fn compare(&mut self, relation: IntCC, [left, right]: [Value; 2], is_only_copy: bool) -> Test {
        let (size, flags) = (self.size_of(left), condition_of(relation).into());
        let needs_no_register = self.constant(left).is_some() || is_only_copy && self.can_merge(left, size);
        match self.constant(right) {
            Some(0) => return Test { flags, ..self.test_itself(left) },
            None if needs_no_register && !self.can_merge(right, size) => {
                return self.compare(relation.swap_args(), [right, left], is_only_copy);
            }
            _ => {}
        }
        let plain = match self.source(right, size, is_only_copy) {
            Source::Immediate(right) => {
                let (opcode, right) = Opcode::alu_immediate(right, size);
                Plain::with_digit(opcode, Alu::Compare as u8, self.rm(left, size, is_only_copy), right)
            }
            Source::Rm(right) => Plain::new(Opcode::alu(Alu::Compare, size), self.in_register(left), right),
        };
        Test { plain, flags }
    }

    pub(super) fn compare_registers(&mut self, relation: Condition, [left, right]: [VReg; 2], size: Size) -> Test {
        let plain = Plain::new(Opcode::alu(Alu::Compare, size), self.arg(left, Role::Use), self.anywhere(right, size));
        Test { plain, flags: relation.into() }
    }

    /// The instruction reports NaN as both below and equal, and by the parity flag.
    fn compare_floats(&mut self, relation: FloatCC, [left, right]: [Value; 2], is_only_copy: bool) -> Test {
        let flags = match relation {
            FloatCC::GreaterThan => Condition::Above.into(),
            FloatCC::GreaterThanOrEqual => Condition::AboveEqual.into(),
            FloatCC::OrderedNotEqual => Condition::NotEqual.into(),
            FloatCC::Unordered => Flags::PARITY,
            FloatCC::NotEqual if left == right => Flags::PARITY,
            FloatCC::NotEqual => return self.floats_differ([left, right]),
            FloatCC::LessThan | FloatCC::LessThanOrEqual => {
                return self.compare_floats(relation.swap_args(), [right, left], is_only_copy);
            }
            _ => return self.compare_floats(relation.complement(), [left, right], is_only_copy).negated(),
        };
        let size = self.size_of(left);
        Test {
            plain: Plain::new(Opcode::compare_floats(size), self.in_register(left), self.rm(right, size, is_only_copy)),
            flags,
        }
    }

    /// No one condition of the flags says this.
    fn floats_differ(&mut self, [left, right]: [Value; 2]) -> Test {
        const NOT_EQUAL: u8 = 4;
        let (size, mask, bits) = (self.size_of(left), self.temporary(Kind::Float), self.temporary(Kind::Int32));
        self.emit(|this| {
            let (third, right) = (Some(this.in_register(left)), this.rm(right, size, false));
            let plain = Plain::new(Opcode::scalar(Scalar::CompareToMask, size), this.arg(mask, Role::Def), right);
            Op::Plain(Plain { third, immediate: Immediate::byte(NOT_EQUAL), ..plain })
        });
        self.float_to_bits(bits, mask);
        let bits = self.arg(bits, Role::Use);
        Test { plain: Plain::new(Opcode::test(Size::Dword), bits, bits), flags: Condition::NotEqual.into() }
    }

    /// Gives a comparison its value.
    pub(super) fn set(&mut self, value: Value) {
        self.emit(|this| {
            let test = this.test_within(value, this.usage.is_used_once(value));
            this.def(value, Role::DefApart);
            Op::Set(test)
        });
    }

    pub(super) fn select(&mut self, value: Value, [condition, then, otherwise]: [Value; 3]) {
        let result = self.vreg(value);
        if let Some(extreme) = self.float_extreme(condition, [then, otherwise]) {
            let size = self.size_of(value);
            return self.emit(|this| {
                let (third, otherwise) = (Some(this.in_register(then)), this.rm(otherwise, size, false));
                Op::Plain(Plain {
                    third,
                    ..Plain::new(Opcode::scalar(extreme, size), this.arg(result, Role::Def), otherwise)
                })
            });
        }
        let choices = [then, otherwise].map(|value| self.low(value));
        self.choose(result, choices, |this| this.test(condition));
    }

    /// The instruction that gives its first operand if that is strictly the least or the greatest, and else its second.
    fn float_extreme(&self, condition: Value, choices: [Value; 2]) -> Option<Scalar> {
        match self.dfg.insts[self.inst_of(condition)?] {
            InstructionData::Unary { opcode: Clif::Uextend, arg } => self.float_extreme(arg, choices),
            InstructionData::FloatCompare { args: [left, right], cond, .. } => {
                let relation = if [left, right] == choices {
                    cond
                } else {
                    Some(cond.swap_args()).filter(|_| [right, left] == choices)?
                };
                match relation {
                    FloatCC::LessThan => Some(Scalar::Min),
                    FloatCC::GreaterThan => Some(Scalar::Max),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The first choice if the test holds, and otherwise the second.
    pub(super) fn choose(&mut self, result: VReg, choices: [VReg; 2], test: impl FnOnce(&mut Self) -> Test) {
        self.emit(|this| {
            let size = this.size_for(result);
            choices.into_iter().for_each(|choice| _ = this.anywhere(choice, size));
            let test = test(this);
            this.arg(result, Role::Def);
            Op::Select(test, size)
        });
    }

    pub(super) fn trap_when(&mut self, condition: Value, when: bool, code: TrapCode) {
        self.emit(|this| {
            let test = this.test(condition);
            Op::TrapIf(if when { test } else { test.negated() }, trap_codes::known(code))
        });
    }
}
