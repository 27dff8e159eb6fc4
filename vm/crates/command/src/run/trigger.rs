//! Asks for the guest to be suspended: on `SIGTERM`, after a time, or at its first input.
#![allow(unsafe_code)]

use std::io::{self, PipeReader, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use anyhow::{Context, Error, Result};
use mimeo_core::{Store, SuspendHandle};
use rustix::event::{PollFd, PollFlags, poll};

use super::module::Host;
use crate::options::{Moment, Suspending};
use crate::output::note;

/// The pipe by which the handler wakes the thread that may take locks.
static DOORBELL: AtomicI32 = AtomicI32::new(-1);

/// Holds on to each `SIGTERM` until there is a guest to suspend.
pub struct Trigger(PipeReader);

impl Trigger {
    /// Gives none unless there is a file to write.
    pub fn install(options: &Suspending) -> Result<Option<Self>> {
        if options.suspend_to.is_none() {
            return Ok(None);
        }
        let (reader, writer) = io::pipe().context("cannot watch for SIGTERM")?;
        rustix::io::ioctl_fionbio(&writer, true).context("cannot watch for SIGTERM")?;
        DOORBELL.store(writer.into_raw_fd(), SeqCst);
        // SAFETY: Zeros are a valid action, and the handler does only what a signal handler may.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handler as extern "C" fn(libc::c_int) as usize;
            action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGTERM, &action, ptr::null_mut());
        }
        Ok(Some(Self(reader)))
    }

    /// The time counts from now, so that a guest gets on however long it took to load.
    pub fn arm(self, store: &mut Store<Host>, options: &Suspending) -> Result<()> {
        let (handle, after) = (store.suspend_handle()?, options.suspend_after);
        if options.suspend_at == Some(Moment::Stdin) {
            store.data_mut().state.suspend_before_input(handle.clone(), note_refusal);
        }
        let watcher = thread::Builder::new().name("vm-suspend".into()).stack_size(256 << 10);
        watcher.spawn(move || self.watch(&handle, after)).map(drop).context("cannot watch for SIGTERM")
    }

    fn watch(mut self, handle: &SuspendHandle, after: Option<Duration>) {
        let mut deadline = after.and_then(|after| Instant::now().checked_add(after));
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let left = left.and_then(|left| left.try_into().ok());
            match poll(&mut [PollFd::new(&self.0, PollFlags::IN)], left.as_ref()) {
                Ok(0) => deadline = None,
                Ok(_) => _ = self.0.read(&mut [0; 64]),
                Err(rustix::io::Errno::INTR) => continue,
                Err(error) => return note_refusal(Error::new(error).context("cannot watch for SIGTERM")),
            }
            handle.suspend(note_refusal);
        }
    }
}

extern "C" fn handler(_: libc::c_int) {
    // SAFETY: The pipe is never closed. The write fails, and changes `errno`, only once thousands of signals wait.
    unsafe { libc::write(DOORBELL.load(SeqCst), [0u8].as_ptr().cast(), 1) };
}

pub fn note_refusal(error: Error) {
    note(format_args!("error: {error:#}; the guest runs on"));
}
