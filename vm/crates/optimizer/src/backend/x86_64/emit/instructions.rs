//! Writes the instructions within a block.

use mimeo_templates::{Class, Condition, Form, Reg, slot};

use super::super::allocate::Step;
use super::super::encoding::{self, Alu, Field, Flags, Immediate, Location, Opcode, Scalar, Size};
use super::super::ir::{Arg, Base, Binary, Inst, Op, Plain, Rm, SnippetOperand, Source, Test, VReg};
use super::super::registers::RBP;
use super::Emitter;

pub fn register(inst: &Inst, arg: Arg) -> Reg {
    inst.operands[usize::from(arg.0)].reg.expect("its role asks for a register")
}

fn last_register(inst: &Inst) -> Reg {
    register(inst, Arg(inst.operands.len() as u8 - 1))
}

impl<'a> Emitter<'a> {
    pub(super) fn encode(
        &mut self,
        opcode: Opcode,
        field: Field<Reg>,
        third: Option<Reg>,
        rm: Location,
        imm: Immediate,
    ) {
        encoding::encode(&mut self.asm.bytes, opcode, field, third, rm, imm);
        self.tested = None;
    }

    pub(super) fn two_operands(&mut self, opcode: Opcode, reg: Reg, rm: Location) {
        self.encode(opcode, Field::Register(reg), None, rm, Immediate::NONE);
    }

    pub(super) fn alu_immediate(&mut self, alu: Alu, size: Size, reg: Reg, value: i32) {
        let (opcode, immediate) = Opcode::alu_immediate(value, size);
        self.encode(opcode, Field::Digit(alu as u8), None, Location::Register(reg), immediate);
    }

    fn slot(&self, vreg: VReg) -> Location {
        Location::at(RBP, self.allocation.frame.slot(vreg))
    }

    fn location(&self, inst: &Inst, rm: impl Into<Rm>) -> Location {
        match rm.into() {
            Rm::Operand(arg) => {
                let operand = &inst.operands[usize::from(arg.0)];
                operand.reg.map_or_else(|| self.slot(operand.vreg), Location::Register)
            }
            Rm::Memory(address) => Location::Memory {
                base: address.base.map(|base| match base {
                    Base::Operand(arg) => register(inst, arg),
                    Base::Fixed(reg) => reg,
                }),
                index: address.index.map(|(arg, shift)| (register(inst, arg), shift)),
                displacement: address.displacement,
            },
            Rm::Constant(_) => Location::Relative,
        }
    }

    /// Writes one instruction that may read memory, with its fault or its place in the pool.
    fn access(&mut self, inst: &Inst, opcode: Opcode, field: Field<Reg>, third: Option<Reg>, rm: Rm, imm: Immediate) {
        if let Rm::Memory(address) = rm {
            self.traps.extend(address.fault.map(|(trap, position)| (self.asm.here(), trap, position)));
        }
        self.encode(opcode, field, third, self.location(inst, rm), imm);
        if let Rm::Constant(offset) = rm {
            let end = self.asm.here();
            self.asm.refer(end.plus(-4 - i32::from(imm.len)), end, self.pool, offset);
        }
    }

    fn plain(&mut self, inst: &Inst, plain: &Plain) {
        let field = match plain.field {
            Field::Register(arg) => Field::Register(register(inst, arg)),
            Field::Digit(digit) => Field::Digit(digit),
        };
        self.access(inst, plain.opcode, field, plain.third.map(|arg| register(inst, arg)), plain.rm, plain.immediate);
    }

    /// Leaves the flags as they are.
    fn copy(&mut self, to: Reg, from: Location, size: Size) {
        let opcode = match (to.class(), from) {
            _ if from == Location::Register(to) => return,
            (Class::Int, _) => Opcode::load(size),
            (Class::Float, Location::Register(_)) => Opcode::COPY_VECTOR,
            (Class::Float, _) => Opcode::scalar(Scalar::Load, size),
        };
        let tested = self.tested.filter(|&(reg, _)| reg != to);
        self.two_operands(opcode, to, from);
        self.tested = tested;
    }

