//! The alternate stack on which signal handlers run.
#![allow(unsafe_code)]

use std::{io, ptr};

use super::signals::check;
use crate::Reservation;

/// Enough for a stack walk or a crash report.
const STACK_SIZE: usize = 256 << 10;
const STACK_GUARD: usize = 64 << 10;

/// Gives the calling thread an alternate stack that is large enough, for as long as this exists.
pub struct SignalStack(Option<Reservation>);

impl SignalStack {
    pub fn install() -> io::Result<Self> {
        let current = current_stack();
        if current.ss_flags & libc::SS_DISABLE == 0 && current.ss_size >= STACK_SIZE {
            return Ok(Self(None));
        }
        let pages = Reservation::new(STACK_GUARD + STACK_SIZE)?;
        pages.commit(STACK_GUARD..STACK_GUARD + STACK_SIZE)?;
        let stack =
            libc::stack_t { ss_sp: pages.base().wrapping_add(STACK_GUARD).cast(), ss_flags: 0, ss_size: STACK_SIZE };
        // SAFETY: The pages stay mapped until `drop` has withdrawn them.
        check(unsafe { libc::sigaltstack(&stack, ptr::null_mut()) })?;
        Ok(Self(Some(pages)))
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        if self.0.as_ref().is_some_and(|pages| current_stack().ss_sp.addr() == pages.base().addr() + STACK_GUARD) {
            let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: STACK_SIZE };
            // SAFETY: Disabling the stack refers to no memory.
            unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
        }
    }
}

fn current_stack() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: The call only fills in `stack`.
    unsafe { libc::sigaltstack(ptr::null(), &mut stack) };
    stack
}
