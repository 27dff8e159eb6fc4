//! Counts the uses of each value by instructions that matter, and notes what a load may not move past.

use cranelift_codegen::Context;
use cranelift_codegen::ir::{DataFlowGraph, Inst, Opcode, Value, ValueDef};
use cranelift_entity::{EntitySet, SecondaryMap};

use crate::backend::filled;

/// Whether an instruction has to run even if nothing uses its results.
fn has_effect(dfg: &DataFlowGraph, inst: Inst) -> bool {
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

pub struct Usage {
    uses: SecondaryMap<Value, u32>,
    before: SecondaryMap<Inst, Before>,
    effects: EntitySet<Inst>,
}

impl Usage {
    pub fn of(context: &Context) -> Self {
        let dfg = &context.func.dfg;
        let effects = EntitySet::with_capacity(dfg.num_insts());
        let mut usage = Self { uses: filled(dfg.num_values()), before: filled(dfg.num_insts()), effects };
        // Each parameter of a block with each of its arguments.
        let (mut before, mut used, mut passed) = (Before::default(), Vec::new(), Vec::new());
        for &block in context.domtree.cfg_rpo() {
            for inst in context.func.layout.block_insts(block) {
                usage.before[inst] = before;
                before.all += 1;
                if has_effect(dfg, inst) {
                    usage.effects.insert(inst);
                    used.extend_from_slice(dfg.inst_args(inst));
                    before.with_effects += 1;
                    before.that_write += u32::from(may_write(dfg.insts[inst].opcode()));
                }
            }
            passed.extend(context.func.layout.last_inst(block).into_iter().flat_map(|branch| arguments(dfg, branch)));
        }
        passed.sort_unstable();
        while let Some(value) = used.pop() {
            usage.uses[value] += 1;
            match dfg.value_def(value) {
                _ if usage.uses[value] > 1 => {}
                ValueDef::Result(inst, _) if !usage.has_effect(inst) => used.extend_from_slice(dfg.inst_args(inst)),
                ValueDef::Param(..) => {
                    let own = passed[passed.partition_point(|pair| pair.0 < value)..].iter();
                    used.extend(own.take_while(|pair| pair.0 == value).map(|pair| pair.1));
                }
                ValueDef::Result(..) | ValueDef::Union(..) => {}
            }
        }
        usage
    }

    pub fn has_effect(&self, inst: Inst) -> bool {
        self.effects.contains(inst)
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

/// Each parameter to which a branch passes a value, with that value.
fn arguments(dfg: &DataFlowGraph, branch: Inst) -> impl Iterator<Item = (Value, Value)> {
    let calls = dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables).iter();
    let pairs =
        calls.flat_map(|call| dfg.block_params(call.block(&dfg.value_lists)).iter().zip(call.args(&dfg.value_lists)));
    pairs.filter_map(|(&parameter, argument)| Some((parameter, argument.as_value()?)))
}
