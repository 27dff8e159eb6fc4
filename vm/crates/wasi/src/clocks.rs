//! Clocks that an embedder can give a guest in place of the system's.

use std::time::Duration;

/// The time of day.
pub trait HostWallClock: Send {
    /// The smallest step that it takes.
    fn resolution(&self) -> Duration;
    /// The time since the start of 1970, UTC.
    fn now(&self) -> Duration;
}

/// A clock that never runs backwards. A sleep takes real time, whatever this shows.
pub trait HostMonotonicClock: Send {
    /// The smallest step that it takes, in nanoseconds.
    fn resolution(&self) -> u64;
    /// The nanoseconds since some moment.
    fn now(&self) -> u64;
}
