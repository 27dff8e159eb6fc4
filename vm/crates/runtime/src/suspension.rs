//! A call that has been taken off the stack, as values that any tier can go on from.
//!
//! A suspension begins at a poll, or in a host function that has done nothing yet. A [`Survey`] first says where each
//! frame is, so that nothing is lost if the call cannot be suspended. Then generated code *unwinds*: each frame sees
//! [`UNWINDING`] when its callee returns, hands over its values and returns too, which restores its caller's registers
//! as any return does. The last one ends the call with [`Suspended`]. Nothing is allocated in the heap meanwhile.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mimeo_module::frame_shape::{FrameShape, FrameShapes};
use mimeo_module::{ModuleOffset, TypeHandle, ValType};

use super::attention::UNWINDING;
use super::{Function, InstanceId, RawVal, Ref, Store};

/// The error with which a call ends when it has been suspended. Its store holds the call, until that is resumed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the call has been suspended")]
#[non_exhaustive]
pub struct Suspended;

/// Why the running call cannot be suspended.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("a host function that has called the guest again is still running")]
    HostFrame,
    #[error("a continuation is running")]
    Continuation,
}

/// The frames of the running call, innermost first.
#[derive(Default)]
pub struct Survey {
    pub frames: Vec<(InstanceId, ModuleOffset)>,
    /// How many of them each frame of machine code stands for. The interpreter has none, and reads its frames at once.
    pub per_machine_frame: Vec<usize>,
}

pub struct FrameState {
    pub instance: InstanceId,
    pub shape: Arc<FrameShape>,
    /// One for each of the shape's types.
    pub values: Vec<RawVal>,
}

/// A call to a host function that has yet to be made.
pub struct HostCall {
    pub callee: Ref,
    pub ty: TypeHandle,
    pub caller: InstanceId,
    pub arguments: Vec<RawVal>,
}

/// It has at least one frame, or a host call.
#[derive(Default)]
pub struct SuspendedCall {
    /// Innermost first.
    pub frames: Vec<FrameState>,
    /// What the innermost frame is waiting for, unless that is at a poll.
    pub host_call: Option<HostCall>,
}

struct Unwinding {
    call: SuspendedCall,
    /// How many frames have their values.
    saved: usize,
    per_machine_frame: std::vec::IntoIter<usize>,
}

#[derive(Default)]
pub struct Suspension {
    /// The call that waits to be resumed.
    pub call: Option<Box<SuspendedCall>>,
    unwinding: Option<Box<Unwinding>>,
    /// The part of a call that is not on the stack again yet. Nothing is allocated in the heap while there is any.
    pub resuming: Option<Box<SuspendedCall>>,
    /// Tells the next host function that it is an instance's start function, so that no guest has called it.
    pub is_starting: bool,
    /// How many host functions are running, in a suspendable store. A survey sees only those that a frame waits for.
    pub host_functions: usize,
    /// How many of the frames that have been saved were inlined into others.
    pub inlined_frames: u64,
}

impl SuspendedCall {
    /// The outermost function, whose results are those of the call.
    pub fn function(&self, store: &Store) -> Function {
        match (self.frames.last(), &self.host_call) {
            (Some(frame), _) => Function::Guest { instance: frame.instance, func: frame.shape.func },
            (None, call) => store.function(call.as_ref().expect("a call is not empty").callee),
        }
    }
}

impl Suspension {
    /// Shows the collector the references of the call that waits.
    pub(super) fn visit_roots(&mut self, visit: &mut dyn FnMut(&mut Ref)) {
        let Some(call) = &mut self.call else { return };
        let mut update = |(ty, value): (ValType, &mut RawVal)| {
            if ty.is_managed() {
                let mut reference = value.reference();
                visit(&mut reference);
                *value = reference.into();
            }
        };
        for frame in &mut call.frames {
            frame.shape.types().zip(&mut frame.values).for_each(&mut update);
        }
        if let Some(HostCall { ty, arguments, .. }) = &mut call.host_call {
            ty.signature().params.iter().copied().zip(arguments).for_each(update);
        }
    }

    /// The frames that lack their values, while a call is being suspended.
    pub fn unsaved_frames(&mut self) -> Option<&mut [FrameState]> {
        self.unwinding.as_mut().map(|unwinding| &mut unwinding.call.frames[unwinding.saved..])
    }
}

impl Store {
    /// Begins to suspend the running call, or changes nothing and says why it cannot be.
    ///
    /// The poll or the host function must then give the guest the inner result, and do nothing else.
    pub fn begin_suspension(&mut self, host_call: Option<HostCall>) -> Result<Result<(), Suspended>> {
        ensure!(self.suspension.host_functions == 0, Obstacle::HostFrame);
        let Survey { frames, per_machine_frame } = self.frames.survey(&self.context.execution())?;
        let shapes = self.frame_shapes(frames.iter().copied(), usize::MAX)?;
        let state =
            |(instance, offset)| FrameState { instance, shape: shapes[&instance][&offset].clone(), values: vec![] };
        let call = SuspendedCall { frames: frames.into_iter().map(state).collect(), host_call };
        let (is_interpreted, is_empty) = (per_machine_frame.is_empty(), call.frames.is_empty());
        self.suspension.unwinding =
            Some(Box::new(Unwinding { call, saved: 0, per_machine_frame: per_machine_frame.into_iter() }));
        if is_empty {
            return Ok(Err(self.finish_suspension()));
        }
        if is_interpreted {
            return Ok(Err(Suspended));
        }
        self.context.draw_attention(UNWINDING, true);
        Ok(Ok(()))
    }

    /// Has `save` give values to the frames that the next frame of machine code stands for. The last one ends the call.
    pub fn save_machine_frame(&mut self, save: impl FnOnce(&mut [FrameState])) -> Result<(), Suspended> {
        let Unwinding { call, saved, per_machine_frame } =
            &mut **self.suspension.unwinding.as_mut().expect("only a frame that is unwinding saves itself");
        let count = per_machine_frame.next().expect("the survey has found each frame");
        save(&mut call.frames[*saved..][..count]);
        *saved += count;
        self.suspension.inlined_frames += count as u64 - 1;
        if *saved == call.frames.len() { Err(self.finish_suspension()) } else { Ok(()) }
    }

    /// Keeps the call whose frames all have their values, in place of any other.
    pub fn finish_suspension(&mut self) -> Suspended {
        self.suspension.call = self.suspension.unwinding.take().map(|unwinding| Box::new(unwinding.call));
        self.context.draw_attention(UNWINDING, false);
        Suspended
    }

    /// Forgets a suspension or a resumption that a failure has cut short.
    #[cold]
    pub fn abandon_suspension(&mut self) {
        self.suspension.resuming = None;
        if self.suspension.unwinding.take().is_some() {
            self.context.draw_attention(UNWINDING, false);
        }
    }

    /// The shapes of frames in instances that exist, if those of no instance hold over `most` values.
    pub(super) fn frame_shapes(
        &self,
        frames: impl Iterator<Item = (InstanceId, ModuleOffset)>,
        most: usize,
    ) -> Result<HashMap<InstanceId, FrameShapes>> {
        let mut offsets = HashMap::<_, Vec<_>>::new();
        frames.for_each(|(instance, offset)| offsets.entry(instance).or_default().push(offset));
        let shapes = |(id, offsets)| Ok((id, self.instances[id].module.frame_shapes(offsets, most)?));
        offsets.into_iter().map::<Result<(InstanceId, _)>, _>(shapes).collect()
    }
}
