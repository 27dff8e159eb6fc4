//! The host's producers and consumers of futures, which work as streams of one item do.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use anyhow::{Error, Result, ensure};
use mimeo_core::{AsContextMut, StoreContextMut};

use super::{Destination, FutureReader, Source, StreamConsumer, StreamProducer, StreamReader, StreamResult};
use crate::{Lift, Lower};

/// Supplies a future's value, in a store whose data is a `D`. Any Rust future of a `Result` does.
pub trait FutureProducer<D>: Send + 'static {
    /// The type of the value.
    type Item;

    /// Is called once the reader waits. With `finish` that is cancelling, and this may then give nothing.
    fn poll_produce(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        finish: bool,
    ) -> Poll<Result<Option<Self::Item>>>;
}

/// Takes a future's value, in a store whose data is a `D`.
pub trait FutureConsumer<D>: Send + 'static {
    /// The type of the value.
    type Item;

    /// Is called once the value is written, and must take it before it is ready, unless the writer asks to `finish`.
    fn poll_consume(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        source: Source<'_, Self::Item>,
        finish: bool,
    ) -> Poll<Result<()>>;
}

impl<D, T, E: Into<Error>, F: Future<Output = Result<T, E>> + Send + ?Sized + 'static> FutureProducer<D> for F {
    type Item = T;

    fn poll_produce(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: StoreContextMut<'_, D>,
        finish: bool,
    ) -> Poll<Result<Option<T>>> {
        match self.poll(cx) {
            Poll::Pending if finish => Poll::Ready(Ok(None)),
            progress => progress.map(|value| value.map(Some).map_err(Into::into)),
        }
    }
}

struct AsStream<P>(Pin<Box<P>>);

impl<D, P: FutureProducer<D, Item: Send + Sync + 'static>> StreamProducer<D> for AsStream<P> {
    type Item = P::Item;
    type Buffer = Option<P::Item>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, D>,
        mut destination: Destination<'a, P::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let value = ready!(self.0.as_mut().poll_produce(cx, store, finish))?;
        let result = if value.is_some() { StreamResult::Dropped } else { StreamResult::Cancelled };
        destination.set_buffer(value);
        Poll::Ready(Ok(result))
    }
}

impl<D, C: FutureConsumer<D>> StreamConsumer<D> for AsStream<C> {
    type Item = C::Item;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut store: StoreContextMut<'_, D>,
        mut source: Source<'_, C::Item>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        ready!(self.0.as_mut().poll_consume(cx, store.as_context_mut(), source.reborrow(), finish))?;
        let is_taken = source.remaining(store) == 0;
        let check = || {
            ensure!(is_taken || finish, "a future's consumer is ready, and has not taken the value");
            Ok(if is_taken { StreamResult::Dropped } else { StreamResult::Cancelled })
        };
        Poll::Ready(check())
    }
}

impl<T: Lift> FutureReader<T> {
    /// Makes a future whose value comes from the host.
    pub fn new<S: AsContextMut>(store: S, producer: impl FutureProducer<S::Data, Item = T>) -> Result<Self>
    where
        T: Lower,
    {
        StreamReader::install(store, true, AsStream(Box::pin(producer))).map(|end| Self(end, PhantomData))
    }

    /// Has a consumer take its value, when the store's event loop runs.
    pub fn pipe<S: AsContextMut>(self, store: S, consumer: impl FutureConsumer<S::Data, Item = T>) -> Result<()> {
        StreamReader(self.0, PhantomData).pipe(store, AsStream(Box::pin(consumer)))
    }
}
