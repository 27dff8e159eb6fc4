//! What happens when a baseline function's counter runs out, on-stack replacement included.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use mimeo_code::CodeKind;
use mimeo_code::abi::INT_PARAM_REGISTERS;
use mimeo_code::tables::{FrameOffset, Location, LoopExit, Replacement};
use mimeo_module::ModuleOffset;
use mimeo_runtime::RawVal;
use mimeo_runtime::context::VmStoreContext;

use super::activation::Activation;
use super::dispatch::shared_code_of;
use super::exit::{Exit, Outcome, leave_guest};
use super::walk::FrameRecord;
use super::{FunctionCode, ModuleCode};

/// Every register, by hardware number. The stub restores them from here.
#[repr(C)]
pub(super) struct Registers {
    pub ints: [u64; 32],
    pub floats: [RawVal; 32],
}

/// Gives 0 to resume the baseline code, or else the code that replaces its frame.
///
/// # Safety
/// Only its stub may call this.
pub(super) unsafe extern "C" fn on_hot(shared: &VmStoreContext, registers: &mut Registers) -> Outcome {
    let work = |exit: Exit<'_>| {
        // SAFETY: The stub has just recorded its frame.
        let caller = unsafe { FrameRecord::read(shared.exit_frame.load(Relaxed)) };
        let function = exit.code.function_at(caller.pc - 1).expect("only installed code calls the stub");
        let header = function.tables().replacement.as_deref().and_then(|frame| {
            let index = frame.exits.binary_search_by_key(&function.offset_of(caller.pc), |exit| exit.at).ok()?;
            Some((frame, &frame.exits[index]))
        });
        let code = shared_code_of(&exit.store.instances[exit.instance]);
        let target = code.compiler.on_hot(&code, function.func, header.map(|(_, exit)| exit.header));
        let Some((frame, loop_exit)) = header else { return Ok(0) };
        let Some(target) = target else {
            if let Some(place) = same_place_in_best_code(&code, function, loop_exit.header) {
                // SAFETY: That is the stub's record, and both versions have the same frame and registers there.
                unsafe { (*(shared.exit_frame.load(Relaxed) as *mut FrameRecord)).pc = place };
            }
            return Ok(0);
        };

        // SAFETY: The tables are those of the caller's code, at this call.
        let values = unsafe { capture(frame, loop_exit, caller.fp, registers) };
        let activation = Activation::innermost(shared).expect("generated code runs inside an activation");
        registers.ints[usize::from(INT_PARAM_REGISTERS[0])] = activation.stack().hand_over(values).addr() as u64;
        for &(register, slot) in &frame.saved {
            // SAFETY: As above.
            let saved = unsafe { read_frame(caller.fp, slot) }.low;
            match register {
                Location::Int(number) => registers.ints[usize::from(number)] = saved,
                Location::Float(number) => registers.floats[usize::from(number)].low = saved,
                Location::Frame(_) | Location::Constant(_) => unreachable!("only registers are saved"),
            }
        }
        code.counters.osr_entries.add(1);
        Ok(target.0 as u64)
    };
    // SAFETY: The caller's promise.
    unsafe { leave_guest(shared, work) }
}

/// Where a loop goes on after its report, if calls have gone over between the function's counting and profiling code.
fn same_place_in_best_code(code: &ModuleCode, running: &FunctionCode, header: ModuleOffset) -> Option<usize> {
    let best = code.best_code(running.func).filter(|&best| best != running.start)?;
    let best = code.function_at(best.0)?;
    let counts = |function: &FunctionCode| matches!(function.kind, CodeKind::Counting | CodeKind::Profiling);
    let exits = &(counts(running) && counts(best)).then(|| best.tables().replacement.as_deref())??.exits;
    debug_assert_eq!(best.tables().frame_size, running.tables().frame_size);
    let index = exits.binary_search_by_key(&header, |exit| exit.header).ok()?;
    Some(best.start.0 + exits[index].at.0 as usize)
}

/// The locals, then the operands from the bottom.
///
/// # Safety
/// `fp` must be a live frame that the tables describe.
unsafe fn capture(frame: &Replacement, exit: &LoopExit, fp: usize, registers: &Registers) -> Vec<RawVal> {
    let read = |location| match location {
        Location::Int(number) => registers.ints[usize::from(number)].into(),
        Location::Float(number) => registers.floats[usize::from(number)],
        // SAFETY: The caller's promise.
        Location::Frame(slot) => unsafe { read_frame(fp, slot) },
        Location::Constant(bits) => bits.into(),
    };
    let mut values: Vec<RawVal> = frame.locals.iter().copied().map(read).collect();
    for &(local, location) in &exit.moved_locals {
        values[local as usize] = read(location);
    }
    let operands = std::iter::successors(exit.operands.expand(), |&id| frame.operands[id].below.expand());
    values.extend(operands.map(|id| read(frame.operands[id].location)));
    values[frame.locals.len()..].reverse();
    values
}

/// # Safety
/// The slot must lie in a live frame.
unsafe fn read_frame(fp: usize, slot: FrameOffset) -> RawVal {
    // SAFETY: The frame record above the slots makes 16 bytes readable from any slot.
    unsafe { (fp.wrapping_add_signed(slot.0 as isize) as *const RawVal).read_unaligned() }
}
