//! A call that may wait, as the guest that has made it sees it.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use anyhow::{Result, ensure};
use mimeo_core::AsContextMut;
use mimeo_core::internals::{self, AnyStore, JobId, RawVal};

use super::threads::{self, Source, Until};
use super::waitables::{self, Kind, Waitable};
use super::{WaitableId, export};
use crate::abi::{Cx, Ledger, Options, Place};
use crate::call::{Cells, EMPTY_CELLS, Incoming, Lifted};
use crate::handles::wrong_type;
use crate::host_func::ConcurrentFunc;
use crate::state::{InstanceIndex, State, TaskId, state, violation};
use crate::ty::{FuncTy, Ty};

/// The arguments of all the host's futures in a store may take as much as those of so many calls may.
const FULL_CALLS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Status {
    Starting,
    Started,
    Returned,
    CancelledBeforeStart,
    CancelledBeforeReturn,
}

pub struct Subtask {
    status: Status,
    /// Absent while values pass through it, and once the guest has learnt how the call has ended.
    caller: Option<Box<Caller>>,
    work: Option<Work>,
    is_cancelled: bool,
}

#[derive(Clone, Copy)]
enum Work {
    Task(TaskId),
    Job(JobId),
}

pub struct Caller {
    pub ty: Arc<FuncTy>,
    pub options: Options,
    pub cells: Cells,
    pub ledger: Ledger,
    /// The bytes of the arguments that the host's future has been given.
    held: usize,
}

/// What a lowered function calls, if that may wait.
pub enum Callee {
    Guest(Arc<Lifted>),
    Host(Arc<ConcurrentFunc>),
}

