//! The one thread that keeps the time for every store's timeout. It starts with the first of them.

use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Instant;

use anyhow::{Context, Result};

use super::schedule::Schedule;
use super::{Brake, Reason, lock};
use crate::sys::fork;

static TIMER: Mutex<Timer> = Mutex::new(Timer { schedule: Schedule::new(Reason::Timeout), thread: None, alarm: None });

struct Timer {
    schedule: Schedule<Instant>,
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

impl Timer {
    fn wake_by(&mut self, deadline: Instant) -> Result<()> {
        match &self.thread {
            Some((thread, incarnation)) if *incarnation == fork::incarnation() => {
                if self.alarm.is_some_and(|alarm| alarm <= deadline) {
                    return Ok(());
                }
                thread.unpark();
            }
            _ => {
                let started = thread::Builder::new().name("mimeo-timer".into()).stack_size(256 << 10).spawn(keep_time);
                let thread = started.context("cannot start the thread that serves timeouts")?.thread().clone();
                self.thread = Some((thread, fork::incarnation()));
            }
        }
        self.alarm = Some(deadline);
        Ok(())
    }
}

fn keep_time() {
    loop {
        match strike() {
            Some(alarm) => thread::park_timeout(alarm.saturating_duration_since(Instant::now())),
            None => thread::park(),
        }
    }
}

/// Stops the stores that are due, and says when to look again.
fn strike() -> Option<Instant> {
    let _no_fork = fork::postpone();
    let (mut timer, now) = (lock(&TIMER), Instant::now());
    let struck = timer.schedule.strike(now);
    // The alarm is kept even if its store has gone, or a host that sets and clears a timeout around each short call
    // would wake this thread every time.
    let alarm = timer.alarm.filter(|&alarm| alarm > now).into_iter().chain(timer.schedule.next()).min();
    timer.alarm = alarm;
    drop(timer);
    struck.deliver();
    alarm
}
