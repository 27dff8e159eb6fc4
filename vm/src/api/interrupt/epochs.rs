//! An engine's epoch: a clock that the embedder advances.

use std::sync::{Arc, Mutex};

use super::schedule::Schedule;
use super::{Brake, Reason, lock};
use crate::sys::fork;

pub(in crate::api) struct Epochs(Mutex<Clock>);

struct Clock {
    now: u64,
    schedule: Schedule<u64>,
}

impl Default for Epochs {
    fn default() -> Self {
        Self(Mutex::new(Clock { now: 0, schedule: Schedule::new(Reason::Epoch) }))
    }
}

impl Epochs {
    pub fn increment(&self) {
        let struck = {
            let _no_fork = fork::postpone();
            let Clock { now, schedule } = &mut *lock(&self.0);
            *now += 1;
            schedule.strike(*now)
        };
        struck.deliver();
    }

    /// Replaces a store's deadline by the one that `new` makes from the current epoch, and returns that.
    pub(super) fn reschedule(
        &self,
        brake: &Arc<Brake>,
        old: Option<u64>,
        new: impl FnOnce(u64) -> Option<u64>,
    ) -> Option<u64> {
        let _no_fork = fork::postpone();
        let Clock { now, schedule } = &mut *lock(&self.0);
        if let Some(old) = old {
            schedule.remove(brake, old);
        }
        new(*now).inspect(|&deadline| schedule.add(brake, deadline, deadline <= *now))
    }
}
