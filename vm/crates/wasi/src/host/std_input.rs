//! Reads standard input through [`io::stdin`], whose buffer the guest shares with the host.
//!
//! Only a read that may block can tell whether that buffer is empty. So when the guest must not block, a thread makes
//! that read and signals when it returns. The input stays in the buffer, for whoever reads next.

use std::io::{self, BufRead, IoSliceMut, IsTerminal, PipeReader, PipeWriter, Read, StdinLock, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::time::Duration;
use std::{process, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::SeekFrom;
use rustix::io::Errno as Host;
use rustix::stdio::stdin;

use super::Result;

/// How long a new thread is given to find input that is already in the buffer.
const GRACE: Duration = Duration::from_millis(5);

static LATEST: Mutex<Option<Arc<Watch>>> = Mutex::new(None);

/// A thread's wait for input. It polls as readable once that is over.
pub struct Watch {
    signal: PipeReader,
    /// Stays open, since a poll would take its closing for the end of the input.
    signaller: PipeWriter,
    found: OnceLock<Found>,
    process: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    /// Or an error, which the next read will meet too.
    Input,
    /// A terminal reports this only once, so it has to be passed on.
    End,
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signal.as_fd()
    }
}

impl Watch {
    fn start() -> io::Result<Arc<Self>> {
        let (signal, signaller) = io::pipe()?;
        let watch = Arc::new(Self { signal, signaller, found: OnceLock::new(), process: process::id() });
        let (shared, (running, has_started)) = (Arc::clone(&watch), mpsc::channel());
        thread::Builder::new().name("mimeo-stdin".into()).spawn(move || {
            _ = running.send(());
            let mut input = io::stdin().lock();
            shared.found.get_or_init(|| await_input(&mut input));
            _ = (&shared.signaller).write(&[0]);
        })?;
        _ = has_started.recv();
        is_readable(watch.as_fd(), Some(GRACE));
        Ok(watch)
    }

    pub fn found_end(&self) -> bool {
        self.found.get() == Some(&Found::End)
    }

    /// Whether this is the child of a `fork`, where the thread is gone and will never unlock the buffer.
    fn is_orphaned(&self) -> bool {
        self.found.get().is_none() && self.process != process::id()
    }
}

fn await_input(input: &mut StdinLock<'_>) -> Found {
    loop {
        match input.fill_buf().map_err(|error| error.kind()) {
            Ok([]) => return Found::End,
            Err(io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => _ = is_readable(stdin(), None),
            _ => return Found::Input,
        }
    }
}

fn is_readable(fd: BorrowedFd<'_>, patience: Option<Duration>) -> bool {
    let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], patience.as_ref()) == Ok(1)
}

fn latest() -> MutexGuard<'static, Option<Arc<Watch>>> {
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}

fn found() -> Option<Found> {
    latest().as_ref().and_then(|watch| watch.found.get().copied())
}

fn lock() -> Option<StdinLock<'static>> {
    let is_orphaned = latest().as_ref().is_some_and(|watch| watch.is_orphaned());
    (!is_orphaned).then(|| io::stdin().lock())
}

/// What to poll to learn whether [`read`] would block, unless the stream itself will tell.
pub(super) fn watch() -> Result<Option<Arc<Watch>>> {
    let mut latest = latest();
    // The host may since have taken what an earlier thread found.
    latest.take_if(|watch| watch.found.get() == Some(&Found::Input));
    if latest.is_none() && !is_readable(stdin(), Some(Duration::ZERO)) {
        *latest = Some(Watch::start()?);
    }
    Ok(latest.clone().filter(|watch| !watch.is_orphaned()))
}

pub(super) fn read(buffers: &mut [IoSliceMut<'_>]) -> rustix::io::Result<usize> {
    let Some(mut input) = lock() else { return rustix::io::readv(stdin(), buffers) };
    if latest().take_if(|watch| watch.found.get().is_some()).is_some_and(|watch| watch.found_end()) {
        return Ok(0);
    }
    input.read_vectored(buffers).map_err(|error| Host::from_io_error(&error).unwrap_or(Host::IO))
}

/// How many bytes the buffer holds, for a stream that has just polled as readable.
pub(super) fn buffered() -> u64 {
    // Looking could use up a terminal's end of input.
    let may_look = found().map_or_else(|| !stdin().is_terminal(), |found| found == Found::Input);
    may_look.then(lock).flatten().map_or(0, |mut input| input.fill_buf().map_or(0, |bytes| bytes.len() as u64))
}

/// Empties the buffer back into a file, whose position is then that of the next byte to be read.
pub(super) fn unread() -> Result {
    let Some(mut input) = lock() else { return Ok(()) };
    let count = input.fill_buf().map_or(0, <[u8]>::len);
    rustix::fs::seek(stdin(), SeekFrom::Current(-(count as i64)))?;
    input.consume(count);
    Ok(())
}
