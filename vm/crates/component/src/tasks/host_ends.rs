//! Connects the host's producers and consumers to channels.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use anyhow::{Context as _, Result, ensure};
use mimeo_core::AsContextMut;
use mimeo_core::internals::{self, AnyStore};
use sync_wrapper::SyncWrapper;

pub use super::channels::close;
use super::channels::{CopyResult, Party, Payload};
use super::{ChannelId, WaitableId};
use crate::abi::{Cx, Ledger, Place};
use crate::plan::End;
use crate::state::{check_not_stopped, state, violation};
use crate::ty::Ty;
use crate::{Lift, Lower, StreamResult};

/// How many channels of one store may have the host at both ends. A guest can make them, and keeps no handle to them.
const MOST_HOST_PIPES: usize = 10_000;

/// A producer or a consumer, whatever its items.
pub trait HostEnd: Any + Send {
    /// Fills or empties the buffer of a guest's end. With `finish`, the guest is cancelling that.
    fn poll(
        &mut self,
        store: AnyStore<'_>,
        context: &mut Context<'_>,
        guest: GuestBuffer,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;
}

/// The buffer of a guest's end that is copying.
#[derive(Clone, Copy)]
pub struct GuestBuffer(WaitableId);

impl GuestBuffer {
    pub fn remaining(self, store: &mut AnyStore<'_>) -> usize {
        state(store).buffer(self.0).remaining()
    }

    /// Has `work` read or write the next items, of which there must be so many.
    pub fn advance<R>(
        self,
        store: &mut AnyStore<'_>,
        count: usize,
        work: impl FnOnce(&mut Cx<'_>, &Ty, Place) -> Result<R>,
    ) -> Result<R> {
        let (buffer, ledger) = (state(store).buffer(self.0).clone(), &mut Ledger::new(store));
        let result = work(
            &mut Cx { store: store.as_context_mut(), options: &buffer.options, cells: &mut [], ledger },
            &buffer.item,
            buffer.next(),
        )?;
        self.skip(store, count);
        Ok(result)
    }

    pub fn skip(self, store: &mut AnyStore<'_>, count: usize) {
        state(store).buffer(self.0).progress += count;
    }

    /// What is left of a buffer of bytes.
    pub fn bytes(self, mut store: AnyStore<'_>) -> &mut [u8] {
        let buffer = state(&mut store).buffer(self.0);
        let (Some(memory), Place::Memory(address), len) = (buffer.options.memory, buffer.next(), buffer.remaining())
        else {
            return &mut [];
        };
        &mut memory.data_mut(store)[address..][..len]
    }
}

/// Adds items to the queue, or puts them straight in the buffer of a reader that is a guest.
pub trait Produce<T>: Send + 'static {
    fn poll(
        &mut self,
        store: AnyStore<'_>,
        context: &mut Context<'_>,
        queue: &mut VecDeque<T>,
        guest: Option<GuestBuffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;

    /// See [`StreamProducer::try_into`](crate::StreamProducer::try_into).
    fn convert(&mut self, ty: TypeId) -> Option<Box<dyn Any>>;
}

/// Where a consumer's items come from.
pub enum Supply<'a, T> {
    Guest(GuestBuffer),
    Host(&'a mut VecDeque<T>),
}

pub trait Consume<T>:
    FnMut(AnyStore<'_>, &mut Context<'_>, Supply<'_, T>, bool) -> Poll<Result<StreamResult>> + Send + 'static
{
}

impl<T, F: FnMut(AnyStore<'_>, &mut Context<'_>, Supply<'_, T>, bool) -> Poll<Result<StreamResult>> + Send + 'static>
    Consume<T> for F
{
}

/// A producer, with the items that it has given and no reader has taken.
pub struct Producer<T> {
    pub produce: Box<dyn Produce<T>>,
    pub queue: VecDeque<T>,
    has_ended: bool,
    lower: fn(&[T], &mut Cx<'_>, &Ty, Place) -> Result<()>,
}

impl<T: 'static> Producer<T> {
    /// Asks for items only once the earlier ones have all been taken.
    fn refill(
        &mut self,
        store: AnyStore<'_>,
        context: &mut Context<'_>,
        guest: Option<GuestBuffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        if self.queue.is_empty() && !self.has_ended {
            let result = ready!(self.produce.poll(store, context, &mut self.queue, guest, finish))?;
            self.has_ended = result == StreamResult::Dropped;
            if self.queue.is_empty() {
                return Poll::Ready(if guest.is_some() { Ok(result) } else { checked(result, false, finish) });
            }
        }
        Poll::Ready(Ok(if self.queue.is_empty() { StreamResult::Dropped } else { StreamResult::Completed }))
    }
}

/// What is said of a poll that has moved no item must not make the guest spin.
fn checked(result: StreamResult, may_be_empty: bool, finish: bool) -> Result<StreamResult> {
    ensure!(
        result != StreamResult::Cancelled || finish,
        "the host's end of a stream has cancelled a copy that was not to be"
    );
    ensure!(
        result != StreamResult::Completed || may_be_empty,
        "the host's end of a stream has completed a copy without an item"
    );
    Ok(result)
}

impl<T: Send + 'static> HostEnd for Producer<T> {
    fn poll(
        &mut self,
        mut store: AnyStore<'_>,
        context: &mut Context<'_>,
        guest: GuestBuffer,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let result = ready!(self.refill(store.as_context_mut(), context, Some(guest), finish))?;
        let count = guest.remaining(&mut store).min(self.queue.len());
        guest.advance(&mut store, count, |cx, ty, first| {
            (self.lower)(&self.queue.make_contiguous()[..count], cx, ty, first)
        })?;
        self.queue.drain(..count);
        Poll::Ready(Ok(if self.has_ended && self.queue.is_empty() { StreamResult::Dropped } else { result }))
    }
}

struct Consumer<T>(Box<dyn Consume<T>>);

impl<T: 'static> HostEnd for Consumer<T> {
    fn poll(
        &mut self,
        store: AnyStore<'_>,
        context: &mut Context<'_>,
        guest: GuestBuffer,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        self.0(store, context, Supply::Guest(guest), finish)
    }
}

pub fn new_channel<T: Lower + 'static>(
    store: &mut AnyStore<'_>,
    is_future: bool,
    produce: impl Produce<T>,
) -> Result<ChannelId> {
    let producer =
        Producer { produce: Box::new(produce), queue: VecDeque::new(), has_ended: false, lower: T::lower_items };
    state(store).add_channel(
        is_future,
        Payload::Host(TypeId::of::<T>(), T::typecheck),
        Party::Host(Some(SyncWrapper::new(Box::new(producer)))),
    )
}

/// The producer of a channel whose readable end the host has, if the host has made it for items of this type.
pub fn producer<'a, T: 'static>(store: &'a mut AnyStore<'_>, id: ChannelId) -> Option<&'a mut Producer<T>> {
    let Party::Host(Some(end)) = &mut state(store).loose_channel(id).ok()?.writer else { return None };
    (&mut **end.get_mut() as &mut dyn Any).downcast_mut()
}

