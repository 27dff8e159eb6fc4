//! What the component layer needs beyond the public API: untyped stores, and calls whose values nobody checks.
#![allow(unsafe_code)]

use std::any::Any;

use anyhow::Result;
pub use mimeo_runtime::RawVal;

#[cfg(feature = "async")]
pub use super::fiber::{Fiber, Resumed, await_host, block_on, can_block, can_suspend, on_fiber, suspend};
pub use super::func::RawFunc;
use super::hooks::{self, Frames};
use super::store::HostFunction;
use super::{Func, FuncType, StoreContext, StoreContextMut};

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

/// The state that the component layer keeps in a store, if it has any.
#[inline]
pub fn extension<E: Any, T>(store: StoreContext<'_, T>) -> Option<&E> {
    store.core().state().extension.as_ref()?.downcast_ref()
}

/// The same, made at its first use. There is room for one type.
#[inline]
pub fn extension_mut<E: Any + Default + Send + Sync>(store: AnyStore<'_>) -> &mut E {
    let slot = store.core().state_mut().extension.get_or_insert_with(|| Box::new(E::default()));
    slot.downcast_mut().expect("a store has one extension")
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
    let func = HostFunction::new(ty.0.clone(), move |store, _, cells| func(store, cells).map_err(failed));
    Func::from_host(store, &func)
}
