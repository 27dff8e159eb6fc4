//! Keeps the position of a load that instruction selection merges into the instruction that uses it.
//!
//! The merged instruction is reported at its user's position, which after inlining may be in another function. Only
//! the last load before a user can be merged, as a load never moves past anything that has an effect.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, InstructionData, SourceLoc, Value};
use mimeo_code::tables::Position;
use smallvec::SmallVec;

use super::position_of;

/// The instructions that can trap themselves and may also hold a load. Each gets a source location of its own.
#[derive(Default)]
pub struct MergedLoads(Vec<MergedLoad>);

struct MergedLoad {
    user: SourceLoc,
    load: SourceLoc,
}

impl MergedLoads {
    /// No offset in a module is this large, and every inlined position is larger than these locations.
    const FIRST: u32 = 1 << 30;

    fn add(&mut self, merged: MergedLoad) -> SourceLoc {
        self.0.push(merged);
        SourceLoc::new(Self::FIRST + self.0.len() as u32 - 1)
    }

    /// The position of the code at `location`, or with `of_fault`, that of the access in it.
    pub fn position(&self, location: SourceLoc, of_fault: bool) -> Option<Position> {
        let merged = location.bits().checked_sub(Self::FIRST).and_then(|index| self.0.get(index as usize));
        position_of(merged.map_or(location, |merged| if of_fault { merged.load } else { merged.user }))
    }
}

struct LastLoad {
    position: SourceLoc,
    address: (Value, i32),
    /// Its result, and what has been computed from that.
    values: SmallVec<[Value; 4]>,
}

/// Instruction selection looks no deeper than this many instructions for a load.
const DEEPEST_PATTERN: usize = 4;

/// Moves the users of each load to its position, or lists them if they need their own.
pub fn mark(function: &mut Function) -> MergedLoads {
    let mut merged = MergedLoads::default();
    let mut cursor = FuncCursor::new(function);
    while cursor.next_block().is_some() {
        let mut last: Option<LastLoad> = None;
        while let Some(inst) = cursor.next_inst() {
            let function = &mut *cursor.func;
            let (data, position) = (function.dfg.insts[inst], function.srcloc(inst));
            let opcode = data.opcode();
            let accesses = opcode.can_load() || opcode.can_store();
            if let Some(load) = &mut last
                && !opcode.is_call()
                && function.dfg.inst_args(inst).iter().any(|value| load.values.contains(value))
            {
                if opcode.can_trap() {
                    function.set_srcloc(inst, merged.add(MergedLoad { user: position, load: load.position }));
                } else if !accesses || stores_to(function, data, load.address) {
                    function.set_srcloc(inst, load.position);
                    if load.values.len() < DEEPEST_PATTERN {
                        load.values.extend_from_slice(function.dfg.inst_results(inst));
                    }
                }
            }
            if let InstructionData::Load { arg, offset, .. } = data {
                let (address, values) = ((arg, offset.into()), function.dfg.inst_results(inst).into());
                last = data.memflags_trap_code(&function.dfg).map(|_| LastLoad { position, address, values });
            } else if accesses || opcode.can_trap() || opcode.is_call() {
                last = None;
            }
        }
    }
    merged
}

/// Whether the instruction may be the store of an update in place, which cannot fault if its load has not.
fn stores_to(function: &Function, data: InstructionData, (loaded, displacement): (Value, i32)) -> bool {
    let InstructionData::Store { args: [_, pointer], offset, .. } = data else { return false };
    pointer == loaded && i32::from(offset) == displacement && data.memflags_trap_code(&function.dfg).is_some()
}
