//! Writes what enters and leaves blocks and frames.

use super::super::encoding::{Alu, Field, Immediate, Location, Opcode, Size};
use super::super::ir::{Arg, BlockId, Call, Inst, Op, Switch, Target};
use super::super::registers::{CALL_TARGET, RBP, RSP};
use super::Emitter;
use super::assembler::Label;
use super::instructions::register;
use mimeo_templates::Condition;

const PUSH_FRAME_POINTER: u8 = 0x55;
const POP_FRAME_POINTER: u8 = 0x5d;
const LEAVE: u8 = 0xc9;
const RETURN: u8 = 0xc3;

/// An opcode with a distance, and the digit of the one that takes an address.
const CALL: (u8, u8) = (0xe8, 2);
const JUMP: (u8, u8) = (0xe9, 4);

/// A jump to a return or a switch that is at most this many steps away is replaced by a copy of them. That spares the
/// jump, and gives each handler of an interpreter a dispatch of its own to predict.
const LONGEST_COPIED_RETURN: usize = 4;
const LONGEST_COPIED_DISPATCH: usize = 12;
/// That is done for the jumps that make up at least this share of what gets there.
const RAREST_COPYING: f32 = 1.0 / 512.0;

/// The start of a loop is aligned if it is jumped to this many times as often as it is reached from the block before it.
const FEWEST_ITERATIONS_TO_ALIGN: f32 = 8.0;
const LOOP_ALIGNMENT: u32 = 16;

impl<'a> Emitter<'a> {
    pub(super) fn prologue(&mut self) {
        self.asm.bytes.push(PUSH_FRAME_POINTER);
        self.two_operands(Opcode::load(Size::Qword), RBP, Location::Register(RSP));
        if let size @ 1.. = self.allocation.frame.size {
            self.alu_immediate(Alu::Sub, Size::Qword, RSP, size.cast_signed());
        }
    }

    fn epilogue(&mut self) {
        self.asm.bytes.push(if self.allocation.frame.size == 0 { POP_FRAME_POINTER } else { LEAVE });
    }

    pub(super) fn start_block(&mut self, id: BlockId, previous: Option<BlockId>) {
        let blocks = &self.function.blocks;
        if let Some(previous) = previous.map(|previous| &blocks[previous])
            && !blocks[id].is_cold
            && blocks[id].frequency >= FEWEST_ITERATIONS_TO_ALIGN * previous.frequency.max(1.0)
            && blocks[id].header != previous.header
        {
            self.asm.align(LOOP_ALIGNMENT);
        }
        self.bind(self.blocks[id]);
    }

    pub(super) fn terminator(&mut self, id: BlockId, inst: &'a Inst, next: Option<BlockId>) {
        let block = &self.function.blocks[id];
        let target = |index: usize| self.layout.targets[block.successors[index].to];
        match &inst.op {
            Op::Jump => self.go_to(id, target(0), next, true),
            Op::Branch(test) => {
                let flags = self.test(inst, test);
                let is_likely = block.successors[0].probability > block.successors[1].probability;
                // The second way is the one that needs no jump, or else the one whose jump is copied or is the rarer.
                let likely = target(usize::from(!is_likely));
                let is_first_last =
                    next == Some(target(0)) || next != Some(target(1)) && is_likely == self.is_copied(id, likely);
                let (flags, branch, last) =
                    if is_first_last { (flags.negated(), target(1), target(0)) } else { (flags, target(0), target(1)) };
                self.asm.jump(Some(flags), self.blocks[branch]);
                self.note_jump(id, branch);
                // Copies follow only the likely ways, on which they are known to end.
                self.go_to(id, last, next, last == likely);
            }
            Op::Switch(switch) => self.switch(id, inst, switch),
            Op::Call(call) => {
                self.call(inst, call, Some(self.blocks[target(1)]));
                self.go_to(id, target(0), next, true);
            }
            Op::Return => {
                self.epilogue();
                self.asm.bytes.push(RETURN);
            }
            Op::TailCall(target) => {
                self.epilogue();
                self.leave_for(*target, JUMP);
            }
            Op::Trap(trap) => self.trap(*trap, inst.position),
            _ => unreachable!("it ends no block"),
        }
    }

