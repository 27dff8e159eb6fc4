//! Keeps track of the type of a store's data, which the runtime has erased.
//!
//! The invariant: the `data` of a [`Core`] is always a `Payload<T>`, and every type here that has both a core and a
//! parameter `T` agrees with it, or has `()` for it. Fields are private so that only this file can pair the two.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::Arc;

use mimeo_module::TypeHandle;
use mimeo_runtime::{self as runtime, Cause, HostFunc, InstanceId, KnownTypes, MemoryId, RawVal, Ref, ResourceLimiter};

use super::State;
use crate::api::Engine;
use crate::api::hooks::KnownFrames;
use crate::executor::Executor;

/// Stops `T` from being coerced to a subtype or a supertype.
type Invariant<T> = PhantomData<fn(T) -> T>;

#[repr(C)]
struct Payload<T> {
    /// First, so that it can be found without knowing `T`.
    state: State,
    data: T,
}

/// A store, whatever the type of its data.
#[repr(transparent)]
pub struct Core(runtime::Store);

impl Core {
    /// # Safety
    /// `store` must be the inside of a core.
    #[inline]
    unsafe fn around(store: &mut runtime::Store) -> &mut Self {
        // SAFETY: `Core` is transparent, and the caller's promise covers its invariant.
        unsafe { &mut *ptr::from_mut(store).cast() }
    }

    /// Has the store's deadlines scheduled again in the child of a `fork`.
    pub(in crate::api) fn watch_for_fork(&mut self) {
        // SAFETY: A store hands the callback only itself.
        self.0.after_fork(|store| unsafe { Self::around(store) }.schedule_again());
    }

    /// The store, for code that knows nothing of its data.
    #[inline]
    pub(in crate::api) fn erased(&mut self) -> StoreContextMut<'_, ()> {
        StoreContextMut { core: self, data: PhantomData }
    }

    #[inline]
    pub(in crate::api) fn state(&self) -> &State {
        // SAFETY: Every payload begins with the state.
        unsafe { &*self.0.data().cast() }
    }

    #[inline]
    pub(in crate::api) fn state_mut(&mut self) -> &mut State {
        // SAFETY: As in `state`.
        unsafe { &mut *self.0.data_and_memories().0.cast() }
    }

    /// Lends out the store together with its engine, without counting a reference to that.
    #[inline]
    pub(in crate::api) fn with_executor<R>(&mut self, work: impl FnOnce(&Executor, &mut runtime::Store) -> R) -> R {
        let executor = ptr::from_ref(self.engine().executor());
        // SAFETY: The executor lies outside the store, which keeps it alive until the store is dropped.
        work(unsafe { &*executor }, &mut self.0)
    }
}

impl Deref for Core {
    type Target = runtime::Store;

    #[inline]
    fn deref(&self) -> &runtime::Store {
        &self.0
    }
}

impl DerefMut for Core {
    #[inline]
    fn deref_mut(&mut self) -> &mut runtime::Store {
        &mut self.0
    }
}

/// Owns a group of instances, all that they can reach, and the embedder's data `T`.
///
/// Handles such as [`Func`](crate::Func) and [`Memory`](crate::Memory) are small ids, and each of their methods takes
/// the store. Given another store, a method returns an error, or panics if it has no way to return one.
///
/// Instances, memories and tables are freed only with their store, so make a store for each unit of work. A store can
/// move between threads if `T` can.
///
/// ```
/// # let engine = mimeo::Engine::default();
/// let mut store = mimeo::Store::new(&engine, Vec::<String>::new());
/// store.data_mut().push("hello".into());
/// assert_eq!(store.into_data(), ["hello"]);
/// ```
pub struct Store<T: 'static> {
    /// Boxed because suspended calls refer to it while the store moves.
    core: Box<Core>,
    data: Invariant<T>,
}

