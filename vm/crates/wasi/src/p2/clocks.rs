//! `wasi:clocks`.

use std::time::{Duration, Instant};

use mimeo_component::Resource;
use mimeo_core::Result;

use super::DynPollable;
use super::bindings::clocks::wall_clock::Datetime;
use super::bindings::clocks::{monotonic_clock, wall_clock};
use super::io::Timer;
use crate::WasiCtxView;
use crate::host::{ClockId, NANOSECONDS_PER_SECOND, Timestamp};

pub(super) fn datetime(time: Timestamp) -> Datetime {
    Datetime { seconds: time / NANOSECONDS_PER_SECOND, nanoseconds: (time % NANOSECONDS_PER_SECOND) as u32 }
}

impl wall_clock::Host for WasiCtxView<'_> {
    fn now(&mut self) -> Result<Datetime> {
        Ok(datetime(self.ctx.clocks.now(ClockId::Realtime)))
    }

    fn resolution(&mut self) -> Result<Datetime> {
        Ok(datetime(self.ctx.clocks.resolution(ClockId::Realtime)))
    }
}

impl monotonic_clock::Host for WasiCtxView<'_> {
    fn now(&mut self) -> Result<Timestamp> {
        Ok(self.ctx.clocks.now(ClockId::Monotonic))
    }

    fn resolution(&mut self) -> Result<Timestamp> {
        Ok(self.ctx.clocks.resolution(ClockId::Monotonic))
    }

    fn subscribe_instant(&mut self, time: Timestamp) -> Result<Resource<DynPollable>> {
        let now = self.ctx.clocks.now(ClockId::Monotonic);
        self.subscribe_duration(time.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, wait: Timestamp) -> Result<Resource<DynPollable>> {
        let timer = match self.ctx.clocks.simulated_time() {
            Some(now) => Timer::Simulated(now.saturating_add(wait)),
            None => Timer::Real(Instant::now().checked_add(Duration::from_nanos(wait))),
        };
        Ok(self.table.push(timer.into())?)
    }
}
