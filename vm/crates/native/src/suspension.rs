//! Takes the values out of generated frames as a suspension unwinds them, and puts them into new ones.
//!
//! Baseline code leaves every value in its slot, and optimized code stores them in the overflow area. A call is resumed
//! from the outside in: a function's [resumption](mimeo_code::CodeKind::Resumption) has its frame filled, and goes to
//! its poll, or makes its call again through [`Stub::Resume`](mimeo_code::Stub::Resume).
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use mimeo_code::abi;
use mimeo_code::tables::{FrameOffset, FrameSlots};
use mimeo_module::ValType;
use mimeo_module::frame_shape::FrameShape;
use mimeo_runtime::context::VmStoreContext;
use mimeo_runtime::suspension::{FrameState, Suspended};
use mimeo_runtime::{Failure, RawVal, Store};

use super::dispatch::{Arguments, go_to};
use super::entry::call_code;
use super::exit::{Exit, Outcome, leave_guest};
use super::walk::FrameRecord;
use super::{FunctionCode, ModuleCode};

/// Fails unless the function of a frame has a resumption that can go on from there.
pub fn check_resumable(store: &Store, frame: &FrameState) -> Result<()> {
    let slots = resumption(store, frame).tables().frame_slots.as_deref();
    let is_known = slots.is_some_and(|slots| slots.landing(frame.shape.offset).is_some());
    ensure!(is_known, "offset {:#x} is never reached", frame.shape.offset.0);
    Ok(())
}

fn resumption<'a>(store: &'a Store, frame: &FrameState) -> &'a FunctionCode {
    let code = ModuleCode::of(&store.instances[frame.instance]).expect("the store runs native code");
    code.resumption(frame.shape.func).expect("it is compiled before the call is resumed")
}

/// Goes on with the call that the store is resuming, which has a frame. `cells` receives its results.
///
/// # Safety
/// Each frame must hold valid values for its shape, must wait for the results of the next, and must have passed
/// [`check_resumable`].
pub unsafe fn resume(store: &mut Store, cells: &mut [RawVal]) -> Result<(), Box<Failure>> {
    let outermost = store.suspension.resuming.as_ref().and_then(|call| call.frames.last()).expect("it has a frame");
    let (instance, func, code) = (outermost.instance, outermost.shape.func, resumption(store, outermost).start);
    // SAFETY: A resumption takes no arguments, and the caller's promise covers what it takes instead.
    unsafe { call_code(store, instance, func, code, cells) }
}

/// Answers as a [`Dispatcher`](super::dispatch::Dispatcher) does.
///
/// # Safety
/// Only its stub may call this.
pub(super) unsafe extern "C" fn resume_callee(shared: &VmStoreContext, arguments: *mut Arguments) -> Outcome {
    let work = |mut exit: Exit<'_>| {
        let call = exit.store.suspension.resuming.as_ref().expect("a call is being resumed");
        if let Some(frame) = call.frames.last() {
            // SAFETY: Only this thread uses the landing.
            unsafe { (*shared.landing.get()).context = exit.store.instances[frame.instance].context.pinned().0.addr() };
            return Ok(resumption(exit.store, frame).start.0 as u64);
        }
        let call = exit.store.suspension.resuming.take().and_then(|call| call.host_call).expect("a frame waits for it");
        let callee = exit.store.function(call.callee);
        exit.instance = call.caller;
        // SAFETY: Each place is a cell of the stub's frame or of the overflow area, and they then hold the arguments.
        unsafe {
            for (place, value) in abi::params(&call.ty.signature().params).zip(call.arguments) {
                Arguments::cell(arguments, shared, place).write(value);
            }
            go_to(exit, callee, arguments)
        }
    };
    // SAFETY: The caller's promise.
    unsafe { leave_guest(shared, work) }
}

/// The frame pointer and the code of the function that has called the runtime.
fn caller<'a>(exit: &Exit<'a>) -> (usize, &'a FunctionCode) {
    // SAFETY: An exit exists only while its stub's frame does.
    let FrameRecord { fp, pc } = unsafe { FrameRecord::read(exit.shared.exit_frame.load(Relaxed)) };
    (fp, exit.code.function_at(pc - 1).expect("only installed code calls the runtime"))
}

/// The type and the slot of each value. A local that the code never names has no slot.
fn places<'a>(slots: &'a FrameSlots, shape: &'a FrameShape) -> impl Iterator<Item = (ValType, Option<FrameOffset>)> {
    let locals = shape.locals.iter().map(|&(index, ty)| (ty, slots.local(index)));
    locals.chain(shape.operands.iter().enumerate().map(|(position, &ty)| (ty, Some(slots.operand(position, ty)))))
}

fn address(fp: usize, slot: FrameOffset) -> *mut u8 {
    fp.wrapping_add_signed(slot.0 as isize) as *mut u8
}

/// [`RuntimeCall::SaveFrame`](mimeo_code::RuntimeCall::SaveFrame).
pub(super) fn save_frame(exit: Exit<'_>) -> Result<(), anyhow::Error> {
    let ((fp, function), shared) = (caller(&exit), exit.shared);
    let read = |ty: ValType, from: *const u8| {
        let mut value = RawVal::ZERO;
        // SAFETY: The caller has left a value of this type there.
        unsafe { from.copy_to_nonoverlapping(ptr::from_mut(&mut value).cast(), ty.size() as usize) };
        value
    };
    let save = |frames: &mut [FrameState]| {
        let mut cells = (0..).map(|cell| super::exit::overflow_cell(shared, cell));
        for FrameState { shape, values, .. } in frames.iter_mut().rev() {
            *values = match &function.tables().frame_slots {
                Some(slots) => {
                    let in_slot = |(ty, slot): (_, Option<_>)| slot.map(|slot| read(ty, address(fp, slot)));
                    places(slots, shape).map(|place| in_slot(place).unwrap_or_default()).collect()
                }
                None => shape.types().zip(&mut cells).map(|(ty, cell)| read(ty, cell.cast())).collect(),
            };
        }
    };
    exit.store.save_machine_frame(save).map_err(|suspended: Suspended| suspended.into())
}

/// [`RuntimeCall::RestoreFrame`](mimeo_code::RuntimeCall::RestoreFrame).
pub(super) fn restore_frame(exit: Exit<'_>) -> u64 {
    let ((fp, function), resuming) = (caller(&exit), &mut exit.store.suspension.resuming);
    let frame = resuming.as_mut().and_then(|call| call.frames.pop()).expect("a resumption is called for its frame");
    resuming.take_if(|call| call.frames.is_empty() && call.host_call.is_none());
    let slots = function.tables().frame_slots.as_deref().expect("a resumption has them");
    // SAFETY: The slots lie in the caller's frame, and each has the size of its value.
    unsafe {
        // The collector reads the locals that are dead too.
        slots.locals.iter().for_each(|local| address(fp, local.slot).write_bytes(0, local.size.into()));
        for ((ty, slot), value) in places(slots, &frame.shape).zip(&frame.values) {
            if let Some(slot) = slot {
                address(fp, slot).copy_from_nonoverlapping(ptr::from_ref(value).cast(), ty.size() as usize);
            }
        }
    }
    let landing = slots.landing(frame.shape.offset).expect("the frame has been checked");
    (function.start.0 + landing.0 as usize) as u64
}
