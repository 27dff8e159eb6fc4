//! Carries a request to suspend a call to the thread that runs it.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use anyhow::Error;

use super::{Interruption, Reason, StopState};
use crate::api::store::Core;

pub(in crate::api) type OnRefusal = Box<dyn FnOnce(Error) + Send>;

/// Suspends a store's running call from any thread. Get one from [`Store::suspend_handle`](crate::Store::suspend_handle).
///
/// ```
/// # use mimeo::*;
/// let engine = Engine::new(Config::new().suspendable(true))?;
/// let module = Module::new(&engine, r#"(func (export "count") (param i32) (result i32)
///     (loop (br_if 0 (i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 1000))))
///     (local.get 0))"#)?;
/// let mut store = Store::new(&engine, ());
/// let count = Instance::new(&mut store, &module, &[])?.get_typed_func::<i32, i32>(&mut store, "count")?;
/// store.suspend_handle()?.suspend(|refusal| eprintln!("{refusal:#}"));
/// assert!(count.call(&mut store, 0).unwrap_err().is::<Suspended>());
/// assert_eq!(store.resume()?[0].unwrap_i32(), 1000);
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct SuspendHandle(Arc<StopState>);

impl SuspendHandle {
    /// Makes the call in progress, or else the next one, end with [`Suspended`](crate::Suspended) at a loop or a
    /// function's entry, or where a host function would [wait](Interruption::suspension_requested).
    ///
    /// If it cannot be suspended there, `on_refusal` is told why on the guest's thread, and the guest runs on. Either
    /// uses up the request, and a later request replaces it. A signal handler may not call this.
    pub fn suspend(&self, on_refusal: impl FnOnce(Error) + Send + 'static) {
        let mut request = self.0.request_to_suspend.lock();
        let replaced = request.replace(Box::new(on_refusal));
        self.0.change(|reasons| {
            reasons.polled |= Reason::Suspension.bit();
            reasons.standing |= Reason::Suspension.bit();
        });
        drop((request, replaced));
        self.0.watchers.wake();
    }
}

impl fmt::Debug for SuspendHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SuspendHandle").finish_non_exhaustive()
    }
}

impl Interruption {
    /// Waits until the host has asked to [suspend](SuspendHandle::suspend) the call.
    ///
    /// A host function that has done nothing yet can then return [`SuspendBeforeCall`](crate::SuspendBeforeCall).
    pub async fn suspension_requested(&self) {
        let place = self.0.watchers.join();
        let poll = |context: &mut Context<'_>| {
            place.set_waker(context.waker());
            if self.0.is_polled_for(Reason::Suspension) { Poll::Ready(()) } else { Poll::Pending }
        };
        std::future::poll_fn(poll).await
    }
}

impl Core {
    pub(in crate::api) fn suspend_handle(&self) -> SuspendHandle {
        SuspendHandle(self.stop().clone())
    }

    pub(in crate::api) fn take_request_to_suspend(&self) -> Option<OnRefusal> {
        let mut request = self.stop().request_to_suspend.lock();
        request.take().inspect(|_| self.stop().withdraw(Reason::Suspension))
    }
}
