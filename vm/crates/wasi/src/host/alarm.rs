//! Ends a thread's sleep from another thread.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::Duration;

/// The longest that a thread sleeps when the system has no descriptor left to wake it with.
const NAP: Duration = Duration::from_millis(10);

/// The waker of one wait. Nothing is kept between waits, so the child of a `fork` shares none with its parent.
pub(super) enum Alarm {
    /// For a thread that is parked.
    Unpark(Thread),
    /// For a thread that polls descriptors.
    Ring(Bell),
    Broken,
}

impl Alarm {
    pub fn new(polls_descriptors: bool) -> Self {
        if polls_descriptors { Bell::new().map_or(Self::Broken, Self::Ring) } else { Self::Unpark(thread::current()) }
    }

    /// What becomes readable at a wake.
    pub fn bell(&self) -> Option<BorrowedFd<'_>> {
        if let Self::Ring(bell) = self { Some(bell.heard()) } else { None }
    }

    pub fn shorten(&self, sleep: Duration) -> Duration {
        if let Self::Broken = self { sleep.min(NAP) } else { sleep }
    }

    /// Forgets the wakes so far.
    pub fn reset(&self) {
        if let Some(bell) = self.bell() {
            _ = rustix::io::read(bell, &mut [0; 256]);
        }
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        match &*self {
            Self::Unpark(thread) => thread.unpark(),
            // This fails only if the bell is full, and so rings already.
            Self::Ring(bell) => _ = rustix::io::write(bell.struck(), &1u64.to_ne_bytes()),
            Self::Broken => {}
        }
    }
}

#[cfg(target_os = "linux")]
pub(super) struct Bell(std::os::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl Bell {
    fn new() -> Option<Self> {
        use rustix::event::{EventfdFlags, eventfd};
        eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok().map(Self)
    }

    fn heard(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    fn struck(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) struct Bell(std::io::PipeReader, std::io::PipeWriter);

#[cfg(not(target_os = "linux"))]
impl Bell {
    fn new() -> Option<Self> {
        let (reader, writer) = std::io::pipe().ok()?;
        rustix::io::ioctl_fionbio(&reader, true).and(rustix::io::ioctl_fionbio(&writer, true)).ok()?;
        Some(Self(reader, writer))
    }

    fn heard(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    fn struck(&self) -> BorrowedFd<'_> {
        self.1.as_fd()
    }
}
