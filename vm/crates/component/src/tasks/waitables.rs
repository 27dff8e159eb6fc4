//! What a thread can wait for, alone or in a set: a subtask, or an end of a stream or a future.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use mimeo_core::internals::AnyStore;

use super::channels::ChannelEnd;
use super::subtasks::Subtask;
use super::threads::{self, Source, Until};
use super::{SetId, WaitableId};
use crate::handles::{Handle, wrong_type};
use crate::state::{InstanceIndex, State, state, violation};

pub struct Waitable {
    /// Its index in its instance's table, once it has one.
    pub handle: u32,
    pub set: Option<SetId>,
    /// When it got the event that is waiting to be delivered.
    event: Option<u64>,
    pub has_sync_waiter: bool,
    pub kind: Kind,
}

pub enum Kind {
    Subtask(Subtask),
    End(ChannelEnd),
}

#[derive(Default)]
pub struct WaitableSet {
    members: u32,
    waiters: u32,
    /// Those with an event, the oldest first.
    pending: BTreeMap<u64, WaitableId>,
}

#[derive(Clone, Copy)]
pub enum EventCode {
    None,
    Subtask,
    StreamRead,
    StreamWrite,
    FutureRead,
    FutureWrite,
    TaskCancelled,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub code: EventCode,
    pub handle: u32,
    pub payload: u32,
}

impl Event {
    /// What a wait gives that has ended with no event.
    pub fn none(is_cancelled: bool) -> Self {
        Self { code: if is_cancelled { EventCode::TaskCancelled } else { EventCode::None }, handle: 0, payload: 0 }
    }
}

impl Waitable {
    pub fn new(kind: Kind) -> Self {
        Self { handle: 0, set: None, event: None, has_sync_waiter: false, kind }
    }

    pub fn has_event(&self) -> bool {
        self.event.is_some()
    }

    pub fn is_resolved(&self) -> bool {
        matches!(&self.kind, Kind::Subtask(subtask) if subtask.is_resolved())
    }

    pub fn check_in_no_set(&self) -> Result<()> {
        ensure!(self.set.is_none(), violation(SYNC_AND_IN_SET));
        Ok(())
    }
}

const SYNC_AND_IN_SET: &str = "waitable cannot be used synchronously while added to a waitable set";

impl WaitableSet {
    pub fn has_event(&self) -> bool {
        !self.pending.is_empty()
    }
}

impl State {
    pub(super) fn waitable(&mut self, instance: InstanceIndex, index: u32) -> Result<WaitableId> {
        match self.instances[instance].handles.handle(index)? {
            Handle::Waitable(id) => Ok(*id),
            found => Err(wrong_type(index, "waitable", found.description())),
        }
    }

    pub(super) fn set(&mut self, instance: InstanceIndex, index: u32) -> Result<SetId> {
        match self.instances[instance].handles.handle(index)? {
            Handle::Set(id) => Ok(*id),
            found => Err(wrong_type(index, "waitable set", found.description())),
        }
    }

    /// Gives a waitable its handle.
    pub(super) fn publish(&mut self, instance: InstanceIndex, id: WaitableId) -> Result<u32> {
        let handle = self.add_handle(instance, Handle::Waitable(id))?;
        self.concurrency.waitables[id].handle = handle;
        Ok(handle)
    }

    pub(super) fn remove_waitable(&mut self, instance: InstanceIndex, id: WaitableId) {
        self.move_to_set(id, None);
        let removed = self.concurrency.waitables.remove(id).filter(|waitable| waitable.handle != 0);
        removed.into_iter().for_each(|waitable| self.instances[instance].handles.remove(waitable.handle));
        self.wake(Source::Waitable(id));
    }

    pub(super) fn new_set(&mut self, instance: InstanceIndex) -> Result<u32> {
        let id = self.concurrency.sets.insert(WaitableSet::default());
        self.add_handle(instance, Handle::Set(id))
    }

