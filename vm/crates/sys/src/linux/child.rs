//! A helper process that talks over its standard input, and does not outlive its parent.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};

use crate::fork;

/// The parent's hold on a helper, which is killed when this is dropped.
pub struct Child {
    socket: UnixStream,
    /// Dropping it has the child killed and reaped, without a wait for either.
    lease: Option<Sender<()>>,
    incarnation: u64,
}

impl Child {
    pub fn start(program: &Path, arguments: &[OsString]) -> io::Result<Self> {
        let (socket, childs_end) = UnixStream::pair()?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(OwnedFd::from(childs_end)).stdout(Stdio::null()).stderr(Stdio::null());
        let (lease, expiry) = mpsc::channel();
        let (started, outcome) = mpsc::channel();
        // The kernel kills a child when the thread that started it ends, so each has a thread that outlives it.
        std::thread::Builder::new().name("mimeo-keeper".into()).spawn(move || {
            let spawned = command.spawn();
            drop(command);
            let mut process = match spawned {
                Ok(process) => process,
                Err(error) => return started.send(Err(error)).unwrap_or(()),
            };
            _ = started.send(Ok(()));
            _ = expiry.recv();
            _ = process.kill();
            _ = process.wait();
        })?;
        outcome.recv().map_err(io::Error::other)??;
        Ok(Self { socket, lease: Some(lease), incarnation: fork::incarnation() })
    }

    /// After a `fork`, a helper is still the parent's.
    pub fn is_ours(&self) -> bool {
        fork::is_current(self.incarnation)
    }

    /// The way to the helper, on which each read and write fails after `limit`.
    pub fn channel(&mut self, limit: Duration) -> io::Result<&mut (impl Read + Write)> {
        self.socket.set_write_timeout(Some(limit))?;
        self.socket.set_read_timeout(Some(limit))?;
        Ok(&mut self.socket)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_ours() {
            // The channel's other end is a thread that did not survive the `fork`, and may have held its lock.
            std::mem::forget(self.lease.take());
        }
    }
}

/// In a helper, the way to its parent. Fails in a process that was started otherwise.
pub fn channel_to_parent() -> io::Result<impl Read + Write> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().map(|_| socket)
}

/// Limits the calling process's memory, forbids it a core file, and has it killed when the thread that started it ends.
pub fn confine_to_parent(memory: u64) -> io::Result<()> {
    for (resource, wanted) in [(Resource::Data, memory), (Resource::Core, 0)] {
        let limit = Some(getrlimit(resource).current.map_or(wanted, |inherited| inherited.min(wanted)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}