    /// Writes a step that the allocator has added.
    pub(super) fn transfer(&mut self, step: Step) {
        let size = |vreg| self.function.kinds[vreg].size();
        match step {
            Step::Copy { to, from, kind } => self.copy(to, Location::Register(from), kind.size()),
            Step::Swap(left, right) => self.two_operands(Opcode::EXCHANGE, left, Location::Register(right)),
            Step::Reload(vreg, reg) => self.copy(reg, self.slot(vreg), size(vreg)),
            Step::Spill(vreg, reg) => {
                let opcode = match reg.class() {
                    Class::Int => Opcode::store(size(vreg)),
                    Class::Float => Opcode::scalar(Scalar::Store, size(vreg)),
                };
                let tested = self.tested;
                self.two_operands(opcode, reg, self.slot(vreg));
                self.tested = tested;
            }
            Step::Inst(_) => unreachable!("it is no transfer"),
        }
    }

    /// Sets the flags for a test, unless the last instruction has.
    pub(super) fn test(&mut self, inst: &Inst, Test { plain, flags }: &Test) -> Flags {
        let asks_for_zero = [*flags, flags.negated()].contains(&Condition::Equal.into());
        let is_done = self.tested.is_some_and(|(reg, size)| {
            let is_itself = matches!(plain.field, Field::Register(arg) if register(inst, arg) == reg);
            plain.opcode == Opcode::test(size) && is_itself && self.location(inst, plain.rm) == Location::Register(reg)
        });
        if !(asks_for_zero && is_done) {
            self.plain(inst, plain);
        }
        *flags
    }

    pub(super) fn instruction(&mut self, inst: &'a Inst) {
        match &inst.op {
            Op::Plain(plain) => self.plain(inst, plain),
            &Op::InPlace { ref plain, result, source, size } => {
                self.copy(register(inst, result), self.location(inst, source), size);
                self.plain(inst, plain);
            }
            &Op::Binary { operation, size, result, left, right } => {
                self.binary(inst, operation, size, [result, left], right)
            }
            Op::Copy { narrows: true } => {
                self.two_operands(Opcode::load(Size::Dword), last_register(inst), self.location(inst, Arg(0)))
            }
            Op::Copy { narrows: false } => {
                let sizes = inst.operands.iter().map(|operand| self.function.kinds[operand.vreg].size());
                self.copy(last_register(inst), self.location(inst, Arg(0)), sizes.min().expect("it has operands"));
            }
            &Op::Constant(bits) => self.constant(last_register(inst), bits),
            &Op::SwapBytes(size) => {
                self.copy(last_register(inst), self.location(inst, Arg(0)), size);
                self.register_in_opcode(&[0x0f, 0xc8], last_register(inst), size);
            }
            Op::Set(test) => {
                self.constant(last_register(inst), 0);
                let (opcode, result) = (Opcode::set(self.test(inst, test)), Location::Register(last_register(inst)));
                self.encode(opcode, Field::Digit(0), None, result, Immediate::NONE);
            }
            Op::Select(test, size) => self.select(inst, test, *size),
            Op::Snippet(form, operands) => self.snippet(inst, form, operands),
            Op::TrapIf(test, trap) => {
                let (flags, exit) = (self.test(inst, test), self.asm.label());
                self.asm.jump(Some(flags), exit);
                self.trap_exits.push((exit, *trap, inst.position));
            }
            Op::Call(call) => self.call(inst, call, None),
            Op::Receive => {}
            Op::Parameters | Op::Jump | Op::Branch(_) | Op::Switch(_) | Op::Return | Op::TailCall(_) | Op::Trap(_) => {
                unreachable!("it lies at the border of a block")
            }
        }
    }

