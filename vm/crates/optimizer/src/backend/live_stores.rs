//! Keeps Cranelift from removing a store that a later one overwrites.
//!
//! Cranelift removes such a store unless it knows that something between the two can trap. But a timeout's signal or a
//! stack overflow stops a guest at any instruction, and the host then sees the store's memories, globals, tables and
//! objects. With every store left in its place, what it sees is the effect of the instructions before some point.
//!
//! Cranelift has no setting for this. It decides which stores are observed before it simplifies anything, so a trap that
//! is never taken protects the stores before it, and then vanishes without costing an instruction or a forwarded load.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{AliasRegion, Function, InstBuilder, Opcode, TrapCode};
use smallvec::SmallVec;

use crate::translate::Region;

/// The last store to a region, which only a store of the same shape can overwrite.
#[derive(Clone, Copy, PartialEq)]
struct LastStore {
    region: AliasRegion,
    opcode: Opcode,
    offset: Option<i32>,
}

/// Puts a possible trap between each store that the host could see and any other that might overwrite it.
pub fn protect(function: &mut Function) {
    let mut cursor = FuncCursor::new(function);
    let mut unobserved = SmallVec::<[LastStore; 4]>::new();
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            let (dfg, data) = (&cursor.func.dfg, cursor.func.dfg.insts[inst]);
            let opcode = data.opcode();
            let is_visible = |region: &AliasRegion| Region::outlives_the_call(&dfg.alias_regions[*region]);
            let region = opcode.can_store().then(|| data.alias_region(dfg)).flatten().filter(is_visible);
            let store = region.map(|region| LastStore { region, opcode, offset: data.load_store_offset() });

            if opcode.is_call() || opcode.is_return() {
                unobserved.clear();
            }
            let leaves_the_block = opcode.is_terminator() && !unobserved.is_empty();
            if leaves_the_block || store.is_some_and(|store| unobserved.contains(&store)) {
                let never = cursor.ins().iconst(I8, 0);
                cursor.ins().trapnz(never, TrapCode::STACK_OVERFLOW);
                unobserved.clear();
            }
            if let Some(store) = store {
                unobserved.retain(|earlier| earlier.region != store.region);
                unobserved.push(store);
            }
        }
    }
}
