//! Loads a value that is extended straight into a 64-bit register.
//!
//! A narrow load fills its whole register, but Cranelift extends the result again, which adds a cycle to each step of a
//! pointer chase or of an interpreter's dispatch. Doing this earlier would keep Cranelift from merging the loads.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, Opcode, Value};

pub fn widen(function: &mut Function) {
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            let InstructionData::Unary { opcode, arg } = cursor.func.dfg.insts[inst] else { continue };
            let Some(wide) = wide_load(cursor.func, opcode, arg) else { continue };
            let extended = cursor.func.dfg.first_result(inst);
            let ty = cursor.func.dfg.value_type(extended);
            if ty == I64 {
                cursor.remove_inst_and_step_back();
                cursor.func.dfg.clear_results(inst);
                cursor.func.dfg.change_to_alias(extended, wide);
            } else if ty.bits() < 64 {
                cursor.func.replace(inst).ireduce(ty, wide);
            }
        }
    }
    function.dfg.resolve_all_aliases();
}

/// `narrow` after `extension` to 64 bits, if it comes from a load or from what this function has left of one.
fn wide_load(function: &mut Function, extension: Opcode, narrow: Value) -> Option<Value> {
    let (ty, inst) = (function.dfg.value_type(narrow), function.dfg.value_def(narrow).inst()?);
    let extending = match (extension, ty) {
        (Opcode::Uextend, I8) => Opcode::Uload8,
        (Opcode::Uextend, I16) => Opcode::Uload16,
        (Opcode::Uextend, I32) => Opcode::Uload32,
        (Opcode::Sextend, I8) => Opcode::Sload8,
        (Opcode::Sextend, I16) => Opcode::Sload16,
        _ => return None,
    };
    match function.dfg.insts[inst] {
        InstructionData::Load { opcode: Opcode::Load, arg, flags, offset } => {
            let position = function.srcloc(inst);
            let mut cursor = FuncCursor::new(function).at_inst(inst).with_srcloc(position);
            let (load, dfg) = cursor.ins().Load(extending, I64, flags, offset, arg);
            let wide = dfg.first_result(load);
            function.replace(inst).ireduce(ty, wide);
            Some(wide)
        }
        InstructionData::Unary { opcode: Opcode::Ireduce, arg } => {
            let source = function.dfg.value_def(arg).inst()?;
            (function.dfg.insts[source].opcode() == extending && function.dfg.value_type(arg) == I64).then_some(arg)
        }
        _ => None,
    }
}
