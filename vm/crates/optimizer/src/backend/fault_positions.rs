//! Keeps the position of a load that instruction selection merges into the instruction that uses it.
//!
//! The merged instruction is reported at its user's position, which after inlining may be in another function. A load
//! never moves past anything that has an effect, but for a later load that is merged too. A sequence point, which takes
//! no code, rules that out, so that only the last load before a user can be merged.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, Opcode, SourceLoc, Value};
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
    instruction: InstructionData,
    /// Its result, and what has been computed from that.
    values: SmallVec<[Value; 4]>,
}

impl LastLoad {
    /// Whether the instruction may be the store of an update in place, which cannot fault if its load has not.
    fn is_updated_by(&self, function: &Function, data: InstructionData) -> bool {
        let InstructionData::Store { opcode: Opcode::Store, args: [value, pointer], offset, .. } = data else {
            return false;
        };
        let InstructionData::Load { opcode: Opcode::Load, arg, offset: loaded_at, .. } = self.instruction else {
            return false;
        };
        let dfg = &function.dfg;
        (pointer, offset, dfg.value_type(value)) == (arg, loaded_at, dfg.value_type(self.values[0]))
            && data.memflags_trap_code(dfg).is_some()
    }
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
                } else if !accesses || load.is_updated_by(function, data) {
                    function.set_srcloc(inst, load.position);
                    if load.values.len() < DEEPEST_PATTERN {
                        load.values.extend_from_slice(function.dfg.inst_results(inst));
                    }
                }
            }
            if matches!(data, InstructionData::Load { .. }) || opcode == Opcode::AtomicLoad {
                let (can_fault, values) =
                    (data.memflags_trap_code(&function.dfg), function.dfg.inst_results(inst).into());
                if last.is_some() {
                    cursor.ins().sequence_point();
                }
                last = can_fault.map(|_| LastLoad { position, instruction: data, values });
            } else if accesses || opcode.can_trap() || opcode.is_call() {
                last = None;
            }
        }
    }
    merged
}
