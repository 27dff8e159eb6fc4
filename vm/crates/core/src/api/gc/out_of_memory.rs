//! The error for an allocation of the host's that finds the heap full.

use std::fmt::{self, Debug, Display, Formatter};
use std::ops::Deref;

use anyhow::Error;
use mimeo_runtime::Trap;

/// The managed heap has no room, though it has been collected. The error downcasts to [`Trap::AllocationTooLarge`] too.
///
/// From [`ExternRef::new`](crate::ExternRef::new) it gives the value back; elsewhere `T` is `()`.
pub struct GcHeapOutOfMemory<T> {
    inner: T,
    cause: Error,
}

impl<T> GcHeapOutOfMemory<T> {
    /// Adds `inner` to the error of an allocation, if that is about a full heap.
    pub(super) fn explain(error: Error, inner: Option<T>) -> Error
    where
        T: Send + Sync + 'static,
    {
        match (error.downcast_ref(), inner) {
            (Some(&trap @ Trap::AllocationTooLarge), Some(inner)) => error.context(Self { inner, cause: trap.into() }),
            _ => error,
        }
    }

    /// The value that was not stored.
    pub fn into_inner(self) -> T {
        self.inner
    }

    /// That value, and the error without it.
    pub fn take_inner(self) -> (T, GcHeapOutOfMemory<()>) {
        (self.inner, GcHeapOutOfMemory { inner: (), cause: self.cause })
    }
}

/// Lets it be given to [`Store::gc`](crate::Store::gc).
impl<T> Deref for GcHeapOutOfMemory<T> {
    type Target = Error;

    fn deref(&self) -> &Error {
        &self.cause
    }
}

impl<T> Display for GcHeapOutOfMemory<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("GC heap out of memory")
    }
}

impl<T> Debug for GcHeapOutOfMemory<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl<T> std::error::Error for GcHeapOutOfMemory<T> {}
