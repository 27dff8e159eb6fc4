//! A body that a guest writes.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Body, Frame, SizeHint};
use mimeo_wasi::async_trait;
use mimeo_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::{WasiBody, lock};
use crate::budget::Charge;
use crate::{Error, Result};

/// How far the guest may be ahead of the peer.
const CAPACITY: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Request,
    Response,
}

/// Dropping it before it is finished tells the peer that the body is incomplete.
pub struct OutgoingBody {
    channel: Arc<Mutex<Channel>>,
    has_lent_stream: bool,
}

struct Channel {
    side: Side,
    buffer: Vec<u8>,
    written: u64,
    /// The length that the headers promise.
    promised: Option<u64>,
    ending: Option<Ending>,
    is_abandoned: bool,
    /// At most one end waits, as the buffer cannot be both empty and full.
    waker: Option<Waker>,
    _charge: Charge,
}

enum Ending {
    Finished(Option<HeaderMap>),
    /// With the guest's reason, if it has given one.
    Failed(Option<Error>),
}

impl OutgoingBody {
    pub(crate) fn new(side: Side, promised: Option<u64>, charge: Charge) -> (Self, WasiBody) {
        let (buffer, written, ending, is_abandoned, waker) = Default::default();
        let channel = Channel { side, buffer, written, promised, ending, is_abandoned, waker, _charge: charge };
        let channel = Arc::new(Mutex::new(channel));
        (Self { channel: Arc::clone(&channel), has_lent_stream: false }, Frames(channel).boxed_unsync())
    }

    /// There is only one.
    pub(crate) fn stream(&mut self) -> Option<Writer> {
        (!std::mem::replace(&mut self.has_lent_stream, true)).then(|| Writer(Arc::clone(&self.channel)))
    }

    /// Passes another body on, as fast as the peer takes it. It must be polled within the runtime.
    pub(crate) async fn relay(self, mut source: WasiBody) {
        let (mut writer, mut trailers) = (Writer(Arc::clone(&self.channel)), None);
        while let Some(frame) = source.frame().await {
            let mut bytes = match frame.map(Frame::into_data) {
                Ok(Ok(bytes)) => bytes,
                Ok(Err(frame)) => {
                    trailers = frame.into_trailers().ok();
                    break;
                }
                Err(error) => return self.fail(error),
            };
            while !bytes.is_empty() {
                let Ok(room) = poll_fn(|context| writer.poll_room(context)).await else { return };
                let Ok(()) = writer.write(bytes.split_to(room.min(bytes.len()))) else { return };
            }
        }
        _ = self.finish(trailers);
    }

    pub(crate) fn fail(self, error: Error) {
        lock(&self.channel).end(Ending::Failed(Some(error)));
    }

    pub(crate) fn finish(self, trailers: Option<HeaderMap>) -> Result<()> {
        let mut channel = lock(&self.channel);
        if channel.promised.is_some_and(|promised| promised != channel.written) {
            return Err(channel.wrong_size());
        }
        channel.end(Ending::Finished(trailers));
        Ok(())
    }
}

impl Drop for OutgoingBody {
    fn drop(&mut self) {
        lock(&self.channel).end(Ending::Failed(None));
    }
}

impl Channel {
    fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
        self.wake();
    }

    fn wrong_size(&self) -> Error {
        match self.side {
            Side::Request => Error::HttpRequestBodySize(Some(self.written)),
            Side::Response => Error::HttpResponseBodySize(Some(self.written)),
        }
    }

    fn room(&self) -> StreamResult<usize> {
        if self.is_abandoned || self.ending.is_some() {
            Err(StreamError::Closed)
        } else {
            Ok(CAPACITY - self.buffer.len())
        }
    }
}

pub(crate) struct Writer(Arc<Mutex<Channel>>);

impl Writer {
    /// How much may be written, which is not nothing.
    pub fn poll_room(&self, context: &mut Context<'_>) -> Poll<StreamResult<usize>> {
        let mut channel = lock(&self.0);
        let room = channel.room();
        let Ok(0) = room else { return Poll::Ready(room) };
        channel.waker = Some(context.waker().clone());
        Poll::Pending
    }
}

#[async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {
        _ = poll_fn(|context| self.poll_room(context)).await;
    }
}

impl OutputStream for Writer {
    fn check_write(&mut self) -> StreamResult<usize> {
        lock(&self.0).room()
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut channel = lock(&self.0);
        if bytes.len() > channel.room()? {
            return Err(StreamError::trap("more was written than `check-write` permits"));
        }
        channel.written += bytes.len() as u64;
        if channel.promised.is_some_and(|promised| channel.written > promised) {
            channel.end(Ending::Failed(None));
            return Err(StreamError::LastOperationFailed(Arc::new(channel.wrong_size()).into()));
        }
        if channel.buffer.is_empty() {
            channel.buffer = bytes.into();
        } else {
            channel.buffer.extend_from_slice(&bytes);
        }
        channel.wake();
        Ok(())
    }

    /// What has been written is on its way already. A guest may flush before anything reads the body, so this must not wait.
    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }
}

struct Frames(Arc<Mutex<Channel>>);

impl Body for Frames {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>>>> {
        let channel = &mut *lock(&self.0);
        if !channel.buffer.is_empty() {
            channel.wake();
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut channel.buffer).into()))));
        }
        match &mut channel.ending {
            Some(Ending::Finished(trailers)) => {
                Poll::Ready(trailers.take().map(|trailers| Ok(Frame::trailers(trailers))))
            }
            Some(Ending::Failed(error)) => Poll::Ready(Some(Err(error.take().unwrap_or(Error::HttpProtocolError)))),
            None => {
                channel.waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    /// A body that is finished by the time it is sent needs no chunks.
    fn size_hint(&self) -> SizeHint {
        let channel = lock(&self.0);
        match channel.ending {
            Some(Ending::Finished(None)) => SizeHint::with_exact(channel.buffer.len() as u64),
            _ => SizeHint::new(),
        }
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        let mut channel = lock(&self.0);
        (channel.is_abandoned, channel.buffer) = (true, Vec::new());
        channel.wake();
    }
}
