//! Runs synchronous code on a stack of its own, so that it can wait for a future or be put aside.
//!
//! A fiber that *waits* keeps its store borrowed: the wait passes up to the executor, and nothing else touches the store
//! until the fiber is polled again. A [task](Fiber) can also be *suspended*, which gives the store back to its resumer.
//!
//! Either may go on in another thread, so every Rust frame on a fiber must hold only what is `Send`. The embedder's
//! synchronous code promises no such thing, and while any of it is on a fiber, that is [pinned](Frames::Pinned).
//!
//! A fiber is never discarded. To cancel one, its wait fails, and the error unwinds it as a host function's would.

mod coroutine;
mod link;
#[cfg_attr(not(native), path = "portable_stack.rs")]
mod stack;
mod task;

use std::task::Poll;

use anyhow::{Context, Result};

use self::coroutine::{Running, Stop};
use self::link::Link;
pub(super) use self::stack::Stacks;
pub use self::task::{Fiber, Resumed, can_suspend, suspend};
use super::hooks::Frames;
use super::interrupt::{Interruption, unless_stopped};
use super::store::Core;
use super::{AsContext, StoreContext, StoreContextMut};

/// What a store keeps of its fibers.
#[derive(Default)]
pub(super) struct Fibers {
    /// That of the innermost fiber that is running.
    link: Option<Link>,
    /// How many are running inside each other.
    depth: u32,
    tasks: task::Tasks,
}

const CANNOT_WAIT: &str = "an async host function, limiter or hook was reached from a synchronous call; \
    use `call_async`, `instantiate_async` or another `_async` method";

impl Fibers {
    /// Waits for a future that does not need the store.
    pub fn await_host<F: Future + Send>(&self, interruption: Option<Interruption>, future: F) -> Result<F::Output> {
        block_unless_stopped(self.link.context(CANNOT_WAIT)?, interruption, future)
    }
}

/// Does `work` on a fiber, where it and the host functions under it may [`block_on`] futures.
pub async fn on_fiber<T, R: Send>(
    store: StoreContextMut<'_, T>,
    work: impl FnOnce(StoreContextMut<'_, T>) -> R + Send,
) -> Result<R> {
    let (mut work, mut result) = (Some(work), None);
    {
        let mut body = |store: StoreContextMut<'_, T>| result = work.take().map(|work| work(store));
        let mut fiber = Running::nested(store, &mut body)?;
        std::future::poll_fn(|context| match fiber.resume(Some(context))? {
            Stop::Waiting => Poll::Pending,
            Stop::Finished(outcome) => Poll::Ready(outcome),
            Stop::Suspended => unreachable!("only a task is suspended"),
        })
        .await?;
    }
    Ok(result.expect("the fiber has done its work"))
}

/// Waits for the future that `start` makes.
///
/// # Errors
/// Unless the caller [`can_block`], or if its call is cancelled.
pub fn block_on<'a, T, F: Future + Send>(
    store: StoreContextMut<'a, T>,
    start: impl FnOnce(StoreContextMut<'a, T>) -> F,
) -> Result<F::Output> {
    let link = store.as_context().core().state().fibers.link.context(CANNOT_WAIT)?;
    link.block_on(async move { start(store).await })
}

/// Like [`block_on`], for a future of the embedder's, which is dropped when the store times out or is interrupted.
#[inline(always)]
pub fn await_host<'a, T, F: Future + Send>(
    store: StoreContextMut<'a, T>,
    start: impl FnOnce(StoreContextMut<'a, T>) -> F,
) -> Result<F::Output> {
    let core = store.as_context().core();
    let (link, interruption) = (core.state().fibers.link.context(CANNOT_WAIT)?, core.interruption());
    block_unless_stopped(link, interruption, async move { start(store).await })
}

#[inline(always)]
fn block_unless_stopped<F: Future>(link: Link, interruption: Option<Interruption>, future: F) -> Result<F::Output> {
    match interruption {
        None => link.block_on(future),
        Some(interruption) => link.block_on(unless_stopped(interruption, future))?,
    }
}

/// Whether the caller is on a fiber that a future is polling, with none of the embedder's synchronous code in between.
pub fn can_block<T>(store: StoreContext<'_, T>) -> bool {
    store.core().state().fibers.link.is_some_and(Link::can_wait)
}

impl Core {
    #[inline]
    pub(super) fn is_on_fiber(&self) -> bool {
        self.state().fibers.link.is_some()
    }

    /// Notes that Rust frames of this kind come next. Give the result to [`Core::leave_frames`] once they have gone.
    #[inline]
    pub(super) fn enter_frames(&self, frames: Frames) -> Frames {
        self.state().fibers.link.map_or(Frames::Pinned, |link| link.enter_frames(frames))
    }

    #[inline]
    pub(super) fn leave_frames(&self, outer: Frames) {
        if let Some(link) = self.state().fibers.link {
            link.leave_frames(outer);
        }
    }

    /// Lets the executor run its other futures, if this call can wait.
    pub(super) fn yield_now(&mut self) -> Result<()> {
        let mut has_yielded = false;
        self.yield_by(std::future::poll_fn(|context| {
            if std::mem::replace(&mut has_yielded, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        }))
    }

    pub(super) fn yield_by(&mut self, future: impl Future<Output = ()> + Send) -> Result<()> {
        self.state().fibers.link.filter(|link| link.can_wait()).map_or(Ok(()), |link| link.block_on(future))
    }
}
