//! Reads the pinned register again close to its uses.
//!
//! Cranelift can only copy that register into an ordinary one. The translator copies it once, so that the optimizer
//! sees equal addresses as equal. Left so, the copy would take a register for the whole function, or be spilled.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

/// Gives each stretch of a block between calls its own copy, and rebuilds the addresses that are sums with it.
pub fn reread(function: &mut Function) {
    let Some(first) = function.layout.entry_block().and_then(|entry| function.layout.first_inst(entry)) else { return };
    if function.dfg.insts[first].opcode() != Opcode::GetPinnedReg {
        return;
    }
    let pinned = function.dfg.first_result(first);
    function.layout.remove_inst(first);
    let displacements = remove_sums(function, pinned);

    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        let mut copy = None;
        while let Some(inst) = cursor.next_inst() {
            let is_derived = |value: Value| value == pinned || displacements[value].is_some();
            let derived: SmallVec<[Value; 2]> = cursor.func.dfg.inst_values(inst).filter(|&v| is_derived(v)).collect();
            for old in derived {
                let base = *copy.get_or_insert_with(|| cursor.ins().get_pinned_reg(I64));
                let new =
                    displacements[old].expand().map_or(base, |displacement| cursor.ins().iadd(base, displacement));
                cursor.func.dfg.map_inst_values(inst, |value| if value == old { new } else { value });
            }
            if cursor.func.dfg.insts[inst].opcode().is_call() {
                copy = None;
            }
        }
    }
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
