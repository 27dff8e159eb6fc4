//! Calls that cannot wait: into a lifted function, and out through a lowered one.
#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;

use anyhow::{Error, Result};
use mimeo_core::internals::{AnyStore, RawFunc, RawVal};
use mimeo_core::{AsContextMut, ThrownException, Trap, WasmBacktrace};

use crate::abi::{
    Cx, Ledger, MOST_FLAT_ASYNC_PARAMS, MOST_FLAT_PARAMS, MOST_FLAT_RESULTS, Options, Place, Side, Transfer,
};
use crate::host_func::{HostDestructor, HostFunc};
use crate::state::{Current, InstanceIndex, Task, TaskId, state};
use crate::tasks::call_and_wait;
use crate::ty::{FuncTy, Ty};

/// The core values of a call, with room for the address of its results.
pub type Cells = [RawVal; MOST_FLAT_PARAMS + 1];
pub const EMPTY_CELLS: Cells = [RawVal::ZERO; _];

/// A core function as a component's function.
pub struct Lifted {
    pub ty: Arc<FuncTy>,
    pub callee: RawFunc,
    pub post_return: Option<RawFunc>,
    pub callback: Option<RawFunc>,
    pub options: Options,
}

/// Calls a core function. Every cell of this crate is made from a `u32` or a `u64`, as its type says.
#[inline]
pub fn call_core(store: &mut AnyStore<'_>, func: &RawFunc, cells: &mut [RawVal]) -> Result<()> {
    // SAFETY: As above.
    unsafe { func.call(store.as_context_mut(), cells) }.map_err(contain_exception)
}

/// Calls a core function that may not call out of its instance.
#[inline]
pub fn call_confined(
    store: &mut AnyStore<'_>,
    instance: InstanceIndex,
    func: &RawFunc,
    cells: &mut [RawVal],
) -> Result<()> {
    state(store).instances[instance].may_leave = false;
    call_core(store, func, cells)?;
    state(store).instances[instance].may_leave = true;
    Ok(())
}

#[cold]
pub fn contain_exception(error: Error) -> Error {
    let Some(thrown) = error.downcast_ref::<ThrownException>() else { return error };
    let trap = Error::msg(thrown.to_string()).context(Trap::UncaughtException);
    match error.downcast::<WasmBacktrace>() {
        Ok(backtrace) => trap.context(backtrace),
        Err(_) => trap,
    }
}

