//! Works out which address an access has failed at, so that accesses themselves keep no record.

use mimeo_module::MemoryIndex;
use mimeo_runtime::{Store, TRAILING_GUARD};

use super::general::General;
use super::instr::{Action, with_frequent_ops};
use super::slots::{Slot, Slots};
use super::stack::Stack;

/// Tells the store about the access at which its top frame has stopped, if that is one.
#[cold]
pub(super) fn note(store: &mut Store) -> Option<()> {
    let Stack { calls, code, .. } = Stack::of(&mut store.frames);
    let frame = *calls.frames.last()?;
    let (function, slots) = (frame.function(code), calls.slots(frame.base));
    let instr = function.instrs.get((frame.pc.0 as usize).checked_sub(1)?)?;
    let frequent = |offset: u32| (MemoryIndex(0), slots.word(Slot(instr.b)), u64::from(offset));
    macro_rules! target {
        (
            unary $_unary:tt binary $_binary:tt compare $_compare:tt
            load { $($load:ident)* }
            store { $($store:ident $store_const:ident,)* }
        ) => {
            match instr.action {
                $(Action::$load)|* => frequent(instr.c),
                $(Action::$store | Action::$store_const)|* => frequent(instr.a),
                Action::General | Action::GeneralElsewhere => general(&function.generals[instr.b as usize], &slots),
                Action::Shared | Action::SharedElsewhere => general(&function.shared_accesses[instr.b as usize], &slots),
                _ => return None,
            }
        };
    }
    let (memory, address, offset) = with_frequent_ops!(target);
    let memory = store.instances[frame.instance].memories[memory];
    // Every tier reports the same, and compiled code knows the address only where a guard has caught the access.
    if store.settings.guard_memories && store.memories[memory].ty.can_be_guarded() && offset < TRAILING_GUARD {
        store.note_fault(memory, address + offset);
    }
    Some(())
}

fn general<R>(access: &General<R>, slots: &Slots<'_>) -> (MemoryIndex, u64, u64) {
    (access.memory, slots.word(access.address), access.offset)
}
