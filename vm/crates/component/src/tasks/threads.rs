//! The cooperative threads of tasks, and the choice of the next one to run.

use std::mem;
use std::task::Waker;

use anyhow::{Result, ensure};
use mimeo_core::internals::{self, AnyStore, Fiber, GuestThreads, Resumed};
use mimeo_core::{AsContextMut, Trap};

use super::{Concurrency, SetId, ThreadId, WaitableId};
use crate::plan::{Successor, Switch};
use crate::state::{Current, InstanceIndex, State, TaskId, state, violation};

/// In one store. Each has a stack.
const MOST_THREADS: usize = 10_000;

/// After so many waits, what is left of those that are over is cleared away.
const WAITS_PER_SWEEP: usize = 4 * MOST_THREADS;

pub struct Thread {
    pub task: TaskId,
    /// Its place in its instance's table.
    index: u32,
    status: Status,
    /// Counts its waits, so that what is left of an earlier one can be told apart.
    wait: u32,
    pub is_cancellable: bool,
    was_cancelled: bool,
    /// The first thread of a function that is not `async` keeps its caller waiting, and runs the others by itself.
    may_suspend: bool,
    /// Absent while it runs, and if it is on its caller's stack.
    fiber: Option<Fiber>,
    /// The thread that it has switched to.
    successor: Option<ThreadId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Running,
    Suspended,
    Waiting(Until),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Now,
    /// Its instance has no backpressure, and if that is asked for, no thread that has it to itself.
    Admitted {
        needs_exclusive: bool,
    },
    /// No thread has its instance to itself, and the set has an event if one is given.
    Callback(Option<SetId>),
    EventIn(SetId),
    EventOf(WaitableId),
    Resolved(WaitableId),
}

/// What a waiter is woken by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Instance(InstanceIndex),
    Set(SetId),
    Waitable(WaitableId),
}

pub enum Waiter {
    Thread(ThreadId, u32),
    Host(Waker),
}

impl Concurrency {
    /// A wait that is cancelled, or is ended outside the event loop, leaves its entry behind.
    fn sweep(&mut self) {
        let is_current = |id: ThreadId, wait: u32| self.threads.get(id).is_some_and(|thread| thread.wait == wait);
        self.queue.retain(|&(id, wait)| is_current(id, wait));
        self.parked.retain(|_, waiters| {
            waiters.retain(|waiter| !matches!(*waiter, Waiter::Thread(id, wait) if !is_current(id, wait)));
            waiters.shrink_to_fit();
            !waiters.is_empty()
        });
        self.waits_since_sweep = 0;
    }
}

impl State {
    /// What stands in the way, if anything does.
    pub(super) fn obstacle(&self, instance: InstanceIndex, until: Until) -> Option<Source> {
        let (own, all) = (&self.instances[instance], &self.concurrency);
        let taken =
            |needs_exclusive: bool| (needs_exclusive && own.exclusive.is_some()).then_some(Source::Instance(instance));
        let empty = |set| (!all.sets[set].has_event()).then_some(Source::Set(set));
        match until {
            Until::Now => None,
            Until::Admitted { .. } if own.backpressure > 0 => Some(Source::Instance(instance)),
            Until::Admitted { needs_exclusive } => taken(needs_exclusive),
            Until::Callback(set) => set.and_then(empty).or_else(|| taken(true)),
            Until::EventIn(set) => empty(set),
            Until::EventOf(id) => (!all.waitables[id].has_event()).then_some(Source::Waitable(id)),
            Until::Resolved(id) => (!all.waitables[id].is_resolved()).then_some(Source::Waitable(id)),
        }
    }

    pub(super) fn park(&mut self, source: Source, waiter: Waiter) {
        let waiters = self.concurrency.parked.entry(source).or_default();
        // The event loop polls its main future in every round.
        if !matches!((waiters.last(), &waiter), (Some(Waiter::Host(last)), Waiter::Host(new)) if last.will_wake(new)) {
            waiters.push(waiter);
        }
    }

    pub fn wake(&mut self, source: Source) {
        for waiter in self.concurrency.parked.remove(&source).into_iter().flatten() {
            match waiter {
                Waiter::Thread(thread, wait) => self.concurrency.queue.push_back((thread, wait)),
                Waiter::Host(waker) => waker.wake(),
            }
        }
    }

    fn instance_of(&self, thread: ThreadId) -> InstanceIndex {
        self.tasks[self.concurrency.threads[thread].task].instance
    }

    pub(super) fn is_ready(&self, thread: ThreadId) -> bool {
        matches!(self.concurrency.threads[thread].status, Status::Waiting(until) if self.obstacle(self.instance_of(thread), until).is_none())
    }

