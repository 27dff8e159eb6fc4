//! The value opcodes that have a plan, and `select`.

use std::hint::select_unpredictable;

use mimeo_module::opcode;
use mimeo_templates::{Class, Condition, Op, Reg};

use super::backend::Backend;
use super::control::Test;
use super::function::Function;
use super::plan::{Lowering, Plan, Step, Steps};
use super::value::{Place, Ty, Value};

/// The second operand in a sequence that the compiler makes up itself.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(Reg),
    /// It is extended with its sign for a 64-bit opcode.
    Constant(i32),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Register(reg)
    }
}

impl From<i32> for Operand {
    fn from(constant: i32) -> Self {
        Self::Constant(constant)
    }
}

/// The step that takes `value` where it is, with the number for its hole.
#[inline(always)]
fn step_for(steps: &Steps, value: Value) -> Option<(&Step, i64)> {
    if value.is_in_register() {
        return Some((&steps.register, 0));
    }
    let choice = select_unpredictable(value.is(Place::Constant), &steps.constant, &steps.slot);
    choice.pick(value.bits()).map(|step| (step, step.range.encode(value.bits())))
}

impl<B: Backend> Function<'_, B> {
    #[inline(always)]
    fn suits_other_form(&self, plan: &Plan) -> bool {
        plan.has_other_forms != [false; 2] && plan.has_other_forms[usize::from(self.stack.peek(0).is(Place::Constant))]
    }

    #[inline(always)]
    pub fn binary(&mut self, plan: &Plan) {
        let (Lowering::Binary(steps), false) = (&plan.lowering, self.suits_other_form(plan)) else {
            return self.any_value_opcode(plan.op, 0);
        };
        self.counts.template_ops += 1;
        let (mut b, mut a) = (self.pop(), self.pop());
        if plan.op == Op::I32And && self.is_only_tested(b) {
            return self.test_bits(a, b.bits());
        }
        let target = self.next_target();
        // The operand that can be overwritten goes first, and one that can be an immediate or in memory goes second.
        let rank = |value: Value| {
            let is_target = target.is_some_and(|target| value.is_in(target.reg()));
            if is_target { 0 } else { 1 + value.place() as u8 }
        };
        (a, b) = select_unpredictable(plan.commutative & (rank(b) < rank(a)), (b, a), (a, b));
        let result = match target {
            Some(target) if !b.is_in(target.reg()) => target,
            _ if a.is(Place::Temporary) => a.retyped(plan.result),
            _ => self.allocate(plan.result),
        };

        let reuses = !a.is_in_register() | (a.reg() == result.reg());
        let steps = &steps[usize::from(reuses)];
        let (step, number) = match step_for(steps, b) {
            Some(found) => found,
            None => {
                b = self.copy_to_temporary(b);
                (&steps.register, 0)
            }
        };
        let mut first = a.reg();
        if !a.is_in(result.reg()) & (reuses | step.overwrites) {
            self.read(result.reg(), a);
            first = result.reg();
        }
        step.snippet.emit(&mut self.asm.code, &[result.reg(), first, b.reg()], &[number, number]);
        self.stack.free = self.stack.free.union(a.owned()).union(b.owned()).without(result.owned());
        self.push(result);
    }

    /// Whether the result of `i32.and` with `mask` matters only as zero or not.
    #[inline(always)]
    fn is_only_tested(&self, mask: Value) -> bool {
        matches!(self.reader.peek(), opcode::I32_EQZ | opcode::BR_IF | opcode::IF | opcode::SELECT)
            && mask.is(Place::Constant)
    }

    #[inline(never)]
    fn test_bits(&mut self, value: Value, mask: i32) {
        let value = self.in_register(value);
        B::test_bits(&mut self.asm, value.reg(), mask.cast_unsigned());
        self.release(value);
        self.use_flags(Condition::NotEqual);
    }

    #[inline(always)]
    pub fn unary(&mut self, plan: &Plan) {
        let Lowering::Unary(steps) = &plan.lowering else { return self.any_value_opcode(plan.op, 0) };
        self.counts.template_ops += 1;
        let a = self.pop_to_register();
        self.release(a);
        let result = match self.next_target() {
            Some(target) => target,
            None if a.is(Place::Temporary) && a.reg().class() == plan.result.class() => a.retyped(plan.result),
            None => self.allocate(plan.result),
        };
        let step = &steps[usize::from(a.reg() == result.reg())];
        if step.overwrites {
            self.read(result.reg(), a);
        }
        step.snippet.emit(&mut self.asm.code, &[result.reg(), a.reg()], &[]);
        self.stack.free = self.stack.free.without(result.owned());
        self.push(result);
    }

    #[inline(always)]
    pub fn compare(&mut self, plan: &Plan) {
        let (&Lowering::Compare(ref steps, condition), false) = (&plan.lowering, self.suits_other_form(plan)) else {
            return self.any_value_opcode(plan.op, 0);
        };
        self.counts.template_ops += 1;
        let (mut b, a) = (self.pop(), self.pop());
        let a = self.in_register(a);
        let (step, number) = match step_for(steps, b) {
            Some(found) => found,
            None => {
                b = self.copy_to_temporary(b);
                (&steps.register, 0)
            }
        };
        step.snippet.emit(&mut self.asm.code, &[a.reg(), a.reg(), b.reg()], &[number, number]);
        self.release(a);
        self.release(b);
        self.use_flags(condition);
    }

    #[inline(always)]
    pub fn test(&mut self, plan: &Plan) {
        let Lowering::Test(ref step, condition) = plan.lowering else { return self.any_value_opcode(plan.op, 0) };
        self.counts.template_ops += 1;
        let a = self.pop_to_register();
        self.release(a);
        if plan.op == Op::I32Eqz && matches!(self.reader.peek(), opcode::BR_IF | opcode::IF) {
            let consumer = self.next_opcode();
            return self.conditional(consumer, Test::Register { reg: a.reg(), is_zero: true });
        }
        step.snippet.emit(&mut self.asm.code, &[a.reg(), a.reg()], &[]);
        self.use_flags(condition);
    }

    /// Hands a result that is in the flags to the next instruction, or else pushes it.
    #[inline(never)]
    pub fn use_flags(&mut self, mut condition: Condition) {
        while self.reader.peek() == opcode::I32_EQZ && self.plans.key.templates {
            self.next_opcode();
            self.counts.template_ops += 1;
            condition = condition.negated();
        }
        if matches!(self.reader.peek(), opcode::BR_IF | opcode::IF | opcode::SELECT) {
            let consumer = self.next_opcode();
            return self.conditional(consumer, Test::Flags(condition));
        }
        let result = self.result(Ty::I32);
        B::set_if(&mut self.asm, condition, result.reg());
        self.push(result);
    }

    pub fn select(&mut self, test: Test) {
        let mut condition = match test {
            Test::Flags(condition) => condition,
            Test::Register { reg, is_zero } => self.compare_with(if is_zero { Op::I32Eq } else { Op::I32Ne }, reg, 0),
        };
        let (mut other, mut kept) = (self.pop(), self.pop());
        let target = self.next_target();
        let is_target = |value: Value| target.is_some_and(|target| value.is_in(target.reg()));
        if is_target(other) || !is_target(kept) && other.is(Place::Temporary) {
            (kept, other, condition) = (other, kept, condition.negated());
        }
        let result = match target {
            Some(target) => target,
            None if kept.is(Place::Temporary) => kept,
            None => self.allocate(kept.ty()),
        };
        self.read(result.reg(), kept);
        if result.reg().class() == Class::Int {
            let from = if other.is_in_register() { other.reg() } else { B::SCRATCH };
            self.read(from, other);
            B::copy_if(&mut self.asm, condition.negated(), result.reg(), from);
        } else {
            let done = self.asm.label();
            B::jump_if(&mut self.asm, condition, done);
            self.read(result.reg(), other);
            self.asm.bind(done);
        }
        self.stack.free = self.stack.free.union(kept.owned()).union(other.owned()).without(result.owned());
        self.push(result);
    }

    /// Emits `to = a OP b` for an integer opcode. `to` must not be `b` unless it is also `a`.
    pub fn compute(&mut self, op: Op, to: Reg, a: Reg, b: impl Into<Operand>) {
        let plan = self.plans.of(op);
        let Lowering::Binary(steps) = &plan.lowering else {
            unreachable!("{op:?} has a simple form on every processor")
        };
        self.emit_steps(&steps[usize::from(to == a)], plan.result, to, a, b.into());
    }

    /// Emits a comparison, and returns the condition under which it holds.
    pub fn compare_with(&mut self, op: Op, a: Reg, b: impl Into<Operand>) -> Condition {
        let Lowering::Compare(steps, condition) = &self.plans.of(op).lowering else {
            unreachable!("{op:?} sets the flags")
        };
        self.emit_steps(steps, op.info().params()[0].into(), a, a, b.into());
        *condition
    }

    fn emit_steps(&mut self, steps: &Steps, ty: Ty, to: Reg, a: Reg, b: Operand) {
        let mut b = match b {
            Operand::Register(reg) => Value::temporary(ty, reg),
            Operand::Constant(bits) => Value::constant(ty, bits),
        };
        let (step, number) = step_for(steps, b).unwrap_or_else(|| {
            self.read(B::SPARE, b);
            b = Value::temporary(ty, B::SPARE);
            (&steps.register, 0)
        });
        if step.overwrites && to != a {
            B::copy(&mut self.asm, ty, to, a);
        }
        step.snippet.emit(&mut self.asm.code, &[to, a, b.reg()], &[number]);
    }
}
