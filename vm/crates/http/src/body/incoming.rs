//! A body that a guest reads.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::body::Body;
use mimeo_wasi::async_trait;
use mimeo_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

use super::{WasiBody, lock};
use crate::task::is_ready;
use crate::{Error, Result};

/// How many frames are passed over before others get a turn.
const FRAMES_PER_POLL: usize = 64;

/// It is [ready](Pollable) at its end, and drops what has not been read by then.
#[derive(Clone)]
pub struct IncomingBody {
    source: Arc<Mutex<Source>>,
    has_lent_stream: bool,
}

struct Source {
    body: WasiBody,
    unread: Bytes,
    state: State,
}

enum State {
    Open,
    Ended(Option<HeaderMap>),
    Failed(Arc<Error>),
    /// The stream has told of the failure, and the trailers will too.
    Reported(Arc<Error>),
    Consumed,
}

impl IncomingBody {
    pub(crate) fn new(body: WasiBody) -> Self {
        let source = Source { body, unread: Bytes::new(), state: State::Open };
        Self { source: Arc::new(Mutex::new(source)), has_lent_stream: false }
    }

    /// There is only one.
    pub(crate) fn stream(&mut self) -> Option<impl InputStream + use<>> {
        (!std::mem::replace(&mut self.has_lent_stream, true)).then(|| Reader(Arc::clone(&self.source)))
    }

    /// The next bytes, at most so many, or nothing at the end. It must be polled within the runtime.
    pub(crate) fn poll_bytes(&self, context: &mut Context<'_>, most: usize) -> Poll<Option<Bytes>> {
        let source = &mut *lock(&self.source);
        ready!(source.poll(context, true));
        Poll::Ready((!source.unread.is_empty()).then(|| source.unread.split_to(most.min(source.unread.len()))))
    }

    /// The trailers, for a body that is ready. They are given once.
    pub(crate) fn take_trailers(&mut self) -> Option<Result<Option<HeaderMap>, Arc<Error>>> {
        match std::mem::replace(&mut lock(&self.source).state, State::Consumed) {
            State::Ended(trailers) => Some(Ok(trailers)),
            State::Failed(error) | State::Reported(error) => Some(Err(error)),
            State::Open | State::Consumed => None,
        }
    }
}

impl Source {
    /// Takes frames until the body ends, or until there is something to read if that `is_wanted`.
    fn poll(&mut self, context: &mut Context<'_>, is_wanted: bool) -> Poll<()> {
        for _ in 0..FRAMES_PER_POLL {
            if is_wanted && !self.unread.is_empty() || !matches!(self.state, State::Open) {
                return Poll::Ready(());
            }
            match ready!(Pin::new(&mut self.body).poll_frame(context)).map(|frame| frame.map(|frame| frame.into_data()))
            {
                Some(Ok(Ok(bytes))) => self.unread = bytes,
                Some(Ok(Err(frame))) => self.state = State::Ended(frame.into_trailers().ok()),
                Some(Err(error)) => self.state = State::Failed(Arc::new(error)),
                None => self.state = State::Ended(None),
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

#[async_trait]
impl Pollable for IncomingBody {
    async fn ready(&mut self) {
        poll_fn(|context| lock(&self.source).poll(context, false)).await;
    }
}

struct Reader(Arc<Mutex<Source>>);

#[async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        poll_fn(|context| lock(&self.0).poll(context, true)).await;
    }
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let source = &mut *lock(&self.0);
        if source.unread.is_empty()
            && is_ready(poll_fn(|context| source.poll(context, true)))
            && source.unread.is_empty()
        {
            let State::Failed(error) = &source.state else { return Err(StreamError::Closed) };
            let error = Arc::clone(error);
            source.state = State::Reported(Arc::clone(&error));
            return Err(StreamError::LastOperationFailed(error.into()));
        }
        Ok(source.unread.split_to(size.min(source.unread.len())))
    }
}
