//! Gives up what `exec` would take from a container's first process, which stays a copy of the shim.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::{ffi, io};

use anyhow::{Context, Result, ensure};
use rustix::process::geteuid;
use rustix::thread::{capabilities, capability_is_in_ambient_set, set_capabilities};

/// The process that containers are copied from has a few descriptors, and each has the lowest free number.
const MOST_DESCRIPTORS: RawFd = 1024;

unsafe extern "C" {
    static environ: *const *mut ffi::c_char;
}

pub struct Inheritance {
    /// Among them are the shim's socket, and a pipe to a process that is root on the node.
    descriptors: Vec<RawFd>,
}

impl Inheritance {
    /// Takes all that is open now for inherited, but for the standard streams.
    pub fn note() -> Self {
        // SAFETY: The call only asks.
        let is_open = |&number: &RawFd| unsafe { libc::fcntl(number, libc::F_GETFD) } != -1;
        Self { descriptors: (3..MOST_DESCRIPTORS).filter(is_open).collect() }
    }

    /// # Safety
    /// Nothing needs the descriptors any more, and no other thread uses the environment meanwhile.
    pub unsafe fn give_up(&self) -> Result<()> {
        // Their owners, such as the logger, may still write, so a guest's file must not get the same number.
        let null = File::options().read(true).write(true).open("/dev/null").context("cannot open /dev/null")?;
        for &number in &self.descriptors {
            // SAFETY: The caller's promise.
            let is_replaced = unsafe { libc::dup2(null.as_raw_fd(), number) } != -1;
            ensure!(is_replaced, "cannot close the shim's descriptors: {}", io::Error::last_os_error());
        }
        // SAFETY: The caller's promise.
        unsafe { wipe_environment() };
        drop_capabilities().context("cannot drop the capabilities that only root keeps")
    }
}

/// It is containerd's, and `/proc/self/environ` shows its strings even once they have been removed.
///
/// # Safety
/// No other thread uses the environment meanwhile.
unsafe fn wipe_environment() {
    // SAFETY: The list ends in a null pointer, and its strings are the system's or `setenv`'s, which are writable.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            (*entry).write_bytes(0, libc::strlen(*entry));
            entry = entry.add(1);
        }
        libc::clearenv();
    }
}

/// Any user but root keeps only the ambient ones. The threads that this one starts inherit the result.
fn drop_capabilities() -> io::Result<()> {
    if geteuid().is_root() {
        return Ok(());
    }
    let mut sets = capabilities(None)?;
    sets.permitted = sets.permitted.iter().filter(|&it| capability_is_in_ambient_set(it) == Ok(true)).collect();
    sets.effective = sets.permitted;
    Ok(set_capabilities(None, sets)?)
}
