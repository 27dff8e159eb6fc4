//! Keeps a host and a guest that call each other from overflowing the thread's stack.

use std::cell::Cell;

use crate::runtime::Trap;
use crate::sys;

/// What a nested call must leave of the thread's stack, for the interpreter and the next host function.
const RESERVE: usize = 128 << 10;
/// How much nested calls may use of a stack whose size is not known.
const ALLOWANCE: usize = 256 << 10;

thread_local! {
    /// Where on its stack the thread first entered the interpreter, in any store.
    static OUTERMOST: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Marks the thread as inside the interpreter.
pub struct Nesting {
    is_outermost: bool,
}

impl Nesting {
    pub fn enter() -> Result<Self, Trap> {
        let marker = 0u8;
        let here = std::ptr::from_ref(&marker).addr();
        let Some(outermost) = OUTERMOST.get() else {
            OUTERMOST.set(Some(here));
            return Ok(Self { is_outermost: true });
        };
        // The embedder may run on a stack of its own making.
        let has_room = match sys::thread_stack().filter(|stack| stack.contains(&here)) {
            Some(stack) => here - stack.start >= RESERVE,
            None => outermost.abs_diff(here) <= ALLOWANCE,
        };
        if has_room { Ok(Self { is_outermost: false }) } else { Err(Trap::StackOverflow) }
    }
}

impl Drop for Nesting {
    fn drop(&mut self) {
        if self.is_outermost {
            OUTERMOST.set(None);
        }
    }
}
