//! Blocks, loops and their labels.

use std::collections::BTreeMap;

use cranelift_codegen::ir::{Block, InstBuilder, Value};
use mimeo_module::effects::{Flow, effects};
use mimeo_module::{ModuleOffset, TypeIndex, ValType};
use smallvec::SmallVec;
use wasmparser::{BlockType, Operator};

use super::facts::FactMark;
use super::values::{Values, block_args, ir_type};
use super::{ScopeId, Translator};
use crate::Refusal;

pub type Types = SmallVec<[ValType; 2]>;

pub enum Kind {
    Block,
    /// A function's body.
    Body,
    /// Its label is its header.
    Loop {
        /// Where the code after the loop begins, if something else leads there too.
        exit: Option<Label>,
        /// Where each of its blocks has ended to which a shortcut may still lead back, by that block's operator.
        reentries: BTreeMap<usize, Block>,
    },
    /// The rest of one iteration of a loop that was entered in the middle. Its label leads to the whole loop.
    PartialLoop,
    /// The first arm of an `if`.
    Then {
        /// The other arm, with its parameters and whether it is cold; absent if nothing leads there.
        otherwise: Option<(Block, Values, bool)>,
    },
    TryTable(ScopeId),
    /// A legacy `try`, before its first clause.
    Try(ScopeId),
    /// A clause of a legacy `try`.
    Catch {
        scope: ScopeId,
        /// The exception, and where to go on testing it; absent if nothing can be thrown, or none is left to test.
        rest: Option<(Value, Option<Block>)>,
    },
}

/// A place to branch to. It gets a block only when something does.
pub struct Label {
    pub types: Types,
    block: Option<Block>,
    /// Whether every branch to it so far is cold.
    cold: bool,
}

impl Label {
    pub fn new(types: &[ValType]) -> Self {
        Self { types: types.into(), block: None, cold: true }
    }

    pub fn is_used(&self) -> bool {
        self.block.is_some()
    }
}

pub struct Construct {
    pub kind: Kind,
    pub label: Label,
    /// The index of the operator that opened it.
    pub start: usize,
    /// The height of the operand stack below its parameters.
    pub height: usize,
    /// The `try` that sees an exception thrown directly inside it.
    pub scope: Option<ScopeId>,
    /// What was known on entry.
    pub facts: FactMark,
    /// Whether its entry is cold.
    pub is_cold: bool,
}

impl Translator<'_, '_> {
    /// The parameters and results of a construct.
    pub(super) fn block_type(&self, ty: BlockType) -> (Types, Types) {
        match ty {
            BlockType::Empty => Default::default(),
            BlockType::Type(result) => (Types::new(), [self.module.val_type(result)][..].into()),
            BlockType::FuncType(index) => {
                let signature = self.module.types[TypeIndex(index)].signature();
                (signature.params[..].into(), signature.results[..].into())
            }
        }
    }

    /// Opens a construct whose parameters are on the stack.
    pub(super) fn open(&mut self, kind: Kind, params: &[ValType], label: &[ValType]) {
        self.budget.label_types += params.len() + label.len();
        self.control.push(Construct {
            kind,
            label: Label::new(label),
            start: self.frame.next.saturating_sub(1),
            height: self.stack.len() - params.len(),
            scope: self.scope,
            facts: self.facts.mark(),
            is_cold: self.cold,
        });
    }

    pub(super) fn open_block(&mut self, kind: Kind, ty: BlockType) {
        let (params, results) = self.block_type(ty);
        self.open(kind, &params, &results);
    }

    pub(super) fn innermost(&mut self) -> &mut Construct {
        self.control.last_mut().expect("the body is open")
    }

    /// The index of the construct that a branch of this depth names.
    pub(super) fn construct_at(&self, depth: u32) -> usize {
        self.control.len() - 1 - depth as usize
    }

    /// Moves on to the operator that ends the current arm.
    pub(super) fn skip_dead_code(&mut self) {
        let mut depth = 0;
        let ends_arm = |(operator, _): &(Operator<'_>, _)| {
            let flow = effects(operator).flow;
            depth += flow.nesting();
            depth < 0 || depth == 0 && flow == Flow::NextArm
        };
        self.frame.next += self.frame.body.operators[self.frame.next..].iter().position(ends_arm).expect("arms end");
    }

    pub(super) fn new_block(&mut self) -> Block {
        self.budget.waiting_operands += self.stack.len();
        self.builder.create_block()
    }

    /// Goes on in a block to which all branches have been made.
    pub(super) fn continue_in(&mut self, block: Block, cold: bool) {
        self.builder.seal_block(block);
        self.continue_in_unsealed(block, cold);
    }

    fn continue_in_unsealed(&mut self, block: Block, cold: bool) {
        self.builder.switch_to_block(block);
        if cold {
            self.builder.set_cold_block(block);
        }
        (self.reachable, self.cold) = (true, cold);
    }

    /// Goes on in a new block if `condition` holds, and otherwise leaves for `otherwise`.
    pub(super) fn continue_if(&mut self, condition: Value, otherwise: Block) {
        let next = self.new_block();
        self.settle_fuel();
        self.ins().brif(condition, next, &[], otherwise, &[]);
        self.continue_in(next, self.cold);
    }

    /// The block of a label, for a branch from here.
    pub(super) fn target(&mut self, label: &mut Label) -> Block {
        label.cold &= self.cold;
        *label.block.get_or_insert_with(|| {
            let block = self.new_block();
            self.budget.label_values += label.types.len();
            label.types.iter().for_each(|&ty| _ = self.builder.append_block_param(block, ir_type(ty)));
            block
        })
    }