// SAFETY: All of a runtime store but its data can be sent, and so can the state, as `assert_shareable` shows.
unsafe impl<T: Send> Send for Store<T> {}
// SAFETY: Likewise for sharing.
unsafe impl<T: Sync> Sync for Store<T> {}
// SAFETY: It stands for a `&mut Store<T>`.
unsafe impl<T: Send> Send for StoreContextMut<'_, T> {}
// SAFETY: As above.
unsafe impl<T: Sync> Sync for StoreContextMut<'_, T> {}
// SAFETY: It stands for a `&Store<T>`.
unsafe impl<T: Sync> Send for StoreContext<'_, T> {}
// SAFETY: As above.
unsafe impl<T: Sync> Sync for StoreContext<'_, T> {}

impl<T> Drop for Store<T> {
    fn drop(&mut self) {
        #[cfg(feature = "async")]
        self.core.cancel_tasks();
    }
}

const _: () = {
    const fn assert_shareable<S: Send + Sync>() {}
    assert_shareable::<(State, Arc<HostFunc>)>();
    assert_shareable::<(runtime::Instance, runtime::Memory, runtime::Table, runtime::heap::Heap)>();
};

impl<T> Store<T> {
    /// Makes an empty store.
    pub fn new(engine: &Engine, data: T) -> Self {
        let mut core =
            Box::new(Core(engine.executor().new_store(Box::new(Payload { state: State::new(engine), data }))));
        // SAFETY: A store hands the handler only itself.
        core.on_poll = |store, reason| unsafe { Core::around(store) }.serve_poll(reason);
        core.is_traced = crate::api::failure::is_traced;
        core.set_epoch_deadline(0);
        Self { core, data: PhantomData }
    }

    /// Like [`Store::new`]. It never fails, as the process aborts if Rust's allocator does.
    pub fn try_new(engine: &Engine, data: T) -> anyhow::Result<Self> {
        Ok(Self::new(engine, data))
    }

    /// Drops everything but the embedder's data.
    pub fn into_data(self) -> T {
        let this = std::mem::ManuallyDrop::new(self);
        // SAFETY: `this` is not used again, and is not dropped.
        #[cfg_attr(not(feature = "async"), allow(unused_mut))]
        let mut core = unsafe { ptr::read(&this.core) };
        #[cfg(feature = "async")]
        core.cancel_tasks();
        core.0.into_data().downcast::<Payload<T>>().expect("a store's data keeps its type").data
    }

    /// Says where in the data to find the [`ResourceLimiter`] that bounds this store.
    ///
    /// ```
    /// # let engine = mimeo::Engine::default();
    /// let limits = mimeo::StoreLimitsBuilder::new().memory_size(64 << 20).build();
    /// let mut store = mimeo::Store::new(&engine, limits);
    /// store.limiter(|limits| limits);
    /// ```
    pub fn limiter(&mut self, mut find: impl (FnMut(&mut T) -> &mut dyn ResourceLimiter) + Send + Sync + 'static) {
        self.set_limiter(move |_, data, ask| ask(find(data)));
    }

    pub(in crate::api) fn set_limiter(
        &mut self,
        mut find: impl FnMut(&State, &mut T, &mut dyn FnMut(&mut dyn ResourceLimiter)) + Send + Sync + 'static,
    ) {
        self.core.limiter = Some(Box::new(move |payload, ask| {
            let Payload { state, data } = payload.downcast_mut().expect("a store's data keeps its type");
            find(state, data, ask);
        }));
    }

    #[inline]
    pub(super) fn context(&self) -> StoreContext<'_, T> {
        StoreContext { core: &self.core, data: PhantomData }
    }

    #[inline]
    pub(super) fn context_mut(&mut self) -> StoreContextMut<'_, T> {
        StoreContextMut { core: &mut self.core, data: PhantomData }
    }
}

/// A shared borrow of a [`Store`].
pub struct StoreContext<'a, T: 'static> {
    core: &'a Core,
    data: Invariant<T>,
}

impl<'a, T> StoreContext<'a, T> {
    /// The embedder's data.
    #[inline]
    pub fn data(&self) -> &'a T {
        // SAFETY: This file's invariant.
        unsafe { &(*self.core.0.data().cast::<Payload<T>>()).data }
    }

    #[inline]
    pub(crate) fn core(self) -> &'a Core {
        self.core
    }
}

impl<T> Clone for StoreContext<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for StoreContext<'_, T> {}

