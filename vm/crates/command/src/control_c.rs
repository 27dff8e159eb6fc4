//! Lets Ctrl-C stop only the guest, so that `vm` can still write its reports.
#![allow(unsafe_code)]

use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::{mem, ptr, thread};

use anyhow::{Context, Result};
use mimeo_core::InterruptHandle;

static WAS_PRESSED: AtomicBool = AtomicBool::new(false);
/// The pipe by which the handler wakes the thread that may take locks.
static DOORBELL: AtomicI32 = AtomicI32::new(-1);

/// Has the first `SIGINT` interrupt a store. A second one ends the process, and one that is ignored stays so.
pub fn interrupts(store: InterruptHandle) -> Result<()> {
    // SAFETY: Zeros are a valid action, and the call only reads the present one.
    let mut action = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGINT, ptr::null(), &mut action);
        action
    };
    if action.sa_sigaction != libc::SIG_DFL {
        return Ok(());
    }
    let (mut reader, writer) = io::pipe().context("cannot watch for Ctrl-C")?;
    let wait = move || reader.read_exact(&mut [0]).map(|()| store.interrupt());
    thread::Builder::new()
        .name("vm-ctrl-c".into())
        .stack_size(256 << 10)
        .spawn(wait)
        .context("cannot watch for Ctrl-C")?;
    DOORBELL.store(writer.into_raw_fd(), SeqCst);
    action.sa_sigaction = handler as extern "C" fn(libc::c_int) as usize;
    action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART | libc::SA_ONSTACK;
    // SAFETY: The handler does only what a signal handler may.
    unsafe { libc::sigaction(libc::SIGINT, &action, ptr::null_mut()) };
    Ok(())
}

extern "C" fn handler(_: libc::c_int) {
    WAS_PRESSED.store(true, SeqCst);
    // SAFETY: The pipe is never closed, and has room for the one byte, so `errno` stays as it is.
    unsafe { libc::write(DOORBELL.load(SeqCst), [0u8].as_ptr().cast(), 1) };
}

pub fn was_pressed() -> bool {
    WAS_PRESSED.load(SeqCst)
}

/// Ends the process by the signal if it has come, which tells a shell to stop its script too.
pub fn pass_on() {
    if was_pressed() {
        // SAFETY: The call has no preconditions.
        unsafe { libc::raise(libc::SIGINT) };
    }
}
