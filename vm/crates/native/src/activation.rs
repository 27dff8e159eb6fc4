//! The record of one call from the host that is in progress.
//!
//! # The stack
//!
//! A [`Stack`] has an area for guest frames and one for Rust. Both grow downwards, and the chain of frame pointers
//! crosses between them. Here a guest has called a host function, which has called a guest again:
//!
//! ```text
//!  the thread's stack          guest area                    host area
//! +--------------------+
//! | Activation, Entry  |
//! | trampoline         |<-.  +------------------+
//! +--------------------+   `-| guest function   |
//!    outer_entry_frame       | guest function   |
//!                            | stub             |<---.  +--------------------+
//!        outer_exit_frame -> +------------------+     `-| handler            |
//!                                                       | host function      |
//!                                                       | Activation, Entry  |
//!                            +------------------+   .-->| trampoline         | <- entry_frame
//!                            | guest function   |--'    +--------------------+ <- host_stack
//!                            | stub             |<---.  +--------------------+
//!              exit_frame -> +------------------+     `-| handler            |
//!                                                       +--------------------+
//! ```
//!
//! The guest frames of one activation lie between its exit frame and its entry frame, which is all that
//! [`walk`](super::walk) needs to know.
//!
//! # Entering
//!
//! [`entry`](super::entry) finds a stack and lays out the arguments. [`Activation::run`] saves what the store's context
//! says of the enclosing call, and clears `exit_frame`: that field is 0 exactly while generated code runs. The
//! trampoline saves the host's registers, notes `entry_frame` and `host_stack`, and calls the guest in its own area.
//!
//! # Leaving
//!
//! A stub pushes a frame, notes it in `exit_frame`, and calls a handler on `host_stack`. The handler does its work in
//! [`leave_guest`](super::exit::leave_guest), which catches every panic. Rust always returns to the stub, so no jump
//! skips a destructor. The stub then returns to the guest, or goes to a [`Landing`]: a guest's exception handler, or
//! the end of the trampoline once [`Activation::end`] has recorded a failure or a panic.
//!
//! # Stopping
//!
//! A trap is a fault, and a timeout is a signal. While `exit_frame` is 0 the thread holds no lock and owns nothing with
//! a destructor, so the handler in [`fault`](super::fault) takes the backtrace, ends the activation and resumes the
//! thread at its landing. At any other time no signal is sent: Rust code polls `interrupted`, and [`resume_guest`] does
//! so before generated code runs again. `interrupt.rs` in `mimeo-runtime` has the handshake between the two threads.
//!
//! # Suspending
//!
//! On a [fiber](super::fiber) the outermost activation lies in the host area too, so a call has nothing on its thread's
//! stack, and a handler may go on in another thread. No function that can be on such a stack uses a thread-local after
//! it has called a guest: the compiler may have kept the address of the last thread's.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{compiler_fence, fence};

use mimeo_runtime::context::{Landing, VmStoreContext};
use mimeo_runtime::{BacktraceFrame, Failure, Store, Trap};

use super::entry::Entry;
use super::exit::resume_guest;
use super::stack::Stack;
use super::stubs::{self, stubs};

/// Why an activation was cut short.
pub(super) enum Ending {
    Failure(Box<Failure>),
    Panic(Box<dyn Any + Send>),
}

pub(super) struct Activation {
    shared: *const VmStoreContext,
    stack: *const Stack,
    /// The store's enclosing activation, and the frames between which its guest frames lie.
    outer: *const Activation,
    pub outer_exit_frame: usize,
    pub outer_entry_frame: usize,
    /// The frame that a tail call has left, between that call's failure and the backtrace.
    pub failed_tail_call: Cell<Option<Box<BacktraceFrame>>>,
    ending: Cell<Option<Ending>>,
}

impl Activation {
    /// Runs an entry on this thread's current stack.
    ///
    /// It overwrites what `shared` says of the stack and the thread, which an enclosing activation needs restored.
    ///
    /// # Safety
    /// `shared` must be the store's. The entry must name valid code for its arguments, and points on `stack` below
    /// which nothing is in use.
    #[inline(always)]
    pub unsafe fn run(
        store: &mut Store,
        shared: &VmStoreContext,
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
        shared.thread.store(stack.thread.get(), Relaxed);
        shared.store.store(store, Relaxed);
        shared.activation.store(ptr::from_ref(&activation).cast_mut().cast(), Relaxed);
        let around = stack.innermost.replace(&activation);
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
        stack.innermost.set(around);
        shared.activation.store(activation.outer.cast_mut().cast(), Relaxed);
        shared.entry_frame.store(activation.outer_entry_frame, Relaxed);
        shared.depth_left.store(depth_left, Relaxed);
        let Some(ending) = activation.ending.into_inner() else { return Ok(()) };
        store.abandon_suspension();
        match ending {
            Ending::Failure(failure) => Err(failure),
            Ending::Panic(panic) => std::panic::resume_unwind(panic),
        }
    }

    /// The innermost activation of a store, which lasts as long as the caller runs inside it.
    #[inline]
    pub fn innermost(shared: &VmStoreContext) -> Option<&Self> {
        // SAFETY: `run` withdraws the pointer before the activation ends.
        unsafe { shared.activation.load(Relaxed).cast::<Self>().as_ref() }
    }

    /// Runs `work` on the innermost activation of this thread. A signal handler may call this.
    #[inline]
    pub fn with_current<R>(work: impl FnOnce(&Self) -> R) -> Option<R> {
        // SAFETY: As in `innermost`.
        Stack::with_current(|stack| unsafe { stack.innermost.get().as_ref() }.map(work))?
    }

    pub fn shared(&self) -> &VmStoreContext {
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
    pub fn end(&self, ending: Ending) -> Landing {
        self.ending.set(Some(ending));
        let frame = self.shared().entry_frame.load(Relaxed);
        Landing { pc: stubs().entry_landing, sp: frame - stubs::ENTRY_FRAME_SIZE, fp: frame, context: 0 }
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
