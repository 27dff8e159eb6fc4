//! Linear memories.

use std::ops::Range;

use anyhow::{Context, Result};
use mimeo_runtime::MemoryId;

use super::store::Stored;
use super::{AsContext, AsContextMut, MemoryType, StoreContext, StoreContextMut};

/// A linear memory in one [`Store`](crate::Store). Given another store, a method with no `Result` panics.
///
/// Its bytes are borrowed from the store, so no guest can run, and nothing can grow it, while they are in use.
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
const OUT_OF_BOUNDS: MemoryAccessError = MemoryAccessError { foreign: false };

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
        let bytes = core.memories[*core.find(&self.0).ok_or(FOREIGN)?].bytes();
        buffer.copy_from_slice(bytes.get(span(offset, buffer.len())?).ok_or(OUT_OF_BOUNDS)?);
        Ok(())
    }

    /// Copies `buffer` to `offset`: all of it, or none.
    #[inline]
    pub fn write(&self, mut store: impl AsContextMut, offset: usize, buffer: &[u8]) -> Result<(), MemoryAccessError> {
        let core = store.as_context_mut().core();
        let id = *core.find(&self.0).ok_or(FOREIGN)?;
        core.memories[id]
            .bytes_mut()
            .get_mut(span(offset, buffer.len())?)
            .ok_or(OUT_OF_BOUNDS)?
            .copy_from_slice(buffer);
        Ok(())
    }

    /// All its bytes.
    #[inline]
    pub fn data<'a, T: 'static>(&self, store: impl Into<StoreContext<'a, T>>) -> &'a [u8] {
        let core = store.into().core();
        core.memories[core.expect(self.0)].bytes()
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
        let id = store.as_context().core().expect(self.0);
        store.into_memory_and_data(id)
    }

    /// The address of its first byte, which may change when it grows.
    pub fn data_ptr(&self, store: impl AsContext) -> *mut u8 {
        let core = store.as_context().core();
        core.memories[core.expect(self.0)].view().base
    }

    /// Its size in bytes.
    pub fn data_size(&self, store: impl AsContext) -> usize {
        self.data(&store).len()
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
