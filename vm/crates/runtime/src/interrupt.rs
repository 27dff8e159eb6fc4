//! Stops a running guest from another thread.
//!
//! Rust code polls a flag. Generated code polls nothing: it is sent a signal, whose handler unwinds it. A signal must
//! never reach a host call, where it would cause `EINTR`, so the two threads shake hands. The interrupter sets the flag,
//! issues a barrier on all threads, and signals only while `exit_frame` is 0. The guest's thread sets `exit_frame` and
//! then reads the flag; if that is set, it waits for any signal on its way before it does anything else.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::context::VmStoreContext;
use super::{Store, Trap};

/// Interrupts one store. The request stands until it is withdrawn.
#[derive(Clone)]
pub struct Interrupter {
    context: Arc<VmStoreContext>,
    signal: Option<i32>,
}

impl Store {
    pub fn interrupter(&self) -> Interrupter {
        self.context.is_watched.store(true, Relaxed);
        Interrupter { context: self.context.clone(), signal: self.settings.interrupt_signal }
    }

    /// Does `work` for the host to its end, since an interrupt is meant for guests. It must not run guest code.
    pub fn uninterrupted<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        /// Ends the exemption even if a limiter or a destructor of the host's panics.
        struct Exemption<'a>(&'a mut Store);

        impl Drop for Exemption<'_> {
            fn drop(&mut self) {
                self.0.context.is_serving_host.store(false, Relaxed);
            }
        }

        self.context.is_serving_host.store(true, Relaxed);
        let exemption = Exemption(self);
        work(&mut *exemption.0)
    }
}

impl Interrupter {
    /// Makes the store's guest code trap with [`Trap::Interrupt`] when it next starts, resumes or polls.
    pub fn request(&self) {
        self.context.interrupted.store(true, SeqCst);
        if let Some(sleeper) = &*self.context.sleeper.lock() {
            sleeper.unpark();
        }
    }

    /// Sends one signal if a request stands and generated code is running, and says whether it did.
    ///
    /// A signal that lands in a stub or a helper does nothing, so call this until it gives `false`.
    pub fn signal(&self) -> bool {
        let (context, _signalling) = (&self.context, self.context.signalling.lock());
        let is_in_guest = || context.interrupted.load(SeqCst) && context.exit_frame.load(SeqCst) == 0;
        // SAFETY: The thread cannot end first: it would see the flag on its way out, and wait for the lock.
        unsafe { mimeo_sys::interrupt_thread(|| is_in_guest().then(|| context.thread.load(SeqCst)), self.signal) }
    }

    /// Lets the store run again.
    pub fn withdraw(&self) {
        // An interrupter that is about to signal relies on the flag staying set.
        let _signalling = self.context.signalling.lock();
        self.context.interrupted.store(false, SeqCst);
    }

    /// Says whether code that polls should stop at its next poll, and at each one after it.
    pub fn request_poll(&self, is_wanted: bool) {
        if self.context.poll_requested.load(Relaxed) != u32::from(is_wanted) {
            self.context.poll_requested.store(is_wanted.into(), Relaxed);
            self.context.draw_attention(super::attention::POLL_REQUESTED, is_wanted);
        }
    }

    /// Fails while a request stands.
    #[inline]
    pub fn check(&self) -> Result<(), Trap> {
        if self.context.interrupted.load(Relaxed) { Err(self.context.await_signals()) } else { Ok(()) }
    }
}

impl VmStoreContext {
    /// Fails if the store has been interrupted, except within [`Store::uninterrupted`].
    #[inline]
    pub fn check_interrupt(&self) -> Result<(), Trap> {
        let must_stop = self.interrupted.load(Relaxed) && !self.is_serving_host.load(Relaxed);
        if must_stop { Err(self.await_signals()) } else { Ok(()) }
    }

    /// Lets any signal that is on its way arrive.
    #[cold]
    pub fn await_signals(&self) -> Trap {
        drop(self.signalling.lock());
        // A signal that has been sent is delivered when a system call returns.
        std::thread::yield_now();
        Trap::Interrupt
    }
}
