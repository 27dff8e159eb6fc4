//! Blocks a thread until an event occurs, or its store is stopped.
//!
//! No signal interrupts a host call. So when the store can be stopped at all, a wait listens for that too; otherwise it
//! is one plain system call.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use mimeo_core::Interruption;

use super::alarm::Alarm;
use super::event::{Sleep, look};
use super::{Error, Event, Result};

/// The time between attempts at something for which the system has no event.
pub(super) const PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Default)]
pub(crate) struct Waiter<'a> {
    /// Is there if anything could stop the store.
    pub interruption: Option<&'a Interruption>,
}

impl Waiter<'_> {
    /// Whether the kernel must not be left to do the waiting.
    pub fn is_interruptible(self) -> bool {
        self.interruption.is_some()
    }

    pub fn check(self) -> Result {
        self.interruption.map_or(Ok(()), |interruption| interruption.check().map_err(|_| Error::Interrupted))
    }

    pub fn pause(self) -> Result {
        self.wait(&mut [Event::after(PAUSE)])
    }

    /// Returns once some of the events have occurred.
    pub fn wait(self, events: &mut [Event<'_>]) -> Result {
        let Some(interruption) = self.interruption else {
            while !look(events, &mut Context::from_waker(Waker::noop()), Sleep::Until(None))? {}
            return Ok(());
        };
        if probe(events)? {
            return Ok(());
        }
        let alarm = Arc::new(Alarm::new(events.iter().any(|event| event.descriptor().is_some())));
        let waker = Waker::from(Arc::clone(&alarm));
        let mut context = Context::from_waker(&waker);
        let mut stopped = pin!(interruption.stopped());
        loop {
            if stopped.as_mut().poll(&mut context).is_ready() {
                return Err(Error::Interrupted);
            }
            if look(events, &mut context, Sleep::Until(Some(&alarm)))? {
                return Ok(());
            }
            alarm.reset();
        }
    }
}

/// Marks the events that have occurred by now, and tells whether any has.
pub(crate) fn probe(events: &mut [Event<'_>]) -> Result<bool> {
    look(events, &mut Context::from_waker(Waker::noop()), Sleep::No)
}

pub(crate) fn yield_now() {
    std::thread::yield_now();
}
