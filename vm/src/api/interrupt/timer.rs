//! The one thread that keeps the time for every store's timeout. It starts with the first of them.

use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Instant;

use anyhow::{Context, Result};

use super::schedule::{Schedule, Struck, pause_after};
use super::{Brake, Reason, lock};
use crate::sys::fork;

static TIMER: Mutex<Timer> =
    Mutex::new(Timer { schedule: Schedule::new(Reason::Timeout), pursued: Vec::new(), thread: None, alarm: None });

struct Timer {
    schedule: Schedule<Instant>,
    /// Stores that other threads have struck and could not stop at once.
    pursued: Vec<Arc<Brake>>,
    /// With the [`fork::incarnation`] in which it runs.
    thread: Option<(Thread, u64)>,
    /// When the thread wakes by itself. A store that keeps putting its deadline off need not wake it any sooner.
    alarm: Option<Instant>,
}

/// Replaces a store's deadline. After an error the old one still stands.
pub(super) fn reschedule(brake: &Arc<Brake>, old: Option<Instant>, new: Instant, has_passed: bool) -> Result<()> {
    let _no_fork = fork::postpone();
    let timer = &mut *lock(&TIMER);
    if !has_passed {
        timer.wake_by(new)?;
    }
    if let Some(old) = old {
        timer.schedule.remove(brake, old);
    }
    timer.schedule.add(brake, new, has_passed);
    Ok(())
}

pub(super) fn cancel(brake: &Arc<Brake>, deadline: Instant) {
    let _no_fork = fork::postpone();
    lock(&TIMER).schedule.remove(brake, deadline);
}

/// Takes over stores that are still running, unless the thread cannot be started.
pub(super) fn pursue(struck: &mut Struck) -> Result<()> {
    let _no_fork = fork::postpone();
    let timer = &mut *lock(&TIMER);
    timer.wake_by(Instant::now())?;
    timer.pursued.append(&mut struck.0);
    Ok(())
}

impl Timer {
    fn wake_by(&mut self, deadline: Instant) -> Result<()> {
        match &self.thread {
            Some((thread, incarnation)) if fork::is_current(*incarnation) => {
                if self.alarm.is_some_and(|alarm| alarm <= deadline) {
                    return Ok(());
                }
                thread.unpark();
            }
            _ => {
                let started = thread::Builder::new().name("mimeo-timer".into()).stack_size(256 << 10).spawn(keep_time);
                let thread = started.context("cannot start the thread that serves timeouts")?.thread().clone();
                // In the child of a `fork`, the threads that these were running on are gone.
                self.pursued.clear();
                self.thread = Some((thread, fork::incarnation()));
            }
        }
        self.alarm = Some(deadline);
        Ok(())
    }
}

fn keep_time() {
    let (mut running, mut round) = (Struck(Vec::new()), 0);
    loop {
        let earlier = running.0.len();
        let alarm = strike(&mut running).map(|alarm| alarm.saturating_duration_since(Instant::now()));
        round = if running.0.len() > earlier { 0 } else { round + 1 };
        // One round at a time, so that a store which does not stop cannot keep the others' deadlines from striking.
        let retry = running.signal().then(|| pause_after(round));
        match alarm.into_iter().chain(retry).min() {
            Some(pause) => thread::park_timeout(pause),
            None => thread::park(),
        }
    }
}

/// Adds the stores that are due to `running`, and says when to look again.
fn strike(running: &mut Struck) -> Option<Instant> {
    let _no_fork = fork::postpone();
    let (timer, now) = (&mut *lock(&TIMER), Instant::now());
    running.0.append(&mut timer.schedule.strike(now).0);
    running.0.append(&mut timer.pursued);
    // A store that never stops would otherwise be listed again for each request.
    running.0.sort_by_key(Arc::as_ptr);
    running.0.dedup_by_key(|brake| Arc::as_ptr(brake));
    // The alarm is kept even if its store has gone, or a host that sets and clears a timeout around each short call
    // would wake this thread every time.
    timer.alarm = timer.alarm.filter(|&alarm| alarm > now).into_iter().chain(timer.schedule.next()).min();
    timer.alarm
}