/// Has a consumer take all that comes through a channel.
pub fn pipe<T: Send + 'static>(store: &mut AnyStore<'_>, id: ChannelId, mut consume: impl Consume<T>) -> Result<()> {
    let channel = state(store).loose_channel(id)?;
    let Party::Host(end) = &mut channel.writer else {
        channel.reader = Party::Host(Some(SyncWrapper::new(Box::new(Consumer(Box::new(consume))))));
        if let Party::Dropped = channel.writer {
            close(store, id, End::Writable);
        }
        return serve(store, id);
    };
    let producer = end.take().and_then(|end| (end.into_inner() as Box<dyn Any>).downcast::<Producer<T>>().ok());
    close(store, id, End::Readable);
    let (mut producer, mut is_consuming) =
        (producer.context("the stream or future was made for another Rust type")?, false);
    let share = Arc::clone(state(store).concurrency.host_pipes.get_or_insert_default());
    ensure!(
        Arc::strong_count(&share) - 1 <= MOST_HOST_PIPES,
        violation(format_args!(
            "the store has more streams and futures with the host at both ends than the limit of {MOST_HOST_PIPES}"
        ))
    );
    let job = internals::add_job(store.as_context_mut(), move |mut store: AnyStore<'_>, context: &mut Context<'_>| {
        let _share = &share;
        check_not_stopped(&store)?;
        if !is_consuming
            && ready!(producer.refill(store.as_context_mut(), context, None, false))? == StreamResult::Dropped
        {
            return Poll::Ready(Ok(()));
        }
        is_consuming = true;
        if ready!(consume(store, context, Supply::Host(&mut producer.queue), false))? == StreamResult::Dropped {
            return Poll::Ready(Ok(()));
        }
        // Others get a turn between two rounds.
        is_consuming = false;
        context.waker().wake_by_ref();
        Poll::Pending
    });
    internals::wake_job(store.as_context_mut(), job);
    Ok(())
}

/// Polls the host's end of a channel for the guest's, if that is copying, until the copy is over.
pub(super) fn serve(store: &mut AnyStore<'_>, id: ChannelId) -> Result<()> {
    let Some(guest) = state(store).pending(id) else { return Ok(()) };
    let end = state(store).end(guest).end.other();
    let job = internals::add_job(store.as_context_mut(), move |mut store: AnyStore<'_>, context: &mut Context<'_>| {
        let all = state(&mut store);
        let finish = all.end(guest).is_cancelling;
        let Party::Host(host) = all.concurrency.channels[id].party(end) else { unreachable!("only this job drops it") };
        let mut host = host.take().context("the host's end of a stream has failed")?;
        let progress = host.get_mut().poll(store.as_context_mut(), context, GuestBuffer(guest), finish)?;
        let all = state(&mut store);
        *all.concurrency.channels[id].party(end) = Party::Host(Some(host));
        let result = ready!(progress);

        let (has_moved, is_empty) = (all.buffer(guest).progress > 0, all.buffer(guest).remaining() == 0);
        let channel = &mut all.concurrency.channels[id];
        channel.job = None;
        let is_future = channel.is_future;
        all.complete(
            guest,
            match checked(result, has_moved || is_empty, finish)? {
                _ if is_future && has_moved => CopyResult::Completed,
                StreamResult::Completed => CopyResult::Completed,
                StreamResult::Cancelled => CopyResult::Cancelled,
                StreamResult::Dropped => CopyResult::Dropped,
            },
        );
        if result == StreamResult::Dropped {
            close(&mut store, id, end);
        }
        Poll::Ready(Ok(()))
    });
    state(store).concurrency.channels[id].job = Some(job);
    internals::poll_job(store.as_context_mut(), job)
}

/// Lifts as many of a guest's items as one call may allocate for, and at most `most`.
pub fn take<T: Lift>(store: &mut AnyStore<'_>, guest: GuestBuffer, most: usize) -> Result<Vec<T>> {
    let count = guest.remaining(store).min(most).min((store.hostcall_fuel() / size_of::<T>().max(1)).max(1));
    guest.advance(store, count, |cx, ty, first| T::lift_items(cx, ty, first, count))
}
