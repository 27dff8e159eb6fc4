//! What a host function knows of the call that it serves.

use mimeo_runtime::InstanceId;

use crate::api::{AsContext, AsContextMut, Extern, Interruption, ModuleExport, StoreContext, StoreContextMut};

/// A host function's access to its store, and to the exports of the instance that called it.
///
/// ```
/// # use mimeo::*;
/// # let mut linker = Linker::<Vec<u8>>::new(&Engine::default());
/// linker.func_wrap("host", "log", |mut caller: Caller<'_, Vec<u8>>, start: u32, len: u32| {
///     let Some(Extern::Memory(memory)) = caller.get_export("memory") else { bail!("no memory is exported") };
///     let (bytes, log) = memory.data_and_store_mut(&mut caller);
///     let text = bytes.get(start as usize..).and_then(|rest| rest.get(..len as usize));
///     log.extend(text.ok_or(Trap::MemoryOutOfBounds)?);
///     Ok(())
/// })?;
/// # Result::<()>::Ok(())
/// ```
pub struct Caller<'a, T: 'static> {
    pub(super) store: StoreContextMut<'a, T>,
    /// Absent when the host has called the function itself.
    pub(super) instance: Option<InstanceId>,
}

impl<'a, T> Caller<'a, T> {
    /// Waits for the future that `start` makes of this caller.
    #[cfg(feature = "async")]
    #[inline(always)]
    pub(in crate::api) fn block_on<F: Future + Send>(self, start: impl FnOnce(Self) -> F) -> anyhow::Result<F::Output> {
        crate::api::fiber::await_host(self.store, |store| start(Self { store, instance: self.instance }))
    }

    /// An export of the calling instance. There is none when the host has called the function itself.
    #[inline]
    pub fn get_export(&mut self, name: &str) -> Option<Extern> {
        self.as_context().core().export(self.instance?, name)
    }

    /// Like [`Caller::get_export`], without comparing names. There is none if the caller is of another module.
    #[inline]
    pub fn get_module_export(&mut self, export: &ModuleExport) -> Option<Extern> {
        self.as_context().core().module_export(self.instance?, export)
    }

    /// Lets a function that blocks notice a timeout or a cancellation. It is `None` while nothing can stop this store,
    /// so that the function may block outright.
    #[inline]
    pub fn interruption(&self) -> Option<Interruption> {
        self.as_context().core().interruption()
    }
}

impl<T> AsContext for Caller<'_, T> {
    type Data = T;

    #[inline]
    fn as_context(&self) -> StoreContext<'_, T> {
        self.store.as_context()
    }
}

impl<T> AsContextMut for Caller<'_, T> {
    #[inline]
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        self.store.as_context_mut()
    }
}