/// Runs `work` as a task of an instance. If it fails, the instance can never be entered again.
#[inline]
pub fn run_sync<R>(
    mut store: AnyStore<'_>,
    instance: InstanceIndex,
    caller: Option<InstanceIndex>,
    work: impl FnOnce(AnyStore<'_>, TaskId) -> Result<R>,
) -> Result<R> {
    let all = state(&mut store);
    all.enter(instance, caller)?;
    let task = all.tasks.insert(Task::new(instance));
    let outer = mem::replace(&mut all.current, Current { task, ..Current::default() });
    let outcome = work(store.as_context_mut(), task);
    let all = state(&mut store);
    match mem::replace(&mut all.current, outer).thread {
        Some(thread) => all.remove_thread(thread)?,
        None => drop(all.tasks.remove(task)),
    }
    outcome.inspect(|_| all.leave(instance, caller))
}

impl Lifted {
    /// Calls it for the host, which gives the arguments and takes the results through the closures.
    #[inline(always)]
    pub fn call<R: Send + 'static>(
        self: &Arc<Self>,
        mut store: AnyStore<'_>,
        lower: impl FnOnce(&mut Cx<'_>, Place) -> Result<()>,
        lift: fn(&mut Cx<'_>, &Ty, Place) -> Result<R>,
    ) -> Result<R> {
        if self.ty.is_async {
            return call_and_wait(store, self, lower, lift);
        }
        let (mut ledger, mut cells) = (Ledger::new(&store), EMPTY_CELLS);
        let outcome = run_sync(store.as_context_mut(), self.options.instance, None, |store, task| {
            ledger.borrower = Some(task);
            let cx = &mut Cx { store, options: &self.options, cells: &mut cells, ledger: &mut ledger };
            let place = cx.allocate_if_spilled(&self.ty.params)?;
            lower(cx, place)?;
            self.run(&mut cx.store, task, cx.cells)?;
            let place = cx.find_if_spilled(&self.ty.results, MOST_FLAT_RESULTS, 0)?;
            let results = lift(cx, &self.ty.results, place)?;
            self.finish(&mut cx.store, cx.cells).map(|()| results)
        });
        ledger.settle(&mut store);
        outcome
    }

    /// Calls it for another instance, whose arguments and results are in `cells`.
    pub fn call_from_guest(
        &self,
        mut store: AnyStore<'_>,
        call: &Incoming<'_>,
        options: &Options,
        cells: &mut [RawVal],
    ) -> Result<()> {
        let (mut ledger, mut own_cells) = (Ledger::new(&store), EMPTY_CELLS);
        let outcome = run_sync(store.as_context_mut(), self.options.instance, Some(options.instance), |store, task| {
            ledger.borrower = Some(task);
            let (from, to) = (Side { options, cells }, Side { options: &self.options, cells: &mut own_cells });
            let mut transfer = Transfer::new(store, from, to, &mut ledger);
            transfer.arguments(call)?;
            self.run(&mut transfer.store, task, transfer.to.cells)?;
            let mut transfer = transfer.reversed();
            transfer.results(call, MOST_FLAT_RESULTS)?;
            self.finish(&mut transfer.store, transfer.from.cells)
        });
        ledger.settle(&mut store);
        outcome
    }

    #[inline]
    fn run(&self, store: &mut AnyStore<'_>, task: TaskId, cells: &mut [RawVal]) -> Result<()> {
        call_core(store, &self.callee, cells)?;
        state(store).check_no_borrows(task)
    }

    /// `cells` still holds the core results.
    #[inline]
    pub fn finish(&self, store: &mut AnyStore<'_>, cells: &mut [RawVal]) -> Result<()> {
        self.post_return.as_ref().map_or(Ok(()), |func| call_confined(store, self.options.instance, func, cells))
    }
}

/// A call of a lowered function, as the caller has laid it out.
pub struct Incoming<'a> {
    pub ty: &'a Arc<FuncTy>,
    pub is_async: bool,
}

impl Incoming<'_> {
    #[inline]
    fn most_flat_params(&self) -> usize {
        if self.is_async { MOST_FLAT_ASYNC_PARAMS } else { MOST_FLAT_PARAMS }
    }

    #[inline]
    pub fn params(&self, cx: &mut Cx<'_>) -> Result<Place> {
        cx.find_if_spilled(&self.ty.params, self.most_flat_params(), 0)
    }

    /// The address of spilled results follows the arguments.
    #[inline]
    pub fn results(&self, cx: &mut Cx<'_>) -> Result<Place> {
        let arguments = if self.ty.params.flat > self.most_flat_params() { 1 } else { self.ty.params.flat };
        cx.find_if_spilled(&self.ty.results, if self.is_async { 0 } else { MOST_FLAT_RESULTS }, arguments)
    }
}

impl HostFunc {
    #[inline]
    pub fn call(
        &self,
        mut store: AnyStore<'_>,
        call: &Incoming<'_>,
        options: &Options,
        cells: &mut [RawVal],
    ) -> Result<()> {
        let mut ledger = Ledger::new(&store);
        let outcome = (self.body)(&mut Cx { store: store.as_context_mut(), options, cells, ledger: &mut ledger }, call);
        ledger.settle(&mut store);
        outcome
    }
}

pub enum Destructor {
    None,
    Host(HostDestructor),
    Guest(InstanceIndex, RawFunc),
}

impl Destructor {
    /// `caller` is absent for the host.
    pub fn run(&self, store: AnyStore<'_>, caller: Option<InstanceIndex>, rep: u32) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::Host(destructor) => (destructor.0)(store, rep),
            Self::Guest(instance, func) => {
                run_sync(store, *instance, caller, |mut store, _| call_core(&mut store, func, &mut [rep.into()]))
            }
        }
    }
}
