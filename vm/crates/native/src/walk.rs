//! The one stack walk, which serves backtraces, exceptions and the collector.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use mimeo_code::tables::{CallSite, Position};
use mimeo_runtime::context::{ContextPtr, Landing};
use mimeo_runtime::suspension::{Obstacle, Survey};
use mimeo_runtime::{Backtrace, BacktraceFrame, Execution, Frames, Ref, Store, TagId};
use smallvec::SmallVec;

use super::activation::Activation;
use super::stubs::stubs;
use super::{FunctionCode, ModuleCode};

/// What a frame pointer points to: the caller's frame pointer and the address at which the caller resumes.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct FrameRecord {
    pub fp: usize,
    pub pc: usize,
}

impl FrameRecord {
    /// # Safety
    /// `fp` must be the frame pointer of a live frame.
    pub unsafe fn read(fp: usize) -> Self {
        // SAFETY: The caller's promise.
        unsafe { (fp as *const Self).read() }
    }
}

/// The pinned register of a stub's caller, which the stub keeps below its frame record.
///
/// # Safety
/// `fp` must be the live frame of a stub that has left guest code or has switched instances.
#[inline(always)]
pub(super) unsafe fn saved_context(fp: usize) -> ContextPtr {
    // SAFETY: The caller's promise.
    unsafe { ((fp - size_of::<usize>()) as *const ContextPtr).read() }
}

/// The frames above `fp`, up to the trampoline's frame `entry`.
///
/// # Safety
/// `fp` must be `entry` or a frame of that activation, which must stay suspended while the iterator is used.
pub(super) unsafe fn callers(mut fp: usize, entry: usize) -> impl Iterator<Item = FrameRecord> {
    std::iter::from_fn(move || {
        // SAFETY: Every frame of generated code links to the next, and the chain ends at `entry`.
        let record = (fp != entry).then(|| unsafe { FrameRecord::read(fp) })?;
        fp = record.fp;
        (fp != entry).then_some(record)
    })
}

/// The exit and entry frames of every activation of an execution whose guests are all suspended in stubs.
///
/// # Safety
/// Those activations must last while the iterator is used.
unsafe fn segments(execution: Execution) -> impl Iterator<Item = (usize, usize)> {
    // SAFETY: The caller's promise.
    let innermost = unsafe { std::ptr::with_exposed_provenance::<Activation>(execution.activation).as_ref() };
    let nested = std::iter::successors(innermost, |it| it.outer()).filter(|it| it.outer().is_some());
    let outer = nested.map(|activation| (activation.outer_exit_frame, activation.outer_entry_frame));
    innermost.map(|_| (execution.exit_frame, execution.entry_frame)).into_iter().chain(outer)
}

/// A guest frame that is suspended in a call.
pub(super) struct Suspended<'a> {
    fp: usize,
    context: ContextPtr,
    function: &'a FunctionCode,
    site: &'a CallSite,
}

impl Suspended<'_> {
    /// The address of each managed reference.
    #[inline(always)]
    pub fn references(&self) -> impl Iterator<Item = usize> {
        self.function.tables().live_refs_of(self.site).map(|slot| self.fp.wrapping_add_signed(slot.0 as isize))
    }
}

/// The frame that a record leads to, unless it is a stub's. `context` follows the pinned register from frame to frame.
///
/// # Safety
/// The record must be of a guest that stays suspended for `'a`, and `context` must be that of the frame that holds it.
#[inline(always)]
pub(super) unsafe fn guest_frame<'a>(
    FrameRecord { fp, pc }: FrameRecord,
    context: &mut ContextPtr,
) -> Option<Suspended<'a>> {
    if pc == stubs().switch_return || pc == stubs().transfer_return {
        // SAFETY: The frame is that of a stub that switches instances or continuations.
        *context = unsafe { saved_context(fp) };
        return None;
    }
    // SAFETY: The context belongs to a live instance with native code.
    let (function, site) = unsafe { &*(*context.header()).code.cast::<ModuleCode>() }.call_before(pc);
    Some(Suspended { fp, context: *context, function, site })
}

/// The guest frames of one of [`segments`], innermost first.
///
/// # Safety
/// Its guest must stay suspended in a stub, and its store alive, for `'a`.
unsafe fn suspended_frames<'a>((exit, entry): (usize, usize)) -> impl Iterator<Item = Suspended<'a>> {
    // SAFETY: The exit frame is that of a stub that has left guest code.
    let mut context = unsafe { saved_context(exit) };
    // SAFETY: The caller's promise.
    unsafe { callers(exit, entry).filter_map(move |record| guest_frame(record, &mut context)) }
}

/// The landing of the innermost activation's first handler for `tag`.
///
/// # Safety
/// As for [`backtrace`].
pub(super) unsafe fn find_handler(store: &Store, tag: TagId) -> Option<Landing> {
    // SAFETY: The caller's promise.
    let mut frames = unsafe { suspended_frames(segments(store.context.execution()).next()?) };
    frames.find_map(|Suspended { fp, context, function, site }| {
        // SAFETY: The context belongs to a live instance.
        let tags = &store.instances[unsafe { (*context.header()).instance }].tags;
        let mut handlers = function.tables().handlers_of(site);
        let handler = handlers.find(|handler| handler.tag.expand().is_none_or(|index| tags[index] == tag))?;
        let (pc, sp) = (function.start.0 + handler.target.0 as usize, fp - function.tables().frame_size as usize);
        Some(Landing { pc, sp, fp, context: context.0.addr() })
    })
}

/// The guest frames of a store that runs native code. They lie on its stacks, where an [`Execution`] leads.
pub struct NativeFrames;

