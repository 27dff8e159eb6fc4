//! Blocks and branches.
//!
//! A label takes one value in the first result register of its class. Several values, and the parameters of a loop or
//! an `if`, lie in the slots for their positions.

use cranelift_entity::packed_option::PackedOption;
use mimeo_code::RegSet;
use mimeo_code::tables::HandlerId;
use mimeo_module::{Module, ModuleOffset, TypeIndex, ValType, opcode};
use mimeo_templates::{Class, Condition, Reg};

use super::assembler::Label;
use super::backend::Backend;
use super::dispatch::Dispatch;
use super::function::Function;
use super::locals::MayState;
use super::switch::Tables;
use super::value::{Place, Ty, Value};

/// What a conditional instruction depends on. Nothing between the test and its use may change the flags or allocate.
#[derive(Clone, Copy)]
pub enum Test {
    Flags(Condition),
    Register { reg: Reg, is_zero: bool },
}

impl Test {
    #[inline(always)]
    fn negated(self) -> Self {
        match self {
            Self::Flags(condition) => Self::Flags(condition.negated()),
            Self::Register { reg, is_zero } => Self::Register { reg, is_zero: !is_zero },
        }
    }
}

#[derive(Clone, Copy)]
pub enum BlockType {
    Empty,
    Value(Ty),
    Function(TypeIndex),
}

impl BlockType {
    pub fn of(ty: wasmparser::BlockType, module: &Module) -> Self {
        match ty {
            wasmparser::BlockType::Empty => Self::Empty,
            wasmparser::BlockType::Type(ty) => Self::Value(module.val_type(ty).into()),
            wasmparser::BlockType::FuncType(index) => Self::Function(TypeIndex(index)),
        }
    }

    #[inline(always)]
    fn params(self, module: &Module) -> &[ValType] {
        if let Self::Function(index) = self { &module.types[index].signature().params } else { &[] }
    }

