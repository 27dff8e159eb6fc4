//! Tells the child of a `fork` from its parent, without a system call.
#![allow(unsafe_code)]

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

static BIRTHS: AtomicUsize = AtomicUsize::new(0);

/// A number that changes in the child of every later `fork`, or `None` if the system will not report one.
pub(super) fn incarnation() -> Option<usize> {
    extern "C" fn in_child() {
        BIRTHS.fetch_add(1, Relaxed);
    }
    // SAFETY: The handler only counts, which is safe in the child of a process with threads.
    static WATCHING: LazyLock<bool> =
        LazyLock::new(|| unsafe { libc::pthread_atfork(None, None, Some(in_child)) == 0 });
    WATCHING.then(|| BIRTHS.load(Relaxed))
}
