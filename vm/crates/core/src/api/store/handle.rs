//! Ties each handle to the store that it came from.
#![allow(unsafe_code)]

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, anyhow};
use mimeo_runtime::{GlobalId, InstanceId, MemoryId, Ref, TableId, TagId};

use super::Core;
use crate::api::raw::RawHandle;
use crate::api::{Func, Global, Instance, Memory, Table, Tag};

const FOREIGN: &str = "an object was used with a store that it does not belong to";

/// Tells stores apart, even after one has been dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreId(NonZeroU64);

impl StoreId {
    pub(super) fn fresh() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(MADE.fetch_add(1, Relaxed)))
    }

    #[inline]
    pub(in crate::api) fn get(self) -> u64 {
        self.0.get()
    }
}

/// An id that means something only in one store, and that only that store gives back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stored<I> {
    store: StoreId,
    id: I,
}

macro_rules! raw_handles {
    ($($handle:ident $id:ident,)*) => {$(
        impl RawHandle for $handle {
            #[inline]
            fn into_parts(self) -> (NonZeroU64, u32) {
                (self.0.store.0, self.0.id.0)
            }

            #[inline]
            unsafe fn from_parts(store: NonZeroU64, id: u32) -> Self {
                Self(Stored { store: StoreId(store), id: $id(id) })
            }
        }
    )*};
}
raw_handles! { Func Ref, Global GlobalId, Instance InstanceId, Memory MemoryId, Table TableId, Tag TagId, }

impl Core {
    /// The handle for one of this store's ids.
    #[inline]
    pub(in crate::api) fn handle<I>(&self, id: I) -> Stored<I> {
        Stored { store: self.state().id, id }
    }

    /// The id in a handle, if that is from this store.
    #[inline]
    pub(in crate::api) fn find<'a, I>(&self, handle: &'a Stored<I>) -> Option<&'a I> {
        (handle.store == self.state().id).then_some(&handle.id)
    }

    /// The id in a handle, which must be from this store.
    #[inline]
    pub(in crate::api) fn open<I: Copy>(&self, handle: Stored<I>) -> Result<I> {
        self.find(&handle).copied().ok_or_else(foreign)
    }

    /// Like [`Core::open`], for a method that cannot return an error.
    #[inline]
    #[track_caller]
    pub(in crate::api) fn expect<I: Copy>(&self, handle: Stored<I>) -> I {
        *self.find(&handle).expect(FOREIGN)
    }
}

#[cold]
pub(in crate::api) fn foreign() -> anyhow::Error {
    anyhow!(FOREIGN)
}
