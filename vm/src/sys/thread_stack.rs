//! Where the current thread's stack lies.
#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::ops::Range;

/// A stack without a limit reaches down to the next mapping, and using all of that would exhaust memory.
const LARGEST_USED: usize = 64 << 20;

/// The addresses that the current thread's stack may use, where the system tells them.
pub fn thread_stack() -> Option<Range<usize>> {
    thread_local! {
        static BOUNDS: OnceCell<Option<Range<usize>>> = const { OnceCell::new() };
    }
    let bounds = BOUNDS.with(|bounds| bounds.get_or_init(ask).clone())?;
    Some(bounds.start.max(bounds.end.saturating_sub(LARGEST_USED))..bounds.end)
}

#[cfg(target_os = "linux")]
fn ask() -> Option<Range<usize>> {
    let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: The attributes are read and destroyed only once the first call has initialized them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (status == 0).then(|| start.addr()..start.addr() + size)
    }
}

#[cfg(not(target_os = "linux"))]
fn ask() -> Option<Range<usize>> {
    None
}
