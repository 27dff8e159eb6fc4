//! `wasi:clocks`.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use mimeo_component::Accessor;
use mimeo_core::Result;

use super::bindings::clocks::system_clock::Instant;
use super::bindings::clocks::{monotonic_clock, system_clock, timezone, types};
use super::{as_in_p2, package};
use crate::host::{ClockId, Event, NANOSECONDS_PER_SECOND, Timestamp};
use crate::p2::bindings::clocks as p2;
use crate::pipe::lock;
use crate::{HasWasi, WasiCtxView};

/// How many turns of the event loop a simulated sleep leaves to the guest's other tasks, once it is the next to end.
const TURNS_BEFORE_WAKING: u32 = 256;

package!(clocks: monotonic_clock, system_clock, types);

impl types::Host for WasiCtxView<'_> {}

impl system_clock::Host for WasiCtxView<'_> {
    fn now(&mut self) -> Result<Instant> {
        let time = self.ctx.clocks.now(ClockId::Realtime);
        Ok(Instant {
            seconds: (time / NANOSECONDS_PER_SECOND) as i64,
            nanoseconds: (time % NANOSECONDS_PER_SECOND) as u32,
        })
    }

    fn get_resolution(&mut self) -> Result<Timestamp> {
        Ok(self.ctx.clocks.resolution(ClockId::Realtime))
    }
}

/// The host's zone is not among a guest's grants.
impl timezone::Host for WasiCtxView<'_> {
    fn iana_id(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    fn utc_offset(&mut self, _: Instant) -> Result<Option<i64>> {
        Ok(None)
    }

    fn to_debug_string(&mut self) -> Result<String> {
        Ok("no time zone".to_owned())
    }
}

impl monotonic_clock::Host for WasiCtxView<'_> {
    as_in_p2! { p2::monotonic_clock::Host;
        now() -> Timestamp = now;
        get_resolution() -> Timestamp = resolution;
    }
}

impl<T> monotonic_clock::HostWithStore<T> for HasWasi {
    async fn wait_until(accessor: &Accessor<T, Self>, time: Timestamp) -> Result<()> {
        let now = accessor.with(|mut host| host.get().ctx.clocks.now(ClockId::Monotonic));
        Self::wait_for(accessor, time.saturating_sub(now)).await
    }

    async fn wait_for(accessor: &Accessor<T, Self>, wait: Timestamp) -> Result<()> {
        let (end, sleeper) = accessor.with(|mut host| {
            let ctx = host.get().ctx;
            let end = ctx.clocks.simulated_time().map(|now| now.saturating_add(wait));
            // The network does not keep simulated time, so a guest that may be waiting for it sleeps in earnest.
            let is_skipped = wait > 0 && !ctx.network.tcp && !ctx.network.udp;
            (end, end.filter(|_| is_skipped).map(|end| ctx.p3.sleepers.join(end)))
        });
        match sleeper {
            Some(sleeper) => sleeper.await_turn().await,
            None => Event::after(Duration::from_nanos(wait)).occur().await,
        }
        accessor.with(|mut host| {
            let clocks = &mut host.get().ctx.clocks;
            let left = end.zip(clocks.simulated_time()).map_or(0, |(end, now)| end.saturating_sub(now));
            clocks.skip(Duration::from_nanos(left));
        });
        Ok(())
    }
}

/// The simulated sleeps that are under way, which end in the order of their times.
#[derive(Default)]
pub(super) struct Sleepers {
    /// Made at the first.
    queue: Option<Queue>,
    joined: u64,
}

type Queue = Arc<Mutex<BTreeMap<(Timestamp, u64), Option<Waker>>>>;

struct Sleeper {
    queue: Queue,
    place: (Timestamp, u64),
}

impl Sleepers {
    fn join(&mut self, end: Timestamp) -> Sleeper {
        self.joined += 1;
        Sleeper { queue: Arc::clone(self.queue.get_or_insert_default()), place: (end, self.joined) }
    }
}

impl Sleeper {
    async fn await_turn(self) {
        let mut turns = 0;
        let poll = |context: &mut std::task::Context<'_>| {
            let mut queue = lock(&self.queue);
            queue.insert(self.place, Some(context.waker().clone()));
            if queue.keys().next() != Some(&self.place) {
                turns = 0;
            } else if turns < TURNS_BEFORE_WAKING {
                turns += 1;
                context.waker().wake_by_ref();
            } else {
                return Poll::Ready(());
            }
            Poll::Pending
        };
        poll_fn(poll).await;
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        let mut queue = lock(&self.queue);
        queue.remove(&self.place);
        queue.values_mut().next().and_then(Option::take).into_iter().for_each(Waker::wake);
    }
}
