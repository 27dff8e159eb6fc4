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

/// The way in which one call waits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waiter<'a> {
    /// Is there if anything could stop the store.
    interruption: Option<&'a Interruption>,
    /// Whether a wait ends with [`Error::Suspended`] once the host asks to suspend the guest's call.
    gives_way: bool,
    /// Is there if the thread must not be blocked.
    #[cfg(feature = "async")]
    pub(super) suspension: Option<&'a super::Suspension>,
}

impl<'a> Waiter<'a> {
    pub fn blocking(interruption: Option<&'a Interruption>) -> Self {
        Self { interruption, ..Self::default() }
    }

    /// Like [`Waiter::blocking`], for a call that can be made again when the guest is resumed.
    pub fn giving_way(interruption: Option<&'a Interruption>) -> Self {
        Self { gives_way: true, ..Self::blocking(interruption) }
    }

    pub fn gives_way(self) -> bool {
        self.gives_way
    }

    #[cfg(feature = "async")]
    pub fn suspending(interruption: Option<&'a Interruption>, suspension: &'a super::Suspension) -> Self {
        Self { suspension: Some(suspension), ..Self::blocking(interruption) }
    }

    pub fn suspends(self) -> bool {
        cfg_select! {
            feature = "async" => { self.suspension.is_some() }
            _ => { false }
        }
    }

    /// How long earlier attempts at this call have waited.
    pub fn time_suspended(self) -> Duration {
        cfg_select! {
            feature = "async" => { self.suspension.map_or(Duration::ZERO, super::Suspension::duration) }
            _ => { Duration::ZERO }
        }
    }

    /// Whether the kernel must not be left to do the waiting.
    pub fn is_interruptible(self) -> bool {
        self.interruption.is_some() || self.suspends()
    }

    pub(super) async fn stopped(self) {
        match self.interruption {
            Some(interruption) => drop(interruption.stopped().await),
            None => std::future::pending().await,
        }
    }

    pub fn check(self) -> Result {
        self.interruption.map_or(Ok(()), |interruption| interruption.check().map_err(|_| Error::Interrupted))
    }

    pub fn pause(self) -> Result {
        self.wait(&mut [Event::after(PAUSE)])
    }

    /// Returns once some of the events have occurred.
    pub fn wait(self, events: &mut [Event<'_>]) -> Result {
        #[cfg(feature = "async")]
        if let Some(suspension) = self.suspension {
            return suspension.defer(events);
        }
        if self.interruption.is_none() && !events.iter().any(|event| matches!(event, Event::Task(_))) {
            while !look(events, &mut Context::from_waker(Waker::noop()), Sleep::Until(None))? {}
            return Ok(());
        }
        if probe(events)? {
            return Ok(());
        }
        let alarm = Arc::new(Alarm::new(events.iter().any(|event| event.descriptor().is_some())));
        let waker = Waker::from(Arc::clone(&alarm));
        let mut context = Context::from_waker(&waker);
        let mut stopped = pin!(self.stopped());
        let mut request = pin!(self.interruption.filter(|_| self.gives_way).map(Interruption::suspension_requested));
        loop {
            if stopped.as_mut().poll(&mut context).is_ready() {
                return Err(Error::Interrupted);
            }
            if request.as_mut().as_pin_mut().is_some_and(|request| request.poll(&mut context).is_ready()) {
                return Err(Error::Suspended);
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
