//! A stack that no thread owns, for a call that can be suspended.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::fence;

use anyhow::{Context, Result};
use mimeo_module::settings::Settings;
use mimeo_runtime::context::VmStoreContext;
use mimeo_sys::signals::{self, SignalStack};
use mimeo_sys::{Claim, Need};

use super::stack::{HOST_AREA, Stack};
use super::thread;

/// Two areas and two guards.
const MAPPINGS: usize = 4;

pub struct FiberStack {
    stack: Stack,
    /// Whether the process is short of mappings, so that the stack has its guards only while it runs.
    is_crowded: bool,
    _claim: Claim,
}

// SAFETY: Its cells are used only by the thread that runs on it, within a mutable borrow of its fiber.
unsafe impl Send for FiberStack {}
// SAFETY: As above.
unsafe impl Sync for FiberStack {}

/// Keeps a stack and the current thread fit to run a fiber.
pub struct Awake<'a> {
    stack: &'a FiberStack,
    _signal_stack: Option<SignalStack>,
}

impl FiberStack {
    /// A stack with this many bytes for generated code, which may be none, and at least `host_size` for Rust.
    pub fn new(guest_size: usize, host_size: usize) -> Result<Box<Self>> {
        let new = || {
            let host_size = host_size.max(HOST_AREA);
            let claim = |need, mappings| Claim::new(need, mappings, guest_size.saturating_add(host_size));
            let roomy = claim(Need::Preferred, MAPPINGS);
            let (is_crowded, claim) = (roomy.is_err(), roomy.or_else(|_| claim(Need::Required, 1))?);
            let stack = Stack::with_open_guards(guest_size, host_size)?;
            if !is_crowded {
                stack.close_guards()?;
            }
            std::io::Result::Ok(Box::new(Self { stack, is_crowded, _claim: claim }))
        };
        new().context("cannot allocate a stack for an async call")
    }

    /// Where the fiber's Rust frames go.
    #[inline]
    pub fn host_area(&self) -> Range<usize> {
        self.stack.host_area().start..self.stack.host_top()
    }

    /// Whether it is as fast as a new one could be.
    #[inline]
    pub fn is_worth_keeping(&self) -> bool {
        !self.is_crowded
    }

    /// Frees the pages that only a deep call has touched.
    ///
    /// # Safety
    /// No call may be in progress on it.
    pub unsafe fn trim(&self) {
        // SAFETY: The caller's promise. A failure only costs memory.
        _ = unsafe { self.stack.trim() };
    }

    #[inline]
    pub fn wake(&self, settings: &Settings) -> Result<Awake<'_>> {
        let mut awake = Awake { stack: self, _signal_stack: None };
        if self.is_crowded {
            self.stack.close_guards().context("cannot guard the stack of an async call")?;
        }
        if self.stack.guest_size > 0 {
            thread::unblock_signals(settings);
            awake._signal_stack = thread::need_signal_stack()?;
        }
        Ok(awake)
    }

    /// Has the store's calls within `resume` use this stack, and be interrupted on this thread.
    ///
    /// # Safety
    /// `shared` must hold the fiber's execution, and `resume` must switch to the fiber. No guest code may run in it
    /// unless the stack is [awake](Self::wake).
    #[inline]
    pub unsafe fn run<R>(&self, shared: &VmStoreContext, resume: impl FnOnce() -> R) -> R {
        self.stack.thread.set(signals::current_thread());
        shared.thread.store(self.stack.thread.get(), Relaxed);
        shared.is_on_fiber.store(true, Relaxed);
        // An interrupter that sees generated code running must see its thread.
        fence(Release);
        // SAFETY: The stack is borrowed.
        let _current = unsafe { self.stack.make_current() };
        resume()
    }
}

impl Drop for Awake<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.stack.is_crowded {
            // SAFETY: The next wake closes them. A failure only costs mappings.
            _ = unsafe { self.stack.stack.open_guards() };
        }
    }
}