/// Lowers the results of a host's future.
pub type Finish = Box<dyn FnOnce(&mut Cx<'_>, &Ty, Place) -> Result<()> + Send>;

impl Subtask {
    pub fn is_resolved(&self) -> bool {
        self.status >= Status::Returned
    }
}

impl State {
    fn subtask(&mut self, id: WaitableId) -> &mut Subtask {
        let Kind::Subtask(subtask) = &mut self.concurrency.waitables[id].kind else {
            unreachable!("its kind is known")
        };
        subtask
    }

    fn subtask_at(&mut self, instance: InstanceIndex, index: u32) -> Result<WaitableId> {
        let id = self.waitable(instance, index)?;
        ensure!(
            matches!(self.concurrency.waitables[id].kind, Kind::Subtask(_)),
            wrong_type(index, "subtask", "stream or future")
        );
        Ok(id)
    }

    /// It is an event once the guest has a handle.
    pub(super) fn advance(&mut self, id: WaitableId, status: Status) {
        self.subtask(id).status = status;
        if self.concurrency.waitables[id].handle == 0 { self.wake(Source::Waitable(id)) } else { self.raise(id) }
    }

    pub(super) fn advance_to_cancelled(&mut self, id: WaitableId) {
        let has_started = self.subtask(id).status != Status::Starting;
        self.advance(id, if has_started { Status::CancelledBeforeReturn } else { Status::CancelledBeforeStart });
    }

    /// Counts the arguments that have just been lifted for the host, with `fuel`, until the guest learns of the call's end.
    fn hold_arguments(&mut self, id: WaitableId, fuel: usize) -> Result<()> {
        let Some(caller) = &mut self.subtask(id).caller else { return Ok(()) };
        caller.held = fuel.saturating_sub(caller.ledger.budget);
        let (held, limit) = (caller.held, fuel.saturating_mul(FULL_CALLS));
        ensure!(
            self.concurrency.held_by_host + held <= limit,
            violation(format_args!("the arguments of the calls under way need more than the limit of {limit} bytes"))
        );
        self.concurrency.held_by_host += held;
        Ok(())
    }

    /// What the caller has lent comes back when it learns that the call is over.
    pub(super) fn deliver_status(&mut self, id: WaitableId) -> u32 {
        let subtask = self.subtask(id);
        let (status, is_resolved) = (subtask.status, subtask.is_resolved());
        if let Some(caller) = subtask.caller.take_if(|_| is_resolved) {
            self.concurrency.held_by_host -= caller.held;
            self.end_loans(caller.ledger.loans);
        }
        status as u32
    }

    pub(super) fn drop_subtask(&mut self, instance: InstanceIndex, index: u32) -> Result<()> {
        let id = self.subtask_at(instance, index)?;
        let subtask = self.subtask(id);
        ensure!(
            subtask.is_resolved() && subtask.caller.is_none(),
            violation("cannot drop a subtask which has not yet resolved")
        );
        self.remove_waitable(instance, id);
        Ok(())
    }
}

/// Lets values pass to or from the caller of a subtask that is not over.
pub fn with_caller<R>(
    store: &mut AnyStore<'_>,
    id: WaitableId,
    work: impl FnOnce(AnyStore<'_>, &Incoming<'_>, &Options, &mut Cells, &mut Ledger) -> Result<R>,
) -> Result<R> {
    let mut caller =
        state(store).subtask(id).caller.take().ok_or_else(|| violation("a subtask's values pass twice at once"))?;
    let Caller { ty, options, cells, ledger, .. } = &mut *caller;
    let outcome = work(store.as_context_mut(), &Incoming { ty, is_async: options.is_async }, options, cells, ledger);
    state(store).subtask(id).caller = Some(caller);
    outcome
}

/// Makes the call, and waits for its end unless the options say `async`.
pub fn call_subtask(
    mut store: AnyStore<'_>,
    callee: &Callee,
    ty: &Arc<FuncTy>,
    options: &Options,
    cells: &mut [RawVal],
) -> Result<()> {
    let (store, instance) = (&mut store, options.instance);
    if !options.is_async {
        state(store).check_may_block(instance)?;
    }
    let mut caller = Box::new(Caller {
        ty: ty.clone(),
        options: options.clone(),
        cells: EMPTY_CELLS,
        ledger: Ledger::new(store),
        held: 0,
    });
    caller.cells.iter_mut().zip(&*cells).for_each(|(kept, cell)| *kept = *cell);
    let subtask = Subtask { status: Status::Starting, caller: Some(caller), work: None, is_cancelled: false };
    let id = state(store).concurrency.waitables.insert(Waitable::new(Kind::Subtask(subtask)));
    let work = match callee {
        Callee::Guest(lifted) => Work::Task(export::start_for_guest(store, lifted, instance, id)?),
        Callee::Host(func) => Work::Job(start_job(store, func, id)?),
    };

    let subtask = state(store).subtask(id);
    subtask.work = Some(work);
    if !subtask.is_resolved() {
        if options.is_async {
            let status = subtask.status as u32;
            cells[0] = (state(store).publish(instance, id)? << 4 | status).into();
            return Ok(());
        }
        threads::wait(store, Until::Resolved(id), false)?;
    }
    let all = state(store);
    let result = all.subtask(id).caller.as_ref().map(|caller| caller.cells[0]);
    let status = all.deliver_status(id);
    cells
        .iter_mut()
        .zip(if options.is_async { Some(status.into()) } else { result })
        .for_each(|(cell, value)| *cell = value);
    all.remove_waitable(instance, id);
    Ok(())
}

fn start_job(store: &mut AnyStore<'_>, func: &ConcurrentFunc, id: WaitableId) -> Result<JobId> {
    let fuel = store.hostcall_fuel();
    let mut future = with_caller(store, id, |store, call, options, cells, ledger| {
        (func.start)(&mut Cx { store, options, cells, ledger }, call)
    })?;
    state(store).hold_arguments(id, fuel)?;
    state(store).advance(id, Status::Started);
    let job = internals::add_job(store.as_context_mut(), move |mut store: AnyStore<'_>, context: &mut Context<'_>| {
        let finish = ready!(internals::lend(store.as_context_mut(), || future.as_mut().poll(context)))?;
        with_caller(&mut store, id, |store, call, options, cells, ledger| {
            let cx = &mut Cx { store, options, cells, ledger };
            call.results(cx).and_then(|place| finish(cx, &call.ty.results, place))
        })?;
        state(&mut store).advance(id, Status::Returned);
        Poll::Ready(Ok(()))
    });
    internals::poll_job(store.as_context_mut(), job).map(|()| job)
}

pub fn cancel(store: &mut AnyStore<'_>, instance: InstanceIndex, index: u32, is_async: bool) -> Result<u32> {
    let all = state(store);
    let id = all.subtask_at(instance, index)?;
    if !is_async {
        all.concurrency.waitables[id].check_in_no_set()?;
    }
    let subtask = all.subtask(id);
    ensure!(subtask.caller.is_some(), violation("`subtask.cancel` called after terminal status delivered"));
    ensure!(!std::mem::replace(&mut subtask.is_cancelled, true), violation("`subtask.cancel` called twice"));
    if let Some(work) = subtask.work.filter(|_| !subtask.is_resolved()) {
        // The guest learns of no step before the last.
        all.take_event(id);
        match work {
            Work::Task(task) => export::request_cancellation(store, task, instance)?,
            Work::Job(job) => {
                internals::cancel_job(store.as_context_mut(), job);
                state(store).advance_to_cancelled(id);
            }
        }
    }
    waitables::outcome(store, id, is_async)
}
