//! Counts what one guest makes the host hold.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// What is left.
#[derive(Debug)]
pub(crate) struct Budget(Arc<AtomicUsize>);

/// A part of a budget, which goes back when this is dropped.
pub(crate) struct Charge {
    budget: Arc<AtomicUsize>,
    amount: usize,
}

impl Budget {
    pub fn new(total: usize) -> Self {
        Self(Arc::new(total.into()))
    }

    pub fn charge(&self, amount: usize) -> Option<Charge> {
        self.0.try_update(Relaxed, Relaxed, |left| left.checked_sub(amount)).ok()?;
        Some(Charge { budget: Arc::clone(&self.0), amount })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.fetch_add(self.amount, Relaxed);
    }
}