/// An exclusive borrow of a [`Store`].
#[repr(transparent)]
pub struct StoreContextMut<'a, T: 'static> {
    core: &'a mut Core,
    data: Invariant<T>,
}

impl<'a, T> StoreContextMut<'a, T> {
    #[inline]
    pub(crate) fn core(self) -> &'a mut Core {
        self.core
    }

    /// # Safety
    /// `U` must be the type of the store's data, or `()`, which lies in every payload.
    #[inline]
    pub(in crate::api) unsafe fn cast<U>(self) -> StoreContextMut<'a, U> {
        StoreContextMut { core: self.core, data: PhantomData }
    }

    #[inline]
    pub(super) fn into_data(self) -> &'a mut T {
        // SAFETY: This file's invariant.
        unsafe { &mut (*self.core.0.data_and_memories().0.cast::<Payload<T>>()).data }
    }

    #[inline]
    pub(in crate::api) fn into_memory_and_data(self, memory: MemoryId) -> (&'a mut [u8], &'a mut T) {
        let (data, memories) = self.core.0.data_and_memories();
        // SAFETY: This file's invariant.
        (memories[memory].private_bytes_mut(), unsafe { &mut (*data.cast::<Payload<T>>()).data })
    }

    #[inline]
    pub(super) fn into_shared(self) -> StoreContext<'a, T> {
        StoreContext { core: self.core, data: PhantomData }
    }

    #[inline]
    pub(super) fn context(&self) -> StoreContext<'_, T> {
        StoreContext { core: self.core, data: PhantomData }
    }

    #[inline]
    pub(super) fn context_mut(&mut self) -> StoreContextMut<'_, T> {
        StoreContextMut { core: self.core, data: PhantomData }
    }
}

#[cfg(native)]
struct DetoursOf<Kind>(Kind);

#[cfg(native)]
impl<Kind: KnownFrames> mimeo_native::Detours for DetoursOf<Kind> {
    #[inline]
    unsafe fn are_due(store: &mut runtime::Store) -> bool {
        // SAFETY: `add_to` has put the function only in cores.
        unsafe { Core::around(store) }.has_detours(Kind::FRAMES)
    }
}

/// A host function that can be added to any store whose data is a `T`.
pub struct HostFunction<T> {
    func: Arc<HostFunc>,
    data: Invariant<T>,
}

impl<T: 'static> HostFunction<T> {
    #[cfg_attr(not(native), allow(clippy::extra_unused_type_parameters))]
    pub(in crate::api) fn new<K: KnownTypes, Kind: KnownFrames, F>(ty: TypeHandle, callback: F) -> Self
    where
        F: Fn(StoreContextMut<'_, T>, Option<InstanceId>, &mut [RawVal]) -> Result<(), Box<Cause>>
            + Send
            + Sync
            + 'static,
    {
        let func = HostFunc::new(
            ty,
            #[inline(always)]
            move |store: &mut runtime::Store, caller, cells: &mut [RawVal]| {
                // SAFETY: `add_to` has put this function only in cores whose data is a `T`.
                let core = unsafe { Core::around(store) };
                callback(StoreContextMut { core, data: PhantomData }, caller, cells)
            },
        );
        #[cfg(native)]
        let func = mimeo_native::with_shortcut::<K, DetoursOf<Kind>, _>(func);
        Self { func: Arc::new(func), data: PhantomData }
    }

    pub(in crate::api) fn ty(&self) -> &TypeHandle {
        &self.func.ty
    }

    #[inline]
    pub(in crate::api) fn add_to(&self, store: &mut StoreContextMut<'_, T>) -> Ref {
        let (core, func) = (&mut *store.core, self.func.clone());
        if core.settings.suspendable { core.add_repeatable(func) } else { core.new_host_func(func) }
    }
}

impl HostFunction<()> {
    /// A function that asks nothing of the data suits any core.
    pub(in crate::api) fn into_raw(self) -> Arc<HostFunc> {
        self.func
    }
}

impl<T> Clone for HostFunction<T> {
    fn clone(&self) -> Self {
        Self { func: self.func.clone(), data: PhantomData }
    }
}
