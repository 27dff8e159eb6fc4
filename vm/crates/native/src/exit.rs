//! The way from generated code into Rust, and back.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use mimeo_module::Module;
use mimeo_runtime::context::{ContextHeader, ContextPtr, VmStoreContext};
use mimeo_runtime::{Backtrace, Cause, Failure, InstanceId, RawVal, Store};

use super::activation::{Activation, Ending};
use super::{ModuleCode, walk};

/// What Rust tells a stub, in two registers.
#[repr(C)]
pub(super) struct Outcome {
    /// The result, the code to go on to, or the exception to land with.
    pub value: u64,
    /// Whether to go to [`VmStoreContext::landing`] instead of returning.
    pub unwinds: u64,
}

/// What a stub calls when the arguments stay in registers: five of them, then the store's context.
pub(super) type Handler = unsafe extern "C" fn(u64, u64, u64, u64, u64, &VmStoreContext) -> Outcome;

/// What a call from generated code may use.
pub(super) struct Exit<'a> {
    pub store: &'a mut Store,
    pub shared: &'a VmStoreContext,
    /// The caller's pinned register.
    pub context: ContextPtr,
    pub instance: InstanceId,
    pub module: &'a Module,
    pub code: &'a ModuleCode,
}

impl Exit<'_> {
    /// What the caller has told the stub.
    #[inline(always)]
    pub fn header(&self) -> &ContextHeader {
        // SAFETY: The pinned register is that of a live instance, and nothing writes to it while the store is borrowed.
        unsafe { &*self.context.header() }
    }

    /// A cell of the overflow area that generated code has written.
    pub fn overflow(&self, cell: u32) -> RawVal {
        // SAFETY: Only this thread uses the area.
        unsafe { overflow_cell(self.shared, cell).read() }
    }
}

/// The address of a cell of the overflow area.
#[inline]
pub(super) fn overflow_cell(shared: &VmStoreContext, cell: u32) -> *mut RawVal {
    assert!((cell as usize) < mimeo_runtime::context::MAX_VALUES);
    shared.overflow.get().cast::<RawVal>().wrapping_add(cell as usize)
}

/// The store that the entry has lent to the guest. The read is a plain one, so that two of them become one.
///
/// # Safety
/// That guest must be suspended in a stub on this thread.
#[inline(always)]
pub(super) unsafe fn lent_store(shared: &VmStoreContext) -> *mut Store {
    // SAFETY: Only the thread that runs the guest writes the pointer.
    unsafe { shared.store.as_ptr().read() }
}

