//! Connects streams of bytes to files and sockets. Nothing is buffered: the bytes go straight to or from the guest.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_channel::oneshot;
use mimeo_component::{Destination, FutureReader, Lift, Lower, Source, StreamConsumer, StreamProducer};
use mimeo_component::{StreamReader, StreamResult};
use mimeo_core::{AsContextMut, Result, StoreContextMut};

use crate::WasiCtx;
use crate::host::{self, Direction, Error, Event, Object, Task, Turns, Waiter, Waiting, probe};
use crate::p2::io::FileStream;

/// The most that one read or write moves, which keeps a guest's other tasks from waiting long.
const MAX_TRANSFER: usize = 1 << 20;
/// How much is read at once for a reader that is no guest.
const HOST_TRANSFER: usize = 64 << 10;
/// How long an embedder's stream that would block is left alone.
const PAUSE: Duration = Duration::from_millis(2);

/// Tells how a stream has ended.
pub(super) type Ending<Code> = FutureReader<Result<(), Code>>;

/// The type of a package's errors.
pub(super) trait ErrorCode: From<Error> + Lift + Lower + 'static {}

impl<Code: From<Error> + Lift + Lower + 'static> ErrorCode for Code {}

/// Resolves an [`Ending`]. If it is dropped unused, the stream has ended well.
pub(super) struct Report(Option<oneshot::Sender<Error>>);

impl Report {
    pub fn new<Code: ErrorCode>(store: impl AsContextMut) -> Result<(Self, Ending<Code>)> {
        let (sender, failure) = oneshot::channel::<Error>();
        let ending = async { Ok::<_, Infallible>(failure.await.map_or(Ok(()), |error| Err(Code::from(error)))) };
        Ok((Self(Some(sender)), FutureReader::new(store, ending)?))
    }

    pub fn fail(&mut self, error: Error) {
        _ = self.0.take().map(|sender| sender.send(error));
    }

    /// What the guest is told of one transfer.
    fn conclude(&mut self, outcome: Poll<host::Result<StreamResult>>, finish: bool) -> Poll<Result<StreamResult>> {
        Poll::Ready(Ok(match outcome {
            Poll::Pending if finish => StreamResult::Cancelled,
            Poll::Pending => return Poll::Pending,
            Poll::Ready(Ok(result)) => result,
            Poll::Ready(Err(error @ Error::Interrupted)) => return Poll::Ready(Err(error.into())),
            Poll::Ready(Err(error)) => {
                self.fail(error);
                StreamResult::Dropped
            }
        }))
    }
}

/// One direction of a file or a connection. A transfer of no bytes waits until one of more would not.
pub(super) trait Pipe: Send + Unpin + 'static {
    fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut [u8],
        waiter: Waiter<'_>,
    ) -> Poll<host::Result<usize>>;

    fn poll_write(&mut self, context: &mut Context<'_>, bytes: &[u8], waiter: Waiter<'_>) -> Poll<host::Result<usize>>;

    /// The transfer that is pending will not be polled again.
    fn cancel(&mut self) {}
}

/// The pipe is closed by the time the guest learns of the end.
struct Piped<P>(P, Report);

/// A stream of what a pipe gives. Without one it is empty, and ends with the error.
pub(super) fn read_from<Code: ErrorCode>(
    mut store: impl AsContextMut,
    pipe: host::Result<impl Pipe>,
) -> Result<(StreamReader<u8>, Ending<Code>)> {
    let (mut report, ending) = Report::new(&mut store)?;
    let stream = match pipe {
        Ok(pipe) => StreamReader::new(store, Piped(pipe, report))?,
        Err(error) => {
            report.fail(error);
            StreamReader::new(store, std::iter::empty())?
        }
    };
    Ok((stream, ending))
}

/// Writes a stream to a pipe. Without one the stream is closed, and ends with the error.
pub(super) fn write_to<Code: ErrorCode>(
    mut store: impl AsContextMut,
    mut data: StreamReader<u8>,
    pipe: host::Result<impl Pipe>,
) -> Result<Ending<Code>> {
    let (mut report, ending) = Report::new(&mut store)?;
    match pipe {
        Ok(pipe) => data.pipe(store, Piped(pipe, report))?,
        Err(error) => {
            report.fail(error);
            data.close(store)?;
        }
    }
    Ok(ending)
}

