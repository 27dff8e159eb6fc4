//! What a thread needs to run guests: a stack, a signal stack, and unblocked signals.

use std::cell::{Cell, OnceCell};
use std::mem::ManuallyDrop;

use anyhow::{Context, Result};
use mimeo_module::settings::Settings;
use mimeo_sys::signals::{self, SignalStack};

use super::stack::Stack;

thread_local! {
    /// A stack that no call is using. [`Owner`] frees it, since a variable without a destructor is faster to reach.
    static SPARE: ManuallyDrop<Cell<Option<Box<Stack>>>> = const { ManuallyDrop::new(Cell::new(None)) };
    /// The choice of interrupt signal that this thread has last unblocked, with the fault signals.
    static UNBLOCKED: Cell<Option<Option<i32>>> = const { Cell::new(None) };
    static OWNER: Owner = const { Owner { signal_stack: OnceCell::new() } };
}

struct Owner {
    signal_stack: OnceCell<SignalStack>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        SPARE.with(|spare| spare.set(None));
    }
}

/// Lets the signals that stop a guest reach this thread.
#[inline]
pub(super) fn unblock_signals(settings: &Settings) {
    let signal = settings.interrupt_signal;
    if UNBLOCKED.get() != Some(signal) {
        std::hint::cold_path();
        signals::unblock(signal);
        UNBLOCKED.set(Some(signal));
    }
}

/// Takes the thread's spare stack, if it has one of this size. Give it back to [`keep`].
#[inline]
pub(super) fn take_spare(size: usize) -> Option<Box<Stack>> {
    SPARE.with(|spare| spare.take()).filter(|stack| stack.guest_size == size)
}

#[inline]
pub(super) fn keep(stack: Box<Stack>) {
    SPARE.with(|spare| spare.set(Some(stack)));
}

/// Runs `work` on a stack that nothing else uses.
pub(super) fn with_stack<R>(size: usize, work: impl FnOnce(&Stack) -> R) -> Result<R> {
    let (stack, _signal_stack) = match take_spare(size) {
        Some(stack) => (stack, None),
        None => new_stacks(size)?,
    };
    let result = work(&stack);
    _ = OWNER.try_with(|_| keep(stack));
    Ok(result)
}

#[cold]
fn new_stacks(size: usize) -> Result<(Box<Stack>, Option<SignalStack>)> {
    let stack = Stack::new(size).with_context(|| format!("cannot allocate a stack of {size} bytes"))?;
    Ok((Box::new(stack), install_signal_stack()?))
}

/// Makes sure that the thread has a signal stack. One that is ending can keep none, so then the caller gets it to hold.
#[inline]
pub(super) fn need_signal_stack() -> Result<Option<SignalStack>> {
    if OWNER.try_with(|owner| owner.signal_stack.get().is_some()) == Ok(true) {
        Ok(None)
    } else {
        install_signal_stack()
    }
}

#[cold]
fn install_signal_stack() -> Result<Option<SignalStack>> {
    let mut signal_stack = Some(SignalStack::install().context("cannot install a signal stack")?);
    _ = OWNER.try_with(|owner| _ = owner.signal_stack.get_or_init(|| signal_stack.take().expect("it is taken once")));
    Ok(signal_stack)
}
