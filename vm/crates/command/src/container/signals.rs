//! Lets signals end a container's first process, to which the system delivers only those that it handles.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};

static IS_SERVING: AtomicBool = AtomicBool::new(false);

/// Has each signal that asks a program to stop end this process, with the status that a shell would report.
pub fn end_process() {
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
        // SAFETY: Zeros are a valid action, and the handler does only what a signal handler may.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handler as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The server now handles `SIGINT` and `SIGTERM`. Tokio's handler calls the one that it has replaced.
pub fn leave_to_server() {
    IS_SERVING.store(true, SeqCst);
}

extern "C" fn handler(signal: c_int) {
    if !(IS_SERVING.load(SeqCst) && matches!(signal, SIGINT | SIGTERM)) {
        // SAFETY: The call has no preconditions.
        unsafe { libc::_exit(128 + signal) }
    }
}
