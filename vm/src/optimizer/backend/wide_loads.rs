//! Loads a pointer that is used as an address straight into a 64-bit register.
//!
//! A 32-bit load clears the upper half of its register, but Cranelift extends the result again, which adds a cycle to
//! each step of a pointer chase. Doing this before its optimizations would keep them from merging the loads.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Function, Inst, InstBuilder, InstructionData, Opcode, Value};

pub fn widen(function: &mut Function) {
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            let InstructionData::Unary { opcode: Opcode::Uextend, arg } = cursor.func.dfg.insts[inst] else { continue };
            let extended = cursor.func.dfg.first_result(inst);
            if (cursor.func.dfg.value_type(arg), cursor.func.dfg.value_type(extended)) == (I32, I64)
                && let Some(definition) = cursor.func.dfg.value_def(arg).inst()
                && let Some(wide) = wide_load(cursor.func, definition)
            {
                cursor.remove_inst_and_step_back();
                cursor.func.dfg.clear_results(inst);
                cursor.func.dfg.change_to_alias(extended, wide);
            }
        }
    }
    function.dfg.resolve_all_aliases();
}

/// The extended result of `inst`, if that is a load or is what this function has left of one.
fn wide_load(function: &mut Function, inst: Inst) -> Option<Value> {
    match function.dfg.insts[inst] {
        InstructionData::Load { opcode: Opcode::Load, arg, flags, offset } => {
            let (flags, position) = (function.dfg.mem_flags[flags], function.srcloc(inst));
            let mut cursor = FuncCursor::new(function).at_inst(inst).with_srcloc(position);
            let wide = cursor.ins().uload32(flags, arg, offset);
            function.replace(inst).ireduce(I32, wide);
            Some(wide)
        }
        InstructionData::Unary { opcode: Opcode::Ireduce, arg } => {
            let source = function.dfg.value_def(arg).inst()?;
            (function.dfg.insts[source].opcode() == Opcode::Uload32).then_some(arg)
        }
        _ => None,
    }
}
