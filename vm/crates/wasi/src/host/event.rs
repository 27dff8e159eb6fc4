//! What a guest can wait for.

use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use smallvec::SmallVec;

use super::Result;
use super::alarm::Alarm;
use super::std_input::Watch;

/// Some systems take the timeout of `poll` as 32 bits of milliseconds.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

pub(crate) type Task<'a, T = ()> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Something that may happen. When a wait finds that it has, it turns into one of the first two variants.
pub enum Event<'a> {
    Ready,
    /// The other end is closed, so a transfer would not block either.
    HungUp,
    Descriptor(BorrowedFd<'a>, Direction),
    /// Input in the standard library's buffer.
    Input(Arc<Watch>),
    Time(Instant),
    /// The end of a future.
    Task(Task<'a>),
    Never,
}

/// How a look at some events passes the time while none has occurred.
#[derive(Clone, Copy)]
pub(super) enum Sleep<'a> {
    No,
    Until(Option<&'a Alarm>),
}

impl Event<'_> {
    pub(crate) fn after(time: Duration) -> Self {
        if time.is_zero() { Self::Ready } else { Instant::now().checked_add(time).map_or(Self::Never, Self::Time) }
    }

    pub(crate) fn has_occurred(&self) -> bool {
        matches!(self, Self::Ready | Self::HungUp)
    }

    pub(super) fn descriptor(&self) -> Option<(BorrowedFd<'_>, Direction)> {
        match self {
            Self::Descriptor(fd, direction) => Some((*fd, *direction)),
            Self::Input(watch) => Some((watch.as_fd(), Direction::Read)),
            _ => None,
        }
    }

    pub(super) fn time(&self) -> Option<Instant> {
        if let Self::Time(time) = self { Some(*time) } else { None }
    }

    /// Whether this has occurred, as far as that shows without a system call.
    pub(super) fn look(&mut self, context: &mut Context<'_>) -> bool {
        self.patience(context).is_zero()
    }

    /// Looks at an event that needs no system call, and tells how long it lets a wait last.
    fn patience(&mut self, context: &mut Context<'_>) -> Duration {
        let patience = match self {
            Self::Ready | Self::HungUp => return Duration::ZERO,
            Self::Time(time) => time.saturating_duration_since(Instant::now()),
            Self::Task(task) => match task.as_mut().poll(context) {
                Poll::Ready(()) => Duration::ZERO,
                Poll::Pending => Duration::MAX,
            },
            Self::Descriptor(..) | Self::Input(_) | Self::Never => Duration::MAX,
        };
        if patience.is_zero() {
            *self = Self::Ready;
        }
        patience
    }

    fn note(&mut self, polled: PollFlags) {
        *self = match self {
            _ if polled.is_empty() => return,
            Self::Input(watch) if watch.found_end() => Self::HungUp,
            _ if polled.intersects(PollFlags::HUP | PollFlags::ERR) => Self::HungUp,
            _ => Self::Ready,
        };
    }
}

/// Marks the events that have occurred, and tells whether any has. It may end its sleep for no reason.
pub(super) fn look(events: &mut [Event<'_>], context: &mut Context<'_>, sleep: Sleep<'_>) -> Result<bool> {
    let patience = events.iter_mut().map(|event| event.patience(context)).fold(LONGEST_SLEEP, Duration::min);
    let (patience, alarm) = match sleep {
        Sleep::No => (Duration::ZERO, None),
        Sleep::Until(alarm) => (patience, alarm),
    };
    let flags = |direction| if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
    let mut polled: SmallVec<[_; 4]> = (events.iter().filter_map(Event::descriptor))
        .map(|(fd, direction)| PollFd::from_borrowed_fd(fd, flags(direction)))
        .collect();
    if polled.is_empty() {
        if !patience.is_zero() {
            std::thread::park_timeout(patience);
        }
        return Ok(events.iter().any(Event::has_occurred));
    }

    polled.extend(alarm.and_then(Alarm::bell).map(|bell| PollFd::from_borrowed_fd(bell, PollFlags::IN)));
    let timeout = Timespec::try_from(alarm.map_or(patience, |alarm| alarm.shorten(patience))).unwrap_or_default();
    match poll(&mut polled, Some(&timeout)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let found: SmallVec<[_; 4]> = polled.into_iter().map(|polled| polled.revents()).collect();
    let asked = events.iter_mut().filter(|event| event.descriptor().is_some());
    asked.zip(found).for_each(|(event, polled)| event.note(polled));
    Ok(events.iter().any(Event::has_occurred))
}
