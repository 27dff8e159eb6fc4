//! The middle loop: runs calls and returns that stay within one instance.

use cranelift_entity::PrimaryMap;
use mimeo_module::{DefinedFuncIndex, MemoryIndex, TableIndex};
use mimeo_runtime::{Cause, Instance, Ref, Store, Table, TableId, Trap};

use super::dispatch::{self, Surroundings};
use super::instr::{Action, Instr};
use super::slots::{Slot, Slots};
use super::stack::{Frame, Stack};

/// Runs the top frame, and its callers down to depth `floor`.
///
/// Gives the first instruction that needs the whole store, or nothing when a return leaves the instance or the floor.
pub fn run(store: &mut Store, floor: usize) -> Result<Option<Instr>, Cause> {
    let Store { frames, instances, memories, tables, globals, context, .. } = store;
    let Stack { calls, code, unstored_fuel, .. } = Stack::of(frames);
    let (id, code) = (calls.top().instance, calls.top().code(code));
    let instance = &instances[id];
    let (memory, shared) = match instance.memories.get(MemoryIndex(0)).map(|&memory| &mut memories[memory]) {
        Some(memory) if !memory.ty.shared => (memory.private_bytes_mut(), None),
        shared => (&mut [][..], shared),
    };
    let mut surroundings = Surroundings { instance, globals, shared, context, unstored_fuel };
    let mut function = code.running(calls.top().func);
    loop {
        let Frame { pc, base, .. } = calls.frames.last_mut().expect("a guest is running");
        let base = *base;
        let instr = dispatch::run(function, pc, Slots(&mut calls.words[base..]), memory, &mut surroundings)?;
        let callee = match instr.action {
            Action::Call => DefinedFuncIndex(instr.b),
            Action::CallIndirect => {
                let element = element(instance, tables, instr, &calls.slots(base))?;
                let Some(callee) = own_function(instance, element, instr.c) else { return Ok(Some(*instr)) };
                callee
            }
            Action::Return => {
                calls.slots(base).copy(Slot(0), Slot(instr.a), instr.b);
                calls.frames.pop();
                if calls.frames.len() == floor || calls.top().instance != id {
                    return Ok(None);
                }
                function = code.running(calls.top().func);
                continue;
            }
            _ => return Ok(Some(*instr)),
        };
        function = code.function(callee)?;
        calls.enter(Frame::new(id, callee, base + instr.a as usize), function)?;
        context.check_interrupt()?;
    }
}

/// What an indirect call finds in its table.
#[inline(always)]
pub fn element(
    instance: &Instance,
    tables: &PrimaryMap<TableId, Table>,
    call: &Instr,
    slots: &Slots<'_>,
) -> Result<Ref, Trap> {
    let elements = tables[instance.tables[TableIndex(call.table.into())]].elements();
    let index = usize::try_from(slots.word(Slot(call.b))).ok();
    index.and_then(|index| elements.get(index)).copied().ok_or(Trap::UndefinedElement)
}

/// The function that `reference` stands for, if `instance` defines it with exactly this type.
#[inline(always)]
fn own_function(instance: &Instance, reference: Ref, type_id: u32) -> Option<DefinedFuncIndex> {
    let (module, func) = (&instance.module, DefinedFuncIndex(reference.0.checked_sub(instance.func_base)?));
    (module.bodies.is_valid(func) && module.func_type(module.func_index(func)).id.0 == type_id).then_some(func)
}
