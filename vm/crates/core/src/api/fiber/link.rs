//! A fiber as the code on it sees it: the way back to whoever has resumed it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::ptr::NonNull;
use std::task::{Context, Poll};

use anyhow::{Error, Result, ensure};
use corosensei::Yielder;

use super::CANNOT_WAIT;
use crate::api::hooks::Frames;

/// What a fiber is resumed with.
#[derive(Clone, Copy)]
pub(super) struct Wake {
    /// That of the future which is being polled, if any is. It lasts until the fiber next pauses.
    pub context: Option<NonNull<Context<'static>>>,
    pub is_cancelled: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Pause {
    Waiting,
    Suspended,
}

/// Lies in a fiber's first frame.
pub(super) struct Base<'a> {
    pub yielder: &'a Yielder<Wake, Pause>,
    pub wake: Cell<Wake>,
    /// Pinned if any of the fiber's frames are.
    pub frames: Cell<Frames>,
    pub is_task: bool,
}

/// Leads to a [`Base`]. A store holds one only while that fiber runs, and no copy outlives the frame that has taken it.
#[derive(Clone, Copy)]
pub(super) struct Link(NonNull<Base<'static>>);

// SAFETY: It is used only by code on its fiber, which has the store borrowed mutably or has lent it to a limiter.
unsafe impl Send for Link {}
// SAFETY: As above.
unsafe impl Sync for Link {}

const CANCELLED: &str = "the call has been cancelled";

impl Link {
    /// # Safety
    /// The type's invariant must be kept.
    pub unsafe fn new(base: &Base<'_>) -> Self {
        Self(NonNull::from(base).cast())
    }

    #[inline]
    fn base(&self) -> &Base<'_> {
        // SAFETY: The type's invariant.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn enter_frames(self, frames: Frames) -> Frames {
        let known = &self.base().frames;
        if frames == Frames::Pinned { known.replace(frames) } else { known.get() }
    }

    #[inline]
    pub fn leave_frames(self, outer: Frames) {
        self.base().frames.set(outer);
    }

    #[inline]
    pub fn can_wait(self) -> bool {
        self.base().frames.get() == Frames::Movable && self.base().wake.get().context.is_some()
    }

    pub fn can_suspend(self) -> bool {
        self.base().frames.get() == Frames::Movable && self.base().is_task
    }

    /// Makes the fiber wait until the future is ready. That may be dropped in another thread, and by code that has
    /// cached the address of a thread-local, so what it drops at its end must be behind an `async` block or a `dyn`.
    #[inline(always)]
    pub fn block_on<F: Future>(self, future: F) -> Result<F::Output> {
        if self.base().wake.get().is_cancelled || !self.can_wait() {
            return Err(self.refusal_to_wait());
        }
        let mut future = pin!(future);
        loop {
            match self.poll(future.as_mut()) {
                Poll::Ready(output) => return Ok(output),
                Poll::Pending => self.pause(Pause::Waiting)?,
            }
        }
    }

    #[cold]
    fn refusal_to_wait(self) -> Error {
        Error::msg(if self.base().wake.get().is_cancelled { CANCELLED } else { CANNOT_WAIT })
    }

    /// It is not inlined, so that the future finds its thread-locals anew each time.
    #[inline(never)]
    fn poll<F: Future>(self, future: Pin<&mut F>) -> Poll<F::Output> {
        let mut context = self.base().wake.get().context.expect("a fiber that waits is polled");
        // Between two awaits a future may hold anything, and may make a synchronous call.
        let outer = self.enter_frames(Frames::Pinned);
        // SAFETY: The resumer has lent its context, and nothing else on this fiber can use it while that is pinned.
        let outcome = future.poll(unsafe { context.as_mut() });
        self.leave_frames(outer);
        outcome
    }

    /// Goes back to the resumer. Fails if the fiber has been cancelled, before or meanwhile.
    pub fn pause(self, why: Pause) -> Result<()> {
        let Base { yielder, wake, frames, .. } = self.base();
        assert!(frames.get() == Frames::Movable);
        if !wake.get().is_cancelled {
            wake.set(yielder.suspend(why));
        }
        ensure!(!wake.get().is_cancelled, CANCELLED);
        Ok(())
    }
}
