//! Moves what does not change out of short loops that make no call. In any other loop it would only take up a slot.

use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Value, ValueDef};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Simplifier;
use super::memory::{Regions, may_write_anything};
use super::numbers::is_cheap;

const LONGEST_LOOP: u32 = 600;
/// How many cheap instructions, one after the other, go along with one that needs them.
const DEEPEST_OPERANDS: u32 = 3;

/// What a loop does, with the loops inside it.
#[derive(Clone, Copy, Default)]
pub struct LoopSummary {
    pub writes: Regions,
    /// Its instructions that are not cold, of which a call counts as any number.
    length: u32,
}

impl LoopSummary {
    fn add(&mut self, other: Self) {
        *self =
            Self { writes: Regions(self.writes.0 | other.writes.0), length: self.length.saturating_add(other.length) };
    }
}

pub fn summarize(function: &Function, loops: &LoopAnalysis) -> SecondaryMap<Loop, LoopSummary> {
    let mut summaries = SecondaryMap::<Loop, LoopSummary>::new();
    for (block, around) in function.layout.blocks().filter_map(|block| Some((block, loops.innermost_loop(block)?))) {
        for inst in function.layout.block_insts(block) {
            let opcode = function.dfg.insts[inst].opcode();
            let writes = match opcode {
                Opcode::Store => Regions::of(&function.dfg, inst),
                _ if may_write_anything(opcode) => Regions::ALL,
                _ => Regions::default(),
            };
            let length = if opcode.is_call() { u32::MAX } else { 1 };
            summaries[around]
                .add(LoopSummary { writes, length: if function.layout.is_cold(block) { 0 } else { length } });
        }
    }
    // A loop comes after the one around it.
    for (inner, outer) in loops.loops().rev().filter_map(|inner| Some((inner, loops.loop_parent(inner)?))) {
        let summary = summaries[inner];
        summaries[outer].add(summary);
    }
    summaries
}

impl Simplifier<'_> {
    /// The instruction must be one that gives the same result wherever it runs.
    pub(super) fn hoist(&mut self, mut block: Block, inst: Inst) {
        while let Some(around) =
            self.loops.innermost_loop(block).filter(|&around| self.summaries[around].length <= LONGEST_LOOP)
            && !self.function.layout.is_cold(block)
            && !self.function.dfg.insts[inst].opcode().can_trap()
            && !is_cheap(&self.function.dfg, inst)
            && self.has_invariant_operands(inst, around, DEEPEST_OPERANDS)
            && let Some(before) = self.place_before(around)
        {
            self.move_out(inst, around, before);
            block = self.function.layout.inst_block(before).expect("it is in the layout");
        }
    }

    /// The jump that enters a loop, if only one does. What was the header's dominator may have lost that place to a later block.
    fn place_before(&self, around: Loop) -> Option<Inst> {
        let (dfg, header) = (&self.function.dfg, self.loops.loop_header(around));
        let last = self.function.layout.last_inst(self.domtree.idom(header)?)?;
        let InstructionData::Jump { destination, .. } = dfg.insts[last] else { return None };
        (destination.block(&dfg.value_lists) == header).then_some(last)
    }

    fn is_inside(&self, value: Value, around: Loop) -> bool {
        let block = match self.function.dfg.value_def(value) {
            ValueDef::Result(inst, _) => self.function.layout.inst_block(inst),
            ValueDef::Param(block, _) => Some(block),
            ValueDef::Union(..) => None,
        };
        block.is_none_or(|block| self.loops.is_in_loop(block, around))
    }

    fn has_invariant_operands(&self, inst: Inst, around: Loop, depth: u32) -> bool {
        let dfg = &self.function.dfg;
        dfg.inst_args(inst).iter().filter(|&&value| self.is_inside(value, around)).all(|&value| {
            let operand = dfg.value_def(value).inst().filter(|&operand| depth > 0 && is_cheap(dfg, operand));
            operand.is_some_and(|operand| self.has_invariant_operands(operand, around, depth - 1))
        })
    }

    fn move_out(&mut self, inst: Inst, around: Loop, before: Inst) {
        for value in SmallVec::<[Value; 3]>::from(self.function.dfg.inst_args(inst)) {
            if self.is_inside(value, around) {
                self.move_out(self.function.dfg.value_def(value).unwrap_inst(), around, before);
            }
        }
        self.function.layout.remove_inst(inst);
        self.function.layout.insert_inst(inst, before);
    }
}
