//! Streams and futures as the host sees them: it holds readable ends, and supplies producers and consumers.

mod buffers;
mod future;
mod stream;

use std::fmt;
use std::marker::PhantomData;

use anyhow::Result;
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContext, AsContextMut};

pub use self::buffers::{ReadBuffer, VecBuffer, WriteBuffer};
pub use self::future::{FutureConsumer, FutureProducer};
pub use self::stream::{
    Destination, DirectDestination, DirectSource, Source, StreamConsumer, StreamProducer, StreamResult,
};
use crate::abi::check::check_kind;
use crate::abi::{Cx, Place};
use crate::plan::End;
use crate::state::{Stored, state};
use crate::tasks::{ChannelId, Payload, host_ends};
use crate::ty::Ty;
use crate::{AsAccessor, ComponentType, Lift, Lower, ResourceType};

/// The readable end of a stream or a future.
#[derive(Clone, Debug)]
pub(crate) struct Readable {
    id: Stored<ChannelId>,
    pub payload: Payload,
}

impl Readable {
    fn new(store: &mut AnyStore<'_>, id: ChannelId) -> Result<Self> {
        Ok(Self { payload: state(store).loose_channel(id)?.payload.clone(), id: Stored::new(store.as_context(), id) })
    }

    /// The channel, if this is still the host's to use.
    fn open(&self, store: &mut AnyStore<'_>) -> Result<ChannelId> {
        let (_, id) = self.id.open(store.as_context())?;
        state(store).loose_channel(id).map(|_| id)
    }

    fn close(&self, mut store: AnyStore<'_>) -> Result<()> {
        self.open(&mut store).map(|id| host_ends::close(&mut store, id, End::Readable))
    }

    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        cx.lift_channel(ty, place).and_then(|id| Self::new(&mut cx.store, id))
    }

    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        let id = self.open(&mut cx.store)?;
        self.payload.check(ty.item(), &cx.options.resources)?;
        // From now on two guests may be at its ends, and theirs must be the very same type.
        state(&mut cx.store).loose_channel(id)?.payload =
            Payload::Guest(ty.item().clone(), cx.options.resources.clone());
        cx.lower_channel(id, place)
    }

    fn check<T: ComponentType + 'static>(&self) -> Result<()> {
        match &self.payload {
            Payload::Guest(ty, resources) => T::typecheck(ty, resources),
            Payload::Host(made_for, _) if *made_for == std::any::TypeId::of::<T>() => Ok(()),
            Payload::Host(..) => anyhow::bail!("the stream or future was made for another Rust type"),
        }
    }
}

/// Defines the typed handle, the untyped one and the guard, which are alike for streams and futures.
macro_rules! readers {
    ($wit:literal, $reader:ident, $any:ident, $guard:ident, $into_any:ident, $from_any:ident, $into_reader:ident, $from_reader:ident, $release:ident) => {
        #[doc = concat!("The readable end of a `", $wit, "<T>`, in one store.")]
        ///
        /// It lasts until it is given to a guest, piped or closed. Dropping it does none of these.
        pub struct $reader<T>(Readable, PhantomData<fn() -> T>);

        #[doc = concat!("A [`", stringify!($reader), "`] whose type is known only at run time.")]
        #[derive(Clone, Debug)]
        pub struct $any(pub(crate) Readable);

        #[doc = concat!("Closes a [`", stringify!($reader), "`] when it is dropped.")]
        pub struct $guard<T, A: AsAccessor>(Option<$reader<T>>, A);

        impl<T> $reader<T> {
            /// Tells the writer that nothing more will be read.
            pub fn close(&mut self, mut store: impl AsContextMut) -> Result<()> {
                self.0.close(internals::erase(store.as_context_mut()))
            }

            /// The same from a future.
            pub fn close_with(&mut self, accessor: impl AsAccessor) -> Result<()> {
                accessor.as_accessor().with(|access| self.close(access))
            }

            /// Has it closed unless it is taken back.
            pub fn guard<A: AsAccessor>(self, accessor: A) -> $guard<T, A> {
                $guard::new(accessor, self)
            }

            /// Forgets its type.
            pub fn $into_any(self, mut store: impl AsContextMut) -> Result<$any> {
                self.0.open(&mut internals::erase(store.as_context_mut())).map(|_| $any(self.0))
            }
        }

        impl<T: ComponentType + 'static> $reader<T> {
            /// Checks the type of one that has none.
            pub fn $from_any(any: $any) -> Result<Self> {
                any.0.check::<T>().map(|()| Self(any.0, PhantomData))
            }
        }

        impl $any {
            /// Checks its type.
            pub fn $into_reader<T: ComponentType + 'static>(self) -> Result<$reader<T>> {
                $reader::$from_any(self)
            }

            /// Forgets the type of one that has one.
            pub fn $from_reader<T>(store: impl AsContextMut, reader: $reader<T>) -> Result<Self> {
                reader.$into_any(store)
            }

            /// Tells the writer that nothing more will be read.
            pub fn close(&mut self, mut store: impl AsContextMut) -> Result<()> {
                self.0.close(internals::erase(store.as_context_mut()))
            }
        }

        impl<T, A: AsAccessor> $guard<T, A> {
            /// Guards it.
            pub fn new(accessor: A, reader: $reader<T>) -> Self {
                Self(Some(reader), accessor)
            }

            /// Takes it back.
            pub fn $release(mut self) -> $reader<T> {
                self.0.take().expect("it is there until now")
            }
        }

        impl<T, A: AsAccessor> Drop for $guard<T, A> {
            fn drop(&mut self) {
                if let Some(reader) = &mut self.0 {
                    self.1.as_accessor().try_with(|access| reader.close(access));
                }
            }
        }

        impl<T, A: AsAccessor> From<$guard<T, A>> for $reader<T> {
            fn from(guard: $guard<T, A>) -> Self {
                guard.$release()
            }
        }

        impl<T> fmt::Debug for $reader<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($reader)).field(&self.0.id).finish()
            }
        }

        impl PartialEq for $any {
            fn eq(&self, other: &Self) -> bool {
                self.0.id == other.0.id
            }
        }

        impl<T: ComponentType> ComponentType for $reader<T> {
            fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
                check_kind(ty, $wit).and_then(|()| T::typecheck(ty.item(), resources))
            }
        }

        impl ComponentType for $any {
            fn typecheck(ty: &Ty, _: &[ResourceType]) -> Result<()> {
                check_kind(ty, $wit)
            }
        }

        readers!(@values [T: ComponentType + 'static] $reader<T>, |end| Self(end, PhantomData));
        readers!(@values [] $any, Self);
    };
    (@values [$($generics:tt)*] $type:ty, $wrap:expr) => {
        impl<$($generics)*> Lift for $type {
            fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
                Readable::lift(cx, ty, place).map($wrap)
            }
        }

        impl<$($generics)*> Lower for $type {
            fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
                self.0.lower(cx, ty, place)
            }
        }
    };
}
readers!(
    "stream",
    StreamReader,
    StreamAny,
    GuardedStreamReader,
    try_into_stream_any,
    try_from_stream_any,
    try_into_stream_reader,
    try_from_stream_reader,
    into_stream
);
readers!(
    "future",
    FutureReader,
    FutureAny,
    GuardedFutureReader,
    try_into_future_any,
    try_from_future_any,
    try_into_future_reader,
    try_from_future_reader,
    into_future
);
