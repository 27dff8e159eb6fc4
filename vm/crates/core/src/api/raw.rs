//! What components and the C API need beyond the public API: untyped stores, and values that nobody checks.
#![allow(unsafe_code)]

use std::any::Any;
use std::num::NonZeroU64;

use anyhow::Result;
pub use mimeo_runtime::RawVal;
pub use mimeo_runtime::snapshot::{LoadObject, SaveObject};

#[cfg(feature = "async")]
pub use super::fiber::{Fiber, Resumed, await_host, block_on, can_block, can_suspend, on_fiber, suspend};
pub use super::func::RawFunc;
use super::hooks::{self, Frames, PinnedFrames};
use super::store::HostFunction;
use super::{Func, FuncType, StoreContext, StoreContextMut};

/// A handle that can be kept as two numbers: that of its store, and its own among those of its kind there.
pub trait RawHandle: Copy {
    /// The two numbers.
    fn into_parts(self) -> (NonZeroU64, u32);

    /// # Safety
    /// They must be the parts of a handle of this type.
    unsafe fn from_parts(store: NonZeroU64, id: u32) -> Self;
}

/// A store without its embedder's data, for code that should be compiled only once.
pub type AnyStore<'a> = StoreContextMut<'a, ()>;

/// Forgets the type of the data. The result may go to another thread only if `T` is `Send`.
#[inline]
pub fn erase<T>(store: StoreContextMut<'_, T>) -> AnyStore<'_> {
    // SAFETY: Any data may be taken for `()`.
    unsafe { store.cast() }
}

/// # Safety
/// `T` must be the type of the store's data.
#[inline]
pub unsafe fn restore<T>(store: AnyStore<'_>) -> StoreContextMut<'_, T> {
    // SAFETY: The caller's promise.
    unsafe { store.cast() }
}

/// State that a store keeps for a layer above, and that is part of its snapshots.
pub trait Extension: Any + Default + Send + Sync {
    /// Describes it.
    fn save(&self, save_object: &mut SaveObject<'_>) -> Result<Vec<u8>>;

    /// Completes it, once the instances have been made again. `saved` is not to be trusted.
    fn restore(&mut self, saved: &[u8], load_object: &mut LoadObject<'_>) -> Result<()>;
}

pub(super) struct AnyExtension {
    pub state: Box<dyn Any + Send + Sync>,
    pub save: fn(&dyn Any, &mut SaveObject<'_>) -> Result<Vec<u8>>,
    pub restore: fn(&mut dyn Any, &[u8], &mut LoadObject<'_>) -> Result<()>,
}

impl AnyExtension {
    #[cold]
    fn new<E: Extension>() -> Self {
        Self {
            state: Box::new(E::default()),
            save: |state, save| E::save(state.downcast_ref().expect("it keeps its type"), save),
            restore: |state, saved, load| E::restore(state.downcast_mut().expect("it keeps its type"), saved, load),
        }
    }
}

/// The state that the component layer keeps in a store, if it has any.
#[inline]
pub fn extension<E: Any, T>(store: StoreContext<'_, T>) -> Option<&E> {
    store.core().state().extension.as_ref()?.state.downcast_ref()
}

/// The same, made at its first use. There is room for one type.
#[inline]
pub fn extension_mut<E: Extension>(store: AnyStore<'_>) -> &mut E {
    let slot = store.core().state_mut().extension.get_or_insert_with(AnyExtension::new::<E>);
    slot.state.downcast_mut().expect("a store has one extension")
}

/// Tells stores apart, even after one has been dropped.
#[inline]
pub fn store_id<T>(store: StoreContext<'_, T>) -> u64 {
    store.core().state().id.get()
}

/// Runs a synchronous host function of the embedder's, between the call hooks. Nothing that it calls can be suspended.
#[inline]
pub fn call_host<T, R>(
    store: StoreContextMut<'_, T>,
    work: impl FnOnce(StoreContextMut<'_, T>) -> Result<R>,
) -> Result<R> {
    hooks::call_host(store, Frames::Pinned, work)
}

/// The same for one that `work` is to [`block_on`].
#[cfg(feature = "async")]
#[inline]
pub fn call_async_host<T, R>(
    store: StoreContextMut<'_, T>,
    work: impl FnOnce(StoreContextMut<'_, T>) -> Result<R>,
) -> Result<R> {
    hooks::call_host(store, Frames::Movable, work)
}

/// Adds a host function whose cells hold its arguments and receive its results. All of those must be numbers.
///
/// # Safety
/// A result of 32 bits must be extended with zeros.
pub unsafe fn new_func(
    store: AnyStore<'_>,
    ty: &FuncType,
    func: impl Fn(AnyStore<'_>, &mut [RawVal]) -> Result<()> + Send + Sync + 'static,
) -> Func {
    assert!(ty.results().all(|ty| ty.is_num()), "only a number is valid whatever its bits");
    // An exception does not pass through a component's border, so none is thrown on.
    let failed = |error| Box::new(mimeo_runtime::Cause::Error(error));
    let func = HostFunction::new::<(), PinnedFrames, _>(ty.0.clone(), move |store, _, cells| {
        func(store, cells).map_err(failed)
    });
    Func::from_host(store, &func)
}