/// Runs `work` for the stub that has just recorded its frame in `shared`.
///
/// The cause is boxed so that the result fits in registers. Each rare case ends in a call of its own, so that simple
/// work has no registers to save.
///
/// # Safety
/// That stub must be waiting on this thread for the outcome.
#[inline(always)]
pub(super) unsafe fn leave_guest(
    shared: &VmStoreContext,
    work: impl FnOnce(Exit<'_>) -> Result<u64, Box<Cause>>,
) -> Outcome {
    // SAFETY: Only this thread writes the exit frame. The pinned register there belongs to a live instance of a store
    // that runs native code. The reads are plain ones, so that those which `work` has no use for are dropped.
    let (context, instance, code) = unsafe {
        let context = walk::saved_context(shared.exit_frame.as_ptr().read());
        (context, (*context.header()).instance, &*(*context.header()).code.cast::<ModuleCode>())
    };
    // SAFETY: The entry has lent the store to the guest, which is suspended in this call. `work` borrows it only while
    // it runs.
    unsafe {
        if shared.interrupted.load(Relaxed) {
            return stop(shared);
        }
        let store = &mut *lent_store(shared);
        let exit = Exit { store, shared, context, instance, module: code.module(), code };
        match catch_unwind(AssertUnwindSafe(|| work(exit))) {
            Ok(Ok(value)) if shared.is_watched.load(Relaxed) => {
                std::hint::cold_path();
                if store.is_ready() { give(shared, value) } else { give_when_ready(shared, value) }
            }
            Ok(Ok(value)) => {
                shared.exit_frame.store(0, Relaxed);
                Outcome { value, unwinds: 0 }
            }
            Ok(Err(cause)) => unwind(shared, cause),
            Err(panic) => end_activation(shared, Ending::Panic(panic)),
        }
    }
}

/// Returns a value to the guest, unless the store has been interrupted.
///
/// # Safety
/// As for [`unwind`].
#[inline(always)]
unsafe fn give(shared: &VmStoreContext, value: u64) -> Outcome {
    // SAFETY: The caller's promise.
    if resume_guest(shared) { Outcome { value, unwinds: 0 } } else { unsafe { stop(shared) } }
}

/// # Safety
/// As for [`unwind`].
#[cold]
unsafe fn give_when_ready(shared: &VmStoreContext, value: u64) -> Outcome {
    // SAFETY: The caller's promise.
    unsafe {
        let store = &mut *shared.store.load(Relaxed);
        match catch_unwind(AssertUnwindSafe(|| store.make_ready())) {
            Ok(()) => give(shared, value),
            Err(panic) => end_activation(shared, Ending::Panic(panic)),
        }
    }
}

/// Unwinds a guest whose store has been interrupted.
///
/// # Safety
/// As for [`unwind`].
#[cold]
unsafe fn stop(shared: &VmStoreContext) -> Outcome {
    // SAFETY: The caller's promise.
    unsafe { unwind(shared, shared.await_signals().into()) }
}

/// Announces that generated code is about to run. If the store has been interrupted it gives `false`, and the caller
/// must [await signals](VmStoreContext::await_signals).
#[inline(always)]
#[must_use]
pub(super) fn resume_guest(shared: &VmStoreContext) -> bool {
    let exit_frame = shared.exit_frame.load(Relaxed);
    shared.exit_frame.store(0, Relaxed);
    // The interrupter's barrier orders the two accesses for the processor.
    compiler_fence(SeqCst);
    if shared.interrupted.load(Relaxed) {
        std::hint::cold_path();
        shared.exit_frame.store(exit_frame, SeqCst);
        return false;
    }
    true
}

/// # Safety
/// The guest must be suspended in a stub on this thread, and the work that borrowed the store must have ended.
#[cold]
#[allow(clippy::boxed_local, reason = "unboxing is kept out of the callers' fast paths")]
unsafe fn unwind(shared: &VmStoreContext, cause: Box<Cause>) -> Outcome {
    let mut cause = *cause;
    // SAFETY: The caller's promise.
    unsafe {
        let store = &*shared.store.load(Relaxed);
        if let Cause::Exception(exception) = cause
            && let Some(landing) = walk::find_handler(store, store.heap.exception_tag(exception))
        {
            shared.landing.get().write(landing);
            if resume_guest(shared) {
                return Outcome { value: exception.0.into(), unwinds: 1 };
            }
            cause = shared.await_signals().into();
        }
        // An error from a nested call has all these frames already.
        let is_traced = matches!(&cause, Cause::Error(error) if (store.is_traced)(error));
        let tail_caller = Activation::innermost(shared).and_then(|activation| activation.failed_tail_call.take());
        let backtrace =
            if is_traced { Backtrace::default() } else { walk::backtrace(store, tail_caller.map(|frame| *frame)) };
        end_activation(shared, Ending::Failure(Box::new(Failure { cause, backtrace })))
    }
}

/// # Safety
/// As for [`unwind`].
#[cold]
unsafe fn end_activation(shared: &VmStoreContext, ending: Ending) -> Outcome {
    let activation = Activation::innermost(shared).expect("generated code runs inside an activation");
    // SAFETY: Only this thread uses the landing.
    unsafe { shared.landing.get().write(activation.end(ending)) };
    Outcome { value: 0, unwinds: 1 }
}