    pub(super) fn drop_set(&mut self, instance: InstanceIndex, index: u32) -> Result<()> {
        let id = self.set(instance, index)?;
        let WaitableSet { members, waiters, .. } = self.concurrency.sets[id];
        ensure!(waiters == 0, violation("cannot drop waitable set with waiters"));
        ensure!(members == 0, violation("cannot drop waitable set with members"));
        self.concurrency.sets.remove(id);
        self.instances[instance].handles.remove(index);
        self.wake(Source::Set(id));
        Ok(())
    }

    /// A set of 0 takes it out of the one that it is in.
    pub(super) fn join(&mut self, instance: InstanceIndex, waitable: u32, set: u32) -> Result<()> {
        let id = self.waitable(instance, waitable)?;
        ensure!(!self.concurrency.waitables[id].has_sync_waiter, violation(SYNC_AND_IN_SET));
        let set = (set != 0).then(|| self.set(instance, set)).transpose()?;
        self.move_to_set(id, set);
        Ok(())
    }

    fn move_to_set(&mut self, id: WaitableId, set: Option<SetId>) {
        let had_event = self.clear_event(id);
        if let Some(old) = std::mem::replace(&mut self.concurrency.waitables[id].set, set) {
            self.concurrency.sets[old].members -= 1;
        }
        set.into_iter().for_each(|set| self.concurrency.sets[set].members += 1);
        if had_event {
            self.raise(id);
        }
    }

    /// Notes that a waitable has an event. What the event says is found when it is delivered.
    pub(super) fn raise(&mut self, id: WaitableId) {
        let all = &mut self.concurrency;
        let waitable = &mut all.waitables[id];
        all.clock += 1;
        let time = *waitable.event.get_or_insert(all.clock);
        if let Some(set) = waitable.set {
            all.sets[set].pending.insert(time, id);
            self.wake(Source::Set(set));
        }
        self.wake(Source::Waitable(id));
    }

    fn clear_event(&mut self, id: WaitableId) -> bool {
        let waitable = &mut self.concurrency.waitables[id];
        let time = waitable.event.take();
        if let Some((set, time)) = waitable.set.zip(time) {
            self.concurrency.sets[set].pending.remove(&time);
        }
        time.is_some()
    }

    pub(super) fn take_event(&mut self, id: WaitableId) -> Event {
        self.clear_event(id);
        let (code, payload) = match self.concurrency.waitables[id].kind {
            Kind::Subtask(_) => (EventCode::Subtask, self.deliver_status(id)),
            Kind::End(_) => self.deliver_copy(id),
        };
        Event { code, handle: self.concurrency.waitables[id].handle, payload }
    }

    pub(super) fn poll_set(&mut self, set: SetId, is_cancellable: bool) -> Option<Event> {
        if is_cancellable && self.deliver_cancellation() {
            return Some(Event::none(true));
        }
        let (_, &id) = self.concurrency.sets[set].pending.first_key_value()?;
        Some(self.take_event(id))
    }
}

/// `until` must hold only when the set has an event.
pub fn wait_in_set(store: &mut AnyStore<'_>, set: SetId, until: Until, is_cancellable: bool) -> Result<Event> {
    state(store).concurrency.sets[set].waiters += 1;
    let is_cancelled = threads::wait(store, until, is_cancellable)?;
    let all = state(store);
    all.concurrency.sets[set].waiters -= 1;
    Ok(if is_cancelled { None } else { all.poll_set(set, false) }.unwrap_or(Event::none(is_cancelled)))
}

/// What an operation gives the guest: the payload of its event, for which it waits unless it `is_async`.
pub fn outcome(store: &mut AnyStore<'_>, id: WaitableId, is_async: bool) -> Result<u32> {
    const BLOCKED: u32 = u32::MAX;
    let waitable = &mut state(store).concurrency.waitables[id];
    if !waitable.has_event() {
        if is_async {
            return Ok(BLOCKED);
        }
        waitable.has_sync_waiter = true;
        threads::wait(store, Until::EventOf(id), false)?;
        state(store).concurrency.waitables[id].has_sync_waiter = false;
    }
    Ok(state(store).take_event(id).payload)
}
