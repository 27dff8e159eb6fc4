//! A socket that stays registered with the runtime, so that a wait for it takes no system call of its own.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::OnceLock;
use std::task::{Context, Poll, ready};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::Socket;
use crate::host::{Direction, Error, Result, runtime};

/// Each direction may have one waiter. It must be connected or listening by the first wait.
pub(crate) struct Watched {
    /// Is dropped before the socket.
    registration: OnceLock<Result<AsyncFd<RawFd>>>,
    socket: Socket,
}

impl From<Socket> for Watched {
    fn from(socket: Socket) -> Self {
        Self { registration: OnceLock::new(), socket }
    }
}

impl std::ops::Deref for Watched {
    type Target = Socket;

    fn deref(&self) -> &Socket {
        &self.socket
    }
}

impl Watched {
    /// Tries an operation, and is pending if that would block.
    pub fn attempt<T>(
        &self,
        context: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&Socket) -> Result<T>,
    ) -> Poll<Result<T>> {
        for _ in 0..2 {
            match operation(&self.socket) {
                Err(Error::Again) => {}
                outcome => return Poll::Ready(outcome),
            }
            let fd = self.registration.get_or_init(|| self.register()).as_ref().map_err(|&error| error)?;
            let readiness = match direction {
                Direction::Read => fd.poll_read_ready(context),
                Direction::Write => fd.poll_write_ready(context),
            };
            // It may be newer than the attempt, so another has to follow.
            ready!(readiness)?.clear_ready();
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn register(&self) -> Result<AsyncFd<RawFd>> {
        let (runtime, fd) = (runtime::handle()?, self.socket.as_fd().as_raw_fd());
        let _entered = runtime.enter();
        // SAFETY: The socket stays open, and the same, until the registration has been dropped.
        let registered = unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE | Interest::WRITABLE) };
        Ok(registered.map_err(std::io::Error::from)?)
    }
}
