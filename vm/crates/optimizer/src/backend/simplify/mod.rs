//! Mimeo's own mid-end: one pass that folds, numbers values, forwards loads and hoists, in a fraction of Cranelift's time.
//!
//! Most modules have been through an optimizer, and what it has left in place is best left there. So this takes out what
//! inlining, translation and plain producers leave, and moves little. It removes and moves no store.

mod byte_swaps;
mod division;
mod folding;
mod hoisting;
mod memory;
mod merges;
mod numbers;

use anyhow::Result;
use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, InstructionData, Opcode, Value};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};

use self::hoisting::LoopSummary;
use self::memory::Contents;
use self::merges::{Merge, MergeId};
use self::numbers::Numbers;
use super::{filled, known};

struct Simplifier<'a> {
    function: &'a mut Function,
    /// These three are of the function as it was. A block that dominated another still does after a branch is folded.
    cfg: &'a ControlFlowGraph,
    domtree: &'a DominatorTree,
    loops: &'a LoopAnalysis,
    summaries: SecondaryMap<Loop, LoopSummary>,

    replacements: SecondaryMap<Value, PackedOption<Value>>,
    numbers: Numbers,
    /// What is known of memory here, and at the end of each block that has been visited and can be reached.
    contents: Contents,
    exits: SecondaryMap<Block, Option<Contents>>,
    merges: PrimaryMap<MergeId, Merge>,
    is_visited: SecondaryMap<Block, bool>,
    has_folded_a_branch: bool,
}

/// Leaves the context's graph, dominators and loops up to date. The function must have no integer of 128 bits.
pub fn simplify(context: &mut Context, isa: &dyn TargetIsa) -> Result<()> {
    analyze(context, isa)?;
    context.remove_constant_phis(isa)?;
    context.func.dfg.resolve_all_aliases();
    let Context { func: function, cfg, domtree, loop_analysis: loops, .. } = context;
    let mut simplifier = Simplifier {
        summaries: hoisting::summarize(function, loops),
        replacements: filled(function.dfg.num_values()),
        numbers: Numbers::new(function),
        cfg,
        domtree,
        loops,
        contents: Contents::default(),
        exits: filled(function.dfg.num_blocks()),
        merges: PrimaryMap::new(),
        is_visited: filled(function.dfg.num_blocks()),
        has_folded_a_branch: false,
        function,
    };
    domtree.cfg_rpo().for_each(|&block| simplifier.visit(block));
    if simplifier.has_folded_a_branch {
        analyze(context, isa)?;
    }
    Ok(())
}

fn analyze(context: &mut Context, isa: &dyn TargetIsa) -> Result<()> {
    context.flowgraph();
    context.eliminate_unreachable_code(isa)?;
    context.compute_loop_analysis();
    Ok(())
}

impl Simplifier<'_> {
    fn visit(&mut self, block: Block) {
        let is_reached = self.enter(block);
        self.is_visited[block] = true;
        let mut next = self.function.layout.first_inst(block).filter(|_| is_reached);
        while let Some(inst) = next {
            next = self.function.layout.next_inst(inst);
            self.function.dfg.map_inst_values(inst, |value| self.replacements[value].expand().unwrap_or(value));
            self.instruction(block, inst);
        }
        self.exits[block] = is_reached.then(|| std::mem::take(&mut self.contents));
    }

    fn instruction(&mut self, block: Block, inst: Inst) {
        let data = self.function.dfg.insts[inst];
        let replacement = match data {
            InstructionData::Brif { arg, blocks, .. } => {
                return self.fold_branch(inst, arg, |_, condition| blocks[usize::from(condition == 0)]);
            }
            InstructionData::BranchTable { arg, table, .. } => {
                return self.fold_branch(inst, arg, |function, index| {
                    let table = &function.dfg.jump_tables[table];
                    table.as_slice().get(index as usize).copied().unwrap_or(table.default_block())
                });
            }
            InstructionData::CondTrap { opcode, arg, .. }
                if known::constant(&self.function.dfg, arg)
                    .is_some_and(|it| (it == 0) == (opcode == Opcode::Trapnz)) =>
            {
                return self.function.layout.remove_inst(inst);
            }
            InstructionData::Load { opcode: Opcode::Load, .. }
                if !numbers::is_constant_load(&self.function.dfg, inst) =>
            {
                self.load(inst)
            }
            InstructionData::Store { opcode: Opcode::Store, .. } => return self.store(inst),
            _ if memory::may_write_anything(data.opcode()) => return self.contents.clear(),
            _ => {
                let position = self.function.srcloc(inst);
                folding::fold(&mut FuncCursor::new(self.function).at_inst(inst).with_srcloc(position), inst)
            }
        };
        match replacement {
            Some(value) => self.replace(inst, Some(value)),
            None => self.number(block, inst),
        }
    }

    fn replace(&mut self, inst: Inst, value: Option<Value>) {
        if let Some(value) = value {
            self.replacements[self.function.dfg.first_result(inst)] = value.into();
        }
        self.function.layout.remove_inst(inst);
    }

    fn fold_branch(&mut self, inst: Inst, selector: Value, choose: impl Fn(&Function, u64) -> BlockCall) {
        if let Some(selector) = known::constant(&self.function.dfg, selector) {
            let destination = choose(self.function, selector).deep_clone(&mut self.function.dfg.value_lists);
            self.function.dfg.insts[inst] = InstructionData::Jump { opcode: Opcode::Jump, destination };
            self.has_folded_a_branch = true;
        }
    }
}
