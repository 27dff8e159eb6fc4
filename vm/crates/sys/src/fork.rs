//! Keeps the VM usable on both sides of a `fork`.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::Host;
use crate::system::System;

static FORKS: AtomicU64 = AtomicU64::new(0);
static BIRTHS: AtomicU64 = AtomicU64::new(0);
/// Shared by the threads that hold a [`ForkSafeMutex`], and taken whole for a `fork`.
static GATE: RwLock<()> = RwLock::new(());

thread_local! {
    static CLOSED_GATE: RefCell<Option<RwLockWriteGuard<'static, ()>>> = const { RefCell::new(None) };
    /// How many locks this thread holds, and its share of the gate while it holds any. Neither has a destructor, so
    /// the destructors of other thread-locals can take locks.
    static LOCKS: Cell<u32> = const { Cell::new(0) };
    static SHARE: Cell<Option<ManuallyDrop<RwLockReadGuard<'static, ()>>>> = const { Cell::new(None) };
}

/// A lock that no `fork` finds held. A thread may hold several.
///
/// The child has only the thread that forked, so an ordinary lock that another thread held would stay locked for ever
/// there. Hold this one briefly, and never while the embedder's code runs. A panic does not poison it.
#[derive(Default)]
pub struct ForkSafeMutex<T>(Mutex<T>);

pub struct ForkSafeGuard<'a, T> {
    /// Declared first, so that it is released first.
    guard: MutexGuard<'a, T>,
    _share: GateShare,
}

impl<T> ForkSafeMutex<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> ForkSafeGuard<'_, T> {
        let share = GateShare::take();
        ForkSafeGuard { guard: self.0.lock().unwrap_or_else(PoisonError::into_inner), _share: share }
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Deref for ForkSafeGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for ForkSafeGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// Only a thread's first lock waits at the gate. A second wait there, behind a `fork`, would never end.
struct GateShare;

impl GateShare {
    fn take() -> Self {
        if LOCKS.replace(LOCKS.get() + 1) == 0 {
            watch();
            SHARE.set(Some(ManuallyDrop::new(GATE.read().unwrap_or_else(PoisonError::into_inner))));
        }
        Self
    }
}

impl Drop for GateShare {
    fn drop(&mut self) {
        if LOCKS.replace(LOCKS.get() - 1) == 1 {
            drop(SHARE.take().map(ManuallyDrop::into_inner));
        }
    }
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
    ONCE.call_once(|| Host::watch_forks([before, in_parent, in_child]));
}