    #[inline(always)]
    fn result_count(self, module: &Module) -> usize {
        match self {
            Self::Empty => 0,
            Self::Value(_) => 1,
            Self::Function(index) => module.types[index].signature().results.len(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum BlockKind {
    Plain,
    Loop,
    /// An `if` before its `else`, with the label of that.
    If(Label),
    /// The body of a legacy `try`, with the last link of its handlers so far.
    Try(HandlerId),
    /// A legacy `catch`, likewise. The exception lies at the bottom of its operands.
    Catch(HandlerId),
}

#[derive(Clone, Copy)]
pub struct Block {
    pub kind: BlockKind,
    ty: BlockType,
    label: Label,
    /// Where the reader was when it was opened.
    pub start: ModuleOffset,
    /// How many operands lie under it.
    pub height: u32,
    /// How many values a branch to it carries.
    pub arity: u32,
    /// Whether any branch goes to its end.
    is_targeted: bool,
    /// For a loop, what its header assumes. Otherwise, what the branches to its end bring.
    pub at_label: MayState,
    pub at_start: MayState,
    /// The caches that a loop around it has borrowed.
    borrowed: RegSet,
    /// The handlers in force around it.
    pub outer_handlers: PackedOption<HandlerId>,
    /// Where the `br_table` at this offset goes on its way here.
    pub table_entry: Option<(ModuleOffset, Label)>,
}

#[derive(Default)]
pub struct Control {
    pub blocks: Vec<Block>,
    /// Whether control can reach the current instruction. Only one that continues or ends a block sees otherwise.
    pub is_reachable: bool,
    /// How many legacy `catch` bodies are open.
    pub catch_depth: u32,
    /// How many of the survey's loops lie before the current instruction.
    loops_passed: usize,
    pub tables: Tables,
    pub dispatch: Dispatch,
}

impl Control {
    /// The depth of the function's own block.
    pub fn outermost(&self) -> u32 {
        self.blocks.len() as u32 - 1
    }

    #[inline(always)]
    pub fn at(&mut self, depth: u32) -> &mut Block {
        let index = self.blocks.len() - 1 - depth as usize;
        &mut self.blocks[index]
    }
}

fn label_register<B: Backend>(ty: Ty) -> Reg {
    if ty.class() == Class::Int { B::INT_RESULTS[0] } else { Reg::float(0) }
}

impl<B: Backend> Function<'_, B> {
    pub fn open_outermost(&mut self) {
        let control = &mut self.control;
        control.blocks.clear();
        control.dispatch.reset();
        (control.is_reachable, control.catch_depth, control.loops_passed) = (true, 0, 0);
        let ty = BlockType::Function(self.module.functions[self.module.func_index(self.func)]);
        self.open_at(BlockKind::Plain, ty, 0, ty.result_count(self.module));
    }

    #[inline(always)]
    pub fn read_block_type(&mut self) -> BlockType {
        if self.reader.peek() == opcode::EMPTY_BLOCK {
            self.reader.advance(1);
            return BlockType::Empty;
        }
        self.read_other_block_type()
    }

    #[inline(never)]
    fn read_other_block_type(&mut self) -> BlockType {
        // The first byte of a value type reads as a negative number.
        if self.reader.peek() & 0xc0 == 0x40 {
            BlockType::Value(self.module.val_type(self.reader.parse()).into())
        } else {
            BlockType::Function(TypeIndex(self.reader.index()))
        }
    }

    /// Starts a block. Keeps the flags.
    #[inline(always)]
    pub fn open(&mut self, kind: BlockKind, ty: BlockType) {
        self.settle_all();
        let params = ty.params(self.module).len();
        let height = self.stack.height() - params;
        (height..self.stack.height()).for_each(|position| self.spill(position));
        // A null under the window now has a slot, which a back edge may fill.
        (height..self.stack.window().start).for_each(|position| self.note_buried(position));
        self.open_at(kind, ty, height, if kind == BlockKind::Loop { params } else { ty.result_count(self.module) });
    }

    #[inline(always)]
    fn open_at(&mut self, kind: BlockKind, ty: BlockType, height: usize, arity: usize) {
        self.control.blocks.push(Block {
            kind,
            ty,
            label: self.asm.label(),
            start: self.reader.offset(),
            height: height as u32,
            arity: arity as u32,
            is_targeted: false,
            at_label: MayState::default(),
            at_start: self.locals.may,
            borrowed: self.locals.borrowed,
            outer_handlers: self.sites.current_handlers,
            table_entry: None,
        });
    }

    #[inline(always)]
    pub fn block(&mut self) {
        let ty = self.read_block_type();
        self.open(BlockKind::Plain, ty);
    }

    #[inline(never)]
    pub fn r#loop(&mut self) {
        let (loops, start) = (&self.survey.loops, self.reader.offset().0 - 1);
        // Loops in dead code are passed over.
        while loops[self.control.loops_passed].start.0 != start {
            self.control.loops_passed += 1;
        }
        let found = loops[self.control.loops_passed];
        let ty = self.read_block_type();
        self.open(BlockKind::Loop, ty);
        self.prepare_caches(found);
        self.pay_fuel();
        let block = self.control.at(0);
        block.at_label = self.locals.may;
        self.asm.bind(block.label);
        self.meter_loop(found);
        self.find_dispatch();
    }

    /// Pops the operand of `br_if`, `if` or `select`.
    #[inline(always)]
    pub fn pop_test(&mut self) -> Test {
        let value = self.pop_to_register();
        self.release(value);
        Test::Register { reg: value.reg(), is_zero: false }
    }

    /// Compiles `br_if`, `if` or `select`, whose opcode has been read.
    #[inline(never)]
    pub fn conditional(&mut self, opcode: u8, test: Test) {
        match opcode {
            opcode::BR_IF => {
                let depth = self.reader.index();
                self.branch_if(test, depth);
            }
            opcode::IF => {
                let (ty, otherwise) = (self.read_block_type(), self.asm.label());
                self.open(BlockKind::If(otherwise), ty);
                self.pay_fuel();
                self.jump_when(test.negated(), otherwise);
                self.count_passage();
            }
            _ => self.select(test),
        }
    }

    #[inline(always)]
    fn jump_when(&mut self, test: Test, target: Label) {
        match test {
            Test::Flags(condition) => B::jump_if(&mut self.asm, condition, target),
            Test::Register { reg, is_zero } => B::jump_if_zero(&mut self.asm, reg, is_zero, target),
        }
    }

    #[inline(always)]
    pub fn branch_if(&mut self, test: Test, depth: u32) {
        self.pay_fuel();
        let label = self.approach(depth);
        if self.control.at(depth).arity == 0 {
            self.jump_when(test, label);
        } else {
            let stay = self.asm.label();
            self.jump_when(test.negated(), stay);
            self.carry_values(depth);
            B::jump(&mut self.asm, label);
            self.asm.bind(stay);
        }
        self.count_passage();
    }

    /// A branch that carries all but the top value, which stays for the code after it.
    pub fn branch_without_top_if(&mut self, test: Test, depth: u32) {
        let top = self.pop();
        self.branch_if(test, depth);
        self.push(top);
    }

    #[inline(never)]
    pub fn br(&mut self, depth: u32) {
        self.branch(depth);
        self.skip_dead_code();
    }

    /// Emits a branch, and leaves the stack as it is.
    #[inline(always)]
    pub fn branch(&mut self, depth: u32) {
        self.pay_fuel();
        let label = self.approach(depth);
        self.carry_values(depth);
        B::jump(&mut self.asm, label);
    }

    /// Makes the current state one that a label can be reached in, and returns that label. Keeps the flags.
    #[inline(always)]
    pub fn approach(&mut self, depth: u32) -> Label {
        let (may, borrowed) = (self.locals.may, self.locals.borrowed);
        let block = self.control.at(depth);
        let label = block.label;
        if block.kind != BlockKind::Loop {
            block.is_targeted = true;
            block.at_label.merge(MayState { stale: may.stale.union(borrowed.without(block.borrowed)), ..may });
            return label;
        }
        let missing = may.stale.without(block.at_label.stale);
        if !missing.is_empty() {
            self.reload(missing);
        }
        self.note_back_edge();
        label
    }

    /// Copies the values of a branch to where its label takes them. This may destroy the flags and other operands.
    #[inline(always)]
    fn carry_values(&mut self, depth: u32) {
        let block = self.control.at(depth);
        let (arity, height, is_loop) = (block.arity as usize, block.height as usize, block.kind == BlockKind::Loop);
        if arity > 0 {
            self.carry(arity, height, is_loop);
        }
    }

    #[inline(never)]
    fn carry(&mut self, arity: usize, height: usize, is_loop: bool) {
        if arity == 1 && !is_loop {
            let value = self.stack.peek(0);
            return self.read_freely(label_register::<B>(value.ty()), value);
        }
        // Upwards, as no value lies below its destination.
        for (to, from) in (height..).zip(self.stack.height() - arity..self.stack.height()) {
            let value = self.stack.values[from];
            let slot = self.frame.operand_slot::<B>(to, value.ty());
            if !(value.is(Place::Spilled) && value.slot() == slot) {
                self.write(value, B::FRAME, slot.0);
            }
        }
    }

    /// Notes that control does not go on from here, and drops the operands of the current block.
    #[inline(always)]
    pub fn abandon_block(&mut self) {
        self.control.is_reachable = false;
        let height = self.control.at(0).height;
        self.cut_stack(height);
    }

    /// Drops the values above `height`, under which everything is settled.
    #[inline(always)]
    pub fn cut_stack(&mut self, height: u32) {
        self.stack.values.truncate(height as usize);
        self.stack.free = B::TEMPORARIES;
    }

    /// Ends one arm of the current block, and starts another that is entered from elsewhere.
    pub fn next_arm(&mut self) {
        if self.control.is_reachable {
            self.branch(0);
        }
        self.abandon_block();
        self.metering.unpaid = 0;
        self.control.is_reachable = true;
        self.locals.may = self.control.at(0).at_start;
    }

    pub fn r#else(&mut self) {
        self.next_arm();
        let block = self.control.at(0);
        let BlockKind::If(otherwise) = std::mem::replace(&mut block.kind, BlockKind::Plain) else {
            unreachable!("a valid `else` is in an `if`")
        };
        let params = block.ty.params(self.module);
        self.asm.bind(otherwise);
        self.push_from_slots(params);
    }

    fn push_from_slots(&mut self, types: &[ValType]) {
        for &ty in types {
            let slot = self.frame.operand_slot::<B>(self.stack.height(), ty.into());
            self.push(Value::spilled(ty.into(), slot));
        }
    }

    /// Ends a block, and returns whether it was the function's.
    #[inline(never)]
    pub fn end(&mut self) -> bool {
        if !self.control.is_reachable {
            self.metering.unpaid = 0;
        }
        let block = self.control.at(0);
        match block.kind {
            BlockKind::If(otherwise) if matches!(block.ty, BlockType::Empty) => {
                block.is_targeted = true;
                block.at_label.merge(block.at_start);
                self.pay_fuel();
                self.asm.bind(otherwise);
            }
            BlockKind::If(_) => self.r#else(),
            BlockKind::Loop if !self.locals.borrowed.is_empty() => self.return_caches(),
            BlockKind::Catch(_) => {
                self.control.catch_depth -= 1;
                // The exception has to go from under the results.
                if self.control.is_reachable {
                    self.approach(0);
                }
            }
            _ => {}
        }
        if self.control.at(0).is_targeted {
            self.merge_at_end();
        }
        let block = self.control.blocks.pop().expect("a valid `end` is in a block");
        self.sites.current_handlers = block.outer_handlers;
        let is_last = self.control.blocks.is_empty();
        match (is_last, self.control.is_reachable) {
            (true, true) => self.epilogue(),
            (false, false) => self.skip_dead_code(),
            _ => {}
        }
        is_last
    }

    #[inline(always)]
    fn merge_at_end(&mut self) {
        if self.control.is_reachable {
            self.pay_fuel();
            self.approach(0);
            self.carry_values(0);
        }
        let Block { ty, label, height, arity, at_label, .. } = *self.control.at(0);
        self.asm.bind(label);
        self.count_passage();
        self.cut_stack(height);
        (self.control.is_reachable, self.locals.may) = (true, at_label);
        let only = match ty {
            BlockType::Empty => return,
            BlockType::Value(ty) => ty,
            BlockType::Function(index) if arity == 1 => self.module.types[index].signature().results[0].into(),
            BlockType::Function(index) => return self.push_from_slots(&self.module.types[index].signature().results),
        };
        self.stack.free = self.stack.free.without(RegSet::of(&[label_register::<B>(only)]));
        self.push(Value::temporary(only, label_register::<B>(only)));
    }
}
