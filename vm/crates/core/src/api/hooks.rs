//! The embedder's callbacks: around each call between host and guest, and at an epoch deadline.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use anyhow::Result;
use mimeo_runtime::{PollReason, Trap};

use super::raw::AnyStore;
use super::store::Core;
use super::{AsContextMut, Store, StoreContextMut};

/// The border that a [call hook](Store::call_hook) is told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallHook {
    /// The host is about to call a guest.
    CallingWasm,
    /// That call has returned or failed.
    ReturningFromWasm,
    /// A host function is about to run.
    CallingHost,
    /// It has returned or failed.
    ReturningFromHost,
}

impl CallHook {
    /// Whether host code runs next.
    pub fn entering_host(&self) -> bool {
        matches!(self, Self::ReturningFromWasm | Self::CallingHost)
    }

    /// Whether guest code runs next.
    pub fn exiting_host(&self) -> bool {
        !self.entering_host()
    }
}

/// What an [epoch callback](Store::epoch_deadline_callback) decides. Each number is the ticks to the next deadline.
#[non_exhaustive]
pub enum UpdateDeadline {
    /// Stop the guest with [`Trap::Interrupt`].
    Interrupt,
    /// Go on.
    Continue(u64),
    /// Yield to the executor first. A synchronous call just goes on.
    #[cfg(feature = "async")]
    Yield(u64),
    /// The same by awaiting this future, such as the executor's own way to yield.
    #[cfg(feature = "async")]
    YieldCustom(u64, std::pin::Pin<Box<dyn Future<Output = ()> + Send>>),
}

type CallCallback = Box<dyn FnMut(AnyStore<'_>, CallHook) -> Result<()> + Send + Sync>;
type EpochCallback = Box<dyn FnMut(AnyStore<'_>) -> Result<UpdateDeadline> + Send + Sync>;

#[derive(Default)]
pub(super) struct Hooks {
    call: Option<CallCallback>,
    epoch: Option<EpochCallback>,
}

/// Whether the Rust frames of a host function may be suspended, and so move to another thread.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Frames {
    /// They may hold anything, as the embedder's synchronous code does.
    Pinned,
    /// All that they hold is `Send`.
    Movable,
}

/// [`Frames`] that are known when a host function's handler is compiled.
pub(super) trait KnownFrames: 'static {
    const FRAMES: Frames;
}

pub(super) struct PinnedFrames;

impl KnownFrames for PinnedFrames {
    const FRAMES: Frames = Frames::Pinned;
}

#[cfg(feature = "async")]
pub(super) struct MovableFrames;

#[cfg(feature = "async")]
impl KnownFrames for MovableFrames {
    const FRAMES: Frames = Frames::Movable;
}

