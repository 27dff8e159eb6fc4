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
        /// What is added to each reading, for a guest that has begun in another process.
        leads: SavedClocks,
    },
    Simulated {
        elapsed: Timestamp,
    },
}

/// A time for each of the clocks that never run backwards. It is part of the stored state of WASI.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct SavedClocks([Timestamp; 3]);

const STEADY: [ClockId; 3] = [ClockId::Monotonic, ClockId::ProcessCpuTime, ClockId::ThreadCpuTime];

impl SavedClocks {
    fn of(&self, clock: ClockId) -> Timestamp {
        STEADY.iter().position(|&steady| steady == clock).map_or(0, |index| self.0[index])
    }
}

impl Clocks {
    pub fn real(supplied: SuppliedClocks) -> Self {
        Self::Real { start: Instant::now(), supplied, leads: SavedClocks::default() }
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
            Self::Real { start, supplied, leads } => leads.of(clock).saturating_add(nanoseconds(match clock {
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
            })),
            Self::Simulated { elapsed } => {
                *elapsed = elapsed.saturating_add(SIMULATED_TICK);
                elapsed.saturating_add(if clock == ClockId::Realtime { SIMULATED_EPOCH } else { 0 })
            }
        }
    }

    pub fn save(&self) -> SavedClocks {
        SavedClocks(STEADY.map(|clock| self.simulated_time().unwrap_or_else(|| self.clone().now(clock))))
    }

    /// Moves new clocks on, so that none is behind its saved reading.
    pub fn go_on_from(&mut self, saved: SavedClocks) {
        let own = self.save();
        match self {
            Self::Real { leads, .. } => leads.0 = STEADY.map(|clock| saved.of(clock).saturating_sub(own.of(clock))),
            Self::Simulated { elapsed } => *elapsed = saved.0.into_iter().fold(*elapsed, Timestamp::max),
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