    /// The block of a construct's label, with the operands that a branch from here takes to it.
    pub(super) fn edge_to(&mut self, construct: usize) -> (Block, Values) {
        self.settle_fuel();
        self.budget.label_types += self.control[construct].label.types.len();
        let mut label = std::mem::replace(&mut self.control[construct].label, Label::new(&[]));
        let edge = (self.target(&mut label), self.top(label.types.len()));
        self.control[construct].label = label;
        edge
    }

    pub(super) fn jump_to(&mut self, construct: usize) {
        let (block, values) = self.edge_to(construct);
        self.ins().jump(block, &block_args(&values));
        self.reachable = false;
    }

    /// Jumps to a label that belongs to no open construct, if control can get here.
    pub(super) fn fall_to(&mut self, label: &mut Label) {
        if self.reachable {
            self.settle_fuel();
            let (block, values) = (self.target(label), self.top(label.types.len()));
            self.ins().jump(block, &block_args(&values));
            self.reachable = false;
        }
    }

    /// Goes on at a label to which all branches have been made, with its values above `height` operands.
    pub(super) fn arrive_at(&mut self, label: Label, height: usize) {
        self.stack.truncate(height);
        if let Some(block) = label.block {
            self.continue_in(block, label.cold);
            self.push_params(block, &label.types);
        }
    }

    fn push_params(&mut self, block: Block, types: &[ValType]) {
        for (index, &ty) in types.iter().enumerate() {
            let param = self.typed(self.builder.block_params(block)[index], ty);
            self.push(param);
        }
    }

    /// Opens the loop whose operator was the last one read.
    pub(super) fn open_loop(&mut self, ty: BlockType, exit: Option<Label>) {
        let (params, _) = self.block_type(ty);
        let invariants = self.read_invariant_locals();
        self.open(Kind::Loop { exit, reentries: BTreeMap::new() }, &params, &params);
        let (header, values) = self.edge_to(self.control.len() - 1);
        let preheader = self.ins().jump(header, &block_args(&values));
        self.builder.switch_to_block(header);
        // A loop that has not run yet may be the program's next phase.
        self.cold = false;
        self.stack.truncate(self.stack.len() - params.len());
        self.push_params(header, &params);
        self.enter_loop(preheader, invariants);
        self.forget_shared_memory();
        self.store_fuel();
        self.poll();
    }

    /// Ends one arm of the innermost construct, before another that the first does not lead to.
    pub(super) fn end_arm(&mut self) {
        if self.reachable {
            self.jump_to(self.control.len() - 1);
        }
        let &mut Construct { height, facts, .. } = self.innermost();
        self.stack.truncate(height);
        self.facts.forget_since(facts);
    }

    pub(super) fn else_(&mut self) {
        self.end_arm();
        if let Kind::Then { otherwise: Some((block, params, cold)) } =
            std::mem::replace(&mut self.innermost().kind, Kind::Block)
        {
            self.continue_in(block, cold);
            self.stack.extend(params);
        }
    }

    pub(super) fn end(&mut self) -> Result<(), Refusal> {
        match self.innermost().kind {
            Kind::Block => self.close(),
            Kind::Body => self.end_body(),
            Kind::Loop { .. } => self.end_loop(),
            Kind::PartialLoop => self.end_partial_loop(),
            Kind::Then { .. } => {
                self.else_();
                self.close();
            }
            Kind::TryTable(scope) => self.end_try_table(scope)?,
            Kind::Try(_) | Kind::Catch { .. } => self.end_try(None),
        }
        Ok(())
    }

    /// Closes the innermost construct, whose label is at its end.
    pub(super) fn close(&mut self) {
        let Construct { kind, mut label, start, height, facts, is_cold, .. } =
            self.control.pop().expect("a construct is open");
        // Where nothing branches to the end, the results stay the same values and all that is known stays true.
        if label.is_used() || !self.reachable {
            self.fall_to(&mut label);
            self.facts.forget_since(facts);
            // Many rare branches, or the exit of a loop, may well bring all that has entered.
            let opened = if let Kind::Body = kind { self.offset_of(0) } else { self.offset_of(start) };
            label.cold &= is_cold || !self.frame.body.odds.mostly_arrives(opened, self.frame.offset);
            match label.block.filter(|_| matches!(kind, Kind::Block)).zip(self.loop_that_reenters(start)) {
                Some((block, reentries)) => {
                    reentries.insert(start, block);
                    self.stack.truncate(height);
                    self.continue_in_unsealed(block, is_cold);
                }
                None => self.arrive_at(label, height),
            }
        }
    }

    /// Where the current frame's operator with this index lies.
    pub(super) fn offset_of(&self, operator: usize) -> ModuleOffset {
        self.frame.body.operators[operator].1
    }

    fn end_body(&mut self) {
        self.close();
        if self.reachable {
            if self.frame.is_inlined() { self.leave_frame() } else { self.return_() }
        }
    }

    fn end_loop(&mut self) {
        let Some(Construct { kind: Kind::Loop { exit, reentries }, label, height, facts, .. }) = self.control.pop()
        else {
            unreachable!("a loop is open")
        };
        self.builder.seal_block(label.block.expect("the entry has branched to the header"));
        reentries.into_values().for_each(|block| self.builder.seal_block(block));
        self.facts.leave_loop();
        if let Some(mut exit) = exit {
            self.fall_to(&mut exit);
            self.facts.forget_since(facts);
            self.arrive_at(exit, height);
        }
    }
}