impl Frames for NativeFrames {
    fn visit_roots(&mut self, execution: &Execution, visit: &mut dyn FnMut(&mut Ref)) -> usize {
        let mut frames = 0;
        // SAFETY: The store is borrowed mutably by Rust, so its guests are all suspended in stubs.
        for frame in unsafe { segments(*execution).flat_map(|segment| suspended_frames(segment)) } {
            frames += 1;
            for address in frame.references() {
                // SAFETY: The side table says that this part of a suspended frame holds a reference.
                visit(unsafe { &mut *(address as *mut Ref) });
            }
        }
        frames
    }

    fn capture(&self, store: &Store) -> Backtrace {
        // SAFETY: Rust has borrowed the store, so its guests are all suspended in stubs.
        unsafe { backtrace(store, None) }
    }

    fn is_running(&self, execution: &Execution) -> bool {
        execution.activation != 0
    }

    fn survey(&self, execution: &Execution) -> Result<Survey, Obstacle> {
        let (segment @ (exit, entry), mut survey) = ((execution.exit_frame, execution.entry_frame), Survey::default());
        // SAFETY: Rust has the store, so its guests are all suspended in stubs. Each context is of a live instance.
        unsafe {
            match segments(*execution).count() {
                // A host function that was the target of a tail call is being resumed.
                0 => return Ok(survey),
                1 => {}
                _ => return Err(Obstacle::HostFrame),
            }
            if callers(exit, entry).any(|record| record.pc == stubs().transfer_return) {
                return Err(Obstacle::Continuation);
            }
            for Suspended { context, function, site, .. } in suspended_frames(segment) {
                let (instance, before) = ((*context.header()).instance, survey.frames.len());
                survey.frames.extend(function.tables().offsets_of(site.position).map(|offset| (instance, offset)));
                survey.per_machine_frame.push(survey.frames.len() - before);
            }
        }
        Ok(survey)
    }
}

/// The frames of a store, below one that has already left the stack.
///
/// # Safety
/// Its guests must all be suspended in stubs, on this thread.
pub(super) unsafe fn backtrace(store: &Store, innermost: Option<BacktraceFrame>) -> Backtrace {
    // SAFETY: The caller's promise.
    let places = unsafe { segments(store.context.execution()).flat_map(|segment| calls(segment)) };
    Backtrace::collect(&store.context, innermost.into_iter().chain(frames_at(store, places)))
}

/// The frames of a store whose guest was stopped at `pc`, with `fp` in its frame pointer.
///
/// # Safety
/// A signal must have stopped the store's innermost activation there, in generated code.
pub(super) unsafe fn backtrace_from(store: &Store, pc: usize, fp: usize) -> Backtrace {
    let mut execution = store.context.execution();
    execution.exit_frame = fp;
    // SAFETY: The caller's promise, and the activations around that one are suspended.
    let callers = unsafe { segments(execution).flat_map(|segment| calls(segment)) };
    Backtrace::collect(&store.context, frames_at(store, std::iter::once(Stop::At(pc)).chain(callers)))
}

/// The code of whichever instance holds `pc`.
pub(super) fn code_at(store: &Store, pc: usize) -> Option<&ModuleCode> {
    ModuleCode::of(store.instance_with_code_at(pc)?)
}

/// Where a frame has stopped.
#[derive(Clone, Copy)]
enum Stop {
    /// At the instruction with this address.
    At(usize),
    /// In the call that returns to this address.
    Before(usize),
}

/// # Safety
/// As for [`callers`].
unsafe fn calls((fp, entry): (usize, usize)) -> impl Iterator<Item = Stop> {
    // SAFETY: The caller's promise.
    unsafe { callers(fp, entry) }.map(|record| Stop::Before(record.pc))
}

/// Names frames by their addresses alone, as a signal may land where a frame is half built.
fn frames_at(store: &Store, stops: impl Iterator<Item = Stop>) -> impl Iterator<Item = BacktraceFrame> {
    let mut finder = Finder { store, last: None };
    stops.flat_map(move |stop| finder.frames(stop).unwrap_or_default())
}

/// Finds the functions of one backtrace.
struct Finder<'a> {
    store: &'a Store,
    /// The function found last; deep stacks repeat it.
    last: Option<(&'a ModuleCode, &'a FunctionCode)>,
}

impl Finder<'_> {
    /// The frame of a guest function, and those of the callees that it has inlined. A stub has none.
    fn frames(&mut self, stop: Stop) -> Option<SmallVec<[BacktraceFrame; 2]>> {
        let pc = match stop {
            Stop::At(pc) => pc,
            Stop::Before(return_address) => return_address - 1,
        };
        if self.last.as_ref().is_none_or(|(_, last)| pc.wrapping_sub(last.start.0) >= last.len as usize) {
            let code = code_at(self.store, pc)?;
            self.last = Some((code, code.function_at(pc)?));
        }
        let (code, function) = self.last.as_ref()?;
        let position = match stop {
            Stop::At(pc) if self.store.context.interrupted.load(Relaxed) => {
                function.tables().position_ahead(function.offset_of(pc))
            }
            Stop::At(pc) => function.tables().trap_at(function.offset_of(pc)).map(|site| site.position),
            Stop::Before(pc) => function.tables().call_at(function.offset_of(pc)).map(|site| site.position),
        };
        let position = position.unwrap_or(Position::at(code.module().bodies[function.func].start));
        Some(function.tables().offsets_of(position).map(|offset| BacktraceFrame::at(code.module(), offset)).collect())
    }
}