    fn set_status(&mut self, id: ThreadId, status: Status) {
        let thread = &mut self.concurrency.threads[id];
        (thread.status, thread.wait) = (status, thread.wait.wrapping_add(1));
        if let Status::Waiting(until) = status {
            let wait = thread.wait;
            match self.obstacle(self.instance_of(id), until) {
                Some(source) => self.park(source, Waiter::Thread(id, wait)),
                None => self.concurrency.queue.push_back((id, wait)),
            }
            self.concurrency.waits_since_sweep += 1;
            if self.concurrency.waits_since_sweep == WAITS_PER_SWEEP {
                self.concurrency.sweep();
            }
        }
    }

    pub(super) fn resume_later(&mut self, thread: ThreadId) {
        self.set_status(thread, Status::Waiting(Until::Now));
    }

    fn add_thread(&mut self, task: TaskId, status: Status, may_suspend: bool) -> Result<ThreadId> {
        let too_many =
            || violation(format_args!("the store has more tasks and threads than the limit of {MOST_THREADS}"));
        ensure!(self.concurrency.threads.len() < MOST_THREADS, too_many());
        let table = &mut self.instances[self.tasks[task].instance].threads;
        let id = self.concurrency.threads.insert_with_key(|id| Thread {
            task,
            index: table.add(id),
            status,
            wait: 0,
            is_cancellable: false,
            was_cancelled: false,
            may_suspend,
            fiber: None,
            successor: None,
        });
        self.tasks[task].threads.insert(id);
        Ok(id)
    }

    /// A task goes with the last of its threads, and must have given its result by then.
    pub fn remove_thread(&mut self, id: ThreadId) -> Result<()> {
        let Some(Thread { task, index, .. }) = self.concurrency.threads.remove(id) else { return Ok(()) };
        self.instances[self.tasks[task].instance].threads.remove(index);
        self.tasks[task].threads.remove(&id);
        if self.tasks[task].threads.is_empty() {
            let call = self.tasks.remove(task).and_then(|task| task.call);
            ensure!(
                call.is_none_or(|call| call.is_resolved()),
                violation("async-lifted export failed to produce a result")
            );
        }
        Ok(())
    }

    /// A call that is on its caller's stack gets its thread only when that is asked for.
    pub(super) fn current_thread(&mut self) -> Result<ThreadId> {
        let thread =
            self.current.thread.map_or_else(|| self.add_thread(self.current.task, Status::Running, false), Ok)?;
        Ok(*self.current.thread.insert(thread))
    }

    pub(super) fn thread_index(&self, thread: ThreadId) -> u32 {
        self.concurrency.threads[thread].index
    }

    pub(super) fn thread_at(
        &mut self,
        instance: InstanceIndex,
        index: u32,
        must_be_suspended: bool,
    ) -> Result<ThreadId> {
        let found = self.instances[instance].threads.get(index);
        let thread = *found.ok_or_else(|| violation(format_args!("unknown thread index {index}")))?;
        let is_suspended = self.concurrency.threads[thread].status == Status::Suspended;
        ensure!(is_suspended || !must_be_suspended, violation("cannot resume thread which is not suspended"));
        Ok(thread)
    }

    /// Fails at once where a wait could never end, whatever else is wrong with the call that may wait.
    pub fn check_may_block(&self, instance: InstanceIndex) -> Result<()> {
        let may_suspend = self.current.thread.is_some_and(|thread| self.concurrency.threads[thread].may_suspend);
        ensure!(
            may_suspend || self.instances[instance].threads.len() > self.current.thread.is_some().into(),
            Trap::CannotBlockSyncTask
        );
        Ok(())
    }

    /// The next thread to run while `waiting`, which cannot be suspended, waits.
    fn stand_in(&self, waiting: ThreadId) -> Result<ThreadId, Trap> {
        let needs_exclusive = |id: ThreadId| {
            self.tasks[self.concurrency.threads[id].task].call.as_ref().is_some_and(|it| it.excludes(id))
        };
        let all = &self.instances[self.instance_of(waiting)].threads;
        let others =
            all.values().copied().filter(|&id| self.concurrency.threads[id].fiber.is_some() && !needs_exclusive(id));
        let ready = [waiting].into_iter().chain(others).find(|&id| self.is_ready(id));
        ready.ok_or(if all.len() > 1 { Trap::AsyncDeadlock } else { Trap::CannotBlockSyncTask })
    }
}

