//! A resource limiter for the usual case of fixed bounds.

use anyhow::{Error, Result, ensure};
use mimeo_runtime::{LimitExceeded, ResourceLimiter};

/// Fixed bounds for [`Store::limiter`](crate::Store::limiter), made by a [`StoreLimitsBuilder`].
#[derive(Clone, Debug)]
pub struct StoreLimits {
    memory_size: usize,
    table_elements: usize,
    instances: usize,
    tables: usize,
    memories: usize,
    trap_on_grow_failure: bool,
}

impl Default for StoreLimits {
    fn default() -> Self {
        Self {
            memory_size: usize::MAX,
            table_elements: usize::MAX,
            instances: 10_000,
            tables: 10_000,
            memories: 10_000,
            trap_on_grow_failure: false,
        }
    }
}

impl StoreLimits {
    fn allow(&self, desired: usize, limit: usize, what: &str, unit: &str) -> Result<bool> {
        ensure!(
            desired <= limit || !self.trap_on_grow_failure,
            LimitExceeded(format!("forcing a trap: {what} would grow to {desired} {unit}, and the limit is {limit}"))
        );
        Ok(desired <= limit)
    }

    fn failed(&self, error: Error, what: &str) -> Result<()> {
        if self.trap_on_grow_failure {
            Err(error.context(LimitExceeded(format!("forcing a trap: {what} cannot grow"))))
        } else {
            Ok(())
        }
    }
}

impl ResourceLimiter for StoreLimits {
    fn memory_growing(&mut self, _current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.allow(desired, self.memory_size.min(maximum.unwrap_or(usize::MAX)), "a memory", "bytes")
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        self.failed(error, "a memory")
    }

    fn table_growing(&mut self, _current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.allow(desired, self.table_elements.min(maximum.unwrap_or(usize::MAX)), "a table", "elements")
    }

    fn table_grow_failed(&mut self, error: Error) -> Result<()> {
        self.failed(error, "a table")
    }

    fn instances(&self) -> usize {
        self.instances
    }

    fn tables(&self) -> usize {
        self.tables
    }

    fn memories(&self) -> usize {
        self.memories
    }
}

/// Makes [`StoreLimits`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct StoreLimitsBuilder(StoreLimits);

impl StoreLimitsBuilder {
    /// No bound on sizes, and 10,000 each of instances, tables and memories.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most bytes in each memory, and in the managed heap.
    pub fn memory_size(self, memory_size: usize) -> Self {
        Self(StoreLimits { memory_size, ..self.0 })
    }

    /// The most elements in each table.
    pub fn table_elements(self, table_elements: usize) -> Self {
        Self(StoreLimits { table_elements, ..self.0 })
    }

    /// The most instances in the store.
    pub fn instances(self, instances: usize) -> Self {
        Self(StoreLimits { instances, ..self.0 })
    }

    /// The most tables that the store's instances may define. Those that the host makes do not count.
    pub fn tables(self, tables: usize) -> Self {
        Self(StoreLimits { tables, ..self.0 })
    }

    /// The most memories that the store's instances may define. Those that the host makes do not count.
    pub fn memories(self, memories: usize) -> Self {
        Self(StoreLimits { memories, ..self.0 })
    }

    /// Whether a `memory.grow` or `table.grow` that fails stops the guest with [`LimitExceeded`] instead of giving -1.
    pub fn trap_on_grow_failure(self, trap_on_grow_failure: bool) -> Self {
        Self(StoreLimits { trap_on_grow_failure, ..self.0 })
    }

    /// The limits.
    pub fn build(self) -> StoreLimits {
        self.0
    }
}
