//! Gets an interrupt signal to a thread, whatever that thread has blocked.
//!
//! A signal may lose all that says who sent it, as when the kernel may queue none. So each thread has a record of the
//! signals that are on their way to it, at most one of each number, and the handler takes one off the record.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;
use std::{io, mem, ptr};

use super::signals::{self, FAULTS};

/// Ignored by default and rarely used, so a stray one is harmless.
pub(super) const DEFAULT_INTERRUPT: c_int = libc::SIGURG;
/// glibc and musl keep this signal for themselves, and leave it out when a program blocks all.
pub(super) const UNBLOCKABLE: c_int = 33;
/// A thread that has run for this long without taking a signal has blocked it, or someone else has its handler.
const PATIENCE: Duration = Duration::from_millis(20);

thread_local! {
    /// It has no destructor, so a signal handler may read it.
    static RECIPIENT: Recipient = const {
        Recipient { thread: AtomicUsize::new(0), awaited: AtomicU64::new(0), sent_at: AtomicU64::new(0) }
    };
}

struct Recipient {
    thread: AtomicUsize,
    /// A bit for each signal that has been sent and has not arrived.
    awaited: AtomicU64,
    /// The thread's processor time when the last one was sent, in microseconds.
    sent_at: AtomicU64,
}

/// Whether a signal can serve to interrupt guests.
pub fn can_interrupt_with(number: i32) -> bool {
    let reserved = FAULTS.contains(&number) || [libc::SIGKILL, libc::SIGSTOP].contains(&number);
    !reserved && ((1..32).contains(&number) || (libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(&number))
}

/// Fails if this process may not signal its own threads.
pub fn check_allowed() -> io::Result<()> {
    kill(rustix::thread::gettid().as_raw_nonzero().get(), 0)
}

/// Names the calling thread for [`interrupt`].
#[inline]
pub fn current_thread() -> usize {
    RECIPIENT.with(|recipient| {
        // SAFETY: The call has no preconditions.
        recipient.thread.store(unsafe { libc::pthread_self() } as usize, Relaxed);
        ptr::from_ref(recipient).expose_provenance()
    })
}

/// Makes sure that an interrupt is on its way to a thread. Handlers are installed on first use.
///
/// Where `preferred` cannot be sent or does not arrive, other signals take its place.
///
/// # Safety
/// `thread` must come from [`current_thread`], on a thread that stays alive during the call.
pub unsafe fn interrupt(thread: usize, preferred: Option<i32>) {
    // SAFETY: The caller's promise.
    let recipient = unsafe { &*ptr::with_exposed_provenance::<Recipient>(thread) };
    // SAFETY: As above.
    let Some((id, now)) = (unsafe { id_and_processor_time(recipient.thread.load(Relaxed) as libc::pthread_t) }) else {
        return;
    };
    let is_overdue = now.abs_diff(recipient.sent_at.load(Relaxed)) >= PATIENCE.as_micros() as u64;
    // A real-time signal needs room in the kernel's queue, and the last of these does not.
    for number in [preferred.unwrap_or(DEFAULT_INTERRUPT), DEFAULT_INTERRUPT, UNBLOCKABLE, libc::SIGILL] {
        match recipient.send(id, number) {
            Ok(true) => return recipient.sent_at.store(now, Relaxed),
            Ok(false) if !is_overdue => return,
            Ok(false) | Err(_) => {}
        }
    }
}

/// Sends an interrupt to the calling thread.
pub(super) fn raise(number: c_int) {
    _ = RECIPIENT.with(|recipient| recipient.send(rustix::thread::gettid().as_raw_nonzero().get(), number));
}

/// Whether a signal that has arrived is an interrupt, which is then no longer awaited.
pub(super) fn acknowledge(number: c_int, details: &libc::siginfo_t) -> bool {
    // SAFETY: Both kinds of signal have a sender. It is 0 where the kernel has had no room for the details.
    let may_be_ours = unsafe {
        details.si_code == libc::SI_TKILL && details.si_pid() == libc::getpid()
            || details.si_code == libc::SI_USER && details.si_pid() == 0
    };
    may_be_ours && RECIPIENT.with(|recipient| recipient.awaited.fetch_and(!bit(number), SeqCst) & bit(number) != 0)
}

impl Recipient {
    /// Sends a signal and gives `true`, unless one of that number is still awaited.
    fn send(&self, id: libc::pid_t, number: c_int) -> io::Result<bool> {
        signals::install(number)?;
        if self.awaited.fetch_or(bit(number), SeqCst) & bit(number) != 0 {
            return Ok(false);
        }
        kill(id, number).map(|()| true).inspect_err(|_| _ = self.awaited.fetch_and(!bit(number), SeqCst))
    }
}

fn bit(number: c_int) -> u64 {
    1 << (number - 1)
}

fn kill(id: libc::pid_t, number: c_int) -> io::Result<()> {
    // SAFETY: The call refers to no memory.
    signals::check(unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, number) } as c_int)
}

/// The kernel's id of a thread, which changes at a `fork`, and the microseconds for which it has run.
///
/// # Safety
/// The thread must be alive.
unsafe fn id_and_processor_time(thread: libc::pthread_t) -> Option<(libc::pid_t, u64)> {
    // SAFETY: The calls only fill in `clock` and `time`, for which zeros are valid.
    let (clock, time) = unsafe {
        let (mut clock, mut time): (libc::clockid_t, libc::timespec) = mem::zeroed();
        (libc::pthread_getcpuclockid(thread, &mut clock) == 0).then_some(())?;
        // Where this is refused the time stands still, and only the first signal is tried.
        libc::clock_gettime(clock, &mut time);
        (clock, time)
    };
    // Linux makes the number of a thread's clock from the complement of its id and three bits of kind.
    Some((!(clock >> 3), time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000))
}
