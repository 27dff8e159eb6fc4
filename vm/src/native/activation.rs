//! The record of one call from the host that is in progress.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{compiler_fence, fence};

use super::entry::Entry;
use super::exit::resume_guest;
use super::stack::Stack;
use super::stubs::{self, stubs};
use crate::runtime::context::StoreContext;
use crate::runtime::{Failure, Frame, Store, Trap};

thread_local! {
    /// The innermost activation on this thread. It has no destructor, so a signal handler may read it.
    static CURRENT: Cell<*const Activation> = const { Cell::new(ptr::null()) };
}

/// Why an activation was cut short.
pub(super) enum Ending {
    Failure(Box<Failure>),
    Panic(Box<dyn Any + Send>),
}

pub(super) struct Activation {
    shared: *const StoreContext,
    stack: *const Stack,
    /// The store's enclosing activation, and the frames between which its guest frames lie.
    outer: *const Activation,
    pub outer_exit_frame: usize,
    pub outer_entry_frame: usize,
    /// The frame that a tail call has left, between that call's failure and the backtrace.
    pub failed_tail_call: Cell<Option<Box<Frame>>>,
    ending: Cell<Option<Ending>>,
}

impl Activation {
    /// Runs an entry on a stack of this thread.
    ///
    /// It overwrites what `shared` says of the stack and the thread, which an enclosing activation needs restored.
    ///
    /// # Safety
    /// `shared` must be the store's. The entry must name valid code for its arguments, and points on `stack` below
    /// which nothing is in use.
    #[inline(always)]
    pub unsafe fn run(
        store: &mut Store,
        shared: &StoreContext,
        entry: &mut Entry,
        stack: &Stack,
    ) -> Result<(), Box<Failure>> {
        let activation = Self {
            shared,
            stack,
            outer: shared.activation.load(Relaxed).cast(),
            outer_exit_frame: shared.exit_frame.load(Relaxed),
            outer_entry_frame: shared.entry_frame.load(Relaxed),
            failed_tail_call: Cell::new(None),
            ending: Cell::new(None),
        };
        let depth_left = shared.depth_left.load(Relaxed);
        shared.stack_limit.store(stack.helper_limit(), Relaxed);
        shared.thread.store(stack.thread, Relaxed);
        shared.store.store(store, Relaxed);
        shared.activation.store(ptr::from_ref(&activation).cast_mut().cast(), Relaxed);
        let around = CURRENT.replace(&activation);
        fence(Release);

        if resume_guest(shared) {
            // SAFETY: The caller's promise.
            unsafe { (stubs().entry)(entry) };
        } else {
            activation.ending.set(Some(Ending::Failure(shared.await_signals().into())));
        }

        shared.exit_frame.store(activation.outer_exit_frame, Relaxed);
        compiler_fence(SeqCst);
        // A call that has finished keeps its result, but no signal may follow it into the host.
        _ = shared.check_interrupt();
        CURRENT.set(around);
        shared.activation.store(activation.outer.cast_mut().cast(), Relaxed);
        shared.entry_frame.store(activation.outer_entry_frame, Relaxed);
        shared.depth_left.store(depth_left, Relaxed);
        match activation.ending.into_inner() {
            None => Ok(()),
            Some(Ending::Failure(failure)) => Err(failure),
            Some(Ending::Panic(panic)) => std::panic::resume_unwind(panic),
        }
    }

    /// The innermost activation of a store, which lasts as long as the caller runs inside it.
    #[inline]
    pub fn innermost(shared: &StoreContext) -> Option<&Self> {
        // SAFETY: `run` withdraws the pointer before the activation ends.
        unsafe { shared.activation.load(Relaxed).cast::<Self>().as_ref() }
    }

    /// Runs `work` on the innermost activation of this thread. A signal handler may call this.
    #[inline]
    pub fn with_current<R>(work: impl FnOnce(&Self) -> R) -> Option<R> {
        // SAFETY: As in `innermost`.
        unsafe { CURRENT.get().as_ref() }.map(work)
    }

    pub fn shared(&self) -> &StoreContext {
        // SAFETY: The store outlives a call into it.
        unsafe { &*self.shared }
    }

    pub fn stack(&self) -> &Stack {
        // SAFETY: A stack is kept until the outermost activation on it has ended.
        unsafe { &*self.stack }
    }

    pub fn outer(&self) -> Option<&Self> {
        // SAFETY: An enclosing activation outlasts this one.
        unsafe { self.outer.as_ref() }
    }

    /// Records how the store's innermost activation ends. Gives the landing that returns from its trampoline.
    pub fn end(&self, ending: Ending) -> [usize; 4] {
        self.ending.set(Some(ending));
        let frame = self.shared().entry_frame.load(Relaxed);
        [stubs().entry_landing, frame - stubs::ENTRY_FRAME_SIZE, frame, 0]
    }
}

/// Whether a timeout or the like could stop the call that this thread is working for.
pub fn may_be_interrupted() -> bool {
    Activation::with_current(|activation| activation.shared().is_watched.load(Relaxed)).unwrap_or(false)
}

/// Fails if the call that this thread is working for has been interrupted.
pub fn check_interrupt() -> Result<(), Trap> {
    Activation::with_current(|activation| activation.shared().check_interrupt()).unwrap_or(Ok(()))
}
