//! The stores that wait for a moment, in the order in which their moments come.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mimeo_sys::fork;

use super::{Reason, StopState, timer};

/// Its user holds a lock around each call, so that a deadline which has just been moved cannot still expire.
pub(super) struct Schedule<Moment> {
    reason: Reason,
    /// The address of its state tells apart stores with the same deadline.
    waiting: BTreeMap<(Moment, usize), Arc<StopState>>,
    incarnation: u64,
}

impl<Moment: Copy + Ord> Schedule<Moment> {
    pub const fn new(reason: Reason) -> Self {
        Self { reason, waiting: BTreeMap::new(), incarnation: 0 }
    }

    /// Adds a deadline, or stops the store at once if that has passed. The store must not be running guest code.
    pub fn add(&mut self, stop: &Arc<StopState>, deadline: Moment, has_passed: bool) {
        self.forget_parent();
        if has_passed {
            stop.request(self.reason);
        } else {
            self.waiting.insert((deadline, Arc::as_ptr(stop).addr()), stop.clone());
        }
    }

    /// Removes a deadline, and its effect if it has expired.
    pub fn remove(&mut self, stop: &Arc<StopState>, deadline: Moment) {
        if self.waiting.remove(&(deadline, Arc::as_ptr(stop).addr())).is_none() {
            stop.withdraw(self.reason);
        }
    }

    /// Asks the stores that are due to stop. Signalling them takes longer, and is left until the lock has been released.
    pub fn expire(&mut self, now: Moment) -> Unsignalled {
        self.forget_parent();
        let due: Vec<_> = self.waiting.extract_if(..=(now, usize::MAX), |_, _| true).map(|(_, stop)| stop).collect();
        due.iter().for_each(|stop| stop.request(self.reason));
        Unsignalled(due)
    }

    pub fn next(&self) -> Option<Moment> {
        self.waiting.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    /// In the child of a `fork`, some stores belong to threads that are gone. The others add themselves again.
    fn forget_parent(&mut self) {
        if !fork::is_current(self.incarnation) {
            self.incarnation = fork::incarnation();
            self.waiting.clear();
        }
    }
}

/// Stores that have been asked to stop, and which may still be running generated code.
#[must_use]
pub(super) struct Unsignalled(pub Vec<Arc<StopState>>);

impl Unsignalled {
    /// Signals each store once, and says whether any may still be running.
    pub fn signal(&mut self) -> bool {
        if !self.0.is_empty() {
            self.0.retain(|stop| stop.interrupter.signal());
        }
        !self.0.is_empty()
    }

    /// Stops the stores. One whose thread is slow to answer is left to the timer's thread.
    pub fn deliver(mut self) {
        for round in 0u64.. {
            if !self.signal() || (round >= QUICK_ROUNDS && timer::take_over(&mut self).is_ok()) {
                return;
            }
            std::thread::sleep(pause_after(round));
        }
    }
}

/// How many rounds of signals follow each other closely.
const QUICK_ROUNDS: u64 = 100;

/// How long to wait before signalling again. A signal that lands in a stub or a helper does nothing.
pub(super) fn pause_after(round: u64) -> Duration {
    Duration::from_micros(if round < QUICK_ROUNDS { 50 } else { 500 })
}