    fn binary(&mut self, inst: &Inst, operation: Binary, size: Size, [result, mut left]: [Arg; 2], mut right: Source) {
        let result = register(inst, result);
        if let Source::Rm(Rm::Operand(other)) = right
            && operation.is_commutative()
            && self.location(inst, other) == Location::Register(result)
        {
            (left, right) = (other, Source::Rm(left.into()));
        }
        let left = self.location(inst, left);
        if let Location::Register(base) = left
            && base != result
        {
            let sum = match (operation, right) {
                (Binary::Alu(Alu::Add), Source::Immediate(value)) => Some((None, value)),
                (Binary::Alu(Alu::Add), Source::Rm(rm)) if let Location::Register(index) = self.location(inst, rm) => {
                    Some((Some((index, 0)), 0))
                }
                _ => None,
            };
            if let Some((index, displacement)) = sum {
                return self.two_operands(
                    Opcode::lea(size),
                    result,
                    Location::Memory { base: Some(base), index, displacement },
                );
            }
        }
        self.copy(result, left, size);
        match (operation, right) {
            (Binary::Alu(alu), Source::Immediate(value)) => self.alu_immediate(alu, size, result, value),
            (Binary::Alu(alu), Source::Rm(rm)) => {
                self.access(inst, Opcode::alu(alu, size), Field::Register(result), None, rm, Immediate::NONE)
            }
            (Binary::Multiply, Source::Rm(rm)) => {
                return self.access(inst, Opcode::multiply(size), Field::Register(result), None, rm, Immediate::NONE);
            }
            (Binary::Multiply, Source::Immediate(_)) => unreachable!("that has an instruction of its own"),
        }
        self.tested = Some((result, size));
    }

    fn constant(&mut self, reg: Reg, bits: u64) {
        let itself = Location::Register(reg);
        if reg.class() == Class::Float {
            self.encode(Opcode::XOR_VECTOR, Field::Register(reg), Some(reg), itself, Immediate::NONE);
        } else if bits == 0 {
            self.two_operands(Opcode::alu(Alu::Xor, Size::Dword), reg, itself);
        } else if let Ok(negative @ ..0) = i32::try_from(bits.cast_signed()) {
            self.encode(
                Opcode::store_immediate(Size::Qword),
                Field::Digit(0),
                None,
                itself,
                Immediate::new(negative, Size::Qword),
            );
        } else {
            let size = if u32::try_from(bits).is_ok() { Size::Dword } else { Size::Qword };
            self.register_in_opcode(&[0xb8], reg, size);
            self.asm.bytes.extend_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
    }

    fn register_in_opcode(&mut self, opcode: &[u8], reg: Reg, size: Size) {
        encoding::encode_with_register(&mut self.asm.bytes, opcode, reg, size);
        self.tested = None;
    }

    fn select(&mut self, inst: &Inst, test: &Test, size: Size) {
        let (mut flags, result) = (self.test(inst, test), last_register(inst));
        let [mut then, mut otherwise] = [Arg(0), Arg(1)].map(|arg| self.location(inst, arg));
        if then == Location::Register(result) {
            (flags, then, otherwise) = (flags.negated(), otherwise, then);
        }
        self.copy(result, otherwise, size);
        if result.class() == Class::Int {
            return self.two_operands(Opcode::conditional_move(flags, size), result, then);
        }
        let done = self.asm.label();
        self.asm.jump(Some(flags.negated()), done);
        self.copy(result, then, size);
        self.bind(done);
    }

    fn snippet(&mut self, inst: &Inst, form: &Form, operands: &[SnippetOperand]) {
        let mut registers = [Reg::default(); slot::REGISTERS];
        for operand in operands {
            let reg = register(inst, operand.register);
            registers[usize::from(operand.slot)] = reg;
            match operand.first_value {
                Some(constant @ Rm::Constant(_)) => {
                    let opcode = Opcode::scalar(Scalar::Load, Size::Vector);
                    self.access(inst, opcode, Field::Register(reg), None, constant, Immediate::NONE);
                }
                Some(input) => self.copy(reg, self.location(inst, input), Size::Qword),
                None => {}
            }
        }
        self.snippet.truncate(0);
        form.snippet.emit(&mut self.snippet, &registers, &[0; 2]);
        let start = self.asm.here();
        self.traps
            .extend(form.faults().iter().map(|fault| (start.plus(fault.at.into()), fault.trap.into(), inst.position)));
        self.asm.bytes.extend_from_slice(self.snippet.bytes());
        self.tested = None;
    }
}
