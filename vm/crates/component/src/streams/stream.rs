//! The host's producers and consumers of streams.
#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{io, iter, mem};

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContextMut, StoreContextMut};

use super::{ReadBuffer, Readable, StreamReader, VecBuffer, WriteBuffer};
use crate::tasks::host_ends::{self, GuestBuffer, Produce, Supply};
use crate::{Lift, Lower};

/// How one read or write has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamResult {
    /// Items have moved, unless none was asked for or offered. More may follow.
    Completed,
    /// None has, as the other side has asked to `finish`.
    Cancelled,
    /// Items may have moved, and no more will.
    Dropped,
}

/// Supplies a stream's items, in a store whose data is a `D`.
pub trait StreamProducer<D>: Send + 'static {
    /// The type of the items.
    type Item;
    /// What it hands them over in.
    type Buffer: WriteBuffer<Self::Item> + Default;

    /// Is called for each read. Items for which the reader has no room are kept for its next reads.
    ///
    /// With `finish` the reader is cancelling, and waits until this is ready.
    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, D>,
        destination: Destination<'a, Self::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;

    /// Turns itself into a value of the type `ty`, for [`StreamReader::try_into`].
    fn try_into(me: Pin<Box<Self>>, _ty: TypeId) -> Result<Box<dyn Any>, Pin<Box<Self>>> {
        Err(me)
    }
}

/// Takes a stream's items, in a store whose data is a `D`.
pub trait StreamConsumer<D>: Send + 'static {
    /// The type of the items.
    type Item;

    /// Is called for each write. It may take items and then stay pending, which holds the writer back.
    ///
    /// With `finish` the writer is cancelling, and waits until this is ready.
    fn poll_consume(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        source: Source<'_, Self::Item>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;
}

/// Where a [`StreamProducer`] puts its items.
pub struct Destination<'a, T, B> {
    buffer: &'a mut B,
    queue: &'a mut VecDeque<T>,
    scratch: &'a mut Vec<u8>,
    guest: Option<GuestBuffer>,
}

impl<'a, T, B> Destination<'a, T, B> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Destination<'_, T, B> {
        Destination { buffer: self.buffer, queue: self.queue, scratch: self.scratch, guest: self.guest }
    }

    /// The buffer that was set before, for its storage.
    pub fn take_buffer(&mut self) -> B
    where
        B: Default,
    {
        mem::take(self.buffer)
    }

    /// Hands items over.
    pub fn set_buffer(&mut self, buffer: B) {
        *self.buffer = buffer;
    }

    /// How many the reader has room for, if it is a guest. One with room for none asks whether it would have to wait.
    pub fn remaining(&self, mut store: impl AsContextMut) -> Option<usize> {
        self.guest.map(|guest| guest.remaining(&mut internals::erase(store.as_context_mut())))
    }
}

impl<'a, B> Destination<'a, u8, B> {
    /// Room to write bytes into: a guest's own buffer, or else `capacity` bytes of the host's.
    pub fn as_direct<D>(self, store: StoreContextMut<'a, D>, capacity: usize) -> DirectDestination<'a, D> {
        let room = match self.guest {
            Some(guest) => Room::Guest(guest),
            None => {
                self.scratch.resize(self.scratch.len().max(capacity), 0);
                Room::Host(&mut self.scratch[..capacity], self.queue)
            }
        };
        DirectDestination { room, store }
    }
}

/// See [`Destination::as_direct`].
pub struct DirectDestination<'a, D: 'static> {
    room: Room<'a>,
    store: StoreContextMut<'a, D>,
}

enum Room<'a> {
    Guest(GuestBuffer),
    Host(&'a mut [u8], &'a mut VecDeque<u8>),
}