impl<T> Store<T> {
    /// Has `hook` called whenever control passes between host and guest. An error from it fails the call.
    pub fn call_hook(
        &mut self,
        mut hook: impl FnMut(StoreContextMut<'_, T>, CallHook) -> Result<()> + Send + Sync + 'static,
    ) {
        self.set_call_hook(move |store, border| pinned(store, |store| hook(store, border)));
    }

    pub(super) fn set_call_hook(
        &mut self,
        mut hook: impl FnMut(StoreContextMut<'_, T>, CallHook) -> Result<()> + Send + Sync + 'static,
    ) {
        // SAFETY: The hook is given only the store that holds it.
        let hook: CallCallback = Box::new(move |store, border| hook(unsafe { store.cast() }, border));
        self.as_context_mut().core().state_mut().hooks.call = Some(hook);
    }
}

pub(super) fn set_epoch_callback<T>(
    store: StoreContextMut<'_, T>,
    mut callback: impl FnMut(StoreContextMut<'_, T>) -> Result<UpdateDeadline> + Send + Sync + 'static,
) {
    // SAFETY: The callback is given only the store that holds it.
    store.core().set_epoch_callback(Some(Box::new(move |store| pinned(unsafe { store.cast() }, &mut callback))));
}

/// Runs a callback of the embedder's, and releases its roots.
fn pinned<T, R>(mut store: StoreContextMut<'_, T>, work: impl FnOnce(StoreContextMut<'_, T>) -> R) -> R {
    let core = store.as_context_mut().core();
    let (scope, outer) = (core.open_scope(), core.enter_frames(Frames::Pinned));
    let result = work(store.as_context_mut());
    let core = store.core();
    core.leave_frames(outer);
    core.close_scope(scope);
    result
}

/// Runs a host function. Its arguments must be rooted, as a hook may collect.
#[inline(always)]
pub(super) fn call_host<T, R>(
    mut store: StoreContextMut<'_, T>,
    frames: Frames,
    work: impl FnOnce(StoreContextMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let core = store.as_context_mut().core();
    let outer = if core.has_detours(frames) { Some(core.before_host_function(frames)?) } else { None };
    let result = work(store.as_context_mut());
    if let Some(outer) = outer {
        store.core().after_host_function(outer)?;
    }
    result
}

impl Core {
    /// Makes a call from the host. `work` must take and give only rooted references, as a hook may collect.
    #[inline(always)]
    pub(super) fn call_guest<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let is_hooked = self.state().hooks.call.is_some();
        if is_hooked {
            self.cross(CallHook::CallingWasm)?;
        }
        let result = work(self);
        if is_hooked {
            self.cross(CallHook::ReturningFromWasm)?;
        }
        result
    }

    /// Whether a hook or a fiber has to be told of a host function. Movable frames change nothing for a fiber.
    #[inline(always)]
    pub(super) fn has_detours(&self, frames: Frames) -> bool {
        self.state().hooks.call.is_some() || self.is_on_fiber() && frames == Frames::Pinned
    }

    #[cold]
    fn before_host_function(&mut self, frames: Frames) -> Result<Frames> {
        if self.state().hooks.call.is_some() {
            self.cross(CallHook::CallingHost)?;
        }
        Ok(self.enter_frames(frames))
    }

    #[cold]
    fn after_host_function(&mut self, outer: Frames) -> Result<()> {
        self.leave_frames(outer);
        if self.state().hooks.call.is_some() { self.cross(CallHook::ReturningFromHost) } else { Ok(()) }
    }

    #[cold]
    fn cross(&mut self, border: CallHook) -> Result<()> {
        self.lend(|hooks| &mut hooks.call, |hook, store| hook(store, border)).unwrap_or(Ok(()))
    }

    pub(super) fn set_epoch_callback(&mut self, callback: Option<EpochCallback>) {
        self.poll_at_epoch_deadline(callback.is_some());
        self.state_mut().hooks.epoch = callback;
    }

    pub(super) fn serve_poll(&mut self, reason: PollReason) -> Result<()> {
        if let PollReason::Refuelled = reason {
            return self.yield_now();
        }
        if !self.settings.suspendable {
            return self.serve_epoch_deadline();
        }
        if self.is_at_epoch_deadline() {
            self.serve_epoch_deadline()?;
        }
        self.suspend_at_poll()
    }

    fn serve_epoch_deadline(&mut self) -> Result<()> {
        // A guest that the callback itself calls finds it gone, and is stopped.
        let update = self.lend(|hooks| &mut hooks.epoch, |callback, store| callback(store));
        let ticks = match update.unwrap_or(Ok(UpdateDeadline::Interrupt))? {
            UpdateDeadline::Interrupt => return Err(Trap::Interrupt.into()),
            UpdateDeadline::Continue(ticks) => ticks,
            #[cfg(feature = "async")]
            UpdateDeadline::Yield(ticks) => self.yield_now().map(|()| ticks)?,
            #[cfg(feature = "async")]
            UpdateDeadline::YieldCustom(ticks, future) => self.yield_by(future).map(|()| ticks)?,
        };
        self.set_epoch_deadline(ticks);
        Ok(())
    }

    /// Takes a callback out of the store while it runs. It goes back, even after a panic, unless it has been replaced.
    fn lend<C, R>(
        &mut self,
        place: fn(&mut Hooks) -> &mut Option<C>,
        run: impl FnOnce(&mut C, AnyStore<'_>) -> R,
    ) -> Option<R> {
        let mut callback = place(&mut self.state_mut().hooks).take()?;
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&mut callback, self.erased())));
        place(&mut self.state_mut().hooks).get_or_insert(callback);
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// Without fibers nothing is ever suspended.
#[cfg(not(feature = "async"))]
impl Core {
    #[inline]
    fn is_on_fiber(&self) -> bool {
        false
    }

    fn enter_frames(&self, _: Frames) -> Frames {
        Frames::Pinned
    }

    fn leave_frames(&self, _: Frames) {}

    fn yield_now(&self) -> Result<()> {
        Ok(())
    }
}
