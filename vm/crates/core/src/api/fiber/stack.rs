//! An engine's stacks for fibers, where Mimeo generates code.
#![allow(unsafe_code)]

use std::ops::Range;

use anyhow::Result;
use corosensei::stack::StackPointer;
use crossbeam_utils::atomic::AtomicCell;
use mimeo_native::FiberStack;
use mimeo_sys::ForkSafeMutex;

use crate::api::Engine;

/// Spare stacks beyond this many give back the pages that deep calls have touched, at the price of system calls. Neither
/// limit counts the latest stack.
const MOST_UNTRIMMED: usize = 8;
const MOST_SPARE: usize = 256;

pub(super) type Stack = Box<FiberStack>;

/// The part of a [`Stack`] that a coroutine runs on. It must not outlive that.
pub(super) struct Area(Range<usize>);

// SAFETY: The area is writable and aligned, and has a guard below it whenever more than a return runs there.
unsafe impl corosensei::stack::Stack for Area {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.end).expect("a stack is mapped")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.start).expect("a stack is mapped")
    }
}

#[derive(Default)]
pub(in crate::api) struct Stacks {
    /// The one that was given back last, so that a series of calls takes no lock.
    latest: AtomicCell<Option<Stack>>,
    spare: ForkSafeMutex<Spare>,
}

/// They are kept apart, or after one burst of calls the stack that is used again and again would be trimmed each time.
#[derive(Default)]
struct Spare {
    untrimmed: Vec<Stack>,
    trimmed: Vec<Stack>,
}

impl Spare {
    fn pop(&mut self) -> Option<Stack> {
        self.untrimmed.pop().or_else(|| self.trimmed.pop())
    }
}

impl Stacks {
    pub(super) fn take(&self, engine: &Engine) -> Result<(Stack, Area)> {
        let spare = self.latest.take().or_else(|| self.spare.lock().pop());
        let stack = spare.map(Ok).unwrap_or_else(|| {
            let executor = engine.executor();
            let guest_size = if executor.is_compiling() { executor.settings.stack_size() } else { 0 };
            FiberStack::new(guest_size, engine.config().async_stack_size)
        })?;
        let area = Area(stack.host_area());
        Ok((stack, area))
    }

    /// # Safety
    /// No call may be in progress on the stack.
    pub(super) unsafe fn keep(&self, stack: Stack) {
        if !stack.is_worth_keeping() {
            return;
        }
        let Some(stack) = self.latest.swap(Some(stack)) else { return };
        let mut spare = self.spare.lock();
        if spare.untrimmed.len() < MOST_UNTRIMMED {
            spare.untrimmed.push(stack);
        } else if spare.trimmed.len() < MOST_SPARE - MOST_UNTRIMMED {
            drop(spare);
            // SAFETY: The promise of the caller that gave it back.
            unsafe { stack.trim() };
            self.spare.lock().trimmed.push(stack);
        }
    }
}