impl<D> DirectDestination<'_, D> {
    /// The room that is left.
    pub fn remaining(&mut self) -> &mut [u8] {
        match &mut self.room {
            Room::Guest(guest) => guest.bytes(internals::erase(self.store.as_context_mut())),
            Room::Host(room, _) => room,
        }
    }

    /// Hands over the first bytes of that. Panics if there are not so many.
    pub fn mark_written(&mut self, count: usize) {
        assert!(count <= self.remaining().len(), "more bytes are marked as written than there is room for");
        match &mut self.room {
            Room::Guest(guest) => guest.skip(&mut internals::erase(self.store.as_context_mut()), count),
            Room::Host(room, queue) => queue.extend(room.split_off_mut(..count).as_deref().unwrap_or_default()),
        }
    }
}

impl<D> io::Write for DirectDestination<'_, D> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.remaining().write(bytes).inspect(|&count| self.mark_written(count))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where a [`StreamConsumer`] takes its items from.
pub struct Source<'a, T>(pub(super) Supply<'a, T>);

impl<T> Source<'_, T> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Source<'_, T> {
        Source(match &mut self.0 {
            Supply::Guest(guest) => Supply::Guest(*guest),
            Supply::Host(queue) => Supply::Host(queue),
        })
    }

    /// How many are on offer.
    pub fn remaining(&self, mut store: impl AsContextMut) -> usize {
        match &self.0 {
            Supply::Guest(guest) => guest.remaining(&mut internals::erase(store.as_context_mut())),
            Supply::Host(queue) => queue.len(),
        }
    }

    /// Takes as many as the buffer has room for.
    pub fn read<B: ReadBuffer<T>, S: AsContextMut>(&mut self, mut store: S, buffer: &mut B) -> Result<()>
    where
        T: Lift,
    {
        let most = buffer.remaining_capacity();
        match &mut self.0 {
            Supply::Guest(guest) => {
                buffer.extend(host_ends::take(&mut internals::erase(store.as_context_mut()), *guest, most)?)
            }
            Supply::Host(queue) => buffer.extend(queue.drain(..most.min(queue.len()))),
        }
        Ok(())
    }
}

impl<'a> Source<'a, u8> {
    /// The bytes where they lie.
    pub fn as_direct<D>(self, store: StoreContextMut<'a, D>) -> DirectSource<'a, D> {
        DirectSource { supply: self.0, store }
    }
}

/// See [`Source::as_direct`].
pub struct DirectSource<'a, D: 'static> {
    supply: Supply<'a, u8>,
    store: StoreContextMut<'a, D>,
}

impl<D> DirectSource<'_, D> {
    /// Those that are left.
    pub fn remaining(&mut self) -> &[u8] {
        match &mut self.supply {
            Supply::Guest(guest) => guest.bytes(internals::erase(self.store.as_context_mut())),
            Supply::Host(queue) => queue.make_contiguous(),
        }
    }

    /// Takes the first of them. Panics if there are not so many.
    pub fn mark_read(&mut self, count: usize) {
        assert!(count <= self.remaining().len(), "more bytes are marked as read than there are");
        match &mut self.supply {
            Supply::Guest(guest) => guest.skip(&mut internals::erase(self.store.as_context_mut()), count),
            Supply::Host(queue) => drop(queue.drain(..count)),
        }
    }
}

impl<D> io::Read for DirectSource<'_, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.remaining().read(buffer).inspect(|&count| self.mark_read(count))
    }
}

/// A producer in the store that it was made for.
struct Installed<D, P: StreamProducer<D>> {
    /// Absent once it has been turned into something else.
    producer: Option<Pin<Box<P>>>,
    buffer: P::Buffer,
    scratch: Vec<u8>,
    data: PhantomData<fn(D)>,
}

impl<D: 'static, P: StreamProducer<D>> Produce<P::Item> for Installed<D, P> {
    fn poll(
        &mut self,
        store: AnyStore<'_>,
        context: &mut Context<'_>,
        queue: &mut VecDeque<P::Item>,
        guest: Option<GuestBuffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let Self { producer: Some(producer), buffer, scratch, .. } = self else {
            return Poll::Ready(Ok(StreamResult::Dropped));
        };
        // SAFETY: It has been put in a store whose data is a `D`, and is given only that.
        let mut store = unsafe { internals::restore(store) };
        let progress = producer.as_mut().poll_produce(
            context,
            store.as_context_mut(),
            Destination { buffer, queue, scratch, guest },
            finish,
        );
        buffer.drain_into(queue);
        progress
    }

    fn convert(&mut self, ty: TypeId) -> Option<Box<dyn Any>> {
        P::try_into(self.producer.take()?, ty).map_err(|producer| self.producer = Some(producer)).ok()
    }
}

