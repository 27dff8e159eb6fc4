//! Waiting that a timeout or a cancellation ends.
//!
//! No signal interrupts a host call. So when the store can be interrupted at all, a wait is cut into slices with a
//! check between them; otherwise it is one plain system call.

use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use smallvec::SmallVec;

use super::{File, std_input};
use crate::errno::{Errno, Result};

pub(super) const SLICE: Duration = Duration::from_millis(2);
/// Some systems take the timeout of `poll` as 32 bits of milliseconds.
const LONGEST_POLL: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Blocked,
    Ready,
    /// The other end is closed, so a transfer would not block either.
    HungUp,
}

#[derive(Clone, Copy)]
pub(crate) struct Waiter<'a> {
    /// Tells whether the store has been interrupted, if anything could do that.
    pub interrupted: Option<&'a dyn Fn() -> bool>,
}

impl Waiter<'_> {
    pub fn is_interruptible(self) -> bool {
        self.interrupted.is_some()
    }

    pub fn check(self) -> Result {
        if self.interrupted.is_some_and(|interrupted| interrupted()) { Err(Errno::Intr) } else { Ok(()) }
    }

    /// Lets a moment pass before another attempt at something that cannot be polled.
    pub fn pause(self) -> Result {
        self.poll(&[], Some(SLICE))?;
        self.check()
    }

    /// Waits until one of the files is not blocked, or `timeout` has passed, and tells the state of each.
    pub fn poll(self, files: &[(&File, Direction)], timeout: Option<Duration>) -> Result<SmallVec<[Readiness; 4]>> {
        let events = |direction| if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
        let watch = if files.iter().any(|(file, _)| file.is_buffered_input()) { std_input::watch()? } else { None };
        let mut polled: SmallVec<[_; 4]> = (files.iter())
            .map(|&(file, direction)| match &watch {
                Some(watch) if file.is_buffered_input() => PollFd::new(watch, PollFlags::IN),
                _ => PollFd::new(file, events(direction)),
            })
            .collect();
        let longest = if self.is_interruptible() { SLICE } else { LONGEST_POLL };
        let start = Instant::now();
        let time_left = || timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(start.elapsed()));
        loop {
            let slice = Timespec::try_from(time_left().min(longest)).map_err(|_| Errno::Invalid)?;
            match poll(&mut polled, Some(&slice)) {
                Ok(0) if time_left().is_zero() => break,
                Ok(0) | Err(rustix::io::Errno::INTR) => self.check()?,
                Ok(_) => break,
                Err(error) => return Err(error.into()),
            }
        }
        let mut states: SmallVec<_> = polled.iter().map(readiness).collect();
        if watch.as_ref().is_some_and(|watch| watch.found_end()) {
            let inputs = files.iter().zip(&mut states).filter(|((file, _), _)| file.is_buffered_input());
            inputs.for_each(|(_, state)| *state = Readiness::HungUp);
        }
        Ok(states)
    }
}

pub(crate) fn yield_now() {
    std::thread::yield_now();
}

fn readiness(polled: &PollFd<'_>) -> Readiness {
    match polled.revents() {
        events if events.is_empty() => Readiness::Blocked,
        events if events.intersects(PollFlags::HUP | PollFlags::ERR) => Readiness::HungUp,
        _ => Readiness::Ready,
    }
}
