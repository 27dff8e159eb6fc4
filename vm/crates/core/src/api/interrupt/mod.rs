//! Stops a store's guests: at a timeout, at an epoch, or at another thread's request.

mod epochs;
mod schedule;
mod suspend;
mod timer;
mod watchers;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use anyhow::Result;
use mimeo_runtime::Interrupter;
use mimeo_sys::ForkSafeMutex;

pub(super) use self::epochs::Epochs;
use self::schedule::Unsignalled;
pub use self::suspend::SuspendHandle;
use self::watchers::Watchers;
use super::store::Core;
use super::{AsContext, Engine, StoreContextMut};

/// Why a store is stopped. Each stands until it is withdrawn, whatever happens to the others.
#[derive(Clone, Copy)]
enum Reason {
    Request,
    Timeout,
    Epoch,
    /// It only ever requests a poll.
    Suspension,
    /// A suspended call is being unwound.
    #[cfg(feature = "async")]
    Cancellation,
}

/// Holds a store stopped while there is any reason to.
struct StopState {
    interrupter: Interrupter,
    reasons: ForkSafeMutex<Reasons>,
    watchers: Watchers,
    /// Present while [`Reason::Suspension`] stands. It is locked before the reasons.
    request_to_suspend: ForkSafeMutex<Option<suspend::OnRefusal>>,
}

#[derive(Clone, Copy, Default)]
struct Reasons {
    /// A bit for each [`Reason`].
    standing: u8,
    /// Those that only request a poll.
    polled: u8,
}

impl Reason {
    fn bit(self) -> u8 {
        1 << self as u8
    }
}

impl Reasons {
    fn stop_the_store(self) -> bool {
        self.standing & !self.polled != 0
    }
}

impl StopState {
    /// Keeps guest code from starting or resuming. Code that is running goes on until it is signalled.
    fn request(&self, reason: Reason) {
        self.change(|reasons| reasons.standing |= reason.bit());
    }

    fn withdraw(&self, reason: Reason) {
        self.change(|reasons| reasons.standing &= !reason.bit());
    }

    fn is_polled_for(&self, reason: Reason) -> bool {
        let reasons = self.reasons.lock();
        reasons.standing & reasons.polled & reason.bit() != 0
    }

    /// Gives the reasons as they were.
    fn change(&self, edit: impl FnOnce(&mut Reasons)) -> Reasons {
        let mut reasons = self.reasons.lock();
        let before = *reasons;
        edit(&mut reasons);
        self.interrupter.request_poll(reasons.standing & reasons.polled != 0);
        if reasons.stop_the_store() {
            self.interrupter.request();
            drop(reasons);
            self.watchers.wake();
        } else if before.stop_the_store() {
            self.interrupter.withdraw();
        }
        before
    }
}

/// Stops a store's guests from any thread. Get one from [`Store::interrupt_handle`](crate::Store::interrupt_handle).
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let module = Module::new(store.engine(), r#"(func (export "spin") (loop br 0))"#)?;
/// let spin = Instance::new(&mut store, &module, &[])?.get_typed_func::<(), ()>(&mut store, "spin")?;
/// let handle = store.interrupt_handle();
/// std::thread::spawn(move || handle.interrupt());
/// assert_eq!(spin.call(&mut store, ()).unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct InterruptHandle(Arc<StopState>);

impl InterruptHandle {
    /// Makes the call in progress, and every later one until [`InterruptHandle::reset`], trap with
    /// [`Trap::Interrupt`](crate::Trap::Interrupt).
    ///
    /// It does not wait for a host function to return, and ends one that awaits a future. A signal handler may not call it.
    pub fn interrupt(&self) {
        self.0.request(Reason::Request);
        Unsignalled(vec![self.0.clone()]).deliver();
    }

    /// Withdraws the request, so that the store can run again.
    pub fn reset(&self) {
        self.0.withdraw(Reason::Request);
    }
}

impl fmt::Debug for InterruptHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InterruptHandle").finish_non_exhaustive()
    }
}

/// Tells a host function that blocks, or works for long, when its store has been stopped.
///
/// Get one from [`Caller::interruption`](crate::Caller::interruption).
#[derive(Clone)]
pub struct Interruption(Arc<StopState>);

impl Interruption {
    /// Checks whether the host function should give up.
    ///
    /// # Errors
    /// [`Trap::Interrupt`](crate::Trap::Interrupt), for the function to return.
    #[inline]
    pub fn check(&self) -> Result<()> {
        Ok(self.0.interrupter.check()?)
    }

    /// Waits until [`Interruption::check`] fails, and gives its error.
    ///
    /// The waker is called while deadlines are locked, so it must not set one.
    pub async fn stopped(&self) -> anyhow::Error {
        let place = self.0.watchers.join();
        let poll = |context: &mut Context<'_>| {
            place.set_waker(context.waker());
            self.check().err().map_or(Poll::Pending, Poll::Ready)
        };
        std::future::poll_fn(poll).await
    }
}

