//! Suspends a task until an event occurs, or its store is stopped.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::os::fd::{AsRawFd, OwnedFd};
use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::event::Task;
use super::wait::{PAUSE, probe};
use super::{Direction, Error, Event, Result, Waiter, runtime};
use crate::pipe::lock;

/// Lets code that is written to block be awaited: where it would block, it fails with [`Error::Suspended`] and leaves
/// here what it was waiting for. It is run again after that, so it must not have had an effect yet.
#[derive(Default)]
pub(crate) struct Suspension(Mutex<State>);

#[derive(Default)]
struct State {
    signs: Signs,
    since: Option<Instant>,
}

/// Futures of which one ends when some events should be looked at again. They borrow nothing.
#[derive(Default)]
struct Signs(Vec<Task<'static>>);

impl Signs {
    fn of(events: &[Event<'_>]) -> Self {
        let mut alarm = events.iter().filter_map(Event::time).min();
        let (mut signs, mut seen) = (Vec::<Task<'static>>::new(), BTreeSet::new());
        for (fd, direction) in events.iter().filter_map(Event::descriptor) {
            if !seen.insert((fd.as_raw_fd(), direction == Direction::Read)) {
                continue;
            }
            // A descriptor can be registered only once, and others may be waiting for the same standard stream.
            match fd.try_clone_to_owned() {
                Ok(fd) => signs.push(Box::pin(runtime::within(readiness(fd, direction)))),
                Err(_) => alarm = alarm.into_iter().chain([Instant::now() + PAUSE]).min(),
            }
        }
        if let Some(time) = alarm {
            signs.push(Box::pin(runtime::within(async move { tokio::time::sleep_until(time.into()).await })));
        }
        Self(signs)
    }

    fn any_ended(&mut self, context: &mut Context<'_>) -> bool {
        self.0.iter_mut().any(|sign| sign.as_mut().poll(context).is_ready())
    }
}

async fn readiness(fd: OwnedFd, direction: Direction) {
    let interest = if direction == Direction::Read { Interest::READABLE } else { Interest::WRITABLE };
    // SAFETY: An `OwnedFd` stays open, and the same, for as long as it is held.
    match unsafe { AsyncFd::register_with_interest(fd, interest) } {
        Ok(fd) => _ = fd.ready(interest | Interest::ERROR).await,
        Err(_) => tokio::time::sleep(PAUSE).await,
    }
}

impl Suspension {
    pub(super) fn defer(&self, events: &mut [Event<'_>]) -> Result {
        if probe(events)? {
            return Ok(());
        }
        let mut state = lock(&self.0);
        state.signs = Signs::of(events);
        state.since.get_or_insert_with(Instant::now);
        Err(Error::Suspended)
    }

    pub(super) fn duration(&self) -> Duration {
        lock(&self.0).since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Waiter<'_> {
    /// Returns once some of the events have occurred. A waiter that blocks does so in the first poll.
    pub async fn until(self, events: &mut [Event<'_>]) -> Result {
        if self.suspension.is_none() {
            return self.wait(events);
        }
        while !probe(events)? {
            let mut signs = Signs::of(events);
            self.suspend(|context| signs.any_ended(context) || events.iter_mut().any(|event| event.look(context)))
                .await?;
        }
        Ok(())
    }

    /// Waits until it is worth running again what has failed with [`Error::Suspended`].
    pub async fn resume(self) -> Result {
        let mut signs = self.suspension.map(|kept| std::mem::take(&mut lock(&kept.0).signs)).unwrap_or_default();
        self.suspend(|context| signs.any_ended(context)).await
    }

    /// Runs `operation` until it does not ask to be suspended.
    pub async fn complete<T>(self, mut operation: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match operation() {
                Err(Error::Suspended) => self.resume().await?,
                outcome => return outcome,
            }
        }
    }

    async fn suspend(self, mut is_over: impl FnMut(&mut Context<'_>) -> bool) -> Result {
        let mut stopped = pin!(self.stopped());
        poll_fn(|context| match stopped.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(Err(Error::Interrupted)),
            Poll::Pending if is_over(context) => Poll::Ready(Ok(())),
            Poll::Pending => Poll::Pending,
        })
        .await
    }
}

impl Event<'_> {
    /// Waits for this event alone. After a failure, whatever is tried next reports its own.
    pub(crate) async fn occur(self) {
        _ = Waiter::suspending(None, &Suspension::default()).until(&mut [self]).await;
    }
}
