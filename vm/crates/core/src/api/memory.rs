//! Linear memories.

use std::ops::Range;

use anyhow::{Context, Result};
use mimeo_runtime::MemoryId;

use super::store::{Core, Stored};
use super::{AsContext, AsContextMut, MemoryType, StoreContext, StoreContextMut};

/// A linear memory in one [`Store`](crate::Store). Given another store, a method with no `Result` panics.
///
/// Its bytes are borrowed from the store, so no guest can run, and nothing can grow it, while they are in use. Once it is
/// [shared](Memory::share) with other threads, only [`Memory::read`] and [`Memory::write`] can reach them.
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let memory = Memory::new(&mut store, MemoryType::new(1, None))?;
/// memory.write(&mut store, 16, b"hello")?;
/// assert_eq!(&memory.data(&store)[16..21], b"hello");
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Memory(pub(super) Stored<MemoryId>);

/// The error for a [`Memory::read`] or a [`Memory::write`] that reaches no such bytes in that store.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", if *.foreign { "the memory belongs to another store" } else { "out of bounds memory access" })]
pub struct MemoryAccessError {
    foreign: bool,
}

const FOREIGN: MemoryAccessError = MemoryAccessError { foreign: true };
pub(super) const OUT_OF_BOUNDS: MemoryAccessError = MemoryAccessError { foreign: false };

#[inline]
fn span(offset: usize, len: usize) -> Result<Range<usize>, MemoryAccessError> {
    Ok(offset..offset.checked_add(len).ok_or(OUT_OF_BOUNDS)?)
}

impl Memory {
    /// Makes a memory full of zeros.
    ///
    /// # Errors
    /// If the type is not valid, the store's limiter refuses, or the system has no room.
    pub fn new(mut store: impl AsContextMut, ty: MemoryType) -> Result<Self> {
        ty.check()?;
        let core = store.as_context_mut().core();
        let id = core.new_memory(ty.0)?;
        Ok(Self(core.handle(id)))
    }

    /// The type that it was made with.
    pub fn ty(&self, store: impl AsContext) -> MemoryType {
        let core = store.as_context().core();
        MemoryType(core.memories[core.expect(self.0)].ty)
    }

    /// Fills `buffer` with the bytes at `offset`.
    #[inline]
    pub fn read(&self, store: impl AsContext, offset: usize, buffer: &mut [u8]) -> Result<(), MemoryAccessError> {
        let core = store.as_context().core();
        let memory = &core.memories[*core.find(&self.0).ok_or(FOREIGN)?];
        match (memory.private_bytes().get(span(offset, buffer.len())?), memory.shared()) {
            (Some(bytes), _) => buffer.copy_from_slice(bytes),
            (None, Some(shared)) => {
                shared.window().range(offset as u64, buffer.len() as u64).or(Err(OUT_OF_BOUNDS))?.read(buffer)
            }
            (None, None) => return Err(OUT_OF_BOUNDS),
        }
        Ok(())
    }

    /// Copies `buffer` to `offset`: all of it, or none.
    #[inline]
    pub fn write(&self, mut store: impl AsContextMut, offset: usize, buffer: &[u8]) -> Result<(), MemoryAccessError> {
        let core = store.as_context_mut().core();
        let id = *core.find(&self.0).ok_or(FOREIGN)?;
        core.memories[id].window().range(offset as u64, buffer.len() as u64).or(Err(OUT_OF_BOUNDS))?.write(buffer);
        Ok(())
    }

    #[inline]
    #[track_caller]
    fn private(&self, core: &Core) -> MemoryId {
        let id = core.expect(self.0);
        assert!(
            core.memories[id].shared().is_none(),
            "a memory that threads share has no slice; use `read` and `write`"
        );
        id
    }

    /// All its bytes.
    ///
    /// # Panics
    /// If it is [shared](Memory::as_shared) with other threads. So do the next two methods.
    #[inline]
    pub fn data<'a, T: 'static>(&self, store: impl Into<StoreContext<'a, T>>) -> &'a [u8] {
        let core = store.into().core();
        core.memories[self.private(core)].private_bytes()
    }

    /// All its bytes.
    #[inline]
    pub fn data_mut<'a, T: 'static>(&self, store: impl Into<StoreContextMut<'a, T>>) -> &'a mut [u8] {
        self.data_and_store_mut(store).0
    }

    /// All its bytes, and the store's data with them.
    #[inline]
    pub fn data_and_store_mut<'a, T: 'static>(
        &self,
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> (&'a mut [u8], &'a mut T) {
        let store = store.into();
        let id = self.private(store.as_context().core());
        store.into_memory_and_data(id)
    }

    /// The address of its first byte, which may change when it grows.
    pub fn data_ptr(&self, store: impl AsContext) -> *mut u8 {
        let core = store.as_context().core();
        core.memories[core.expect(self.0)].view().base
    }

    /// Its size in bytes.
    pub fn data_size(&self, store: impl AsContext) -> usize {
        let core = store.as_context().core();
        core.memories[core.expect(self.0)].byte_size()
    }

    /// Its size in pages.
    pub fn size(&self, store: impl AsContext) -> u64 {
        let core = store.as_context().core();
        core.memories[core.expect(self.0)].size()
    }

    /// The bytes in a page.
    pub fn page_size(&self, store: impl AsContext) -> u64 {
        self.ty(store).page_size()
    }

    /// The binary logarithm of that.
    pub fn page_size_log2(&self, store: impl AsContext) -> u8 {
        self.ty(store).page_size_log2()
    }

    /// Adds `delta` pages, and gives the size that it had.
    ///
    /// # Errors
    /// If that would pass its maximum, the store's limiter refuses, or the system has no room.
    pub fn grow(&self, mut store: impl AsContextMut, delta: u64) -> Result<u64> {
        let core = store.as_context_mut().core();
        let id = core.open(self.0)?;
        let old_size = core.uninterrupted(|store| store.grow_memory(id, delta))?;
        old_size.with_context(|| format!("failed to grow memory by {delta} pages"))
    }
}
