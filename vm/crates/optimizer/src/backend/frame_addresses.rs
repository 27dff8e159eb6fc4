//! Computes each address within the frame again just before its use.
//!
//! A frame may move during a call, as a continuation's frames are copied. Cranelift takes such an address for a
//! constant, and would keep it in a register wherever it does not fold it into an access.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, Value};
use smallvec::SmallVec;

pub fn recompute(function: &mut Function) {
    if function.sized_stack_slots.is_empty() {
        return;
    }
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            let values: SmallVec<[Value; 4]> = cursor.func.dfg.inst_values(inst).collect();
            for old in values {
                let source = cursor.func.dfg.value_def(old).inst().map(|source| cursor.func.dfg.insts[source]);
                if let Some(InstructionData::StackAddr { stack_slot, offset, .. }) = source {
                    cursor.set_srcloc(cursor.func.srcloc(inst));
                    let new = cursor.ins().stack_addr(I64, stack_slot, offset);
                    cursor.func.dfg.map_inst_values(inst, |value| if value == old { new } else { value });
                }
            }
        }
    }
}
