//! The stores that wait for a moment, in the order in which their moments come.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Brake, Reason};
use crate::sys::fork;

/// Its user holds a lock around each call, so that a deadline which has just been moved cannot still strike.
pub(super) struct Schedule<Moment> {
    reason: Reason,
    /// A brake's address tells apart stores with the same deadline.
    waiting: BTreeMap<(Moment, usize), Arc<Brake>>,
    incarnation: u64,
}

impl<Moment: Copy + Ord> Schedule<Moment> {
    pub const fn new(reason: Reason) -> Self {
        Self { reason, waiting: BTreeMap::new(), incarnation: 0 }
    }

    /// Adds a deadline, or stops the store at once if that has passed. The store must not be running guest code.
    pub fn add(&mut self, brake: &Arc<Brake>, deadline: Moment, has_passed: bool) {
        self.forget_parent();
        if has_passed {
            brake.apply(self.reason);
        } else {
            self.waiting.insert((deadline, Arc::as_ptr(brake).addr()), brake.clone());
        }
    }

    /// Removes a deadline, and its effect if it has struck.
    pub fn remove(&mut self, brake: &Arc<Brake>, deadline: Moment) {
        if self.waiting.remove(&(deadline, Arc::as_ptr(brake).addr())).is_none() {
            brake.release(self.reason);
        }
    }

    /// Applies the brakes that are due. Delivering them takes longer, and is left until the lock has been released.
    pub fn strike(&mut self, now: Moment) -> Struck {
        self.forget_parent();
        let due: Vec<_> = self.waiting.extract_if(..=(now, usize::MAX), |_, _| true).map(|(_, brake)| brake).collect();
        due.iter().for_each(|brake| brake.apply(self.reason));
        Struck(due)
    }

    pub fn next(&self) -> Option<Moment> {
        self.waiting.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    /// In the child of a `fork`, some stores belong to threads that are gone. The others add themselves again.
    fn forget_parent(&mut self) {
        if self.incarnation != fork::incarnation() {
            self.incarnation = fork::incarnation();
            self.waiting.clear();
        }
    }
}

/// Stores whose deadlines have struck, and which may still be running.
#[must_use]
pub(super) struct Struck(Vec<Arc<Brake>>);

impl Struck {
    pub fn deliver(mut self) {
        // Each round signals them all, so that a thread which is slow to be scheduled does not hold up the others.
        loop {
            self.0.retain(|brake| brake.interrupter.signal());
            if self.0.is_empty() {
                return;
            }
            std::thread::sleep(crate::runtime::Interrupter::RETRY);
        }
    }
}
