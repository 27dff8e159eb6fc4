//! Blocks and branches.
//!
//! Every operand is settled when a block begins, and a branch leaves its values in the homes that they will have at the
//! label. So all paths to a label agree on where everything is.

use std::collections::BTreeMap;

use mimeo_module::{InvalidModule, Signature, TypeIndex, ValType};
use wasmparser::{BlockType, BrTable};

use super::Translator;
use super::operands::Source;
use crate::function::{Label, ScopeId};
use crate::instr::{Action, Instr};
use crate::slots::{Kind, Slot, words_of};

/// The parameters or the results of a block.
#[derive(Clone, Copy)]
pub enum Types<'a> {
    One(ValType),
    List(&'a [ValType]),
}

impl std::ops::Deref for Types<'_> {
    type Target = [ValType];

    fn deref(&self) -> &[ValType] {
        match self {
            Self::One(ty) => std::slice::from_ref(ty),
            Self::List(types) => types,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Construct {
    Block,
    Loop,
    /// An `if` before its `else`, with the place where a false condition leads.
    Then(Label),
    /// A `try` of the older encoding, with its handlers.
    Try(ScopeId),
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub construct: Construct,
    /// Where branches to it lead.
    pub label: Label,
    /// How many operands lie below it.
    pub height: usize,
    params: Types<'a>,
    results: Types<'a>,
    /// The handlers of the code that is now being translated in it.
    pub scope: Option<ScopeId>,
}

impl Block<'_> {
    /// The values that a branch to it carries.
    pub fn carried(&self) -> &[ValType] {
        if matches!(self.construct, Construct::Loop) { &self.params } else { &self.results }
    }
}

/// A conditional jump that has no target yet.
#[derive(Clone, Copy)]
pub struct Condition(Instr);

impl Condition {
    fn nonzero(slot: Slot) -> Self {
        Self(Instr::new(Action::JumpI32NeConst, 0, slot.0, 0))
    }

    fn opposite(self) -> Self {
        Self(Instr { action: self.0.action.opposite().expect("a condition is a conditional jump"), ..self.0 })
    }
}

impl<'a> Translator<'a> {
    pub(super) fn block(&self, depth: u32) -> Block<'a> {
        self.blocks[self.blocks.len() - 1 - depth as usize]
    }

    pub(super) fn innermost(&mut self) -> &mut Block<'a> {
        self.blocks.last_mut().expect("validation has checked the nesting")
    }

    pub(super) fn begin_function(&mut self, signature: &'a Signature) {
        let (label, params, results) = (self.new_label(), Types::List(&[]), Types::List(&signature.results));
        self.blocks.push(Block { construct: Construct::Block, label, height: 0, params, results, scope: None });
        self.poll();
    }

    pub(super) fn begin_block(&mut self, construct: Construct, ty: BlockType) {
        let (params, results) = match ty {
            BlockType::Empty => (Types::List(&[]), Types::List(&[])),
            BlockType::Type(ty) => (Types::List(&[]), Types::One(self.module.val_type(ty))),
            BlockType::FuncType(index) => {
                let signature = self.module.types[TypeIndex(index)].signature();
                (Types::List(&signature.params), Types::List(&signature.results))
            }
        };
        self.settle_all();
        let (label, height, scope) = (self.new_label(), self.operands.len() - params.len(), self.block(0).scope);
        self.blocks.push(Block { construct, label, height, params, results, scope });
    }

    pub(super) fn begin_loop(&mut self, ty: BlockType) {
        self.begin_block(Construct::Loop, ty);
        self.bind(self.block(0).label);
        self.poll();
    }

    pub(super) fn begin_if(&mut self, ty: BlockType) {
        let (condition, otherwise) = (self.pop_condition(), self.new_label());
        self.begin_block(Construct::Then(otherwise), ty);
        self.jump_if(condition.opposite(), otherwise);
    }

    pub(super) fn begin_else(&mut self) {
        let Block { construct: Construct::Then(otherwise), params, .. } = self.block(0) else {
            unreachable!("validation has checked the nesting")
        };
        self.leave_arm();
        self.innermost().construct = Construct::Block;
        self.resume_at(otherwise, &params);
    }

    /// Ends one arm of the innermost block, when another follows it.
    pub(super) fn leave_arm(&mut self) {
        if self.dead_depth.is_none() {
            self.br(0);
        }
    }

    /// Binds a label in the innermost block, at which values of `types` are in their homes.
    pub(super) fn resume_at(&mut self, label: Label, types: &[ValType]) {
        self.bind(label);
        self.dead_depth = None;
        self.truncate(self.block(0).height);
        types.iter().for_each(|&ty| _ = self.push_home(ty.into()));
    }

    pub(super) fn end(&mut self) {
        let (block, is_last) = (self.block(0), self.blocks.len() == 1);
        match self.dead_depth {
            None if is_last => self.return_results(),
            None => self.carry(block.height, &block.results),
            Some(_) => {}
        }
        if let Construct::Then(otherwise) = block.construct {
            self.bind(otherwise);
        }
        let label = if matches!(block.construct, Construct::Loop) { self.new_label() } else { block.label };
        self.resume_at(label, &block.results);
        if is_last {
            self.return_results();
        }
        self.blocks.pop();
    }

    /// Notes that control cannot reach the next opcode.
    pub(super) fn end_of_path(&mut self) {
        (self.dead_depth, self.uncounted_fuel) = (Some(0), 0);
    }

    pub(super) fn return_results(&mut self) {
        let results = self.blocks[0].results;
        let first = if results.len() == 1 { self.peek_slot() } else { self.settle_top(results.len()) };
        self.store_fuel();
        self.emit(Instr::new(Action::Return, first.0, words_of(&results), 0));
        self.end_of_path();
    }

    pub(super) fn br(&mut self, depth: u32) {
        self.count_fuel();
        self.jump_to_block(depth);
        self.end_of_path();
    }

    pub(super) fn br_if(&mut self, depth: u32) {
        let condition = self.pop_condition();
        self.branch_when(condition, depth);
    }

    pub(super) fn br_on_null(&mut self, depth: u32) {
        let (condition, reference) = (Condition::nonzero(self.peek_slot()), self.pop());
        self.branch_when(condition.opposite(), depth);
        self.push(reference.kind, reference.source);
    }

    pub(super) fn br_on_non_null(&mut self, depth: u32) {
        let condition = Condition::nonzero(self.peek_slot());
        self.branch_when(condition, depth);
        self.pop();
    }

    pub(super) fn br_on_cast(&mut self, depth: u32, ty: wasmparser::RefType, on_success: bool) {
        let success = Condition::nonzero(self.test_top(self.module.ref_type(ty)));
        self.branch_when(if on_success { success } else { success.opposite() }, depth);
    }

    pub(super) fn br_table(&mut self, targets: &BrTable<'_>) -> Result<(), InvalidModule> {
        let index = self.pop_slot();
        self.settle_top(self.block(targets.default()).carried().len());
        self.count_fuel();
        self.emit(Instr::new(Action::JumpTable, index.0, targets.len(), 0));
        let mut detours = BTreeMap::new();
        for depth in targets.targets().chain([Ok(targets.default())]) {
            let depth = depth?;
            let label = match self.carries_in_place(depth) {
                true => self.block(depth).label,
                false => *detours.entry(depth).or_insert_with(|| self.new_label()),
            };
            self.jump(label);
        }
        for (depth, label) in detours {
            self.bind(label);
            self.jump_to_block(depth);
        }
        self.end_of_path();
        Ok(())
    }

    pub(super) fn select(&mut self) {
        let condition = self.pop_slot();
        let kind = self.top().kind;
        let (second, first) = (self.pop_slot(), self.pop_slot());
        if kind == Kind::Vector {
            let (home, done) = (self.push_home(kind), self.new_label());
            self.copy_words(home, first, kind.words());
            self.jump_if(Condition::nonzero(condition), done);
            self.copy_words(home, second, kind.words());
            return self.bind(done);
        }
        self.emit_result(kind, Action::Select, first.0, second.0);
        let select = self.fresh_result;
        self.emit(Instr::new(Action::Operand, condition.0, 0, 0));
        self.fresh_result = select;
    }

    /// Pops an `i32`. A comparison that has just computed it is taken back, to be made by the jump.
    fn pop_condition(&mut self) -> Condition {
        let operand = self.pop();
        let Some(test) = self.take_test(operand.source, operand.home) else {
            return Condition::nonzero(self.slot_of(operand));
        };
        // `i32.eqz` of another test is that test's opposite.
        let negates = test.0.action == Action::JumpI32EqConst && test.0.c == 0 && test.0.b == operand.home.0;
        match negates.then(|| self.take_test(Source::Home, operand.home)).flatten() {
            Some(inner) => inner.opposite(),
            None => test,
        }
    }

    /// Takes back the last instruction, if it is a test whose result is an operand that has just been popped.
    fn take_test(&mut self, source: Source, home: Slot) -> Option<Condition> {
        let follows_label = self.here() == self.last_label;
        let last =
            *self.function.instrs.last().filter(|last| source == Source::Home && last.a == home.0 && !follows_label)?;
        let action = last.action.as_jump()?;
        self.function.instrs.pop();
        self.function.offsets.pop();
        self.fresh_result = None;
        Some(Condition(Instr { action, ..last }))
    }

    fn branch_when(&mut self, condition: Condition, depth: u32) {
        let block = self.block(depth);
        // The path that falls through must find the values where the other path has put them.
        self.settle_top(block.carried().len());
        if self.carries_in_place(depth) {
            return self.jump_if(condition, block.label);
        }
        let past = self.new_label();
        self.jump_if(condition.opposite(), past);
        self.jump_to_block(depth);
        self.bind(past);
    }

    /// Whether the homes of the values that a branch carries are the ones that they have at the label.
    fn carries_in_place(&self, depth: u32) -> bool {
        let block = self.block(depth);
        block.carried().is_empty() || block.height + block.carried().len() == self.operands.len()
    }

    pub(super) fn jump_to_block(&mut self, depth: u32) {
        let block = self.block(depth);
        self.carry(block.height, block.carried());
        self.jump(block.label);
    }

    /// Copies the top operands, which have these types, to the homes from `height` on.
    fn carry(&mut self, height: usize, types: &[ValType]) {
        let target = self.home_at(height);
        if types.len() == 1 {
            return self.copy_operand(target, self.top());
        }
        let first = self.settle_top(types.len());
        self.copy_words(target, first, self.home_at(self.operands.len()).0 - first.0);
    }

    pub(super) fn jump(&mut self, label: Label) {
        self.emit(Instr::new(Action::Jump, label.0, 0, 0));
    }

    fn jump_if(&mut self, condition: Condition, label: Label) {
        self.count_fuel();
        self.emit(Instr { a: label.0, ..condition.0 });
    }
}