    fn go_to(&mut self, from: BlockId, to: BlockId, next: Option<BlockId>, may_copy: bool) {
        let is_copied = may_copy && next != Some(to) && self.is_copied(from, to);
        if next != Some(to) && !is_copied {
            self.asm.jump(None, self.blocks[to]);
        }
        self.note_jump(from, to);
        if is_copied {
            self.block(to, next);
        }
    }

    /// A timeout that stops a loop with no other site is reported at the branch that closes it.
    fn note_jump(&mut self, from: BlockId, to: BlockId) {
        if to <= from {
            self.back_edges.push((self.asm.here(), self.function.blocks[from].terminator().position));
        }
    }

    /// Whether a jump is replaced by a copy of the block that it leads to.
    fn is_copied(&self, from: BlockId, mut to: BlockId) -> bool {
        let (from, mut steps) = (&self.function.blocks[from], 0);
        if from.is_cold || from.frequency < RAREST_COPYING * self.function.blocks[to].frequency {
            return false;
        }
        while steps <= LONGEST_COPIED_DISPATCH {
            let block = &self.function.blocks[to];
            steps += self.allocation.steps[to].len();
            to = self.layout.targets[match (&block.terminator().op, &block.successors[..]) {
                (Op::Return, _) => return steps <= LONGEST_COPIED_RETURN,
                (Op::Switch(_), _) => return steps <= LONGEST_COPIED_DISPATCH,
                (Op::Jump, [only]) => only.to,
                (Op::Branch(_), [first, second]) => {
                    if first.probability > second.probability {
                        first.to
                    } else {
                        second.to
                    }
                }
                _ => return false,
            }];
        }
        false
    }

    fn switch(&mut self, id: BlockId, inst: &Inst, switch: &Switch) {
        let [index, start, target] = [0, 1, 2].map(|arg| register(inst, Arg(arg)));
        if let Some(default) = switch.default {
            self.alu_immediate(Alu::Compare, Size::Dword, index, switch.table.len() as i32);
            self.asm.jump(Some(Condition::AboveEqual.into()), self.blocks[default]);
        }
        let table = *self.tables[id].get_or_insert_with(|| self.asm.label());
        self.two_operands(Opcode::lea(Size::Qword), start, Location::Relative);
        self.asm.refer(self.asm.here().plus(-4), self.asm.here(), table, 0);
        let entry = Location::Memory { base: Some(start), index: Some((index, 2)), displacement: 0 };
        self.two_operands(Opcode::load_signed(Size::Dword, Size::Qword), target, entry);
        self.two_operands(Opcode::alu(Alu::Add, Size::Qword), target, Location::Register(start));
        self.encode(Opcode::INDIRECT, Field::Digit(JUMP.1), None, Location::Register(target), Immediate::NONE);
        self.back_edges.push((self.asm.here(), inst.position));
    }

    pub(super) fn call(&mut self, inst: &Inst, call: &'a Call, handler: Option<Label>) {
        self.leave_for(call.target, CALL);
        self.calls.push((self.asm.here(), call, inst.position, handler));
    }

    fn leave_for(&mut self, target: Target, (direct, indirect): (u8, u8)) {
        let mut through =
            |location| self.encode(Opcode::INDIRECT, Field::Digit(indirect), None, location, Immediate::NONE);
        let symbol = match target {
            Target::Register => return through(Location::Register(CALL_TARGET)),
            Target::Cell(symbol) => {
                through(Location::Relative);
                symbol
            }
            Target::Code(symbol) => {
                self.asm.bytes.extend([direct, 0, 0, 0, 0]);
                self.tested = None;
                symbol
            }
        };
        self.references.push((self.asm.here().plus(-4), symbol));
    }
}