impl<T: 'static, P: Pipe> StreamProducer<T> for Piped<P> {
    type Item = u8;
    type Buffer = Option<u8>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<'a, T>,
        destination: Destination<'a, u8, Option<u8>>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let (Self(pipe, report), interruption) = (self.get_mut(), store.interruption());
        let mut room = destination.as_direct(store, HOST_TRANSFER);
        let size = room.remaining().len().min(MAX_TRANSFER);
        let outcome = pipe.poll_read(context, &mut room.remaining()[..size], Waiter::blocking(interruption.as_ref()));
        let outcome = outcome.map_ok(|count| {
            room.mark_written(count);
            if count == 0 && size > 0 { StreamResult::Dropped } else { StreamResult::Completed }
        });
        if finish {
            pipe.cancel();
        }
        report.conclude(outcome, finish)
    }
}

impl<T: 'static, P: Pipe> StreamConsumer<T> for Piped<P> {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<'_, T>,
        source: Source<'_, u8>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let (Self(pipe, report), interruption) = (self.get_mut(), store.interruption());
        let mut offer = source.as_direct(store);
        let size = offer.remaining().len().min(MAX_TRANSFER);
        let outcome = pipe.poll_write(context, &offer.remaining()[..size], Waiter::blocking(interruption.as_ref()));
        let outcome = outcome.map_ok(|count| {
            offer.mark_read(count);
            StreamResult::Completed
        });
        if finish {
            pipe.cancel();
        }
        report.conclude(outcome, finish)
    }
}

/// A file or a standard stream.
pub(super) struct FilePipe {
    stream: Box<FileStream>,
    /// Ends when it is worth trying again.
    readiness: Option<Task<'static>>,
    turns: Turns,
}

impl FilePipe {
    pub fn new(stream: Box<FileStream>, ctx: &WasiCtx) -> Self {
        Self { stream, readiness: None, turns: ctx.p3.turns.clone() }
    }

    /// In deterministic mode the transfer waits, so that the order of a guest's tasks does not depend on timing.
    fn waiting(&self) -> Waiting {
        if self.stream.is_deterministic { Waiting::UntilReady } else { Waiting::NeverAndNoEarlyEnd }
    }

    fn probe(&self) -> host::Result<usize> {
        match &self.stream.object {
            Object::File(file) if file.is_stream() && !self.stream.is_deterministic => {
                probe(&mut [file.event(self.stream.direction)?])?.then_some(0).ok_or(Error::Again)
            }
            _ => Ok(0),
        }
    }

    fn unless_blocked(&mut self, context: &mut Context<'_>, outcome: host::Result<usize>) -> Poll<host::Result<usize>> {
        if outcome != Err(Error::Again) {
            self.readiness = None;
            return Poll::Ready(outcome);
        }
        let (object, direction) = (&self.stream.object, self.stream.direction);
        ready!(
            self.readiness
                .get_or_insert_with(|| Box::pin(readiness(object.clone(), direction, self.turns.clone())))
                .as_mut()
                .poll(context)
        );
        self.readiness = None;
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

async fn readiness(object: Object, direction: Direction, turns: Turns) {
    let event = if let Object::File(file) = &object { file.event(direction).ok() } else { None };
    turns.wait(event.unwrap_or_else(|| Event::after(PAUSE))).await;
}

impl Pipe for FilePipe {
    fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut [u8],
        waiter: Waiter<'_>,
    ) -> Poll<host::Result<usize>> {
        let waiting = self.waiting();
        let outcome = if buffer.is_empty() { self.probe() } else { self.stream.read_some(buffer, waiting, waiter) };
        self.unless_blocked(context, outcome)
    }

    fn poll_write(&mut self, context: &mut Context<'_>, bytes: &[u8], waiter: Waiter<'_>) -> Poll<host::Result<usize>> {
        let waiting = self.waiting();
        let outcome = if bytes.is_empty() { self.probe() } else { self.stream.write_some(bytes, waiting, waiter) };
        self.unless_blocked(context, outcome)
    }

    fn cancel(&mut self) {
        self.readiness = None;
    }
}
