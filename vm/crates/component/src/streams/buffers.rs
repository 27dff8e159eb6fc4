//! What a producer hands its items over in, and what a consumer reads them into.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes, BytesMut};

/// Items that are waiting to be written to a stream.
pub trait WriteBuffer<T>: Send + Sync + 'static {
    /// Those that are left.
    fn remaining(&self) -> &[T];

    /// Drops the next ones.
    fn skip(&mut self, count: usize);

    /// Moves all that are left.
    #[doc(hidden)]
    fn drain_into(&mut self, queue: &mut VecDeque<T>);
}

/// Room for items that are read from a stream.
pub trait ReadBuffer<T>: Send + Sync + 'static {
    /// Adds items, for which there must be room.
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I);

    /// How many more it takes.
    fn remaining_capacity(&self) -> usize;
}

/// A `Vec` as a [`WriteBuffer`].
pub struct VecBuffer<T>(std::vec::IntoIter<T>);

impl<T> VecBuffer<T> {
    /// An empty one.
    pub fn with_capacity(capacity: usize) -> Self {
        Vec::with_capacity(capacity).into()
    }
}

impl<T> Default for VecBuffer<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for VecBuffer<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items.into_iter())
    }
}

impl<T: Send + Sync + 'static> WriteBuffer<T> for VecBuffer<T> {
    fn remaining(&self) -> &[T] {
        self.0.as_slice()
    }

    fn skip(&mut self, count: usize) {
        self.0.by_ref().take(count).for_each(drop);
    }

    fn drain_into(&mut self, queue: &mut VecDeque<T>) {
        queue.extend(std::mem::take(&mut self.0));
    }
}

impl<T: Send + Sync + 'static> WriteBuffer<T> for Option<T> {
    fn remaining(&self) -> &[T] {
        self.as_slice()
    }

    fn skip(&mut self, count: usize) {
        self.take_if(|_| count > 0);
    }

    fn drain_into(&mut self, queue: &mut VecDeque<T>) {
        queue.extend(self.take());
    }
}

macro_rules! byte_buffers {
    ($($type:ty)*) => {$(
        impl WriteBuffer<u8> for $type {
            fn remaining(&self) -> &[u8] {
                self
            }

            fn skip(&mut self, count: usize) {
                self.advance(count);
            }

            fn drain_into(&mut self, queue: &mut VecDeque<u8>) {
                queue.extend(&self[..]);
                self.clear();
            }
        }
    )*};
}
byte_buffers!(Bytes BytesMut);

impl<T: Send + Sync + 'static> ReadBuffer<T> for Vec<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        Extend::extend(self, items);
    }

    fn remaining_capacity(&self) -> usize {
        self.capacity() - self.len()
    }
}

impl<T: Send + Sync + 'static> ReadBuffer<T> for Option<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| *self = Some(item));
    }

    fn remaining_capacity(&self) -> usize {
        self.is_none().into()
    }
}

impl ReadBuffer<u8> for BytesMut {
    fn extend<I: IntoIterator<Item = u8>>(&mut self, items: I) {
        items.into_iter().for_each(|byte| self.put_u8(byte));
    }

    fn remaining_capacity(&self) -> usize {
        self.capacity() - self.len()
    }
}
