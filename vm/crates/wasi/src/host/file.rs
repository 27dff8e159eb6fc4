//! Moves bytes between the guest's memory and an open file, pipe or terminal.

use std::io::{IoSlice, IoSliceMut, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, OnceLock};

use rustix::fs::{OFlags, SeekFrom};
use rustix::io::{self, Errno as Host, retry_on_intr};

use super::{Advice, Direction, Error, Event, FdFlags, Filetype, Inode, Result, Waiter, probe, std_input};
use crate::pipe::lock;

/// The most that an interruptible store moves to or from a file between two checks.
pub(super) const FILE_STEP: usize = 2 << 20;
/// The most that a pipe takes without blocking once it has polled as writable (`PIPE_BUF`).
const PIPE_STEP: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

enum Handle {
    /// Opened for this guest alone, and never blocking in the kernel.
    Owned(OwnedFd),
    /// A standard stream. Other processes share its flags, so they are left alone.
    Inherited(StandardStream),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StandardStream {
    /// Is read through the standard library's buffer.
    Input,
    /// Is written after the standard library's buffer.
    Output,
    Error,
    RawInput,
    RawOutput,
}

pub(crate) struct SystemFile {
    handle: Handle,
    filetype: OnceLock<Filetype>,
    /// Counts the transfers that have followed a poll. Another thread's may have taken what that poll found.
    polled_transfers: Mutex<u64>,
}

/// How one read or write is to be done.
#[derive(Clone, Copy)]
pub(crate) struct Transfer<'a> {
    /// Where in the file, if not at its own position.
    pub offset: Option<u64>,
    pub waiting: Waiting,
    pub waiter: Waiter<'a>,
}

impl Transfer<'_> {
    /// The rest of this transfer, once some bytes have been moved.
    pub fn after(self, bytes: usize) -> Self {
        Self { offset: self.offset.map(|offset| offset + bytes as u64), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waiting {
    Never,
    /// The same, but a named pipe that has yet to have a writer counts as blocked.
    NeverAndNoEarlyEnd,
    IfBlocked,
    /// Also for the first writer of a named pipe, before which it reads as ended.
    UntilReady,
}

impl Waiting {
    pub fn is_never(self) -> bool {
        matches!(self, Self::Never | Self::NeverAndNoEarlyEnd)
    }
}

impl AsFd for SystemFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.handle {
            Handle::Owned(fd) => fd.as_fd(),
            Handle::Inherited(StandardStream::Input | StandardStream::RawInput) => rustix::stdio::stdin(),
            Handle::Inherited(StandardStream::Output | StandardStream::RawOutput) => rustix::stdio::stdout(),
            Handle::Inherited(StandardStream::Error) => rustix::stdio::stderr(),
        }
    }
}

impl SystemFile {
    pub(super) fn opened(fd: OwnedFd, filetype: Filetype) -> Self {
        Self { handle: Handle::Owned(fd), filetype: filetype.into(), polled_transfers: 0.into() }
    }

    pub fn inherited(stream: StandardStream) -> Self {
        Self { handle: Handle::Inherited(stream), filetype: OnceLock::new(), polled_transfers: 0.into() }
    }

    fn is_buffered_input(&self) -> bool {
        matches!(self.handle, Handle::Inherited(StandardStream::Input))
    }

    fn is_buffered_output(&self) -> bool {
        matches!(self.handle, Handle::Inherited(StandardStream::Output))
    }

