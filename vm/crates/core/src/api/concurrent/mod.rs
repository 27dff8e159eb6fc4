//! A store's event loop, which runs the host's futures and the tasks of its components by turns.
//!
//! It is here, and not in the component layer, so that `run_concurrent` can be a method of the store.

mod access;
mod jobs;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use anyhow::{Result, ensure};
use futures_channel::oneshot;
use mimeo_sys::ForkSafeMutex;

pub use self::access::{Access, Accessor, AsAccessor, HasData, HasSelf, lend};
pub use self::jobs::{JobId, add_job, cancel_job, poll_job, wake_job};
use self::jobs::{Jobs, Woken};
use super::fiber::{block_on, can_block, on_fiber};
use super::raw::{AnyStore, erase};
use super::{AsContext, AsContextMut, Interruption, Store, StoreContextMut, Trap};

/// After so many turns the executor gets one.
const TURNS: usize = 64;

/// The threads of a store's components.
#[derive(Clone, Copy)]
pub struct GuestThreads {
    /// Runs one that is ready, and says whether there was one.
    pub run_next: fn(AnyStore<'_>) -> Result<bool>,
    /// Whether all have ended.
    pub are_over: fn(AnyStore<'_>) -> bool,
}

#[derive(Default)]
pub(super) struct EventLoop {
    jobs: Jobs,
    guests: Option<GuestThreads>,
    /// Those who wait until no guest thread is left.
    awaiting_end: Vec<Waker>,
}

fn event_loop(store: AnyStore<'_>) -> &mut EventLoop {
    store.core().state_mut().event_loop.get_or_insert_default()
}

/// Tells the event loop that there are guest threads.
pub fn set_guest_threads(store: AnyStore<'_>, guests: GuestThreads) {
    event_loop(store).guests = Some(guests);
}

/// Gives a turn to one job and one guest thread, and says whether there was either.
fn turn(mut store: AnyStore<'_>) -> Result<bool> {
    let job = event_loop(store.as_context_mut()).jobs.woken.lock().jobs.pop_front();
    job.map_or(Ok(()), |job| poll_job(store.as_context_mut(), job))?;
    let Some(guests) = event_loop(store.as_context_mut()).guests else { return Ok(job.is_some()) };
    let has_run = (guests.run_next)(store.as_context_mut())?;
    if !event_loop(store.as_context_mut()).awaiting_end.is_empty() && (guests.are_over)(store.as_context_mut()) {
        event_loop(store).awaiting_end.drain(..).for_each(Waker::wake);
    }
    Ok(has_run || job.is_some())
}

impl<T: 'static, D: HasData + ?Sized> Accessor<T, D> {
    /// Is ready once no task of the store's components is left. A task may go on after it has given its result.
    pub fn poll_no_interesting_tasks(&self, context: &mut Context<'_>) -> Poll<()> {
        self.with(|mut access| {
            let mut store = erase(access.as_context_mut());
            let guests = event_loop(store.as_context_mut()).guests;
            if guests.is_none_or(|guests| (guests.are_over)(store.as_context_mut())) {
                return Poll::Ready(());
            }
            let waiting = &mut event_loop(store).awaiting_end;
            if !waiting.iter().any(|waker| waker.will_wake(context.waker())) {
                waiting.push(context.waker().clone());
            }
            Poll::Pending
        })
    }
}

/// Waits until a job is woken, the store is stopped, or the task that is polling this is woken for another reason.
async fn idle(woken: Arc<ForkSafeMutex<Woken>>, interruption: Option<Interruption>) -> Result<()> {
    let (mut has_waited, mut stopped) = (false, pin!(interruption.as_ref().map(Interruption::stopped)));
    poll_fn(|context| {
        if let Some(Poll::Ready(error)) = stopped.as_mut().as_pin_mut().map(|stopped| stopped.poll(context)) {
            return Poll::Ready(Err(error));
        }
        let waker: Waker = context.waker().clone();
        let mut woken = woken.lock();
        if std::mem::replace(&mut has_waited, true) || !woken.jobs.is_empty() {
            return Poll::Ready(Ok(()));
        }
        woken.idle = Some(waker);
        Poll::Pending
    })
    .await
}

fn idle_of(mut store: AnyStore<'_>) -> impl Future<Output = Result<()>> + Send + use<> {
    let interruption = store.as_context_mut().core().interruption();
    idle(event_loop(store).jobs.woken.clone(), interruption)
}

/// Runs the event loop until `result` gives something.
pub fn run_until<R>(mut store: AnyStore<'_>, mut result: impl FnMut(AnyStore<'_>) -> Option<R>) -> Result<R> {
    for turns in 1.. {
        if let Some(result) = result(store.as_context_mut()) {
            return Ok(result);
        }
        if !turn(store.as_context_mut())? {
            ensure!(!event_loop(store.as_context_mut()).jobs.is_empty(), Trap::AsyncDeadlock);
            block_on(store.as_context_mut(), idle_of)??;
        } else if turns % TURNS == 0 && can_block(store.as_context()) {
            store.as_context_mut().core().yield_now()?;
        }
    }
    unreachable!("no store takes 2^64 turns")
}

