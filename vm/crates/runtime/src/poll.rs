//! Fuel, and the polls at which a guest lets the host act and then goes on.
//!
//! Code polls at function entries and loop headers, and only if it counts fuel, is suspendable or has epoch callbacks.

use std::sync::atomic::Ordering::Relaxed;

use super::{Cause, Store, Trap};

/// Why the host gets to act at a poll.
#[derive(Clone, Copy)]
pub enum PollReason {
    /// The guest has used up one interval of fuel, and has been given the next.
    Refuelled,
    /// [`Interrupter::request_poll`](super::Interrupter::request_poll).
    Requested,
}

/// It may do all that a host function may.
pub type PollHandler = fn(&mut Store, PollReason) -> anyhow::Result<()>;

impl Store {
    /// The fuel that is left as last stored; negative when it has run out.
    #[inline]
    pub fn fuel_left(&self) -> i64 {
        self.context.fuel.load(Relaxed) + self.context.fuel_reserve.load(Relaxed)
    }

    /// Sets that to an amount which is not negative, of which the guest gets one interval at a time.
    #[inline]
    pub fn set_fuel_left(&mut self, fuel: i64) {
        let counted = fuel.min(self.fuel_interval);
        self.context.fuel.store(counted, Relaxed);
        self.context.fuel_reserve.store(fuel - counted, Relaxed);
    }

    /// Takes the fuel for a bulk operation of `units`, and tests what is left. The next poll ends the interval.
    #[inline]
    pub fn charge(&self, units: u64) -> Result<(), Trap> {
        if !self.settings.fuel {
            return Ok(());
        }
        self.context.fuel.store(self.context.fuel.load(Relaxed).saturating_sub_unsigned(units), Relaxed);
        if self.fuel_left() < 0 { Err(Trap::OutOfFuel) } else { Ok(()) }
    }

    /// Serves a guest that has found its count of fuel negative, or a poll requested.
    pub fn poll(&mut self) -> Result<(), Cause> {
        let mut outcome = Ok(());
        if self.context.fuel.load(Relaxed) < 0 {
            let left @ 0.. = self.fuel_left() else { return Err(Trap::OutOfFuel.into()) };
            self.set_fuel_left(left);
            outcome = (self.on_poll)(self, PollReason::Refuelled);
        }
        if outcome.is_ok() && self.context.poll_requested.load(Relaxed) != 0 {
            outcome = (self.on_poll)(self, PollReason::Requested);
        }
        self.make_ready();
        Ok(outcome?)
    }
}
