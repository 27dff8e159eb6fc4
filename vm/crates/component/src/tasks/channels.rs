//! Streams and futures, which are both *channels*: a reader and a writer meet, and items go straight from one to the other.

use std::any::{Any, TypeId};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use mimeo_core::internals::{self, AnyStore, JobId};
use mimeo_core::{AsContextMut, Trap};
use sync_wrapper::SyncWrapper;

use super::host_ends::{self, HostEnd};
use super::waitables::{self, EventCode, Kind, Waitable};
use super::{ChannelId, WaitableId};
use crate::ResourceType;
use crate::abi::check::Check;
use crate::abi::{Cx, Ledger, Options, Place, Side, Transfer};
use crate::handles::{MOST_HANDLES, too_many, wrong_type};
use crate::plan::End;
use crate::state::{InstanceIndex, State, state, violation};
use crate::ty::{self, Ty};

const MOST_ITEMS: u32 = (1 << 28) - 1;

pub struct Channel {
    pub is_future: bool,
    pub payload: Payload,
    pub(super) reader: Party,
    pub(super) writer: Party,
    /// The guest's end that has come first, and has offered its buffer.
    pending: Option<WaitableId>,
    /// Serves the host's end while the guest's is copying.
    pub(super) job: Option<JobId>,
}

/// The type of a channel's items.
#[derive(Clone, Debug)]
pub enum Payload {
    Guest(Ty, Arc<[ResourceType]>),
    /// The host has made the channel, for items of a Rust type.
    Host(TypeId, Check),
}

impl Payload {
    pub fn check(&self, item: &Ty, resources: &[ResourceType]) -> Result<()> {
        match self {
            Self::Guest(own, own_resources) if own.same(own_resources, item, resources) => Ok(()),
            Self::Guest(..) => bail!("the stream or future has items of another type"),
            Self::Host(_, check) => check(item, resources),
        }
    }
}

pub(super) enum Party {
    Guest,
    /// The readable end, in no instance's table: the host has a handle to it, or it is being passed on.
    Loose,
    /// Absent while it is polled.
    Host(Option<SyncWrapper<Box<dyn HostEnd>>>),
    Dropped,
}

impl Channel {
    pub(super) fn party(&mut self, end: End) -> &mut Party {
        if end == End::Readable { &mut self.reader } else { &mut self.writer }
    }

    fn noun(&self) -> &'static str {
        if self.is_future { "future" } else { "stream" }
    }
}

impl End {
    pub fn other(self) -> Self {
        if self == Self::Readable { Self::Writable } else { Self::Readable }
    }
}

pub struct ChannelEnd {
    pub channel: ChannelId,
    pub end: End,
    /// Present from the start of a copy until its event is delivered.
    pub buffer: Option<Buffer>,
    /// What that event will say.
    result: CopyResult,
    pub is_cancelling: bool,
    /// Whether it can only be dropped.
    is_done: bool,
}

#[derive(Clone)]
pub struct Buffer {
    pub options: Arc<Options>,
    pub item: Ty,
    address: usize,
    len: usize,
    pub progress: usize,
}

impl Buffer {
    pub fn remaining(&self) -> usize {
        self.len - self.progress
    }

