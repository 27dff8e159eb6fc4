//! Reads the frames of a call that is being suspended, and builds those of one that is resumed.
//!
//! In a suspendable engine each local has a slot of its own, and every operand is in its home at a poll or a call.

use anyhow::{Context, Result};
use mimeo_module::ValType;
use mimeo_module::frame_shape::FrameShape;
use mimeo_runtime::suspension::{FrameState, Obstacle, Survey};
use mimeo_runtime::{Cause, Store};

use super::function::{Function, Pc};
use super::instr::Action;
use super::slots::{Kind, Slot};
use super::stack::{Frame, Stack};

impl Function {
    /// The type and the slot of each value.
    fn places<'a>(&'a self, shape: &'a FrameShape) -> impl Iterator<Item = (ValType, Slot)> {
        let locals = self.locals.as_deref().expect("the engine is suspendable");
        let operands = shape
            .operands
            .iter()
            .scan(locals.end, |next, &ty| Some((ty, std::mem::replace(next, next.plus(Kind::from(ty).words())))));
        shape.locals.iter().map(|&(index, ty)| (ty, locals.get(index, shape.offset).0)).chain(operands)
    }

    /// The poll or the call of the opcode at a shape's offset.
    fn stop_of(&self, shape: &FrameShape) -> Result<usize> {
        let first = self.offsets.partition_point(|&offset| offset < shape.offset);
        let is_stop = |&pc: &usize| {
            use Action::*;
            matches!(self.instrs[pc].action, Poll | Call | CallImport | CallIndirect | CallRef)
        };
        let mut own = (first..self.offsets.len()).take_while(|&pc| self.offsets[pc] == shape.offset);
        own.find(is_stop).with_context(|| format!("offset {:#x} is never reached", shape.offset.0))
    }
}

impl Stack {
    pub(super) fn survey_frames(&self) -> Result<Survey, Obstacle> {
        if self.activations > 1 {
            return Err(Obstacle::HostFrame);
        }
        if !self.calls.prompts.is_empty() {
            return Err(Obstacle::Continuation);
        }
        let place = |frame: &Frame| (frame.instance, frame.function(&self.code).offset_before(frame.pc));
        Ok(Survey { frames: self.calls.frames.iter().rev().map(place).collect(), ..Survey::default() })
    }
}

/// Completes the suspension that has ended the call, if one has.
#[cold]
pub fn save_frames(store: &mut Store) {
    let Some(states) = store.suspension.unsaved_frames() else { return };
    let Stack { calls, code, .. } = Stack::of(&mut store.frames);
    for (frame, FrameState { shape, values, .. }) in calls.frames.clone().into_iter().rev().zip(states) {
        let slots = calls.slots(frame.base);
        *values = frame.function(code).places(shape).map(|(ty, mut slot)| slots.take(&mut slot, ty)).collect();
    }
    store.finish_suspension();
}

/// Pushes a frame at word `base`. Gives where the arguments of its callee begin, if it waits for one.
pub fn restore_frame(store: &mut Store, state: &FrameState, base: usize) -> Result<usize, Cause> {
    let Stack { calls, code, .. } = Stack::knowing(store, state.instance);
    let mut frame = Frame::new(state.instance, state.shape.func, base);
    let function = frame.code(code).function(frame.func)?;
    let stop = function.stop_of(&state.shape)?;
    frame.pc = Pc(stop as u32 + 1);
    calls.enter(frame, function)?;
    let mut slots = calls.slots(base);
    // The collector reads the parameters that are dead too.
    slots.0[..function.param_words as usize].fill(0);
    for ((ty, mut slot), &value) in function.places(&state.shape).zip(&state.values) {
        slots.put(&mut slot, ty, value);
    }
    Ok(base + function.instrs[stop].a as usize)
}
