//! Where the current thread's stack lies.

use std::cell::OnceCell;
use std::ops::Range;

use crate::Host;
use crate::system::System;

/// A stack without a limit reaches down to the next mapping, and using all of that would exhaust memory.
const LARGEST_USED: usize = 64 << 20;

/// The addresses that the current thread's stack may use, where the system tells them.
pub fn thread_stack() -> Option<Range<usize>> {
    thread_local! {
        static BOUNDS: OnceCell<Option<Range<usize>>> = const { OnceCell::new() };
    }
    let bounds = BOUNDS.with(|bounds| bounds.get_or_init(Host::thread_stack).clone())?;
    Some(bounds.start.max(bounds.end.saturating_sub(LARGEST_USED))..bounds.end)
}
