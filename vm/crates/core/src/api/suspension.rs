//! Takes a running call off the stack at the host's request, and goes on with it later.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use mimeo_runtime::suspension::{HostCall, Suspended};
use mimeo_runtime::{Cause, HostFunc, InstanceId, RawVal, Ref};
use smallvec::SmallVec;

use super::hooks::PinnedFrames;
use super::raw::AnyStore;
use super::store::{Core, HostFunction};
use super::{AsContext, AsContextMut, Store, SuspendHandle, Val};

/// The error with which a host function that has done nothing yet has its caller suspended.
///
/// The function is called again, with the same arguments, when the call is resumed. If the call cannot be suspended, a
/// [request](SuspendHandle::suspend) that stands is told why and the function is called again at once; without one the
/// call fails.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a host function has asked to suspend a call that is not suspendable")]
pub struct SuspendBeforeCall;

const NOT_SUSPENDABLE: &str = "the engine must be made with `Config::suspendable`";

impl<T> Store<T> {
    /// A handle with which any thread can suspend this store's running call.
    ///
    /// # Errors
    /// Unless [`Config::suspendable`](crate::Config::suspendable) is on.
    pub fn suspend_handle(&self) -> Result<SuspendHandle> {
        let core = self.as_context().core();
        ensure!(core.settings.suspendable, "to suspend a call, {NOT_SUSPENDABLE}");
        Ok(core.suspend_handle())
    }

    /// Whether it holds a call that has been [`Suspended`], here or before a [`Snapshot`](crate::Snapshot) was taken.
    ///
    /// Other calls can be made meanwhile. If one of those is suspended too, it takes the place of the first.
    pub fn has_suspended_call(&self) -> bool {
        self.as_context().core().suspension.call.is_some()
    }

    /// Goes on with the suspended call, and gives its results.
    ///
    /// # Errors
    /// If there is none or the engine is not [suspendable](crate::Config::suspendable), and as for
    /// [`Func::call`](crate::Func::call). It may be [`Suspended`] again.
    pub fn resume(&mut self) -> Result<Vec<Val>> {
        self.as_context_mut().core().call_guest(Core::resume)
    }

    /// Like [`Store::resume`], but it can wait as [`Func::call_async`](crate::Func::call_async) does.
    #[cfg(feature = "async")]
    pub async fn resume_async(&mut self) -> Result<Vec<Val>> {
        super::fiber::on_fiber(self.as_context_mut(), |store| store.core().call_guest(Core::resume)).await?
    }
}

impl Core {
    fn resume(&mut self) -> Result<Vec<Val>> {
        let call = self.suspension.call.as_ref().context("the store has no suspended call")?;
        ensure!(self.settings.suspendable, "to resume a call, {NOT_SUSPENDABLE}");
        let ty = self.func_type(call.function(self)).clone();
        let signature = ty.signature();
        let mut cells = vec![RawVal::ZERO; signature.params.len().max(signature.results.len())];
        // SAFETY: The executor is the store's own.
        let outcome = self.with_executor(|executor, store| unsafe { executor.resume(store, &mut cells) });
        outcome.map_err(|failure| self.failed(failure))?;
        Ok(signature.results.iter().zip(cells).map(|(&ty, cell)| Val::lift(self, cell, ty)).collect())
    }

    fn try_to_suspend(&mut self, host_call: Option<HostCall>) -> Result<Result<(), Suspended>> {
        let has_components = self.state().extension.is_some();
        let attempt = |core: &mut Self| {
            ensure!(!has_components, "the store holds a component");
            core.begin_suspension(host_call)
        };
        attempt(self).context("cannot suspend the call")
    }

    /// Serves the request that stands at a poll, if one does.
    pub(super) fn suspend_at_poll(&mut self) -> Result<()> {
        let Some(on_refusal) = self.take_request_to_suspend() else { return Ok(()) };
        match self.try_to_suspend(None) {
            Ok(outcome) => outcome?,
            Err(refusal) => on_refusal(refusal),
        }
        Ok(())
    }

    /// Adds a host function that may answer with [`SuspendBeforeCall`]. Only a suspendable store pays for that.
    #[cold]
    pub(super) fn add_repeatable(&mut self, func: Arc<HostFunc>) -> Ref {
        let own = self.next_host_func();
        let repeatable =
            HostFunction::new::<(), PinnedFrames, _>(func.ty.clone(), move |store: AnyStore<'_>, caller, cells| {
                let core = store.core();
                match caller.filter(|_| !std::mem::take(&mut core.suspension.is_starting)) {
                    Some(caller) => core.call_repeatably(&func, own, caller, cells),
                    None => core.call_counted(&func, caller, cells),
                }
            });
        self.new_host_func(repeatable.into_raw())
    }

    fn call_counted(
        &mut self,
        func: &HostFunc,
        caller: Option<InstanceId>,
        cells: &mut [RawVal],
    ) -> Result<(), Box<Cause>> {
        self.suspension.host_functions += 1;
        let outcome = catch_unwind(AssertUnwindSafe(|| (func.callback)(self, caller, cells)));
        self.suspension.host_functions -= 1;
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn call_repeatably(
        &mut self,
        func: &HostFunc,
        callee: Ref,
        caller: InstanceId,
        cells: &mut [RawVal],
    ) -> Result<(), Box<Cause>> {
        let params = &func.ty.signature().params;
        let mut arguments = SmallVec::<[RawVal; 10]>::from_slice(&cells[..params.len()]);
        let managed = (0..params.len()).filter(|&index| params[index].is_managed());
        let roots: Vec<_> = managed.map(|index| (index, self.heap.roots.own(cells[index].reference()))).collect();
        loop {
            match self.call_counted(func, Some(caller), cells) {
                Err(cause) if matches!(&*cause, Cause::Error(error) if error.is::<SuspendBeforeCall>()) => {}
                outcome => return outcome,
            }
            roots.iter().for_each(|(index, root)| arguments[*index] = root.load(Relaxed).into());
            let request = self.take_request_to_suspend();
            let call = HostCall { callee, ty: func.ty.clone(), caller, arguments: arguments.to_vec() };
            match (self.try_to_suspend(Some(call)), request) {
                (Ok(outcome), _) => return Ok(outcome.map_err(anyhow::Error::new)?),
                (Err(refusal), Some(on_refusal)) => on_refusal(refusal),
                (Err(refusal), None) => return Err(refusal.into()),
            }
            cells[..params.len()].copy_from_slice(&arguments);
        }
    }
}
