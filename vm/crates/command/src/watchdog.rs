//! Holds `--timeout` over work that a store's timeout cannot stop, such as reading and validating, by ending the process.

use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mimeo_core::{Engine, Trap};

use crate::recorder::Recorder;
use crate::{outcome, process};

/// A start function may be running. The store's timeout gets this long to stop it, as that gives a backtrace.
const GRACE: Duration = Duration::from_millis(100);

/// When the time of a command is up.
#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// A time that the clock cannot express never comes.
    pub fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    pub fn time_left(self) -> Option<Duration> {
        self.0.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }
}

pub struct Watchdog<'a> {
    pub deadline: Deadline,
    pub engine: &'a Engine,
    pub recorder: &'a Recorder<'a>,
}

impl Watchdog<'_> {
    /// Does `work`, unless it outlasts the deadline: the process then ends as it does after any timeout.
    pub fn watch<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let Some(time_left) = self.deadline.time_left() else { return work() };
        let progress = Progress::default();
        thread::scope(|scope| {
            let watcher = thread::Builder::new().name("vm-watchdog".into()).stack_size(256 << 10);
            let wait = || self.wait(&progress, time_left.saturating_add(GRACE));
            watcher.spawn_scoped(scope, wait).context("cannot start the thread that serves timeouts")?;
            let _finish = Finish(&progress);
            work()
        })
    }

    fn wait(&self, progress: &Progress, patience: Duration) {
        let is_done = progress.is_done.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = progress.changed.wait_timeout_while(is_done, patience, |is_done| !*is_done);
        // The lock is kept, so that work which ends just now cannot report a second outcome.
        let (is_done, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if !*is_done {
            let status = outcome::report(&Trap::Interrupt.into());
            process::exit(
                self.recorder.finish(self.engine, 0).map_or_else(|error| outcome::report(&error), |()| status),
            );
        }
    }
}

#[derive(Default)]
struct Progress {
    is_done: Mutex<bool>,
    changed: Condvar,
}

/// Releases the watching thread, after a panic too.
struct Finish<'a>(&'a Progress);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        *self.0.is_done.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.0.changed.notify_one();
    }
}
