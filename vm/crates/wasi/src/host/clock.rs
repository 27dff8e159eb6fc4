//! The guest's clocks, real or simulated.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use rustix::time::ClockId as HostClock;

use super::{ClockId, NANOSECONDS_PER_SECOND, Timestamp};
use crate::clocks::{HostMonotonicClock, HostWallClock};
use crate::pipe::lock;

/// How far simulated time moves at each reading, so that a guest that spins on a clock gets on.
const SIMULATED_TICK: Timestamp = 1_000;
/// The start of the year 2000, at which simulated time begins.
const SIMULATED_EPOCH: Timestamp = 946_684_800 * NANOSECONDS_PER_SECOND;

/// The embedder's clocks, which stand in for the system's.
#[derive(Clone, Default)]
pub(crate) struct SuppliedClocks {
    pub wall: Option<Arc<Mutex<dyn HostWallClock>>>,
    pub monotonic: Option<Arc<Mutex<dyn HostMonotonicClock>>>,
}

#[derive(Clone)]
pub(crate) enum Clocks {
    /// The monotonic clock counts from the guest's start, which keeps the host's uptime to itself.
    Real {
        start: Instant,
        supplied: SuppliedClocks,
    },
    Simulated {
        elapsed: Timestamp,
    },
}

impl Clocks {
    pub fn real(supplied: SuppliedClocks) -> Self {
        Self::Real { start: Instant::now(), supplied }
    }

    pub fn simulated() -> Self {
        Self::Simulated { elapsed: 0 }
    }

    pub fn resolution(&self, clock: ClockId) -> Timestamp {
        match self {
            Self::Real { supplied, .. } => match (clock, &supplied.wall, &supplied.monotonic) {
                (ClockId::Realtime, Some(wall), _) => nanoseconds(lock(wall).resolution()),
                (ClockId::Monotonic, _, Some(monotonic)) => lock(monotonic).resolution(),
                _ => nanoseconds(duration(rustix::time::clock_getres(host_clock(clock)))),
            },
            Self::Simulated { .. } => SIMULATED_TICK,
        }
        .max(1)
    }

    pub fn now(&mut self, clock: ClockId) -> Timestamp {
        match self {
            Self::Real { start, supplied } => nanoseconds(match clock {
                ClockId::Realtime if let Some(wall) = &supplied.wall => lock(wall).now(),
                ClockId::Monotonic if let Some(monotonic) = &supplied.monotonic => {
                    Duration::from_nanos(lock(monotonic).now())
                }
                ClockId::Realtime => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
                ClockId::Monotonic => start.elapsed(),
                ClockId::ProcessCpuTime | ClockId::ThreadCpuTime => match host_clock(clock) {
                    HostClock::Monotonic => start.elapsed(),
                    clock => duration(rustix::time::clock_gettime(clock)),
                },
            }),
            Self::Simulated { elapsed } => {
                *elapsed = elapsed.saturating_add(SIMULATED_TICK);
                elapsed.saturating_add(if clock == ClockId::Realtime { SIMULATED_EPOCH } else { 0 })
            }
        }
    }

    /// What the monotonic clock shows, if it is simulated. Looking does not move it.
    pub fn simulated_time(&self) -> Option<Timestamp> {
        if let Self::Simulated { elapsed } = self { Some(*elapsed) } else { None }
    }

    /// Moves simulated time on as a reading does.
    pub fn tick(&mut self) {
        self.skip(Duration::from_nanos(SIMULATED_TICK));
    }

    /// Moves simulated time on in place of a sleep. Real time takes no notice.
    pub fn skip(&mut self, time: Duration) {
        if let Self::Simulated { elapsed } = self {
            *elapsed = elapsed.saturating_add(nanoseconds(time));
        }
    }
}

fn nanoseconds(duration: Duration) -> Timestamp {
    duration.as_nanos().try_into().unwrap_or(Timestamp::MAX)
}

fn duration(time: rustix::time::Timespec) -> Duration {
    time.try_into().unwrap_or_default()
}

/// The monotonic clock stands in where the system has no clocks for processor time.
fn host_clock(clock: ClockId) -> HostClock {
    match clock {
        ClockId::Realtime => HostClock::Realtime,
        #[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd", target_vendor = "apple"))]
        ClockId::ProcessCpuTime => HostClock::ProcessCPUTime,
        #[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd", target_vendor = "apple"))]
        ClockId::ThreadCpuTime => HostClock::ThreadCPUTime,
        _ => HostClock::Monotonic,
    }
}