    pub fn inode(&self) -> Inode<'_> {
        Inode::System(self.as_fd())
    }

    pub fn filetype(&self) -> Filetype {
        *self.filetype.get_or_init(|| self.inode().stat().map_or(Filetype::Unknown, |stat| stat.filetype))
    }

    /// Whether a transfer may have to wait for another process.
    pub fn is_stream(&self) -> bool {
        !matches!(self.filetype(), Filetype::RegularFile | Filetype::BlockDevice)
    }

    pub fn is_terminal(&self) -> bool {
        self.filetype() == Filetype::CharacterDevice && self.as_fd().is_terminal()
    }

    pub fn is_seekable(&self) -> bool {
        !self.is_stream() || self.filetype() == Filetype::CharacterDevice && !self.is_terminal()
    }

    pub fn read(&self, mut buffers: &mut [IoSliceMut<'_>], how: Transfer<'_>) -> Result<usize> {
        let wanted: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        let step = if how.waiter.is_interruptible() { FILE_STEP } else { usize::MAX };
        let is_buffered = self.is_buffered_input() && how.offset.is_none();
        let mut done = 0;
        while done < wanted {
            let offset = how.after(done).offset;
            let outcome = self.attempt(Direction::Read, how, || match (buffers.len(), offset) {
                _ if is_buffered && wanted <= step => std_input::read(buffers),
                (2.., None) if wanted <= step => io::readv(self, buffers),
                #[cfg(any(target_os = "linux", target_os = "freebsd"))]
                (2.., Some(offset)) if wanted <= step => io::preadv(self, buffers, offset),
                _ => {
                    let length = buffers[0].len().min(step);
                    let part = &mut buffers[0][..length];
                    match offset {
                        Some(offset) => io::pread(self, part, offset),
                        None if is_buffered => std_input::read(&mut [IoSliceMut::new(part)]),
                        None => io::read(self, part),
                    }
                }
            });
            let Some(count) = progress(outcome, done)? else { break };
            done += count;
            // A short count means the end of the file, or all that a stream or the buffer has for now.
            let is_short = count < buffers[0].len().min(step) || wanted <= step;
            if done == wanted || is_short && !is_buffered || self.is_stream() {
                break;
            }
            IoSliceMut::advance_slices(&mut buffers, count);
            how.waiter.check()?;
        }
        Ok(done)
    }

    /// Writes everything, as a blocking POSIX `write` does, unless the transfer is non-blocking or fails midway.
    pub fn write(&self, mut buffers: &mut [IoSlice<'_>], how: Transfer<'_>) -> Result<usize> {
        let wanted: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        // Any other failure to write the host's output is one that the guest's own write will meet.
        if self.is_buffered_output()
            && let Err(error @ (Error::Interrupted | Error::Suspended | Error::Again)) =
                self.attempt(Direction::Write, how, flush_std_output)
        {
            return Err(error);
        }
        let step = match () {
            () if self.would_block_unseen(how) => PIPE_STEP,
            () if how.waiter.is_interruptible() => FILE_STEP,
            () => usize::MAX,
        };
        let mut done = 0;
        while done < wanted {
            let offset = how.after(done).offset;
            let outcome = self.attempt(Direction::Write, how, || match (buffers.len(), offset) {
                (2.., None) if wanted - done <= step => io::writev(self, buffers),
                #[cfg(any(target_os = "linux", target_os = "freebsd"))]
                (2.., Some(offset)) if wanted - done <= step => io::pwritev(self, buffers, offset),
                _ => {
                    let part = &buffers[0][..buffers[0].len().min(step)];
                    if let Some(offset) = offset { io::pwrite(self, part, offset) } else { io::write(self, part) }
                }
            });
            let Some(count) = progress(outcome, done)? else { break };
            done += count;
            if done < wanted {
                IoSlice::advance_slices(&mut buffers, count);
                how.waiter.check()?;
            }
        }
        Ok(done)
    }

    /// Writes at the end of a regular file, whatever its flags.
    pub fn append(&self, bytes: &[u8]) -> Result<usize> {
        #[cfg(target_os = "linux")]
        match retry_on_intr(|| io::pwritev2(self, &[IoSlice::new(bytes)], 0, io::ReadWriteFlags::APPEND)) {
            Err(Host::NOSYS | Host::NOTSUP) => {}
            outcome => return Ok(outcome?),
        }
        let end = self.inode().stat()?.size;
        Ok(retry_on_intr(|| io::pwrite(self, bytes, end))?)
    }

    /// Whether the kernel could block a transfer that has to stay in our hands.
    fn would_block_unseen(&self, how: Transfer<'_>) -> bool {
        matches!(self.handle, Handle::Inherited(_))
            && (how.waiting.is_never() || how.waiter.is_interruptible())
            && self.is_stream()
    }

    /// Makes one system call, waiting first where it would block.
    fn attempt(
        &self,
        direction: Direction,
        how: Transfer<'_>,
        mut call: impl FnMut() -> io::Result<usize>,
    ) -> Result<usize> {
        let awaits_writer = matches!(how.waiting, Waiting::UntilReady | Waiting::NeverAndNoEarlyEnd)
            && matches!(self.handle, Handle::Owned(_))
            && self.filetype() == Filetype::Fifo;
        let mut wait = how.offset.is_none() && (awaits_writer || self.would_block_unseen(how));
        loop {
            let turn = if wait { Some(self.await_turn(direction, how)?) } else { None };
            let outcome = call();
            drop(turn);
            match outcome {
                Err(Host::INTR) => how.waiter.check()?,
                Err(Host::AGAIN) if !how.waiting.is_never() => {
                    how.waiter.check()?;
                    wait = true;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Waits until a transfer would not block, and keeps other threads from making one first.
    fn await_turn(&self, direction: Direction, how: Transfer<'_>) -> Result<MutexGuard<'_, u64>> {
        loop {
            let before = *lock(&self.polled_transfers);
            if !how.waiting.is_never() {
                how.waiter.wait(&mut [self.event(direction)?])?;
            } else if !probe(&mut [self.event(direction)?])? {
                return Err(Error::Again);
            }
            let mut transfers = lock(&self.polled_transfers);
            if *transfers == before {
                *transfers += 1;
                return Ok(transfers);
            }
        }
    }

    /// Occurs once a transfer would not block.
    pub fn event(&self, direction: Direction) -> Result<Event<'_>> {
        let watch = if self.is_buffered_input() { std_input::watch()? } else { None };
        Ok(watch.map_or(Event::Descriptor(self.as_fd(), direction), Event::Input))
    }

    /// How many bytes a stream that polls as ready would give at once, or 0 if that is unknown.
    pub fn queued(&self) -> u64 {
        let buffered = if self.is_buffered_input() { std_input::buffered() } else { 0 };
        buffered + io::ioctl_fionread(self).unwrap_or(0)
    }

    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        if self.is_buffered_input() && !self.is_stream() {
            std_input::unread()?;
        } else if self.is_buffered_output() && !self.is_stream() {
            flush_std_output()?;
        }
        Ok(rustix::fs::seek(self, to)?)
    }

    /// The flags that a standard stream came with. `NONBLOCK` is not among them, since the guest has its own.
    pub fn inherited_flags(&self) -> FdFlags {
        let Handle::Inherited(_) = self.handle else { return FdFlags::empty() };
        let host = rustix::fs::fcntl_getfl(self).map_or(0, |flags| flags.bits() as libc::c_int);
        [(libc::O_APPEND, FdFlags::APPEND), (libc::O_DSYNC, FdFlags::DSYNC), (libc::O_SYNC, FdFlags::SYNC)]
            .into_iter()
            .filter_map(|(bits, flag)| (host & bits == bits).then_some(flag))
            .collect()
    }

    pub fn set_append(&self, append: bool) -> Result {
        match &self.handle {
            Handle::Owned(fd) => {
                let mut flags = rustix::fs::fcntl_getfl(fd)?;
                flags.set(OFlags::APPEND, append);
                Ok(rustix::fs::fcntl_setfl(fd, flags)?)
            }
            Handle::Inherited(_) if self.is_stream() => Ok(()),
            Handle::Inherited(_) => Err(Error::NotSupported),
        }
    }

    pub fn set_size(&self, size: u64) -> Result {
        Ok(retry_on_intr(|| rustix::fs::ftruncate(self, size))?)
    }

    #[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd"))]
    pub fn advise(&self, offset: u64, length: u64, advice: Advice) -> Result {
        use rustix::fs::Advice as Host;
        let advice = match advice {
            Advice::Normal => Host::Normal,
            Advice::Sequential => Host::Sequential,
            Advice::Random => Host::Random,
            Advice::WillNeed => Host::WillNeed,
            Advice::DontNeed => Host::DontNeed,
            Advice::NoReuse => Host::NoReuse,
        };
        Ok(rustix::fs::fadvise(self, offset, std::num::NonZero::new(length), advice)?)
    }

    /// This system takes no advice, which changes nothing that the guest can see.
    #[cfg(not(any(target_os = "linux", target_os = "android", target_os = "freebsd")))]
    pub fn advise(&self, _: u64, _: u64, _: Advice) -> Result {
        Ok(())
    }
}

/// Writes out what the host has printed. That is seldom anything, and then makes no system call.
fn flush_std_output() -> io::Result<usize> {
    std::io::stdout().flush().map(|()| 0).map_err(|error| Host::from_io_error(&error).unwrap_or(Host::IO))
}

/// The count of one step, or `None` if the transfer is over. A failure after some progress is left for the guest's
/// next call to find, so that no byte goes unreported.
pub(super) fn progress(outcome: Result<usize>, done: usize) -> Result<Option<usize>> {
    match outcome {
        Ok(count) => Ok((count > 0).then_some(count)),
        Err(error) if done == 0 || error == Error::Interrupted => Err(error),
        Err(_) => Ok(None),
    }
}
