//! Lets the embedder bound what a store's guests may use.

use anyhow::{Error, Result};

/// Decides whether memories, tables and the managed heap may be created and grown.
pub trait ResourceLimiter: Send {
    /// Asked before a memory, or the managed heap, is created or grows; sizes are in bytes.
    ///
    /// `Ok(false)` makes `memory.grow` give -1, and an error stops the guest.
    ///
    /// The heap asks for more than it needs, and after a refusal or an error asks again for less. The guest is stopped
    /// only once the heap is full.
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool>;

    /// Told when growth that was allowed has failed all the same. An error stops the guest.
    fn memory_grow_failed(&mut self, _error: Error) -> Result<()> {
        Ok(())
    }

    /// Asked before a table is created or grows; sizes are in elements.
    ///
    /// `Ok(false)` makes `table.grow` give -1, and an error stops the guest.
    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool>;

    /// Told when growth that was allowed has failed all the same. An error stops the guest.
    fn table_grow_failed(&mut self, _error: Error) -> Result<()> {
        Ok(())
    }

    /// The most instances that the store may hold.
    fn instances(&self) -> usize {
        10_000
    }

    /// The most tables that the store's instances may define. Those that the host makes do not count.
    fn tables(&self) -> usize {
        10_000
    }

    /// The most memories that the store's instances may define. Those that the host makes do not count.
    fn memories(&self) -> usize {
        10_000
    }
}

/// A size as a limiter is told it.
pub(super) fn saturate(size: u64) -> usize {
    size.try_into().unwrap_or(usize::MAX)
}

/// The error for something that a store's [`ResourceLimiter`] has refused, where the guest cannot be told so.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct LimitExceeded(#[doc(hidden)] pub String);
