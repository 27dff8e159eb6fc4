//! Compiling any opcode that has a block: choosing one of its forms, and giving that form the registers it asks for.

use mimeo_code::RegSet;
use mimeo_code::tables::{CodeOffset, TrapSite};
use mimeo_templates::{AddressMode, Condition, Form, Op, Operand, Reg, Role, Shape, slot};

use super::access::Address;
use super::backend::Backend;
use super::function::Function;
use super::value::{Place, Ty, Value};

/// The operands of an instruction, by their number in its forms. For a memory opcode the first stands for nothing.
type Inputs = [Value; 3];

impl<B: Backend> Function<'_, B> {
    /// Compiles a value opcode through a form, or else through its helper.
    #[inline(never)]
    pub fn any_value_opcode(&mut self, op: Op, immediate: u128) {
        let info = op.info();
        let canonical = info.result.filter(|_| info.arithmetic_nan && self.plans.key.canonical_nans);
        match self.choose_form(op, None).filter(|_| self.plans.key.templates) {
            Some(form) => {
                if let Some(condition) = self.emit_form(op, form, immediate, None, canonical.is_none()) {
                    self.use_flags(condition);
                }
            }
            None => self.call_helper(op, immediate, info.params().len(), info.result.map_or(Ty::I32, Ty::from)),
        }
        if let Some(shape) = canonical {
            self.make_nan_canonical(shape);
        }
    }

    /// The first form that suits the processor and the operands on the stack, the best for `address` if there is one.
    pub fn choose_form(&self, op: Op, address: Option<&Address>) -> Option<&'static Form> {
        let inputs = self.peek_inputs(op);
        let suits = |operand: &Operand, exact: bool| {
            let value = operand.input.map(|input| inputs[usize::from(input)]);
            match (operand.role, value) {
                (Role::Literal(number), Some(value)) => {
                    value.is(Place::Constant) && number.fit(value.bits().into()).is_some()
                }
                (Role::FrameSlot(number), Some(value)) => {
                    !value.is_in_register() && !value.is(Place::Constant) && number.fit(value.slot().0.into()).is_some()
                }
                (Role::Reuse, Some(value)) => !value.is(Place::LocalRegister),
                (Role::Address(mode), _) => !exact || address.is_some_and(|address| address.fits::<B>(mode)),
                _ => true,
            }
        };
        let first = |exact| {
            let mut forms = op.forms(B::ARCH).iter().filter(|form| self.plans.key.features.contains(form.features));
            forms.find(|form| form.operands().iter().all(|operand| suits(operand, exact)))
        };
        first(true).or_else(|| address.and_then(|_| first(false)))
    }

    fn peek_inputs(&self, op: Op) -> Inputs {
        let (info, mut inputs) = (op.info(), [Value::constant(Ty::I32, 0); 3]);
        let values = &self.stack.values[self.stack.height() - info.params().len()..];
        inputs[usize::from(info.access.is_some())..][..values.len()].copy_from_slice(values);
        inputs
    }

    /// Replaces the operands on the stack by the result, or returns the condition that stands for it.
    ///
    /// With `is_last`, nothing more is done for this instruction, so the result may go straight to a local.
    pub fn emit_form(
        &mut self,
        op: Op,
        form: &Form,
        immediate: u128,
        mut address: Option<Address>,
        is_last: bool,
    ) -> Option<Condition> {
        let (info, operands) = (op.info(), form.operands());
        let fixed = operands
            .iter()
            .filter_map(|operand| operand.fixed)
            .fold(RegSet::EMPTY, |set, reg| set.union(RegSet::of(&[reg])));
        if !fixed.is_empty() {
            address = address.map(|address| self.fold_address(address));
            self.reserve(op, operands, fixed);
        }
        let mut inputs = self.peek_inputs(op);
        self.stack.values.truncate(self.stack.height() - info.params().len());

        let mut registers = [Reg::default(); slot::REGISTERS];
        let mut numbers = [0; 2];
        // What to free afterwards.
        let mut held = fixed;
        // Inputs come first, as one that moves to its fixed register frees another.
        let in_order = |has_input: bool, is_fixed: bool| {
            operands
                .iter()
                .filter(move |operand| operand.input.is_some() == has_input && operand.fixed.is_some() == is_fixed)
        };
        for operand in in_order(true, true).chain(in_order(true, false)) {
            let value = &mut inputs[usize::from(operand.input.unwrap_or_default())];
            match operand.role {
                Role::Literal(number) | Role::FrameSlot(number) => {
                    numbers[usize::from(operand.slot)] = number.fit(value.bits().into()).expect("the form suits");
                }
                Role::Address(_) => {}
                role => {
                    *value = self.place_input(*value, role, operand.fixed);
                    registers[usize::from(operand.slot)] = value.reg();
                    held = held.union(value.owned());
                }
            }
        }

        let ty = info.result.map(Ty::from);
        let mut result = ty.map(|ty| Value::temporary(ty, registers[usize::from(slot::RESULT)]));
        for operand in in_order(false, true).chain(in_order(false, false)) {
            if let Role::LaneIndex(_) = operand.role {
                numbers[usize::from(operand.slot)] = immediate as i64;
                continue;
            }
            let target =
                (operand.role == Role::Out && is_last && fixed.is_empty()).then(|| self.next_target()).flatten();
            let reg = operand.fixed.or(target.map(Value::reg)).unwrap_or_else(|| self.take_register(operand.class));
            registers[usize::from(operand.slot)] = reg;
            held.insert(reg);
            match operand.role {
                Role::Out | Role::Fresh => result = target.or(ty.map(|ty| Value::temporary(ty, reg))),
                Role::Constant(bits) => B::float_constant(&mut self.asm, Ty::V128, reg, bits),
                Role::ShuffleMask(part) => B::float_constant(&mut self.asm, Ty::V128, reg, part.of(immediate)),
                _ => {}
            }
        }
        if let (Some(address), Some(mode)) = (address, address_mode(form)) {
            held = held.union(address.owned);
            let (base, index, displacement) = self.legalize(address, mode);
            (registers[usize::from(slot::INPUTS[0])], registers[usize::from(slot::INDEX)]) = (base, index);
            numbers[usize::from(slot::DISPLACEMENT)] = displacement.into();
        }

        let start = self.asm.offset();
        form.snippet.emit(&mut self.asm.code, &registers, &numbers);
        for fault in form.faults() {
            let at = CodeOffset(start + u32::from(fault.at));
            self.sites.traps.push(TrapSite { at, position: self.position, trap: fault.trap.into() });
        }
        self.counts.template_ops += u32::from(address.is_none());
        self.stack.free = self.stack.free.union(held.within(B::TEMPORARIES));
        if let Some(result) = result.filter(|_| form.condition.is_none()) {
            self.stack.free = self.stack.free.without(result.owned());
            self.push(result);
        }
        form.condition
    }

    /// Takes the `fixed` registers from whatever owns them, except an input that is where it should be.
    fn reserve(&mut self, op: Op, operands: &[Operand], fixed: RegSet) {
        let info = op.info();
        let first_input =
            self.stack.height() as isize - info.params().len() as isize - isize::from(info.access.is_some());
        self.stack.free = self.stack.free.without(fixed);
        for position in self.stack.window() {
            let value = self.stack.values[position];
            let wants_it = |operand: &Operand| {
                operand.input.map(isize::from) == Some(position as isize - first_input)
                    && operand.fixed == Some(value.reg())
            };
            if value.owned().within(fixed).is_empty() || operands.iter().any(wants_it) {
                continue;
            }
            if self.stack.free.within(RegSet::class(value.reg().class())).is_empty() {
                self.spill(position);
                self.stack.free.remove(value.reg());
            } else {
                self.stack.values[position] = self.copy_to_temporary(value);
            }
        }
    }

    fn place_input(&mut self, value: Value, role: Role, fixed: Option<Reg>) -> Value {
        match fixed {
            Some(reg) if value.is_in(reg) => value,
            Some(reg) => {
                self.read(reg, value);
                self.release(value);
                Value::temporary(value.ty(), reg)
            }
            None if role == Role::Input => self.in_register(value),
            None => self.in_temporary(value),
        }
    }

    /// Replaces each NaN in the value on top of the stack by the positive one with only the quiet bit.
    fn make_nan_canonical(&mut self, shape: Shape) {
        let (narrow, wide) = (u128::from(0x7fc0_0000_u32), u128::from(0x7ff8_u64 << 48));
        let value = self.pop();
        let value = self.in_temporary(value);
        if !shape.is_vector() {
            let (equal, nan) = if shape == Shape::F32 { (Op::F32Eq, narrow) } else { (Op::F64Eq, wide) };
            let (is_number, done) = (self.compare_with(equal, value.reg(), value.reg()), self.asm.label());
            B::jump_if(&mut self.asm, is_number, done);
            B::float_constant(&mut self.asm, value.ty(), value.reg(), nan);
            self.asm.bind(done);
            return self.push(value);
        }
        let (equal, nans) = match shape {
            Shape::F32x4 => (Op::F32x4Eq, narrow * (u128::MAX / u128::from(u32::MAX))),
            _ => (Op::F64x2Eq, wide << 64 | wide),
        };
        let copies = [(); 2].map(|()| self.copy_to_temporary(value));
        self.push(value);
        self.push_vector(nans);
        copies.into_iter().for_each(|copy| self.push(copy));
        self.any_value_opcode(equal, 0);
        self.any_value_opcode(Op::V128Bitselect, 0);
    }
}

fn address_mode(form: &Form) -> Option<AddressMode> {
    form.operands().iter().find_map(|operand| if let Role::Address(mode) = operand.role { Some(mode) } else { None })
}