    pub fn next(&self) -> Place {
        Place::Memory(self.address).item(&self.item, self.progress)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyResult {
    Completed,
    Dropped,
    Cancelled,
}

impl State {
    pub(super) fn end(&mut self, id: WaitableId) -> &mut ChannelEnd {
        let Kind::End(end) = &mut self.concurrency.waitables[id].kind else { unreachable!("its kind is known") };
        end
    }

    pub(super) fn buffer(&mut self, id: WaitableId) -> &mut Buffer {
        self.end(id).buffer.as_mut().expect("it is copying")
    }

    /// The end with this handle, which must be of the type `ty`.
    fn end_at(&mut self, options: &Options, ty: &Ty, end: End, index: u32) -> Result<(WaitableId, ChannelId)> {
        let id = self.waitable(options.instance, index)?;
        let fits = |found: &ChannelEnd| {
            let Channel { is_future, payload, .. } = &self.concurrency.channels[found.channel];
            found.end == end && *is_future == is_future_type(ty) && payload.check(ty.item(), &options.resources).is_ok()
        };
        match &self.concurrency.waitables[id].kind {
            Kind::End(found) if fits(found) => Ok((id, found.channel)),
            _ => Err(wrong_type(
                index,
                &format!("{end:?} end of a {}", ty.kind.name()).to_lowercase(),
                "another waitable",
            )),
        }
    }

    pub(super) fn add_channel(&mut self, is_future: bool, payload: Payload, writer: Party) -> Result<ChannelId> {
        ensure!(self.concurrency.channels.len() < MOST_HANDLES, too_many());
        Ok(self.concurrency.channels.insert(Channel {
            is_future,
            payload,
            reader: Party::Loose,
            writer,
            pending: None,
            job: None,
        }))
    }

    fn add_end(&mut self, instance: InstanceIndex, channel: ChannelId, end: End) -> Result<u32> {
        *self.concurrency.channels[channel].party(end) = Party::Guest;
        let end = ChannelEnd {
            channel,
            end,
            buffer: None,
            result: CopyResult::Completed,
            is_cancelling: false,
            is_done: false,
        };
        let id = self.concurrency.waitables.insert(Waitable::new(Kind::End(end)));
        self.publish(instance, id)
    }

    /// Gives the handle of the readable end in the low half, and that of the writable one in the high.
    pub(super) fn new_channel(&mut self, options: &Options, ty: &Ty) -> Result<u64> {
        let payload = Payload::Guest(ty.item().clone(), options.resources.clone());
        let channel = self.add_channel(is_future_type(ty), payload, Party::Guest)?;
        let readable = self.add_end(options.instance, channel, End::Readable)?;
        Ok(u64::from(self.add_end(options.instance, channel, End::Writable)?) << 32 | u64::from(readable))
    }

    /// The channel of a handle that the host has.
    pub fn loose_channel(&mut self, id: ChannelId) -> Result<&mut Channel> {
        match self.concurrency.channels.get_mut(id) {
            Some(channel) if matches!(channel.reader, Party::Loose) => Ok(channel),
            _ => bail!("the stream or future has been closed, piped or given away"),
        }
    }

    /// Ends a guest's copy. Its buffer stays as it is until the event is delivered.
    pub(super) fn complete(&mut self, id: WaitableId, result: CopyResult) {
        let end = self.end(id);
        end.result = result;
        let channel = end.channel;
        self.concurrency.channels[channel].pending.take_if(|pending| *pending == id);
        self.raise(id);
    }

    pub(super) fn deliver_copy(&mut self, id: WaitableId) -> (EventCode, u32) {
        let channel = self.end(id).channel;
        let Channel { is_future, pending, .. } = &mut self.concurrency.channels[channel];
        pending.take_if(|pending| *pending == id);
        let (is_future, end) = (*is_future, self.end(id));
        let progress = end.buffer.take().map_or(0, |buffer| buffer.progress as u32);
        // A stream's copy that has got somewhere would have gone on, had it not been cancelled.
        let is_cut_short = std::mem::take(&mut end.is_cancelling) && !is_future && end.result == CopyResult::Completed;
        let result = if is_cut_short { CopyResult::Cancelled } else { end.result };
        end.is_done = result == CopyResult::Dropped || is_future && result == CopyResult::Completed;
        match (is_future, end.end) {
            (false, End::Readable) => (EventCode::StreamRead, progress << 4 | result as u32),
            (false, End::Writable) => (EventCode::StreamWrite, progress << 4 | result as u32),
            (true, End::Readable) => (EventCode::FutureRead, result as u32),
            (true, End::Writable) => (EventCode::FutureWrite, result as u32),
        }
    }

    /// The guest's end that waits for the host. One with an event does not: its guest may take its buffer back at any time.
    pub(super) fn pending(&self, channel: ChannelId) -> Option<WaitableId> {
        self.concurrency.channels.get(channel)?.pending.filter(|&id| !self.concurrency.waitables[id].has_event())
    }
}

fn is_future_type(ty: &Ty) -> bool {
    matches!(ty.kind, ty::Kind::Future(_))
}

impl Cx<'_> {
    /// Takes a readable end from the guest.
    pub(crate) fn lift_channel(&mut self, ty: &Ty, place: Place) -> Result<ChannelId> {
        let (index, noun) = (self.read(place, 4) as u32, ty.kind.name());
        let all = state(&mut self.store);
        let (id, channel) = all.end_at(self.options, ty, End::Readable, index)?;
        let after =
            if is_future_type(ty) { "previous read succeeded" } else { "being notified that the writable end dropped" };
        ensure!(!all.end(id).is_done, violation(format_args!("cannot lift {noun} after {after}")));
        ensure!(all.end(id).buffer.is_none(), violation(format_args!("cannot remove busy {noun}")));
        ensure!(
            all.concurrency.waitables[id].set.is_none(),
            violation(format_args!("cannot lift {noun} while it's in a waitable set"))
        );
        all.remove_waitable(self.options.instance, id);
        all.concurrency.channels[channel].reader = Party::Loose;
        Ok(channel)
    }

    /// The channel's items must be known to be of the type that the guest expects.
    pub(crate) fn lower_channel(&mut self, channel: ChannelId, place: Place) -> Result<()> {
        let index = state(&mut self.store).add_end(self.options.instance, channel, End::Readable)?;
        self.write(place, 4, index.into());
        Ok(())
    }
}

/// The built-ins that read and write.
pub fn copy(
    store: &mut AnyStore<'_>,
    options: &Arc<Options>,
    ty: &Ty,
    end: End,
    [index, address, len]: [u32; 3],
) -> Result<u32> {
    let (all, item) = (state(store), ty.item());
    let (id, channel) = all.end_at(options, ty, end, index)?;
    ensure!(all.end(id).buffer.is_none(), violation("cannot have concurrent operations active on a future/stream"));
    ensure!(
        !all.end(id).is_done,
        violation(match (is_future_type(ty), end) {
            (false, End::Readable) => "cannot read from stream after being notified that the writable end dropped",
            (false, End::Writable) => "cannot write to stream after being notified that the readable end dropped",
            (true, End::Readable) => "cannot read from future after previous read succeeded",
            (true, End::Writable) => "cannot write to future after previous write succeeded or readable end dropped",
        })
    );
    if !options.is_async {
        all.concurrency.waitables[id].check_in_no_set()?;
    }
    ensure!(len <= MOST_ITEMS, violation("stream read/write count too large"));
    let (size, ledger) = (u64::from(len) * item.size as u64, &mut Ledger::new(store));
    let cx = Cx { store: store.as_context_mut(), options, cells: &mut [], ledger };
    let range = if size == 0 { 0..0 } else { cx.range(address, size, item.align, || Trap::ListOutOfBounds.into())? };

    let all = state(store);
    let buffer =
        Buffer { options: options.clone(), item: item.clone(), address: range.start, len: len as usize, progress: 0 };
    all.end(id).buffer = Some(buffer);
    let shared = &mut all.concurrency.channels[channel];
    match (shared.pending, shared.party(end.other())) {
        (_, Party::Dropped) => all.complete(id, CopyResult::Dropped),
        (Some(first), _) => meet(store, channel, first, id)?,
        (None, party) => {
            let is_host = matches!(party, Party::Host(_));
            shared.pending = Some(id);
            if is_host {
                host_ends::serve(store, channel)?;
            }
        }
    }
    waitables::outcome(store, id, options.is_async)
}

/// Both ends are guests'. The one that has come `first` goes on offering its buffer until its event is delivered.
fn meet(store: &mut AnyStore<'_>, channel: ChannelId, first: WaitableId, second: WaitableId) -> Result<()> {
    let all = state(store);
    let (waiting, new, writes) =
        (all.buffer(first).clone(), all.buffer(second).clone(), all.end(second).end == End::Writable);
    let shared = &mut all.concurrency.channels[channel];
    ensure!(
        waiting.options.instance != new.options.instance || new.item.is_unit() || new.item.is_number(),
        violation(format_args!(
            "cannot read from and write to intra-component {} with non-numeric payload",
            shared.noun()
        ))
    );
    if waiting.remaining() == 0 && !(writes && waiting.len == 0 && new.len == 0) {
        shared.pending = Some(second);
        all.complete(first, CopyResult::Completed);
        return Ok(());
    }

    let (count, is_future) = (waiting.remaining().min(new.len), shared.is_future);
    if count > 0 {
        let ((from, to), ledger) = (if writes { (&new, &waiting) } else { (&waiting, &new) }, &mut Ledger::new(store));
        let [source, target] = [from, to].map(|buffer| Side { options: &buffer.options, cells: &mut [] });
        Transfer::new(store.as_context_mut(), source, target, ledger).copy_items(
            &from.item,
            from.next(),
            to.next(),
            count,
        )?;
        let all = state(store);
        [first, second].into_iter().for_each(|id| all.buffer(id).progress += count);
        all.complete(first, CopyResult::Completed);
        all.concurrency.channels[channel].pending = Some(first).filter(|_| !is_future);
    }
    state(store).complete(second, CopyResult::Completed);
    Ok(())
}

pub fn cancel(store: &mut AnyStore<'_>, options: &Options, ty: &Ty, end: End, index: u32) -> Result<u32> {
    let all = state(store);
    let (id, channel) = all.end_at(options, ty, end, index)?;
    let waitable = &all.concurrency.waitables[id];
    if !options.is_async {
        waitable.check_in_no_set()?;
    }
    let (has_event, has_sync_waiter, own) = (waitable.has_event(), waitable.has_sync_waiter, all.end(id));
    ensure!(
        own.buffer.is_some() && !own.is_cancelling && !has_sync_waiter,
        violation("no read or write is under way that could be cancelled")
    );
    own.is_cancelling = true;
    match all.concurrency.channels[channel].job {
        _ if has_event => {}
        Some(job) => internals::poll_job(store.as_context_mut(), job)?,
        None => all.complete(id, CopyResult::Cancelled),
    }
    waitables::outcome(store, id, options.is_async)
}

pub fn drop_end(store: &mut AnyStore<'_>, options: &Options, ty: &Ty, end: End, index: u32) -> Result<()> {
    let all = state(store);
    let (id, channel) = all.end_at(options, ty, end, index)?;
    let (own, verb) = (all.end(id), if end == End::Readable { "remove" } else { "drop" });
    ensure!(own.buffer.is_none(), violation(format_args!("cannot {verb} busy {}", ty.kind.name())));
    let is_unwritten = is_future_type(ty) && end == End::Writable && !own.is_done;
    ensure!(!is_unwritten, violation("cannot drop future write end without first writing a value"));
    all.remove_waitable(options.instance, id);
    close(store, channel, end);
    Ok(())
}

/// Drops one end. A guest at the other learns of that; the host's is dropped too.
pub fn close(store: &mut AnyStore<'_>, id: ChannelId, end: End) {
    let all = state(store);
    let Some(channel) = all.concurrency.channels.get_mut(id) else { return };
    let (own, job) = (std::mem::replace(channel.party(end), Party::Dropped), channel.job.take());
    let gone: Box<dyn Any> = match (channel.pending, channel.party(end.other())) {
        (_, Party::Dropped | Party::Host(_)) => Box::new((own, all.concurrency.channels.remove(id))),
        (pending, _) => {
            pending.into_iter().for_each(|other| all.complete(other, CopyResult::Dropped));
            Box::new(own)
        }
    };
    job.into_iter().for_each(|job| internals::cancel_job(store.as_context_mut(), job));
    internals::lend(store.as_context_mut(), || drop(gone));
}
