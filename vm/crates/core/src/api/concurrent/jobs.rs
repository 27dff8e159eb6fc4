//! The host's work that a store polls beside its guests.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use anyhow::Result;
use mimeo_sys::ForkSafeMutex;
use slotmap::{SlotMap, new_key_type};
use sync_wrapper::SyncWrapper;

use super::access::lend;
use crate::api::AsContextMut;
use crate::api::hooks::Frames;
use crate::api::raw::AnyStore;

new_key_type! {
    /// Names a job in its store.
    pub struct JobId;
}

/// Like a future, but given the store at each poll.
pub trait Job: FnMut(AnyStore<'_>, &mut Context<'_>) -> Poll<Result<()>> + Send + 'static {}

impl<F: FnMut(AnyStore<'_>, &mut Context<'_>) -> Poll<Result<()>> + Send + 'static> Job for F {}

type Waiting = (SyncWrapper<Box<dyn Job>>, Waker);

#[derive(Default)]
pub struct Jobs {
    /// A job is absent while it is polled.
    all: SlotMap<JobId, Option<Waiting>>,
    pub(super) woken: Arc<ForkSafeMutex<Woken>>,
}

#[derive(Default)]
pub(super) struct Woken {
    pub jobs: VecDeque<JobId>,
    /// That of the event loop, while it has nothing to do.
    pub idle: Option<Waker>,
}

struct JobWaker {
    id: JobId,
    woken: Arc<ForkSafeMutex<Woken>>,
}

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        let idle = {
            let mut woken = self.woken.lock();
            if woken.jobs.back() != Some(&self.id) {
                woken.jobs.push_back(self.id);
            }
            woken.idle.take()
        };
        idle.into_iter().for_each(Waker::wake);
    }
}

impl Jobs {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}

fn jobs(store: AnyStore<'_>) -> &mut Jobs {
    &mut super::event_loop(store).jobs
}

/// Adds a job, which does nothing until it is [polled](poll_job) or [woken](wake_job).
pub fn add_job(store: AnyStore<'_>, job: impl Job) -> JobId {
    let Jobs { all, woken } = jobs(store);
    all.insert_with_key(|id| {
        Some((SyncWrapper::new(Box::new(job)), Arc::new(JobWaker { id, woken: woken.clone() }).into()))
    })
}

/// Has the event loop poll a job.
pub fn wake_job(store: AnyStore<'_>, id: JobId) {
    Arc::new(JobWaker { id, woken: jobs(store).woken.clone() }).wake();
}

/// Polls a job now, unless it has ended.
pub fn poll_job(mut store: AnyStore<'_>, id: JobId) -> Result<()> {
    let Some((mut job, waker)) = jobs(store.as_context_mut()).all.get_mut(id).and_then(Option::take) else {
        return Ok(());
    };
    // The embedder's code may hold anything while it is polled.
    let outer = store.as_context_mut().core().enter_frames(Frames::Pinned);
    let progress = job.get_mut()(store.as_context_mut(), &mut Context::from_waker(&waker));
    store.as_context_mut().core().leave_frames(outer);
    match (progress, jobs(store.as_context_mut()).all.get_mut(id)) {
        (Poll::Pending, Some(place)) => *place = Some((job, waker)),
        (progress, _) => {
            jobs(store.as_context_mut()).all.remove(id);
            lend(store, || drop(job));
            return if let Poll::Ready(outcome) = progress { outcome } else { Ok(()) };
        }
    }
    Ok(())
}

/// Drops a job, which may use its accessor for that.
pub fn cancel_job(mut store: AnyStore<'_>, id: JobId) {
    let job = jobs(store.as_context_mut()).all.remove(id);
    lend(store, || drop(job));
}
