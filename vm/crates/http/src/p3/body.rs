//! A message's body, as it passes between hyper's frames and a guest's stream and future.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_channel::oneshot;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use mimeo_component::{
    Accessor, AccessorTask, Destination, FutureConsumer, FutureProducer, FutureReader, Lift, Resource, Source,
    StreamConsumer, StreamProducer, StreamReader, StreamResult,
};
use mimeo_core::{AsContextMut, Result, StoreContextMut};
use mimeo_wasi::p2::{OutputStream, Pollable};
use mimeo_wasi::runtime;

use super::Getter;
use super::bindings::http::types::ErrorCode;
use crate::body::{IncomingBody, OutgoingBody, Side, Writer};
use crate::fields::Fields;
use crate::hooks::Boxed;
use crate::{Error, WasiBody};

pub(super) type Trailers = FutureReader<Result<Option<Resource<Fields>>, ErrorCode>>;
/// Tells the maker of a message what has become of it.
pub(super) type Fate = FutureReader<Result<(), ErrorCode>>;

/// It is dropped, and so wakes its receiver, when a stream has been closed.
type Closing = oneshot::Sender<Infallible>;

pub(super) struct Body {
    origin: Origin,
    /// Takes the future of its fate, once somebody has taken the body.
    fate: oneshot::Sender<Boxed<()>>,
}

enum Origin {
    Host(WasiBody),
    Guest(Option<StreamReader<u8>>, Trailers),
}

impl Body {
    /// If a guest drops it unread, that counts as success.
    pub fn of_host(
        body: impl hyper::body::Body<Data = Bytes, Error: Into<Error>> + Send + 'static,
        fate: oneshot::Sender<Boxed<()>>,
    ) -> Self {
        Self { origin: Origin::Host(body.map_err(Into::into).boxed_unsync()), fate }
    }

    pub fn of_guest(
        store: impl AsContextMut,
        contents: Option<StreamReader<u8>>,
        trailers: Trailers,
    ) -> Result<(Self, Fate)> {
        let (fate, decided) = oneshot::channel::<Boxed<()>>();
        let future = async {
            let outcome = match decided.await {
                Ok(fate) => Box::into_pin(fate).await,
                Err(_) => Err(Error::InternalError(Some("the message was dropped before it was sent".into()))),
            };
            Ok::<_, Infallible>(outcome.map_err(|error| ErrorCode::from(&error)))
        };
        Ok((Self { origin: Origin::Guest(contents, trailers), fate }, FutureReader::new(store, future)?))
    }

    /// Drops a body that will not be read, for a reason if there is one.
    pub fn discard(self, mut store: impl AsContextMut, reason: Option<Error>) -> Result<()> {
        _ = reason.map(|error| self.fate.send(Box::new(async { Err(error) })));
        let Origin::Guest(contents, mut trailers) = self.origin else { return Ok(()) };
        contents.map(|mut contents| contents.close(&mut store)).transpose()?;
        trailers.close(store)
    }

    /// Gives it to a guest, which tells in `verdict` what it has made of it.
    pub fn consume<T>(
        self,
        mut store: StoreContextMut<'_, T>,
        view: Getter<T>,
        verdict: Fate,
    ) -> Result<(StreamReader<u8>, Trailers)> {
        let verdict = receive(&mut store, verdict, |_, verdict| Ok(verdict.map_err(Error::from)))?;
        _ = self.fate.send(Box::new(async { verdict.await.unwrap_or(Ok(())) }));
        match self.origin {
            Origin::Guest(Some(contents), trailers) => Ok((contents, trailers)),
            Origin::Guest(None, trailers) => Ok((StreamReader::new(store, std::iter::empty())?, trailers)),
            Origin::Host(body) => {
                let (mut body, (_closing, closed)) = (IncomingBody::new(body), oneshot::channel());
                let contents = StreamReader::new(&mut store, Contents { body: body.clone(), _closing })?;
                let end = Box::pin(async move {
                    _ = closed.await;
                    runtime::within(body.ready()).await;
                    body.take_trailers().unwrap_or(Ok(None)).map_err(|error| ErrorCode::from(&*error))
                });
                Ok((contents, FutureReader::new(store, ArrivingTrailers { end, view })?))
            }
        }
    }

    /// Turns it into frames, which must add up to `length`. `sent` tells what becomes of those.
    pub fn open<T>(
        self,
        mut store: StoreContextMut<'_, T>,
        view: Getter<T>,
        (side, length): (Side, Option<u64>),
        sent: impl Future<Output = crate::Result<()>> + Send + 'static,
    ) -> Result<(WasiBody, Option<Transfer>)> {
        let (contents, trailers) = match self.origin {
            Origin::Guest(contents, trailers) => (contents, trailers),
            Origin::Host(frames) => {
                _ = self.fate.send(Box::new(sent));
                return Ok((frames, None));
            }
        };
        let (mut body, frames) = OutgoingBody::new(side, length, view(store.data_mut()).ctx.charge_message()?);
        let ((_closing, closed), (report, written)) = (oneshot::channel(), oneshot::channel());
        if let Some((contents, writer)) = contents.zip(body.stream()) {
            contents.pipe(&mut store, Written { writer, _closing })?;
        }
        let trailers = receive(store, trailers, move |data, trailers| match trailers {
            Ok(fields) => {
                Ok(Ok(fields.map(|fields| view(data).table.delete(fields)).transpose()?.map(Fields::into_map)))
            }
            Err(code) => Ok(Err(Error::from(code))),
        })?;
        let written = async { written.await.unwrap_or(Err(Error::ConnectionTerminated)) };
        _ = self.fate.send(Box::new(async { tokio::try_join!(biased; written, sent).map(drop) }));
        Ok((frames, Some(Transfer { body, closed, trailers, report })))
    }
}