/// Makes a thread, which is suspended.
pub fn spawn(
    store: &mut AnyStore<'_>,
    task: TaskId,
    may_suspend: bool,
    work: impl FnOnce(AnyStore<'_>) -> Result<()> + Send + 'static,
) -> Result<ThreadId> {
    let are_over = |mut store: AnyStore<'_>| state(&mut store).concurrency.threads.is_empty();
    internals::set_guest_threads(store.as_context_mut(), GuestThreads { run_next, are_over });
    let id = state(store).add_thread(task, Status::Suspended, may_suspend)?;
    let fiber = Fiber::new(store.as_context_mut(), move |mut store| {
        state(&mut store).current = Current { task, thread: Some(id), ..Current::default() };
        work(store)
    });
    state(store).concurrency.threads[id].fiber = Some(fiber?);
    Ok(id)
}

/// Runs a thread, and each that is switched to, until one waits or ends.
pub fn resume(store: &mut AnyStore<'_>, first: ThreadId, is_cancelled: bool) -> Result<()> {
    state(store).concurrency.threads[first].was_cancelled = is_cancelled;
    let mut next = Some(first);
    while let Some(id) = next.take() {
        let all = state(store);
        all.set_status(id, Status::Running);
        let (outer, thread) = (all.current, &mut all.concurrency.threads[id]);
        thread.is_cancellable = false;
        // A thread without one is further down this stack, and notices when it has control again.
        let Some(mut fiber) = thread.fiber.take() else { break };
        let resumed = fiber.resume(store.as_context_mut());
        let all = state(store);
        all.current = outer;
        match resumed.unwrap_or_else(|error| Resumed::Finished(Err(error))) {
            Resumed::Finished(outcome) => outcome.and(all.remove_thread(id))?,
            Resumed::Suspended => {
                let thread = &mut all.concurrency.threads[id];
                (thread.fiber, next) = (Some(fiber), thread.successor.take());
            }
        }
    }
    Ok(())
}

/// One turn of the event loop.
fn run_next(mut store: AnyStore<'_>) -> Result<bool> {
    let all = state(&mut store);
    for _ in 0..all.concurrency.queue.len() {
        let Some((id, wait)) = all.concurrency.queue.pop_front() else { break };
        let Some(thread) = all.concurrency.threads.get(id).filter(|thread| thread.wait == wait) else { continue };
        let (status, instance) = (thread.status, all.instance_of(id));
        if !all.is_ready(id) {
            all.set_status(id, status);
        } else if all.enter(instance, None).is_ok() {
            resume(&mut store, id, false)?;
            state(&mut store).leave(instance, None);
            return Ok(true);
        } else if all.tasks.contains_key(all.current.task) {
            // Its instance may be further down this stack. Otherwise it has failed, and its threads never run again.
            all.concurrency.queue.push_back((id, wait));
        }
    }
    Ok(false)
}

/// Gives way. Says whether the thread's task has been cancelled, which it learns only if it `is_cancellable`.
fn block(
    store: &mut AnyStore<'_>,
    status: Status,
    mut successor: Option<ThreadId>,
    is_cancellable: bool,
) -> Result<bool> {
    let all = state(store);
    let (id, current) = (all.current_thread()?, all.current);
    all.set_status(id, status);
    let thread = &mut all.concurrency.threads[id];
    thread.is_cancellable = is_cancellable;
    if thread.may_suspend {
        thread.successor = successor;
        internals::suspend(store.as_context_mut())?;
        state(store).current = current;
    }
    while state(store).concurrency.threads[id].status != Status::Running {
        let next = successor.take().map_or_else(|| state(store).stand_in(id), Ok)?;
        resume(store, next, false)?;
    }
    Ok(mem::take(&mut state(store).concurrency.threads[id].was_cancelled))
}

/// As [`block`], but a cancellation that has been waiting is delivered at once.
pub fn wait(store: &mut AnyStore<'_>, until: Until, is_cancellable: bool) -> Result<bool> {
    Ok(is_cancellable && state(store).deliver_cancellation()
        || block(store, Status::Waiting(until), None, is_cancellable)?)
}

/// The built-ins by which a thread yields or suspends itself. `index` names its successor, if it has one.
pub fn switch(store: &mut AnyStore<'_>, instance: InstanceIndex, switch: Switch, index: u32) -> Result<bool> {
    let all = state(store);
    let successor = match switch.to {
        Successor::Any => None,
        Successor::Suspended => Some(all.thread_at(instance, index, true)?),
        Successor::IfReady => Some(all.thread_at(instance, index, false)?).filter(|&thread| all.is_ready(thread)),
    };
    let status = if switch.yields { Status::Waiting(Until::Now) } else { Status::Suspended };
    Ok(switch.is_cancellable && all.deliver_cancellation() || block(store, status, successor, switch.is_cancellable)?)
}
