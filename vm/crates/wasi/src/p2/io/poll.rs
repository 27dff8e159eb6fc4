//! Pollables, and waiting for several at once.

use std::any::Any;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::ensure;
use mimeo_component::{Resource, ResourceTable};
use mimeo_core::Result;
use smallvec::SmallVec;

use crate::WasiCtxView;
use crate::host::{Clocks, Event, Timestamp, Waiter, probe, runtime};

/// Far above what a program can have open, and low enough that a call takes little of the host's memory.
const MAX_POLLABLES: usize = 1 << 16;

/// A resource that a guest can wait for.
#[async_trait::async_trait]
pub trait Pollable: Send + 'static {
    /// Ends once the resource is ready. It is called for each wait, polled within a Tokio runtime, and may be dropped
    /// at any point.
    async fn ready(&mut self);

    /// The same, in a form that WASI's own resources can give without a runtime.
    #[doc(hidden)]
    fn event(&mut self) -> Event<'_> {
        Event::Task(Box::pin(runtime::within(self.ready())))
    }
}

/// Implements [`Pollable`] by a function that gives an [`Event`].
macro_rules! ready_by_event {
    ($type:ty, |$this:ident| $event:expr) => {
        #[async_trait::async_trait]
        impl $crate::p2::Pollable for $type {
            async fn ready(&mut self) {
                $crate::p2::Pollable::event(self).occur().await;
            }

            fn event(&mut self) -> $crate::host::Event<'_> {
                let $this = self;
                $event
            }
        }
    };
}
pub(crate) use ready_by_event;

/// The resource `wasi:io/poll.pollable`. [`subscribe`] makes one.
pub struct DynPollable(Source);

#[derive(Clone, Copy)]
enum Source {
    Timer(Timer),
    Entry { index: u32, event: EventOf, delete: Option<fn(&mut ResourceTable, u32) -> Result<()>> },
}

type EventOf = fn(&mut dyn Any) -> Event<'_>;

#[derive(Clone, Copy)]
pub(crate) enum Timer {
    /// A time that the clock cannot express never comes.
    Real(Option<Instant>),
    Simulated(Timestamp),
}

/// Makes a pollable for `resource`. If that is owned, it is deleted with the pollable; if it is borrowed, it cannot be
/// deleted before.
///
/// # Errors
/// If `resource` is not in the table, or the table is full.
pub fn subscribe<T: Pollable>(table: &mut ResourceTable, resource: Resource<T>) -> Result<Resource<DynPollable>> {
    table.get(&resource)?;
    let event: EventOf = |entry| entry.downcast_mut::<T>().map_or(Event::Ready, T::event);
    let delete = |table: &mut ResourceTable, index| Ok(table.delete(Resource::<T>::new_own(index)).map(drop)?);
    let source = Source::Entry { index: resource.rep(), event, delete: resource.owned().then_some(delete) };
    Ok(table.push_child(DynPollable(source), &resource)?)
}

impl From<Timer> for DynPollable {
    fn from(timer: Timer) -> Self {
        Self(Source::Timer(timer))
    }
}

impl DynPollable {
    pub(super) fn delete(table: &mut ResourceTable, pollable: Resource<Self>) -> Result<()> {
        match table.delete(pollable)?.0 {
            Source::Entry { index, delete: Some(delete), .. } => delete(table, index),
            _ => Ok(()),
        }
    }
}

impl Timer {
    fn event(self, clocks: &Clocks, is_awaited: bool) -> Event<'static> {
        match self {
            Self::Real(time) => time.map_or(Event::Never, Event::Time),
            // What a mere look finds must not depend on how long it takes.
            Self::Simulated(_) if !is_awaited && !self.simulated_wait(clocks).is_zero() => Event::Never,
            Self::Simulated(_) => Event::after(self.simulated_wait(clocks)),
        }
    }

    fn simulated_wait(self, clocks: &Clocks) -> Duration {
        match (self, clocks.simulated_time()) {
            (Self::Simulated(time), Some(now)) => Duration::from_nanos(time.saturating_sub(now)),
            _ => Duration::ZERO,
        }
    }
}

/// The positions in `pollables` of those that are ready. With a waiter, that is at least one.
pub(super) async fn poll(
    WasiCtxView { ctx, table }: WasiCtxView<'_>,
    waiter: Option<Waiter<'_>>,
    pollables: &[Resource<DynPollable>],
) -> Result<Vec<u32>> {
    ensure!(!pollables.is_empty(), "`poll` was given no pollable, so it would never return");
    ensure!(
        pollables.len() <= MAX_POLLABLES,
        "`poll` takes at most {MAX_POLLABLES} pollables, not {}",
        pollables.len()
    );
    let (mut timers, mut entries) = (SmallVec::<[_; 2]>::new(), BTreeMap::new());
    for (position, pollable) in (0..).zip(pollables) {
        match table.get(pollable)?.0 {
            Source::Timer(timer) => timers.push((position, timer)),
            Source::Entry { index, event, .. } => {
                entries.entry(index).or_insert_with(|| (event, SmallVec::<[u32; 2]>::new())).1.push(position);
            }
        }
    }

    let clocks = &mut ctx.clocks;
    if waiter.is_some() && entries.is_empty() {
        clocks.skip(timers.iter().map(|(_, timer)| timer.simulated_wait(clocks)).min().unwrap_or_default());
    }
    let mut events: SmallVec<[_; 4]> = timers.iter().map(|(_, timer)| timer.event(clocks, waiter.is_some())).collect();
    let mut positions: SmallVec<[_; 4]> =
        timers.iter().map(|&(position, _)| SmallVec::from_slice(&[position])).collect();
    for (entry, (event, places)) in table.iter_entries(entries) {
        events.push(event(entry?));
        positions.push(places);
    }
    match waiter {
        Some(waiter) => waiter.until(&mut events).await?,
        None => _ = probe(&mut events)?,
    }

    // Beside a socket, a simulated timer waits in real time. A guest that spins on one must get on too.
    let expired = timers.iter().zip(&events).filter(|(_, event)| event.has_occurred());
    clocks.skip(expired.map(|((_, timer), _)| timer.simulated_wait(clocks)).max().unwrap_or_default());
    if waiter.is_none() && !timers.is_empty() {
        clocks.tick();
    }
    let occurred = events.iter().zip(positions).filter(|(event, _)| event.has_occurred());
    let mut ready: Vec<u32> = occurred.flat_map(|(_, places)| places).collect();
    ready.sort_unstable();
    Ok(ready)
}
