//! Fibers that can be put aside, any number in one store, and resumed in any order.

use std::sync::Arc;
use std::task::{Context, Poll};

use anyhow::{Context as _, Result};
use mimeo_runtime::TaskId;
use mimeo_sys::ForkSafeMutex;
use rustc_hash::FxHashMap;

use super::coroutine::{Coroutine, Running, Stop};
use super::link::{Link, Pause};
use super::{block_on, can_block};
use crate::api::raw::AnyStore;
use crate::api::store::{Core, Stored};
use crate::api::{AsContext, AsContextMut, StoreContext};

/// The tasks whose handles have been dropped. Only their store can unwind them.
type Abandoned = Arc<ForkSafeMutex<Vec<TaskId>>>;

#[derive(Default)]
pub(super) struct Tasks {
    suspended: FxHashMap<TaskId, Coroutine>,
    abandoned: Option<Abandoned>,
}

/// A task: work with a stack, guest frames and scoped roots of its own, all of which its store keeps.
///
/// One that is dropped before its end is unwound when the next is made, or with the store.
pub struct Fiber {
    /// Absent while it runs, and once it has ended.
    id: Option<(Stored<TaskId>, TaskId)>,
    abandoned: Abandoned,
}

/// Why a [`Fiber`] has given its store back.
#[derive(Debug)]
pub enum Resumed {
    /// Its work has returned this.
    Finished(Result<()>),
    /// It has called [`suspend`].
    Suspended,
}

impl Fiber {
    /// Makes a task, which starts when it is first resumed.
    pub fn new(store: AnyStore<'_>, work: impl FnOnce(AnyStore<'_>) -> Result<()> + Send + 'static) -> Result<Self> {
        let core = store.core();
        let abandoned = core.state_mut().fibers.tasks.abandoned.get_or_insert_default().clone();
        let ids = std::mem::take(&mut *abandoned.lock());
        ids.into_iter().for_each(|id| core.cancel_task(id));

        let (id, coroutine) = Coroutine::task(core, work)?;
        core.state_mut().fibers.tasks.suspended.insert(id, coroutine);
        Ok(Self { id: Some((core.handle(id), id)), abandoned })
    }

    /// Runs the task until it suspends itself or ends. It can wait for a future if the caller can.
    ///
    /// # Errors
    /// If it has ended or belongs to another store, or if the caller is cancelled.
    pub fn resume(&mut self, store: AnyStore<'_>) -> Result<Resumed> {
        if can_block(store.as_context()) {
            return block_on(store, |store| self.resume_async(store))?;
        }
        let (id, mut running) = self.take(store)?;
        match self.advance(id, &mut running, None) {
            Poll::Ready(resumed) => resumed,
            Poll::Pending => unreachable!("a fiber with no context cannot wait"),
        }
    }

    /// The same from a future. Dropping that cancels the task.
    pub async fn resume_async(&mut self, store: AnyStore<'_>) -> Result<Resumed> {
        let (id, mut running) = self.take(store)?;
        std::future::poll_fn(|context| self.advance(id, &mut running, Some(context))).await
    }

    /// Unwinds the task now.
    pub fn cancel(mut self, store: AnyStore<'_>) {
        drop(self.take(store));
    }

    fn take<'a>(&mut self, mut store: AnyStore<'a>) -> Result<(TaskId, Running<'a, ()>)> {
        const ENDED: &str = "a task that has ended cannot be resumed";
        let core = store.as_context_mut().core();
        let id = core.open(self.id.context(ENDED)?.0)?;
        self.id = None;
        let coroutine = core.state_mut().fibers.tasks.suspended.remove(&id).context(ENDED)?;
        Ok((id, Running::task(store, coroutine)))
    }

    fn advance(
        &mut self,
        id: TaskId,
        running: &mut Running<'_, ()>,
        context: Option<&mut Context<'_>>,
    ) -> Poll<Result<Resumed>> {
        Poll::Ready(Ok(match running.resume(context)? {
            Stop::Waiting => return Poll::Pending,
            Stop::Finished(outcome) => Resumed::Finished(outcome),
            Stop::Suspended => {
                let core = running.store.as_context_mut().core();
                core.state_mut().fibers.tasks.suspended.extend(running.coroutine.take().map(|task| (id, task)));
                self.id = Some((core.handle(id), id));
                Resumed::Suspended
            }
        }))
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        if let Some((_, id)) = self.id {
            self.abandoned.lock().push(id);
        }
    }
}

/// Puts the running task aside until it is resumed. Meanwhile anything may happen to the store.
///
/// # Errors
/// Unless the caller [`can_suspend`], or if the task is cancelled.
pub fn suspend(store: AnyStore<'_>) -> Result<()> {
    let core = store.core();
    let link = core.state().fibers.link.filter(|link| link.can_suspend());
    let link = link.context("only a task can be suspended, and not from under a synchronous host function")?;
    // Others use the store through pointers of their own.
    std::hint::black_box(&mut *core);
    link.pause(Pause::Suspended)
}

/// Whether the innermost fiber is a task, with none of the embedder's synchronous code on it.
pub fn can_suspend<T>(store: StoreContext<'_, T>) -> bool {
    store.core().state().fibers.link.is_some_and(Link::can_suspend)
}

impl Core {
    fn cancel_task(&mut self, id: TaskId) {
        if let Some(task) = self.state_mut().fibers.tasks.suspended.remove(&id) {
            task.cancel(self);
        }
    }

    /// Unwinds every task, as the store is about to be dropped.
    #[inline]
    pub(in crate::api) fn cancel_tasks(&mut self) {
        /// Goes on with the other tasks if one panics.
        struct Rest<'a>(&'a mut Core);

        impl Drop for Rest<'_> {
            fn drop(&mut self) {
                self.0.cancel_tasks();
            }
        }

        if !self.state().fibers.tasks.suspended.is_empty() {
            let rest = Rest(self);
            let ids: Vec<TaskId> = rest.0.state().fibers.tasks.suspended.keys().copied().collect();
            ids.into_iter().for_each(|id| rest.0.cancel_task(id));
        }
    }
}
