//! `wasi:clocks`.

use std::time::{Duration, Instant};

use mimeo_component::Resource;
use mimeo_core::Result;

use super::DynPollable;
use super::bindings::clocks::wall_clock::Datetime;
use super::bindings::clocks::{monotonic_clock, timezone, wall_clock};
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

/// The host's zone is not among a guest's grants.
impl timezone::Host for WasiCtxView<'_> {
    fn display(&mut self, _: Datetime) -> Result<timezone::TimezoneDisplay> {
        Ok(timezone::TimezoneDisplay { utc_offset: 0, name: "UTC".to_owned(), in_daylight_saving_time: false })
    }

    fn utc_offset(&mut self, _: Datetime) -> Result<i32> {
        Ok(0)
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
