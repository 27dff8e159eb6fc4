//! The command line's limits on memories and tables.

use anyhow::{Error, Result, anyhow};
use mimeo::{ResourceLimiter, StoreLimits};

const BYTES_PER_ELEMENT: usize = 4;

/// The library's limits, and one more: all tables together take no more than one memory may.
#[derive(Default)]
pub struct Limiter {
    limits: StoreLimits,
    max_table_bytes: usize,
    table_elements: usize,
    /// The growth that was last allowed, in case it fails.
    last_growth: usize,
}

impl Limiter {
    pub fn new(limits: StoreLimits, max_table_bytes: usize) -> Self {
        Self { limits, max_table_bytes, ..Self::default() }
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.limits.memory_growing(current, desired, maximum)
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        self.limits.memory_grow_failed(error)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if !self.limits.table_growing(current, desired, maximum)? {
            return Ok(false);
        }
        let (growth, most) = (desired - current, self.max_table_bytes / BYTES_PER_ELEMENT);
        if growth > most - self.table_elements {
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
}
