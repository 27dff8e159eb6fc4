//! What suspendable code does to leave its frame for the runtime to read, and what a resumption does to take one up.
//!
//! At a poll and during a call every operand is in its slot, so one table describes the frame at all such places.

use cranelift_entity::packed_option::PackedOption;
use mimeo_code::tables::{CodeOffset, FrameSlots, HandlerId, LiveRefId, LocalSlot};
use mimeo_code::{RuntimeCall, Stub, Symbol};
use mimeo_module::ModuleOffset;
use mimeo_runtime::context::ContextOffset;
use mimeo_templates::Op;
use smallvec::SmallVec;

use super::assembler::Label;
use super::backend::{Backend, Transfer};
use super::function::Function;
use super::locals::{TRACKED, bit};
use super::sites::SlowPath;
use super::value::{Ty, Value};

pub struct Suspension {
    /// Where the frame is handed over.
    unwind: Label,
    /// Present in a resumption.
    landings: Option<Vec<(ModuleOffset, CodeOffset)>>,
}

/// The way from a resumption's entry to one poll or call.
pub struct Landing {
    target: Label,
    work: LandingWork,
}

enum LandingWork {
    /// The caches that hold their locals at a poll.
    Reload(SmallVec<[Value; 4]>),
    Call {
        handlers: PackedOption<HandlerId>,
        live_refs: PackedOption<LiveRefId>,
    },
}

impl<B: Backend> Function<'_, B> {
    pub fn make_suspendable(&mut self, is_resumption: bool) {
        // A value that is saved has to be valid, even where the code could do without it.
        self.locals.need_first_value = bit(self.locals.count()).wrapping_sub(1);
        self.suspension = Some(Suspension { unwind: self.asm.label(), landings: is_resumption.then(Vec::new) });
    }

    pub fn is_resumption(&self) -> bool {
        self.suspension.as_ref().is_some_and(|suspension| suspension.landings.is_some())
    }

    /// The locals in registers whose slots are not kept up to date, or that are needed there after a call.
    fn lasting_locals(&self) -> SmallVec<[Value; 16]> {
        let registers = self.locals.saved.registers.union(self.locals.saved_at_calls);
        registers.filter(|&reg| Some(reg) != self.metering.fuel).map(|reg| self.locals.owner(reg).1).collect()
    }

    fn load_locals(&mut self, locals: &[Value]) {
        locals.iter().for_each(|local| B::load(&mut self.asm, local.ty(), local.reg(), B::FRAME, local.slot().0));
    }

    fn call_for_frame(&mut self, call: RuntimeCall) {
        B::call_through(&mut self.asm, Transfer::Call, Symbol::StubCell(Stub::Runtime(call)));
        self.note_call_with(None.into(), None.into());
    }

    /// The beginning of a resumption, in a frame that has just been built.
    pub fn take_up_frame(&mut self) {
        self.call_for_frame(RuntimeCall::RestoreFrame);
        self.load_locals(&self.lasting_locals());
        self.load_fuel();
        B::call(&mut self.asm, Transfer::TailCall, B::INT_RESULTS[0]);
    }

    /// Lets a resumption go on at `target`, just after the current poll.
    pub fn land_after_poll(&mut self, target: Label) {
        if self.is_resumption() {
            let locals = &self.locals;
            let caches = locals.assigned.union(locals.borrowed).within(locals.volatile).without(locals.may.stale);
            self.defer_landing(target, LandingWork::Reload(caches.map(|reg| locals.owner(reg).1).collect()));
        }
    }

    /// Lets a resumption make the call that has just been recorded.
    pub fn land_in_call(&mut self) {
        if self.is_resumption() {
            let (returned, call) = (self.asm.label(), *self.sites.calls.last().expect("there has been a call"));
            self.asm.bind(returned);
            self.defer_landing(returned, LandingWork::Call { handlers: call.handlers, live_refs: call.live_refs });
        }
    }

    fn defer_landing(&mut self, target: Label, work: LandingWork) {
        let label = self.asm.label();
        self.defer(label, SlowPath::Landing(Box::new(Landing { target, work })));
    }

    pub fn emit_landing(&mut self, Landing { target, work }: Landing) {
        let landings = self.suspension.as_mut().and_then(|suspension| suspension.landings.as_mut());
        landings.expect("this is a resumption").push((ModuleOffset(self.position.0), CodeOffset(self.asm.offset())));
        match work {
            LandingWork::Reload(locals) => self.load_locals(&locals),
            LandingWork::Call { handlers, live_refs } => {
                B::call_through(&mut self.asm, Transfer::Call, Symbol::StubCell(Stub::Resume));
                self.note_call_with(handlers, live_refs);
            }
        }
        B::jump(&mut self.asm, target);
    }

    /// Follows a poll or a call. It keeps the results.
    pub fn unwind_if_asked(&mut self) {
        if let Some(Suspension { unwind, .. }) = self.suspension {
            B::load(&mut self.asm, Ty::I32, B::SCRATCH, B::CONTEXT, ContextOffset::ATTENTION.0);
            let is_unwinding = self.compare_with(Op::I32LtS, B::SCRATCH, 0);
            B::jump_if(&mut self.asm, is_unwinding, unwind);
        }
    }

    /// Hands over the frame, and returns with results that nobody reads.
    pub fn emit_unwinding(&mut self) {
        let Some(Suspension { unwind, .. }) = self.suspension else { return };
        self.asm.bind(unwind);
        for local in self.lasting_locals() {
            if !self.keeps_in_slot(local) {
                B::store(&mut self.asm, local.ty(), local.reg(), B::FRAME, local.slot().0);
            }
        }
        self.call_for_frame(RuntimeCall::SaveFrame);
        self.leave_frame();
        B::ret(&mut self.asm);
    }

    /// Where the runtime finds the values, for a body that follows a prologue of `shift` bytes.
    pub fn frame_slots(&mut self, shift: u32, frame_size: u32) -> Option<Box<FrameSlots>> {
        let mut landings = self.suspension.take()?.landings.unwrap_or_default();
        landings.iter_mut().for_each(|(_, landing)| landing.0 += shift);
        let in_frame = |slot| B::frame_offset(slot, frame_size);
        let named = (0..self.locals.count().min(TRACKED)).chain(self.locals.untracked.iter().copied());
        let local = |index| {
            let local = self.locals.place(index)?;
            Some(LocalSlot { index, slot: in_frame(local.slot()), size: local.ty().size() as u8 })
        };
        let mut locals: Vec<_> = named.filter_map(local).collect();
        locals.sort_unstable_by_key(|local| local.index);
        let operands =
            self.frame.operands.each_ref().map(|slots| slots.iter().map(|slot| slot.map(in_frame)).collect());
        Some(Box::new(FrameSlots { locals, operands, landings }))
    }
}
