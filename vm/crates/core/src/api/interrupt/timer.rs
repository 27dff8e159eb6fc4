//! The one thread that keeps the time for every store's timeout. It starts with the first of them.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Instant;

use anyhow::{Context, Result};
use mimeo_sys::{ForkSafeMutex, fork};

use super::schedule::{Schedule, Unsignalled, pause_after};
use super::{Reason, StopState};

static TIMER: ForkSafeMutex<Timer> = ForkSafeMutex::new(Timer {
    schedule: Schedule::new(Reason::Timeout),
    taken_over: Vec::new(),
    thread: None,
    alarm: None,
});

struct Timer {
    schedule: Schedule<Instant>,
    /// Stores that other threads have signalled and could not stop at once.
    taken_over: Vec<Arc<StopState>>,
    /// With the [`fork::incarnation`] in which it runs.
    thread: Option<(Thread, u64)>,
    /// When the thread wakes by itself. A store that keeps putting its deadline off need not wake it any sooner.
    alarm: Option<Instant>,
}

/// Replaces a store's deadline. After an error the old one still stands.
pub(super) fn reschedule(stop: &Arc<StopState>, old: Option<Instant>, new: Instant, has_passed: bool) -> Result<()> {
    let timer = &mut *TIMER.lock();
    if !has_passed {
        timer.wake_by(new)?;
    }
    if let Some(old) = old {
        timer.schedule.remove(stop, old);
    }
    timer.schedule.add(stop, new, has_passed);
    Ok(())
}

pub(super) fn cancel(stop: &Arc<StopState>, deadline: Instant) {
    TIMER.lock().schedule.remove(stop, deadline);
}

/// Takes over stores that are still running, unless the thread cannot be started.
pub(super) fn take_over(due: &mut Unsignalled) -> Result<()> {
    let timer = &mut *TIMER.lock();
    timer.wake_by(Instant::now())?;
    timer.taken_over.append(&mut due.0);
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
                self.taken_over.clear();
                self.thread = Some((thread, fork::incarnation()));
            }
        }
        self.alarm = Some(deadline);
        Ok(())
    }
}

fn keep_time() {
    let (mut running, mut round) = (Unsignalled(Vec::new()), 0);
    loop {
        let earlier = running.0.len();
        let alarm = expire(&mut running).map(|alarm| alarm.saturating_duration_since(Instant::now()));
        round = if running.0.len() > earlier { 0 } else { round + 1 };
        // One round at a time, so that a store which does not stop cannot keep the others' deadlines from expiring.
        let retry = running.signal().then(|| pause_after(round));
        match alarm.into_iter().chain(retry).min() {
            Some(pause) => thread::park_timeout(pause),
            None => thread::park(),
        }
    }
}

/// Adds the stores that are due to `running`, and says when to look again.
fn expire(running: &mut Unsignalled) -> Option<Instant> {
    let (timer, now) = (&mut *TIMER.lock(), Instant::now());
    running.0.append(&mut timer.schedule.expire(now).0);
    running.0.append(&mut timer.taken_over);
    // A store that never stops would otherwise be listed again for each request.
    running.0.sort_by_key(Arc::as_ptr);
    running.0.dedup_by_key(|stop| Arc::as_ptr(stop));
    // The alarm is kept even if its store has gone, or a host that sets and clears a timeout around each short call
    // would wake this thread every time.
    timer.alarm = timer.alarm.filter(|&alarm| alarm > now).into_iter().chain(timer.schedule.next()).min();
    timer.alarm
}