impl<T: Send> StoreContextMut<'_, T> {
    /// Runs `main`, and meanwhile the store's other futures and the tasks of its components.
    ///
    /// Those that are left when it ends go on in the next such call. They are polled only in here, so a timer or a
    /// `select!` inside `main` makes no progress while a guest is running.
    ///
    /// # Errors
    /// If a guest or a spawned task fails.
    pub async fn run_concurrent<R>(mut self, main: impl AsyncFnOnce(&Accessor<T>) -> R) -> Result<R> {
        let accessor = Accessor::of(self.as_context());
        let mut main = pin!(main(&accessor));
        loop {
            let poll_main = |context: &mut Context<'_>| {
                Poll::Ready(lend(erase(self.as_context_mut()), || main.as_mut().poll(context)))
            };
            if let Poll::Ready(result) = poll_fn(poll_main).await {
                return Ok(result);
            }
            let batch = |store: StoreContextMut<'_, T>| {
                let (mut store, mut turns) = (erase(store), 0);
                while turns < TURNS && turn(store.as_context_mut())? {
                    turns += 1;
                }
                if turns == TURNS { store.core().yield_now().map(|()| true) } else { Ok(turns > 0) }
            };
            if !on_fiber(self.as_context_mut(), batch).await?? {
                idle_of(erase(self.as_context_mut())).await?;
            }
        }
    }
}

impl<T: Send> Store<T> {
    /// See [`StoreContextMut::run_concurrent`].
    pub async fn run_concurrent<R>(&mut self, main: impl AsyncFnOnce(&Accessor<T>) -> R) -> Result<R> {
        self.as_context_mut().run_concurrent(main).await
    }
}

impl<T> StoreContextMut<'_, T> {
    /// See [`Accessor::spawn`].
    pub fn spawn(self, task: impl AccessorTask<T>) -> Result<JoinHandle> {
        Ok(spawn::<T, HasSelf<T>>(self, |data| data, task))
    }
}

impl<T> Store<T> {
    /// See [`Accessor::spawn`].
    pub fn spawn(&mut self, task: impl AccessorTask<T>) -> Result<JoinHandle> {
        self.as_context_mut().spawn(task)
    }
}

/// Work that can be [spawned](Accessor::spawn) in a store.
pub trait AccessorTask<T: 'static, D: HasData + ?Sized = HasSelf<T>>: Send + 'static {
    /// Does the work.
    fn run(self, accessor: &Accessor<T, D>) -> impl Future<Output = Result<()>> + Send;
}

fn spawn<T, D: HasData + ?Sized>(
    store: StoreContextMut<'_, T>,
    get_data: fn(&mut T) -> D::Data<'_>,
    task: impl AccessorTask<T, D>,
) -> JoinHandle {
    let accessor = Accessor::of(store.as_context()).with_getter::<D>(get_data);
    let ((abort, mut aborted), (ending, ended)) = (oneshot::channel(), oneshot::channel());
    let mut future = Box::pin(async move {
        let _ending = ending;
        task.run(&accessor).await
    });
    let mut store = erase(store);
    let id = add_job(store.as_context_mut(), move |store: AnyStore<'_>, context: &mut Context<'_>| {
        match Pin::new(&mut aborted).poll(context) {
            Poll::Ready(Ok(())) => Poll::Ready(Ok(())),
            _ => lend(store, || future.as_mut().poll(context)),
        }
    });
    wake_job(store, id);
    JoinHandle { abort: ForkSafeMutex::new(Some(abort)), ended }
}

/// A future that ends when a spawned task has. Dropping it lets the task go on.
pub struct JoinHandle {
    abort: ForkSafeMutex<Option<oneshot::Sender<()>>>,
    ended: oneshot::Receiver<()>,
}

impl JoinHandle {
    /// Has the task dropped when the event loop next comes to it.
    pub fn abort(&self) {
        let abort = self.abort.lock().take();
        _ = abort.map(|abort| abort.send(()));
    }
}

impl Future for JoinHandle {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.ended).poll(context).map(drop)
    }
}
