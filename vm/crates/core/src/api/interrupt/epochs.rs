//! An engine's epoch: a clock that the embedder advances.

use std::sync::Arc;

use mimeo_sys::ForkSafeMutex;

use super::schedule::Schedule;
use super::{Reason, StopState};

pub(in crate::api) struct Epochs(ForkSafeMutex<Clock>);

struct Clock {
    now: u64,
    schedule: Schedule<u64>,
}

impl Default for Epochs {
    fn default() -> Self {
        Self(ForkSafeMutex::new(Clock { now: 0, schedule: Schedule::new(Reason::Epoch) }))
    }
}

impl Epochs {
    pub fn increment(&self) {
        let due = {
            let Clock { now, schedule } = &mut *self.0.lock();
            *now += 1;
            schedule.expire(*now)
        };
        due.deliver();
    }

    /// Replaces a store's deadline by the one that `new` makes from the current epoch, and returns that.
    pub(super) fn reschedule(
        &self,
        stop: &Arc<StopState>,
        old: Option<u64>,
        new: impl FnOnce(u64) -> Option<u64>,
    ) -> Option<u64> {
        let Clock { now, schedule } = &mut *self.0.lock();
        if let Some(old) = old {
            schedule.remove(stop, old);
        }
        new(*now).inspect(|&deadline| schedule.add(stop, deadline, deadline <= *now))
    }
}
