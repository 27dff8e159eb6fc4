//! The references that host code holds.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crate::Ref;

#[derive(Default)]
pub struct Roots {
    /// A stack, which its users cut back when their scope ends.
    pub scoped: Vec<Ref>,
    /// An exception that has left the guest and that a host function may throw again.
    pub pending_exception: Ref,
    owned: Vec<Weak<AtomicU32>>,
}

impl Roots {
    /// A cell that keeps `reference` alive and up to date for as long as the cell exists.
    pub fn own(&mut self, reference: Ref) -> Arc<AtomicU32> {
        if self.owned.len() == self.owned.capacity() {
            self.owned.retain(|cell| cell.strong_count() > 0);
            self.owned.reserve(self.owned.len());
        }
        let cell = Arc::new(AtomicU32::new(reference.0));
        self.owned.push(Arc::downgrade(&cell));
        cell
    }

    pub(super) fn visit(&mut self, visit: &mut impl FnMut(&mut Ref)) {
        self.scoped.iter_mut().chain([&mut self.pending_exception]).for_each(&mut *visit);
        self.owned.retain(|cell| {
            let Some(cell) = cell.upgrade() else { return false };
            let mut reference = Ref(cell.load(Relaxed));
            visit(&mut reference);
            cell.store(reference.0, Relaxed);
            true
        });
    }

    pub(super) fn owned_count(&self) -> usize {
        self.owned.len()
    }
}
