//! Keeps the VM usable on both sides of a `fork`.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

static FORKS: AtomicU64 = AtomicU64::new(0);
static BIRTHS: AtomicU64 = AtomicU64::new(0);
static GATE: RwLock<()> = RwLock::new(());

thread_local! {
    static CLOSED_GATE: RefCell<Option<RwLockWriteGuard<'static, ()>>> = const { RefCell::new(None) };
}

/// Delays any `fork` until the guard is dropped. A thread must not take a second guard while it holds one.
///
/// The child has only the thread that forked, so a lock that another thread held would stay locked for ever there.
/// Background threads hold this guard around every lock that the child may need.
pub fn postpone() -> RwLockReadGuard<'static, ()> {
    watch();
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

/// A number that every `fork` changes, in the parent and in the child.
pub fn generation() -> u64 {
    watch();
    FORKS.load(Relaxed)
}

/// A number that changes in the child of a `fork`, where the background threads are gone.
pub fn incarnation() -> u64 {
    watch();
    BIRTHS.load(Relaxed)
}

/// Whether [`incarnation`] still gives a number that it has given.
#[inline]
pub fn is_current(incarnation: u64) -> bool {
    BIRTHS.load(Relaxed) == incarnation
}

fn watch() {
    extern "C" fn before() {
        _ = CLOSED_GATE.try_with(|gate| gate.replace(Some(GATE.write().unwrap_or_else(PoisonError::into_inner))));
        FORKS.fetch_add(1, Relaxed);
    }
    extern "C" fn in_parent() {
        _ = CLOSED_GATE.try_with(RefCell::take);
    }
    extern "C" fn in_child() {
        BIRTHS.fetch_add(1, Relaxed);
        in_parent();
    }
    static ONCE: Once = Once::new();
    // SAFETY: The handlers only take and release a lock and count.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) });
}
