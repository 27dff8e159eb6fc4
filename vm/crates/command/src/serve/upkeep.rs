//! What the server does in the background. None of it runs while there are no requests.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mimeo_component::Component;
use mimeo_core::Engine;
use tokio::sync::Notify;

/// How long a guest may keep a thread from the others.
const TIME_SLICE: Duration = Duration::from_millis(5);
/// The first and the longest pause between two writes to the cache.
const CACHE_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(300));

/// Advances the epoch, at which guests yield. It has a thread of its own, as they may have taken all the others.
pub struct Ticker {
    thread: Thread,
    /// The thread has one more, and so has each guest that runs.
    users: Arc<()>,
}

pub struct Ticking {
    _user: Arc<()>,
}

impl Ticker {
    pub fn start(engine: Engine) -> Result<Self> {
        let users = Arc::new(());
        let counted = Arc::clone(&users);
        let tick = move || {
            loop {
                if Arc::strong_count(&counted) <= 2 {
                    thread::park();
                }
                thread::sleep(TIME_SLICE);
                engine.increment_epoch();
            }
        };
        let thread = thread::Builder::new().name("vm-ticker".into()).stack_size(256 << 10).spawn(tick);
        Ok(Self { thread: thread.context("cannot start the server's threads")?.thread().clone(), users })
    }

    /// The epoch advances until the result is dropped.
    pub fn keep_going(&self) -> Ticking {
        let ticking = Ticking { _user: Arc::clone(&self.users) };
        self.thread.unpark();
        ticking
    }
}

/// Stores what has been compiled, since a server is often killed. It learns less and less, so this gets rarer.
pub async fn keep_cache(component: &'static Component, has_run: &Notify) {
    let (mut pause, longest) = CACHE_PAUSES;
    loop {
        has_run.notified().await;
        _ = tokio::task::spawn_blocking(|| component.flush_cache()).await;
        tokio::time::sleep(pause).await;
        pause = longest.min(2 * pause);
    }
}

/// Instances that wait for another request, the longest waiting first.
pub struct Spares<T> {
    waiting: Mutex<Vec<(Instant, T)>>,
    added: Notify,
}

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), added: Notify::new() }
    }
}

impl<T> Spares<T> {
    fn waiting(&self) -> MutexGuard<'_, Vec<(Instant, T)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Option<T> {
        self.waiting().pop().map(|(_, spare)| spare)
    }

    pub fn put(&self, spare: T) {
        self.waiting().push((Instant::now(), spare));
        self.added.notify_one();
    }

    /// Drops each one that has waited for `patience`.
    pub async fn expire(&self, patience: Duration) {
        loop {
            let expired: Vec<_> = self.waiting().extract_if(.., |(since, _)| since.elapsed() >= patience).collect();
            drop(expired);
            let oldest = self.waiting().first().map(|(since, _)| since.elapsed());
            match oldest {
                Some(waited) => tokio::time::sleep(patience.saturating_sub(waited)).await,
                None => self.added.notified().await,
            }
        }
    }
}