impl<T: Send + 'static> StreamReader<T> {
    /// Makes a stream whose items come from the host.
    pub fn new<S: AsContextMut>(store: S, producer: impl StreamProducer<S::Data, Item = T>) -> Result<Self>
    where
        T: Lower + Lift,
    {
        Self::install(store, false, producer).map(|end| Self(end, PhantomData))
    }

    pub(super) fn install<S: AsContextMut>(
        mut store: S,
        is_future: bool,
        producer: impl StreamProducer<S::Data, Item = T>,
    ) -> Result<Readable>
    where
        T: Lower,
    {
        let store = &mut internals::erase(store.as_context_mut());
        let installed = Installed {
            producer: Some(Box::pin(producer)),
            buffer: Default::default(),
            scratch: Vec::new(),
            data: PhantomData,
        };
        host_ends::new_channel(store, is_future, installed).and_then(|id| Readable::new(store, id))
    }

    /// Has a consumer take its items, whenever the store's event loop runs.
    pub fn pipe<S: AsContextMut>(self, mut store: S, consumer: impl StreamConsumer<S::Data, Item = T>) -> Result<()> {
        let (store, mut consumer) = (&mut internals::erase(store.as_context_mut()), Box::pin(consumer));
        let id = self.0.open(store)?;
        host_ends::pipe(
            store,
            id,
            move |store: AnyStore<'_>, context: &mut Context<'_>, supply: Supply<'_, T>, finish| {
                // SAFETY: It is put in a store of that type, and is given only that.
                consumer.as_mut().poll_consume(
                    context,
                    unsafe { internals::restore::<S::Data>(store) },
                    Source(supply),
                    finish,
                )
            },
        )
    }

    /// Takes back the host's own producer, if no item is on its way and [`StreamProducer::try_into`] makes a `V` of it.
    pub fn try_into<V: 'static>(self, mut store: impl AsContextMut) -> Result<V, Self> {
        let mut store = internals::erase(store.as_context_mut());
        let producer = self.0.open(&mut store).ok().and_then(|id| host_ends::producer::<T>(&mut store, id));
        let converted = producer.filter(|it| it.queue.is_empty()).and_then(|it| it.produce.convert(TypeId::of::<V>()));
        let Some(value) = converted.and_then(|value| value.downcast().ok()) else { return Err(self) };
        _ = self.0.close(store);
        Ok(*value)
    }
}

/// Collections that are a whole stream.
macro_rules! whole_streams {
    ($([$($generics:tt)*] $type:ty: $item:ty, $buffer:ty, $convert:expr;)*) => {$(
        impl<D, $($generics)*> StreamProducer<D> for $type {
            type Item = $item;
            type Buffer = $buffer;

            fn poll_produce<'a>(
                self: Pin<&mut Self>,
                _: &mut Context<'_>,
                _: StoreContextMut<'a, D>,
                mut destination: Destination<'a, $item, $buffer>,
                _: bool,
            ) -> Poll<Result<StreamResult>> {
                destination.set_buffer($convert(mem::take(self.get_mut())));
                Poll::Ready(Ok(StreamResult::Dropped))
            }
        }
    )*};
}
whole_streams! {
    [T: Unpin + Send + Sync + 'static] Vec<T>: T, VecBuffer<T>, VecBuffer::from;
    [T: Send + Sync + 'static] Box<[T]>: T, VecBuffer<T>, |items: Self| items.into_vec().into();
    [T: Send + Sync + 'static] iter::Empty<T>: T, Option<T>, |_| None;
    [] Bytes: u8, Self, std::convert::identity;
    [] BytesMut: u8, Self, std::convert::identity;
}
