//! A timer that signals one thread at a steady rate, for the profiler.
#![allow(unsafe_code)]

use std::time::Duration;
use std::{io, mem, ptr};

use super::signals;

/// Offers [`Signal::Tick`](signals::Signal::Tick) on the thread that started it, for as long as this exists.
pub struct Ticker(libc::timer_t);

impl Ticker {
    /// It follows the wall clock, as timers on processor time fire only a few hundred times a second.
    pub fn start(interval: Duration) -> io::Result<Self> {
        signals::install(libc::SIGPROF)?;
        let period = libc::timespec { tv_sec: interval.as_secs() as _, tv_nsec: interval.subsec_nanos().into() };
        // SAFETY: Zeros are a valid event, and the timer is deleted only by `drop`.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, libc::timer_t) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
            event.sigev_signo = libc::SIGPROF;
            event.sigev_value.sival_ptr = signals::marker();
            signals::check(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer))?;
            let (ticker, schedule) = (Self(timer), libc::itimerspec { it_interval: period, it_value: period });
            signals::check(libc::timer_settime(timer, 0, &schedule, ptr::null_mut())).map(|()| ticker)
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // SAFETY: The timer exists.
        unsafe { libc::timer_delete(self.0) };
    }
}
