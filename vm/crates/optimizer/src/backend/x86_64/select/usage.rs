//! Counts the uses of each value by instructions that matter, and notes what a load may not move past.

use cranelift_codegen::Context;
use cranelift_codegen::ir::{Block, BlockArg, DataFlowGraph, Inst, Opcode, Value, ValueDef};
use cranelift_entity::SecondaryMap;

/// Whether an instruction has to run even if nothing uses its results.
pub fn has_effect(dfg: &DataFlowGraph, inst: Inst) -> bool {
    may_write(dfg.insts[inst].opcode()) || may_trap(dfg, inst)
}

fn may_write(opcode: Opcode) -> bool {
    opcode.can_store()
        || opcode.is_call()
        || opcode.is_terminator()
        || opcode.other_side_effects() && opcode != Opcode::GetPinnedReg
}

fn may_trap(dfg: &DataFlowGraph, inst: Inst) -> bool {
    dfg.insts[inst].opcode().can_trap() || dfg.insts[inst].memflags_trap_code(dfg).is_some()
}

/// How many instructions lie before one in the order of the blocks. A terminator counts as all kinds.
#[derive(Clone, Copy, Default)]
struct Before {
    all: u32,
    with_effects: u32,
    that_write: u32,
}

#[derive(Default)]
pub struct Usage {
    uses: SecondaryMap<Value, u32>,
    before: SecondaryMap<Inst, Before>,
}

impl Usage {
    pub fn of(context: &Context) -> Self {
        let (dfg, mut usage, mut before, mut used) =
            (&context.func.dfg, Self::default(), Before::default(), Vec::new());
        for &block in context.domtree.cfg_rpo() {
            for inst in context.func.layout.block_insts(block) {
                usage.before[inst] = before;
                before.all += 1;
                if has_effect(dfg, inst) {
                    used.extend_from_slice(dfg.inst_args(inst));
                    before.with_effects += 1;
                    before.that_write += u32::from(may_write(dfg.insts[inst].opcode()));
                }
            }
        }
        while let Some(value) = used.pop() {
            usage.uses[value] += 1;
            match dfg.value_def(value) {
                _ if usage.uses[value] > 1 => {}
                ValueDef::Result(inst, _) if !has_effect(dfg, inst) => used.extend_from_slice(dfg.inst_args(inst)),
                ValueDef::Param(block, index) => used.extend(arguments(context, block, index)),
                ValueDef::Result(..) | ValueDef::Union(..) => {}
            }
        }
        usage
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value] > 0
    }

    pub fn is_used_once(&self, value: Value) -> bool {
        self.uses[value] == 1
    }

    /// How many instructions lie from one to a later one.
    pub fn distance(&self, from: Inst, to: Inst) -> u32 {
        self.before[to].all - self.before[from].all
    }

    /// Whether a load gives the same value, and any trap in the same order, if it is carried out by a later instruction.
    pub fn may_delay(&self, dfg: &DataFlowGraph, load: Inst, until: Inst) -> bool {
        let (from, to) = (self.before[load], self.before[until]);
        if may_trap(dfg, load) { from.with_effects + 1 == to.with_effects } else { from.that_write == to.that_write }
    }
}

/// All that is passed to one parameter of a block.
fn arguments(context: &Context, block: Block, index: usize) -> impl Iterator<Item = Value> {
    let dfg = &context.func.dfg;
    let branches = context.cfg.pred_iter(block).filter(|edge| context.domtree.is_reachable(edge.block));
    let calls =
        branches.flat_map(|edge| dfg.insts[edge.inst].branch_destination(&dfg.jump_tables, &dfg.exception_tables));
    calls.filter(move |call| call.block(&dfg.value_lists) == block).filter_map(move |call| {
        match call.args(&dfg.value_lists).nth(index) {
            Some(BlockArg::Value(value)) => Some(value),
            _ => None,
        }
    })
}
