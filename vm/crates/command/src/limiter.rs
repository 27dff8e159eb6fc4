//! The command line's limits on memories and tables.

use anyhow::{Error, Result, anyhow};
use mimeo_core::{ResourceLimiter, StoreLimits};

use crate::output::size;

const BYTES_PER_ELEMENT: usize = 4;

/// The library's limits, and one more: all tables together take no more than one memory may.
#[derive(Default)]
pub struct Limiter {
    limits: StoreLimits,
    max_bytes: usize,
    table_elements: usize,
    /// The growth that was last allowed, in case it fails.
    last_growth: usize,
    last_refusal: Option<Refusal>,
}

/// The size that the guest has asked for in vain.
#[derive(Clone, Copy)]
enum Refusal {
    Memory(usize),
    Table(usize),
}

impl Limiter {
    pub fn new(limits: StoreLimits, max_bytes: usize) -> Self {
        Self { limits, max_bytes, ..Self::default() }
    }

    /// Describes the last growth that a limit has stopped. A guest often traps soon after.
    pub fn last_refusal(&self) -> Option<String> {
        Some(match self.last_refusal? {
            Refusal::Memory(bytes) => {
                let (wanted, limit) = (size(bytes as u64), size(self.max_bytes as u64));
                format!("a memory or the heap was not allowed to grow to {wanted}, as --max-memory is {limit}")
            }
            Refusal::Table(elements) => {
                format!("--max-memory or -W max-table-elements did not allow a table to grow to {elements} elements")
            }
        })
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let is_allowed = self.limits.memory_growing(current, desired, maximum)?;
        if current > 0 && desired > self.max_bytes {
            self.last_refusal = Some(Refusal::Memory(desired));
        }
        Ok(is_allowed)
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        self.limits.memory_grow_failed(error)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if !self.limits.table_growing(current, desired, maximum)? {
            self.last_refusal = maximum.is_none_or(|own| desired <= own).then_some(Refusal::Table(desired));
            return Ok(false);
        }
        let (growth, most) = (desired - current, self.max_bytes / BYTES_PER_ELEMENT);
        if growth > most - self.table_elements {
            self.last_refusal = Some(Refusal::Table(desired));
            let cause = anyhow!("all tables together would pass their limit of {most} elements");
            return self.limits.table_grow_failed(cause).map(|()| false);
        }
        self.table_elements += growth;
        self.last_growth = growth;
        Ok(true)
    }

    fn table_grow_failed(&mut self, error: Error) -> Result<()> {
        self.table_elements -= std::mem::take(&mut self.last_growth);
        self.limits.table_grow_failed(error)
    }

    fn instances(&self) -> usize {
        self.limits.instances()
    }

    fn tables(&self) -> usize {
        self.limits.tables()
    }

    fn memories(&self) -> usize {
        self.limits.memories()
    }
}
