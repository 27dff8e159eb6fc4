//! How a host's traits and futures reach their part of a store's data.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use anyhow::Result;

use super::{AccessorTask, JoinHandle};
use crate::api::raw::{self, AnyStore};
use crate::api::{AsContext, AsContextMut, StoreContext, StoreContextMut};

/// Names the view of a store's data on which the traits from `bindgen!` are implemented.
pub trait HasData: 'static {
    /// The view, which may borrow from the data.
    type Data<'a>;
}

/// The [`HasData`] whose view is a `&mut T`.
pub struct HasSelf<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized + 'static> HasData for HasSelf<T> {
    type Data<'a> = &'a mut T;
}

/// A store together with the way to a view of its data.
pub struct Access<'a, T: 'static, D: HasData + ?Sized = HasSelf<T>> {
    store: StoreContextMut<'a, T>,
    get_data: fn(&mut T) -> D::Data<'_>,
}

impl<'a, T: 'static, D: HasData + ?Sized> Access<'a, T, D> {
    /// Pairs the two.
    pub fn new(store: StoreContextMut<'a, T>, get_data: fn(&mut T) -> D::Data<'_>) -> Self {
        Self { store, get_data }
    }

    /// The store's data.
    pub fn data_mut(&mut self) -> &mut T {
        self.store.data_mut()
    }

    /// The view of it.
    pub fn get(&mut self) -> D::Data<'_> {
        (self.get_data)(self.store.data_mut())
    }

    /// See [`Accessor::spawn`].
    pub fn spawn(&mut self, task: impl AccessorTask<T, D>) -> Result<JoinHandle> {
        Ok(super::spawn(self.store.as_context_mut(), self.get_data, task))
    }

    /// The way to the view.
    pub fn getter(&self) -> fn(&mut T) -> D::Data<'_> {
        self.get_data
    }
}

impl<T: 'static, D: HasData + ?Sized> AsContext for Access<'_, T, D> {
    type Data = T;

    fn as_context(&self) -> StoreContext<'_, T> {
        self.store.as_context()
    }
}

impl<T: 'static, D: HasData + ?Sized> AsContextMut for Access<'_, T, D> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        self.store.as_context_mut()
    }
}

/// Lets a future use its store between two `await`s, while others use it during them.
pub struct Accessor<T: 'static, D: HasData + ?Sized = HasSelf<T>> {
    store: u64,
    get_data: fn(&mut T) -> D::Data<'_>,
}

thread_local! {
    /// The store whose futures this thread is polling, unless one of them is using it.
    static LENT: Cell<Option<NonNull<AnyStore<'static>>>> = const { Cell::new(None) };
}

/// Gives `LENT` a value for as long as it lives. It must not be alive while its fiber is suspended.
struct Lending(Option<NonNull<AnyStore<'static>>>);

impl Lending {
    /// A fiber may have moved to another thread since the last use, so the address must not be remembered.
    #[inline(never)]
    fn replace(store: Option<NonNull<AnyStore<'static>>>) -> Self {
        Self(LENT.replace(store))
    }
}

impl Drop for Lending {
    #[inline(never)]
    fn drop(&mut self) {
        LENT.set(self.0);
    }
}

/// Lets the accessors of this store work during `work`.
pub fn lend<R>(mut store: AnyStore<'_>, work: impl FnOnce() -> R) -> R {
    let _outer = Lending::replace(Some(NonNull::from(&mut store).cast()));
    work()
}

impl<T: 'static> Accessor<T> {
    /// For Mimeo's own crates.
    #[doc(hidden)]
    pub fn of(store: StoreContext<'_, T>) -> Self {
        Self { store: raw::store_id(store), get_data: |data| data }
    }
}

impl<T: 'static, D: HasData + ?Sized> Accessor<T, D> {
    /// Uses the store.
    ///
    /// # Panics
    /// Inside another `with`, or unless the store's own event loop is polling the future.
    pub fn with<R>(&self, work: impl FnOnce(Access<'_, T, D>) -> R) -> R {
        self.try_with(work).expect("`Accessor::with` was called inside another, or outside its store's event loop")
    }

    /// Gives nothing where [`Accessor::with`] would panic, as when the store is being dropped.
    #[doc(hidden)]
    pub fn try_with<R>(&self, work: impl FnOnce(Access<'_, T, D>) -> R) -> Option<R> {
        let lent = Lending::replace(None);
        // SAFETY: `lend` is still running on this thread, and nobody else can take the store until `lent` is dropped.
        let store = unsafe { lent.0?.as_mut() }.as_context_mut();
        // SAFETY: This accessor was made from the same store, whose data is therefore a `T`.
        (raw::store_id(store.as_context()) == self.store)
            .then(|| work(Access::new(unsafe { raw::restore(store) }, self.get_data)))
    }

    /// The way to the view of the store's data.
    pub fn getter(&self) -> fn(&mut T) -> D::Data<'_> {
        self.get_data
    }

    /// The same store with another view.
    pub fn with_getter<Other: HasData + ?Sized>(&self, get_data: fn(&mut T) -> Other::Data<'_>) -> Accessor<T, Other> {
        Accessor { store: self.store, get_data }
    }

    /// Adds a task to the store, which runs whenever its event loop does. An error from the task ends that loop.
    pub fn spawn(&self, task: impl AccessorTask<T, D>) -> Result<JoinHandle> {
        self.with(|mut access| access.spawn(task))
    }
}

/// An [`Accessor`], or a reference to one.
pub trait AsAccessor {
    /// The type of the store's data.
    type Data: 'static;
    /// The view of it.
    type AccessorData: HasData + ?Sized;

    /// The accessor.
    fn as_accessor(&self) -> &Accessor<Self::Data, Self::AccessorData>;
}

impl<A: AsAccessor + ?Sized> AsAccessor for &A {
    type Data = A::Data;
    type AccessorData = A::AccessorData;

    fn as_accessor(&self) -> &Accessor<A::Data, A::AccessorData> {
        A::as_accessor(self)
    }
}

impl<T: 'static, D: HasData + ?Sized> AsAccessor for Accessor<T, D> {
    type Data = T;
    type AccessorData = D;

    fn as_accessor(&self) -> &Self {
        self
    }
}
