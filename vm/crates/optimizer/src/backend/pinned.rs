//! Reads the pinned register again close to its uses.
//!
//! Cranelift can only copy that register into an ordinary one. The translator copies it once, so that the optimizer
//! sees equal addresses as equal. Left so, the copy would take a register for the whole function, or be spilled.

use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, CursorPosition, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

/// A loop of up to this many instructions, if it makes no call, keeps one copy for all its iterations.
const LONGEST_TIGHT_LOOP: u32 = 120;

/// Gives each stretch of code between calls and merges its own copy, and rebuilds the addresses that are sums with it.
pub fn reread(context: &mut Context) {
    context.compute_loop_analysis();
    let Context { func: function, cfg, domtree, loop_analysis: loops, .. } = context;
    let Some(first) = function.layout.entry_block().and_then(|entry| function.layout.first_inst(entry)) else { return };
    if function.dfg.insts[first].opcode() != Opcode::GetPinnedReg {
        return;
    }
    let pinned = function.dfg.first_result(first);
    function.layout.remove_inst(first);
    let displacements = remove_sums(function, pinned);
    let is_derived = |value: &Value| *value == pinned || displacements[*value].is_some();

    let mut cursor = FuncCursor::new(function);
    let mut for_loop = SecondaryMap::<Loop, PackedOption<Value>>::new();
    for tight in tight_loops(cursor.func, loops) {
        let before = domtree.idom(loops.loop_header(tight)).expect("the entry is no loop header");
        cursor.goto_last_inst(before);
        for_loop[tight] = cursor.ins().get_pinned_reg(I64).into();
    }

    let mut at_end = SecondaryMap::<Block, PackedOption<Value>>::new();
    cursor.set_position(CursorPosition::Nowhere);
    while let Some(block) = cursor.next_block() {
        let mut predecessors = cfg.pred_iter(block);
        let only_predecessor =
            predecessors.next().filter(|_| predecessors.next().is_none() && !cursor.func.layout.is_cold(block));
        let inherited = only_predecessor.and_then(|predecessor| at_end[predecessor.block].expand());
        let mut copy = loops.innermost_loop(block).and_then(|around| for_loop[around].expand()).or(inherited);
        while let Some(inst) = cursor.next_inst() {
            let derived: SmallVec<[Value; 2]> = cursor.func.dfg.inst_values(inst).filter(is_derived).collect();
            for old in derived {
                let base = *copy.get_or_insert_with(|| cursor.ins().get_pinned_reg(I64));
                let new = displacements[old].expand().map_or(base, |offset| cursor.ins().iadd(base, offset));
                cursor.func.dfg.map_inst_values(inst, |value| if value == old { new } else { value });
            }
            if destroys_registers(cursor.func, inst) || cursor.func.dfg.insts[inst].opcode() == Opcode::BrTable {
                copy = None;
            }
        }
        at_end[block] = copy.into();
    }
}

/// Whether the instruction is a call other than a poll.
fn destroys_registers(function: &Function, inst: Inst) -> bool {
    let dfg = &function.dfg;
    dfg.call_signature(inst).is_some_and(|signature| dfg.signatures[signature].call_conv != CallConv::PreserveAll)
}

/// The short loops that hold no call and no other loop.
fn tight_loops(function: &Function, loops: &LoopAnalysis) -> Vec<Loop> {
    let mut lengths = SecondaryMap::<Loop, u32>::new();
    for (block, around) in function.layout.blocks().filter_map(|block| Some((block, loops.innermost_loop(block)?))) {
        for inst in function.layout.block_insts(block) {
            lengths[around] += if destroys_registers(function, inst) { LONGEST_TIGHT_LOOP } else { 1 };
        }
    }
    for outer in loops.loops().filter_map(|inner| loops.loop_parent(inner)) {
        lengths[outer] = u32::MAX;
    }
    loops.loops().filter(|&each| lengths[each] <= LONGEST_TIGHT_LOOP).collect()
}

/// Takes out each addition to `pinned`, and gives its other operand by its result.
fn remove_sums(function: &mut Function, pinned: Value) -> SecondaryMap<Value, PackedOption<Value>> {
    let mut displacements = SecondaryMap::new();
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            if let InstructionData::Binary { opcode: Opcode::Iadd, args: [left, right] } = cursor.func.dfg.insts[inst]
                && (left == pinned) != (right == pinned)
            {
                displacements[cursor.func.dfg.first_result(inst)] = if left == pinned { right } else { left }.into();
                cursor.remove_inst_and_step_back();
            }
        }
    }
    displacements
}