/// Ends a guest's body when that has closed its stream and given its trailers.
///
/// It must run in the store's event loop: the stream is also closed when the store is dropped, with the body incomplete.
pub(super) struct Transfer {
    body: OutgoingBody,
    closed: oneshot::Receiver<Infallible>,
    trailers: oneshot::Receiver<crate::Result<Option<HeaderMap>>>,
    report: oneshot::Sender<crate::Result<()>>,
}

impl<T: 'static> AccessorTask<T> for Transfer {
    async fn run(self, _: &Accessor<T>) -> Result<()> {
        let outcome = match self.trailers.await.unwrap_or(Err(Error::HttpProtocolError)) {
            Ok(trailers) => {
                _ = self.closed.await;
                self.body.finish(trailers)
            }
            Err(error) => {
                self.body.fail(ErrorCode::from(&error).into());
                Err(error)
            }
        };
        _ = self.report.send(outcome);
        Ok(())
    }
}

/// The value of a guest's future, as `convert` makes it.
fn receive<S: AsContextMut, V: Lift + 'static, R: Send + 'static>(
    store: S,
    future: FutureReader<V>,
    convert: impl FnOnce(&mut S::Data, V) -> Result<R> + Send + 'static,
) -> Result<oneshot::Receiver<R>> {
    type Deliver<T, V> = Box<dyn FnOnce(&mut T, V) -> Result<()> + Send>;

    struct Receiver<T, V>(Option<Deliver<T, V>>);

    impl<T: 'static, V: Lift + 'static> FutureConsumer<T> for Receiver<T, V> {
        type Item = V;

        fn poll_consume(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
            mut store: StoreContextMut<'_, T>,
            mut source: Source<'_, V>,
            _: bool,
        ) -> Poll<Result<()>> {
            let mut value = None;
            source.read(&mut store, &mut value)?;
            Poll::Ready(self.0.take().zip(value).map_or(Ok(()), |(deliver, value)| deliver(store.data_mut(), value)))
        }
    }

    let (sender, receiver) = oneshot::channel();
    let deliver: Deliver<S::Data, V> = Box::new(|data, value| convert(data, value).map(|value| _ = sender.send(value)));
    future.pipe(store, Receiver(Some(deliver))).map(|()| receiver)
}

fn unless_cancelled(finish: bool) -> Poll<Result<StreamResult>> {
    if finish { Poll::Ready(Ok(StreamResult::Cancelled)) } else { Poll::Pending }
}

/// Takes what a guest writes.
struct Written {
    writer: Writer,
    _closing: Closing,
}

impl<T: 'static> StreamConsumer<T> for Written {
    type Item = u8;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<'_, T>,
        source: Source<'_, u8>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let Poll::Ready(room) = self.writer.poll_room(context) else { return unless_cancelled(finish) };
        let mut offer = source.as_direct(store);
        let written = room.and_then(|room| {
            let count = room.min(offer.remaining().len());
            self.writer.write(Bytes::copy_from_slice(&offer.remaining()[..count])).map(|()| offer.mark_read(count))
        });
        Poll::Ready(Ok(if written.is_ok() { StreamResult::Completed } else { StreamResult::Dropped }))
    }
}

/// Gives a guest what has arrived. The trailers tell of a failure.
struct Contents {
    body: IncomingBody,
    _closing: Closing,
}

impl<T: 'static> StreamProducer<T> for Contents {
    type Item = u8;
    type Buffer = Bytes;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, u8, Bytes>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let room = destination.remaining(&mut store);
        let next = poll_fn(|context| self.body.poll_bytes(context, room.unwrap_or(usize::MAX)));
        let Poll::Ready(next) = pin!(runtime::within(next)).poll(context) else { return unless_cancelled(finish) };
        let Some(bytes) = next else { return Poll::Ready(Ok(StreamResult::Dropped)) };
        if room.is_some() {
            let mut room = destination.as_direct(store, 0);
            room.remaining()[..bytes.len()].copy_from_slice(&bytes);
            room.mark_written(bytes.len());
        } else {
            destination.set_buffer(bytes);
        }
        Poll::Ready(Ok(StreamResult::Completed))
    }
}

struct ArrivingTrailers<F, T> {
    end: Pin<Box<F>>,
    view: Getter<T>,
}

impl<F, T: 'static> FutureProducer<T> for ArrivingTrailers<F, T>
where
    F: Future<Output = Result<Option<HeaderMap>, ErrorCode>> + Send + 'static,
{
    type Item = Result<Option<Resource<Fields>>, ErrorCode>;

    fn poll_produce(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut store: StoreContextMut<'_, T>,
        finish: bool,
    ) -> Poll<Result<Option<Self::Item>>> {
        let end = match self.end.as_mut().poll(context) {
            Poll::Pending if finish => return Poll::Ready(Ok(None)),
            end => ready!(end),
        };
        let mut view = (self.view)(store.data_mut());
        Poll::Ready(Ok(Some(match end {
            Ok(map) => view.receive_trailers(map)?.map_err(|error| ErrorCode::from(&error)),
            Err(code) => Err(code),
        })))
    }
}

/// The two ends of the fate of a body that the host makes.
pub(super) fn fate() -> (oneshot::Sender<Boxed<()>>, impl Future<Output = crate::Result<()>> + Send + 'static) {
    let (sender, decided) = oneshot::channel::<Boxed<()>>();
    let fate = async {
        let Ok(fate) = decided.await else { return Ok(()) };
        Box::into_pin(fate).await
    };
    (sender, fate)
}
