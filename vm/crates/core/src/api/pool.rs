//! Wasmtime's pooling allocator, as the limits that it implies. Mimeo reuses memories with no option.

use anyhow::{Result, ensure};
use mimeo_runtime::LimitExceeded;
use mimeo_sys::ForkSafeMutex;

use super::config::no_effect;
use super::store::Core;
use super::{Module, ResourcesRequired};

/// For [`Config::allocation_strategy`](crate::Config::allocation_strategy).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum InstanceAllocationStrategy {
    /// An engine has any number of instances.
    #[default]
    OnDemand,
    /// The same, within these limits.
    Pooling(PoolingAllocationConfig),
}

impl InstanceAllocationStrategy {
    /// A pool that limits nothing.
    pub fn pooling() -> Self {
        PoolingAllocationConfig::default().into()
    }
}

impl From<PoolingAllocationConfig> for InstanceAllocationStrategy {
    fn from(config: PoolingAllocationConfig) -> Self {
        Self::Pooling(config)
    }
}

/// Whether to use a feature of the system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Enabled {
    /// If the system has it.
    Auto,
    /// Always.
    Yes,
    /// Never.
    No,
}

/// Limits on all the stores of an engine. Nothing is reserved for them, and only those that are set apply.
#[derive(Clone, Debug, Default)]
pub struct PoolingAllocationConfig {
    instances: Option<u32>,
    memories: Option<u32>,
    tables: Option<u32>,
    memories_per_module: Option<u32>,
    tables_per_module: Option<u32>,
    pub(super) memory_size: Option<usize>,
    pub(super) table_elements: Option<usize>,
}

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident($type:ty) => $field:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, limit: $type) -> &mut Self {
            self.$field = Some(limit);
            self
        }
    )*};
}

impl PoolingAllocationConfig {
    /// No limits.
    pub fn new() -> Self {
        Self::default()
    }

    limits! {
        /// The most instances of modules at once. One more fails with [`PoolConcurrencyLimitError`].
        total_core_instances(u32) => instances;
        /// Likewise, the most memories that they define.
        total_memories(u32) => memories;
        /// Likewise, the most tables that they define.
        total_tables(u32) => tables;
        /// The most memories that a module may define, if it is to be instantiated.
        max_memories_per_module(u32) => memories_per_module;
        /// The most tables that a module may define, if it is to be instantiated.
        max_tables_per_module(u32) => tables_per_module;
        /// The most bytes in each memory.
        max_memory_size(usize) => memory_size;
        /// The most elements in each table.
        table_elements(usize) => table_elements;
    }

    no_effect! { "it sizes or tunes a pool that Mimeo does not have":
        async_stack_keep_resident(usize) decommit_batch_size(usize) linear_memory_keep_resident(usize)
        max_component_instance_size(usize) max_core_instance_size(usize) max_core_instances_per_component(u32)
        max_memories_per_component(u32) max_memory_protection_keys(usize) max_tables_per_component(u32)
        max_unused_warm_slots(u32) memory_protection_keys(Enabled) pagemap_scan(Enabled) table_keep_resident(usize)
        total_component_instances(u32) total_gc_heaps(u32) total_stacks(u32)
    }

    /// Always false: Mimeo keeps memories apart by guard pages and checks.
    pub fn are_memory_protection_keys_available() -> bool {
        false
    }
}

/// The error for an instance that would pass a total of [`PoolingAllocationConfig`]. Dropping a store makes room.
#[derive(Clone, Debug, thiserror::Error)]
#[error("maximum concurrent limit of {limit} for {what} reached")]
pub struct PoolConcurrencyLimitError {
    limit: u32,
    what: &'static str,
}

/// Numbers of instances, memories and tables.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage([u64; 3]);

impl Usage {
    fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|kind| self.0[kind] + other.0[kind]))
    }
}

pub(super) struct Pool {
    limits: PoolingAllocationConfig,
    used: ForkSafeMutex<Usage>,
}

impl Pool {
    pub fn new(limits: PoolingAllocationConfig) -> Self {
        Self { limits, used: ForkSafeMutex::default() }
    }

    fn take(&self, ResourcesRequired { num_memories, num_tables, .. }: ResourcesRequired) -> Result<Usage> {
        let PoolingAllocationConfig { instances, memories, tables, memories_per_module, tables_per_module, .. } =
            self.limits;
        for (what, count, limit) in
            [("memories", num_memories, memories_per_module), ("tables", num_tables, tables_per_module)]
        {
            let limit = limit.unwrap_or(u32::MAX);
            ensure!(
                count <= limit,
                LimitExceeded(format!("the module defines {count} {what}, and may define {limit}"))
            );
        }
        let (wanted, mut used) = (Usage([1, num_memories.into(), num_tables.into()]), self.used.lock());
        let (total, limits) =
            (used.plus(wanted), [("core instances", instances), ("memories", memories), ("tables", tables)]);
        for (count, (what, limit)) in total.0.into_iter().zip(limits) {
            if let Some(limit) = limit.filter(|&limit| count > limit.into()) {
                return Err(PoolConcurrencyLimitError { limit, what }.into());
            }
        }
        *used = total;
        Ok(wanted)
    }

    pub fn give_back(&self, lease: Usage) {
        self.used.lock().0.iter_mut().zip(lease.0).for_each(|(used, count)| *used -= count);
    }
}

impl Core {
    /// Counts an instance of `module` against the engine's pool, until the store is dropped.
    #[inline]
    pub(super) fn take_from_pool(&mut self, module: &Module) -> Result<()> {
        if let Some(pool) = self.engine().pool() {
            let lease = self.state().lease.plus(pool.take(module.resources_required())?);
            self.state_mut().lease = lease;
        }
        Ok(())
    }
}
