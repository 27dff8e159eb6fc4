//! The task of a lifted function that runs on a fiber, from its start to its result.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use anyhow::{Context, Result, bail, ensure};
use futures_channel::oneshot;
use mimeo_core::internals::{self, Accessor, AnyStore, HasData, RawVal};
use mimeo_core::{AsContext, AsContextMut, Trap};

use super::subtasks::{Status, with_caller};
use super::threads::{self, Source, Until, Waiter};
use super::waitables::{Event, wait_in_set};
use super::{ThreadId, WaitableId};
use crate::abi::{Cx, Ledger, MOST_FLAT_PARAMS, MOST_FLAT_RESULTS, Options, Place, Side, Transfer};
use crate::call::{Cells, EMPTY_CELLS, Lifted, call_core};
use crate::state::{InstanceIndex, State, Task, TaskId, state, violation};
use crate::ty::Ty;

pub struct AsyncCall {
    func: Arc<Lifted>,
    first_thread: ThreadId,
    stage: Stage,
    /// Absent once it has its result.
    caller: Option<Caller>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Initial,
    Started,
    CancellationPending,
    CancellationDelivered,
}

/// Lifts the results, and hands them to the host.
type Deliver = Box<dyn FnOnce(&mut Cx<'_>, &Ty, Place) -> Result<()> + Send + Sync>;

enum Caller {
    Guest(WaitableId),
    Host(Ledger, Deliver),
}

impl Lifted {
    /// Whether its core code counts on having its instance to itself, as code with one shadow stack does.
    fn needs_exclusive(&self) -> bool {
        self.ty.is_async && (!self.options.is_async || self.callback.is_some())
    }

    fn admission(&self) -> Until {
        if self.ty.is_async { Until::Admitted { needs_exclusive: self.needs_exclusive() } } else { Until::Now }
    }
}

impl AsyncCall {
    pub fn is_resolved(&self) -> bool {
        self.caller.is_none()
    }

    pub fn excludes(&self, thread: ThreadId) -> bool {
        thread == self.first_thread && self.func.needs_exclusive()
    }
}

impl State {
    fn call(&mut self, task: TaskId) -> Option<&mut AsyncCall> {
        self.tasks.get_mut(task)?.call.as_deref_mut()
    }

    /// Whether the current task has a cancellation that it learns of now.
    pub(super) fn deliver_cancellation(&mut self) -> bool {
        let pending = self.call(self.current.task).filter(|call| call.stage == Stage::CancellationPending);
        pending.map(|call| call.stage = Stage::CancellationDelivered).is_some()
    }

    fn set_exclusive(&mut self, func: &Lifted, thread: Option<ThreadId>) {
        if func.needs_exclusive() {
            self.instances[func.options.instance].exclusive = thread;
            self.wake(Source::Instance(func.options.instance));
        }
    }

    fn begin(&mut self, func: &Lifted, task: TaskId) {
        let thread = self.call(task).map(|call| {
            call.stage = Stage::Started;
            call.first_thread
        });
        self.set_exclusive(func, thread);
    }

    fn take_caller(&mut self, task: TaskId) -> Result<Caller> {
        let twice = || violation("`task.return` or `task.cancel` called more than once for current task");
        let caller = self.call(task).and_then(|call| call.caller.take()).ok_or_else(twice)?;
        self.check_no_borrows(task).map(|()| caller)
    }

    /// The built-in `task.cancel`, and the end of a task that is cancelled before it starts.
    pub(super) fn confirm_cancellation(&mut self) -> Result<()> {
        let is_cancelled = self.call(self.current.task).is_some_and(|call| call.stage == Stage::CancellationDelivered);
        ensure!(is_cancelled, violation("`task.cancel` called by task which has not been cancelled"));
        if let Caller::Guest(subtask) = self.take_caller(self.current.task)? {
            self.advance_to_cancelled(subtask);
        }
        Ok(())
    }
}

fn spawn(
    store: &mut AnyStore<'_>,
    func: &Arc<Lifted>,
    task: TaskId,
    caller: Caller,
    work: impl FnOnce(&mut AnyStore<'_>, &Lifted) -> Result<()> + Send + 'static,
) -> Result<ThreadId> {
    let own = func.clone();
    let first_thread = threads::spawn(store, task, func.ty.is_async, move |mut store| work(&mut store, &own))?;
    let call = AsyncCall { func: func.clone(), first_thread, stage: Stage::Initial, caller: Some(caller) };
    state(store).tasks[task].call = Some(Box::new(call));
    Ok(first_thread)
}

/// Runs a new task until it first waits.
pub fn start_for_guest(
    store: &mut AnyStore<'_>,
    func: &Arc<Lifted>,
    caller: InstanceIndex,
    subtask: WaitableId,
) -> Result<TaskId> {
    let (all, instance) = (state(store), func.options.instance);
    all.enter(instance, Some(caller))?;
    // The thread that has the instance to itself may only need a turn to make way.
    if let Some(holder) = all.instances[instance].exclusive.filter(|&it| func.needs_exclusive() && all.is_ready(it)) {
        threads::resume(store, holder, false)?;
    }
    let task = state(store).tasks.insert(Task::new(instance));
    let thread = spawn(store, func, task, Caller::Guest(subtask), move |store, func| {
        let all = state(store);
        if all.obstacle(instance, func.admission()).is_some() || all.instances[instance].waiting_to_enter > 0 {
            all.instances[instance].waiting_to_enter += 1;
            let is_cancelled = threads::wait(store, func.admission(), true)?;
            state(store).instances[instance].waiting_to_enter -= 1;
            if is_cancelled {
                return state(store).confirm_cancellation();
            }
        }
        state(store).begin(func, task);
        state(store).advance(subtask, Status::Started);
        let mut own_cells = EMPTY_CELLS;
        with_caller(store, subtask, |store, call, options, cells, ledger| {
            ledger.borrower = Some(task);
            let (from, to) = (Side { options, cells }, Side { options: &func.options, cells: &mut own_cells });
            Transfer::new(store, from, to, ledger).arguments(call)
        })?;
        run(store, func, task, own_cells)
    })?;
    threads::resume(store, thread, false)?;
    state(store).leave(instance, Some(caller));
    Ok(task)
}

/// Lowers the arguments of a task that can be admitted, and leaves it to the event loop.
fn start_for_host<R: Send + 'static>(
    store: &mut AnyStore<'_>,
    func: &Arc<Lifted>,
    lower: impl FnOnce(&mut Cx<'_>, Place) -> Result<()>,
    lift: fn(&mut Cx<'_>, &Ty, Place) -> Result<R>,
) -> Result<oneshot::Receiver<R>> {
    let (all, instance) = (state(store), func.options.instance);
    all.enter(instance, None)?;
    let (task, mut ledger, mut cells) = (all.tasks.insert(Task::new(instance)), Ledger::new(store), EMPTY_CELLS);
    ledger.borrower = Some(task);
    let cx = &mut Cx { store: store.as_context_mut(), options: &func.options, cells: &mut cells, ledger: &mut ledger };
    if let Err(error) = cx.allocate_if_spilled(&func.ty.params).and_then(|place| lower(cx, place)) {
        ledger.settle(store);
        return Err(error);
    }

    let (sender, receiver) = oneshot::channel();
    let deliver: Deliver = Box::new(move |cx, ty, place| lift(cx, ty, place).map(|results| _ = sender.send(results)));
    let thread =
        spawn(store, func, task, Caller::Host(ledger, deliver), move |store, func| run(store, func, task, cells))?;
    let all = state(store);
    all.begin(func, task);
    all.resume_later(thread);
    all.leave(instance, None);
    Ok(receiver)
}

const NO_RESULT: &str = "the call has ended without a result, as its instance has failed";

/// Calls a function for the host, and runs the event loop until it has given its result.
pub fn call_and_wait<R: Send + 'static>(
    mut store: AnyStore<'_>,
    func: &Arc<Lifted>,
    lower: impl FnOnce(&mut Cx<'_>, Place) -> Result<()>,
    lift: fn(&mut Cx<'_>, &Ty, Place) -> Result<R>,
) -> Result<R> {
    let instance = func.options.instance;
    ensure!(state(&mut store).may_enter(instance, None), Trap::CannotEnterComponent);
    let is_admitted =
        |mut store: AnyStore<'_>| state(&mut store).obstacle(instance, func.admission()).is_none().then_some(());
    internals::run_until(store.as_context_mut(), is_admitted)?;
    let mut receiver = start_for_host(&mut store, func, lower, lift)?;
    internals::run_until(store, |_| receiver.try_recv().transpose())?.context(NO_RESULT)
}

/// Calls a function for one of the futures that an event loop is polling.
pub async fn call_concurrently<T, D: HasData + ?Sized, R: Send + 'static>(
    accessor: &Accessor<T, D>,
    func: &Arc<Lifted>,
    lower: impl FnOnce(&mut Cx<'_>, Place) -> Result<()>,
    lift: fn(&mut Cx<'_>, &Ty, Place) -> Result<R>,
) -> Result<R> {
    let (instance, mut lower) = (func.options.instance, Some(lower));
    let start = poll_fn(|context| {
        accessor.with(|mut access| {
            let store = &mut internals::erase(access.as_context_mut());
            let all = state(store);
            match all.obstacle(instance, func.admission()).filter(|_| all.may_enter(instance, None)) {
                Some(source) => all.park(source, Waiter::Host(context.waker().clone())),
                None => {
                    return Poll::Ready(start_for_host(store, func, lower.take().expect("it ends only once"), lift));
                }
            }
            Poll::Pending
        })
    });
    start.await?.await.context(NO_RESULT)
}

/// The first thread of a task, once it has its arguments.
fn run(store: &mut AnyStore<'_>, func: &Lifted, task: TaskId, mut cells: Cells) -> Result<()> {
    call_core(store, &func.callee, &mut cells)?;
    if !func.options.is_async {
        resolve(store, task, &func.ty.results, Side { options: &func.options, cells: &mut cells }, MOST_FLAT_RESULTS)?;
        func.finish(store, &mut cells)?;
    }
    while let Some(callback) = &func.callback {
        let all = state(store);
        let (code, index, thread) = (cells[0].u32() & 0xf, cells[0].u32() >> 4, all.current.thread);
        let set = match code {
            0 => break,
            1 => None,
            2 => Some(all.set(func.options.instance, index)?),
            _ => bail!(violation(format_args!("unsupported callback code {code}"))),
        };
        all.set_exclusive(func, None);
        let Event { code, handle, payload } = match set {
            Some(set) => wait_in_set(store, set, Until::Callback(Some(set)), true)?,
            None => Event::none(threads::wait(store, Until::Callback(None), true)?),
        };
        state(store).set_exclusive(func, thread);
        cells[..3].copy_from_slice(&[code as u32, handle, payload].map(RawVal::from));
        call_core(store, callback, &mut cells)?;
    }
    state(store).set_exclusive(func, None);
    Ok(())
}

/// The built-in `task.return`.
pub fn task_return(store: &mut AnyStore<'_>, results: &Ty, options: &Options, cells: &mut [RawVal]) -> Result<()> {
    let all = state(store);
    let (task, func) = (all.current.task, all.call(all.current.task).map(|call| call.func.clone()));
    let base = |options: &Options| options.memory.map(|memory| memory.data_ptr(store.as_context()));
    let fits = func.is_some_and(|func| {
        let own = &func.options;
        own.is_async
            && own.encoding == options.encoding
            && base(options).is_none_or(|it| base(own).is_none_or(|own| own == it))
            && results.same(&options.resources, &func.ty.results, &own.resources)
    });
    ensure!(fits, violation("invalid `task.return` signature and/or options for current task"));
    resolve(store, task, results, Side { options, cells }, MOST_FLAT_PARAMS)
}

fn resolve(
    store: &mut AnyStore<'_>,
    task: TaskId,
    results: &Ty,
    Side { options, cells }: Side<'_>,
    most_flat: usize,
) -> Result<()> {
    match state(store).take_caller(task)? {
        Caller::Guest(subtask) => {
            let from = Side { options, cells };
            with_caller(store, subtask, |store, call, options, cells, ledger| {
                Transfer::new(store, from, Side { options, cells }, ledger).results(call, most_flat)
            })?;
            state(store).advance(subtask, Status::Returned);
            Ok(())
        }
        Caller::Host(mut ledger, deliver) => {
            let cx = &mut Cx { store: store.as_context_mut(), options, cells, ledger: &mut ledger };
            let outcome = cx.find_if_spilled(results, most_flat, 0).and_then(|place| deliver(cx, results, place));
            ledger.settle(store);
            outcome
        }
    }
}

/// Runs a thread of the task that is willing to hear of it, or else leaves word for the next that is.
pub fn request_cancellation(store: &mut AnyStore<'_>, task: TaskId, caller: InstanceIndex) -> Result<()> {
    let all = state(store);
    let Some(Task { instance, call: Some(call), threads, .. }) = all.tasks.get(task) else { return Ok(()) };
    let (instance, exclusive) = (*instance, all.instances[*instance].exclusive);
    let may_run =
        |thread| call.stage == Stage::Initial || !call.excludes(thread) || exclusive.is_none_or(|it| it == thread);
    let willing =
        threads.iter().copied().find(|&thread| all.concurrency.threads[thread].is_cancellable && may_run(thread));
    let willing = willing.filter(|_| all.enter(instance, Some(caller)).is_ok());
    let stage = if willing.is_some() { Stage::CancellationDelivered } else { Stage::CancellationPending };
    all.call(task).into_iter().for_each(|call| call.stage = stage);
    if let Some(thread) = willing {
        threads::resume(store, thread, true)?;
        state(store).leave(instance, Some(caller));
    }
    Ok(())
}
