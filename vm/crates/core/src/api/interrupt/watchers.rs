//! The host functions that sleep until their store is stopped.

use std::task::Waker;

use mimeo_sys::ForkSafeMutex;

/// A slot is `None` while it is free.
#[derive(Default)]
pub(super) struct Watchers(ForkSafeMutex<Vec<Option<Waker>>>);

/// One watcher's slot. It is freed on drop, as a waker may hold a descriptor.
pub(super) struct Place<'a> {
    watchers: &'a Watchers,
    index: usize,
}

impl Watchers {
    pub fn join(&self) -> Place<'_> {
        let mut slots = self.0.lock();
        let index = slots.iter().position(Option::is_none).unwrap_or_else(|| {
            slots.push(None);
            slots.len() - 1
        });
        slots[index] = Some(Waker::noop().clone());
        Place { watchers: self, index }
    }

    pub fn wake(&self) {
        let wakers: Vec<_> = self.0.lock().iter().flatten().cloned().collect();
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Place<'_> {
    pub fn set_waker(&self, waker: &Waker) {
        self.replace(Some(waker.clone()));
    }

    /// Returns the old waker, so that it is dropped outside the lock.
    fn replace(&self, waker: Option<Waker>) -> Option<Waker> {
        std::mem::replace(&mut self.watchers.0.lock()[self.index], waker)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.replace(None);
    }
}