/// Ends an embedder's future at a timeout or a request, but not at an epoch, which the future may be about to put off.
#[cfg(feature = "async")]
pub(super) async fn unless_stopped<F: Future>(Interruption(stop): Interruption, future: F) -> Result<F::Output> {
    let (mut future, mut place) = (std::pin::pin!(future), None);
    let poll = |context: &mut Context<'_>| {
        if let Poll::Ready(output) = future.as_mut().poll(context) {
            return Poll::Ready(Ok(output));
        }
        place.get_or_insert_with(|| stop.watchers.join()).set_waker(context.waker());
        let is_stopped = stop.reasons.lock().standing & (Reason::Request.bit() | Reason::Timeout.bit()) != 0;
        if is_stopped { Poll::Ready(Err(crate::api::Trap::Interrupt.into())) } else { Poll::Pending }
    };
    std::future::poll_fn(poll).await
}

impl<T> StoreContextMut<'_, T> {
    /// As [`Caller::interruption`](crate::Caller::interruption), for the host functions of a component.
    #[inline]
    pub fn interruption(&self) -> Option<Interruption> {
        self.as_context().core().interruption()
    }
}

impl fmt::Debug for Interruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interruption").finish_non_exhaustive()
    }
}

/// When one store is to be stopped.
#[derive(Default)]
pub(super) struct Deadlines {
    /// Absent until something may stop the store.
    stop: OnceLock<Arc<StopState>>,
    time: Option<Instant>,
    epoch: Option<u64>,
    /// Whether the system is known to let a timeout stop the store.
    is_checked: bool,
}

impl Deadlines {
    #[inline]
    pub fn interruption(&self) -> Option<Interruption> {
        self.stop.get().cloned().map(Interruption)
    }

    /// Takes a store that is being dropped off the schedules.
    pub fn cancel(&mut self, engine: &Engine) {
        let Some(stop) = self.stop.get() else { return };
        if let Some(time) = self.time {
            timer::cancel(stop, time);
        }
        if self.epoch.is_some() {
            engine.epochs().reschedule(stop, self.epoch, |_| None);
        }
    }
}

impl Core {
    fn stop(&self) -> &Arc<StopState> {
        let new = || {
            let (reasons, watchers, request_to_suspend) = Default::default();
            Arc::new(StopState { interrupter: self.interrupter(), reasons, watchers, request_to_suspend })
        };
        self.state().deadlines.stop.get_or_init(new)
    }

    pub(super) fn interrupt_handle(&self) -> InterruptHandle {
        InterruptHandle(self.stop().clone())
    }

    #[inline]
    pub(super) fn interruption(&self) -> Option<Interruption> {
        self.state().deadlines.interruption()
    }

    pub(super) fn set_timeout(&mut self, timeout: Option<Duration>) -> Result<()> {
        self.survive_fork();
        let old = self.state().deadlines.time;
        // A time that the clock cannot express never comes.
        let new = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        if new.is_some() && !self.state().deadlines.is_checked {
            self.engine().executor().check_interruptible()?;
            self.state_mut().deadlines.is_checked = true;
        }
        match (old, new) {
            (_, Some(new)) => timer::reschedule(self.stop(), old, new, timeout == Some(Duration::ZERO))?,
            (Some(old), None) => timer::cancel(self.stop(), old),
            (None, None) => return Ok(()),
        }
        self.state_mut().deadlines.time = new;
        self.watch_for_fork();
        Ok(())
    }

    pub(super) fn set_epoch_deadline(&mut self, ticks: u64) {
        if self.engine().config().epochs {
            self.survive_fork();
            let old = self.state().deadlines.epoch;
            let new = self.engine().epochs().reschedule(self.stop(), old, |now| Some(now.saturating_add(ticks)));
            self.state_mut().deadlines.epoch = new;
            self.watch_for_fork();
        }
    }

    /// Says whether the epoch deadline requests a poll, or stops the store. Only code that polls can have the former.
    pub(super) fn poll_at_epoch_deadline(&mut self, polls: bool) {
        if self.settings.epoch_polls {
            let bit = Reason::Epoch.bit();
            self.stop().change(|reasons| reasons.polled = reasons.polled & !bit | if polls { bit } else { 0 });
        }
    }

    pub(super) fn is_at_epoch_deadline(&self) -> bool {
        self.stop().is_polled_for(Reason::Epoch)
    }

    /// Does `work`, in which any guest code traps at once. It must not panic.
    #[cfg(feature = "async")]
    pub(super) fn while_stopped<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let bit = Reason::Cancellation.bit();
        let before = self.stop().change(|reasons| reasons.standing |= bit);
        let result = work(self);
        if before.standing & bit == 0 {
            self.stop().withdraw(Reason::Cancellation);
        }
        result
    }

    /// Schedules the deadlines in the child of a `fork`.
    pub(super) fn schedule_again(&mut self) {
        let (stop, Deadlines { time, epoch, .. }) = (self.stop(), &self.state().deadlines);
        if let Some(time) = *time
            && timer::reschedule(stop, None, time, time <= Instant::now()).is_err()
        {
            // With nothing to keep the time, stopping early is safer than never stopping.
            stop.request(Reason::Timeout);
        }
        if epoch.is_some() {
            self.engine().epochs().reschedule(stop, None, |_| *epoch);
        }
    }
}
