//! The options that set up an engine and its stores.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use mimeo_core::{
    CacheConfig, Config, CpuFeatures, Inlining, OptLevel, OptimizerPlace, StoreLimitsBuilder, Tier, Validation,
};

use super::keys::{KeyOptions, Keys, StoreKeys};
use super::quantity;
use crate::limiter::Limiter;

/// How many instances, tables and memories a store with any limit may have.
const MOST_ITEMS: usize = 10_000;

#[derive(Args)]
pub struct EngineOptions {
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    pub compilers: Compilers,
    #[command(flatten)]
    tiering: Tiering,
    #[command(flatten)]
    pub caching: Caching,
    #[command(flatten)]
    pub reports: Reports,
    #[command(flatten)]
    _key_options: KeyOptions,
    #[command(flatten)]
    pub keys: Keys,
    /// The machine that code is for, which must be this one
    #[arg(long, value_name = "TRIPLE", hide = true)]
    target: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Trap after this many opcodes
    #[arg(long, value_name = "N", value_parser = quantity::count)]
    fuel: Option<u64>,
    /// Trap after this long, as in 500ms
    #[arg(long, value_name = "TIME", value_parser = quantity::duration)]
    timeout: Option<Duration>,
    /// The most that each memory, and all tables together, may take, as in 64MiB
    #[arg(long, value_name = "SIZE", value_parser = quantity::size)]
    max_memory: Option<usize>,
    /// The most that garbage-collected objects may take [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = quantity::size)]
    max_heap: Option<usize>,
    /// The size of the guest's call stack [default: 8MiB]
    #[arg(long, value_name = "SIZE", value_parser = quantity::size)]
    max_stack: Option<usize>,
    /// Give the same results on every run, tier and architecture
    #[arg(long)]
    deterministic: bool,
}

/// What decides the machine code of a function.
#[derive(Args)]
#[command(next_help_heading = "Code generation")]
pub struct Compilers {
    /// What runs the code
    #[arg(long, value_enum, default_value_t = TierName::Auto)]
    tier: TierName,
    /// Cranelift without optimization (0) or with it (1); or inlining, devirtualization and Mimeo's back end too (2)
    #[arg(long, value_name = "0|1|2", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=2))]
    opt_level: u8,
    /// Send every value opcode through its helper
    #[arg(long)]
    no_templates: bool,
    /// Leave indirect calls indirect
    #[arg(long)]
    no_devirtualize: bool,
    /// Check every memory access explicitly, in place of guard pages
    #[arg(long)]
    checked_bounds: bool,
    /// Put no memory below 2 GiB, where optimized code reaches it faster
    #[arg(long)]
    no_low_memory: bool,
    /// The optional instructions that generated code may use [default: host]
    #[arg(long, value_name = "host|none|LIST")]
    pub cpu_features: Option<CpuFeatures>,
}

#[derive(Args)]
#[command(next_help_heading = "Engine")]
struct Tiering {
    /// Check every function before the guest has any effect, or each at its first call
    #[arg(long, value_enum, value_name = "WHEN", default_value_t = When::Eager)]
    validate: When,
    /// The hotness at which a function is optimized
    #[arg(long, value_name = "N")]
    tier_up_threshold: Option<u32>,
    /// Wait for each optimization, so that a run repeats exactly
    #[arg(long)]
    tier_up_sync: bool,
    /// Where the optimizer runs; `auto` gives a process only the large functions
    #[arg(long, value_enum, value_name = "PLACE", default_value_t = Place::Auto)]
    optimizer: Place,
    /// Leave it to the system to move a new thread to an idle processor
    #[arg(long)]
    no_spread_threads: bool,
    /// Keep memories and the heap off huge pages, so that only touched pages are resident
    #[arg(long)]
    no_huge_pages: bool,
    /// Collect garbage at every allocation
    #[arg(long)]
    gc_stress: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Cache")]
pub struct Caching {
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    keys: Keys,
}

impl Caching {
    /// The cache's options, unless it is turned off.
    pub fn config(&self) -> Option<CacheConfig> {
        let is_on = !self.no_cache && self.keys.cache != Some(false);
        is_on.then(|| self.keys.cache_config.clone().unwrap_or_default())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Diagnostics")]
pub struct Reports {
    /// Show where the time went, on standard error
    #[arg(long)]
    pub stats: bool,
    /// Write the same as JSON
    #[arg(long, value_name = "PATH")]
    pub stats_json: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum TierName {
    Auto,
    Interpreter,
    Baseline,
    Optimized,
}

#[derive(Clone, Copy, ValueEnum)]
enum When {
    Eager,
    Lazy,
}

#[derive(Clone, Copy, ValueEnum)]
enum Place {
    Auto,
    Thread,
    Process,
}

impl Compilers {
    pub fn tier(&self) -> Tier {
        match self.tier {
            TierName::Auto => Tier::Auto,
            TierName::Interpreter => Tier::Interpreter,
            TierName::Baseline => Tier::Baseline,
            TierName::Optimized => Tier::Optimized,
        }
    }

    /// The CPU features are left out, as an engine refuses those of another architecture.
    pub fn config(&self) -> Config {
        self.refine(Config::new())
    }

    /// An option that has its default leaves `config` as it is.
    fn refine(&self, mut config: Config) -> Config {
        if self.tier() != Tier::Auto {
            config.tier(self.tier());
        }
        if let Some(&level) = [OptLevel::None, OptLevel::Speed].get(usize::from(self.opt_level)) {
            config.opt_level(level);
        }
        if self.checked_bounds {
            config.guard_memories(false);
        }
        config.low_memory(!self.no_low_memory).templates(!self.no_templates).devirtualize(!self.no_devirtualize);
        config
    }
}

impl EngineOptions {
    pub fn config(&self) -> Result<Config> {
        let Self { limits, tiering, keys, .. } = self;
        let mut config = self.compilers.refine(keys.config.clone());
        if let Some(target) = &self.target {
            config.target(target)?;
        }
        if keys.inlining == Some(false) {
            config.compiler_inlining(Inlining::No);
        }
        if let Some(pool) = keys.pool.clone().filter(|_| keys.pooling != Some(false)) {
            config.allocation_strategy(pool);
        }
        config
            .validation(match tiering.validate {
                When::Eager => Validation::Eager,
                When::Lazy => Validation::Lazy,
            })
            .spread_threads(!tiering.no_spread_threads)
            .huge_pages(self.huge_pages())
            .tier_up_sync(tiering.tier_up_sync)
            .gc_stress(tiering.gc_stress)
            .consume_fuel(self.fuel().is_some())
            .deterministic(limits.deterministic);
        if let Some(features) = self.compilers.cpu_features {
            config.cpu_features(features);
        }
        let role = || vec!["serve-optimizer".into()];
        config.optimizer(match (tiering.optimizer, std::env::current_exe()) {
            (Place::Auto, Ok(program)) => OptimizerPlace::ProcessForLargeJobs(program, role()),
            (Place::Auto | Place::Thread, _) => OptimizerPlace::Thread,
            (Place::Process, program) => OptimizerPlace::Process(program?, role()),
        });
        if let Some(threshold) = tiering.tier_up_threshold {
            config.tier_up_threshold(threshold);
        }
        if let Some(bytes) = limits.max_stack {
            config.max_wasm_stack(bytes);
        }
        if let Some(bytes) = limits.max_heap {
            config.max_heap(bytes);
        }
        Ok(config)
    }

    /// The limits on a store's memories and tables, unless there are none.
    pub fn limiter(&self) -> Option<Limiter> {
        let keys = &self.keys.limits.store;
        (self.limits.max_memory.is_some() || *keys != StoreKeys::default()).then(|| {
            let memory = self.limits.max_memory.or(keys.memory_size).unwrap_or(usize::MAX);
            let limits = StoreLimitsBuilder::new()
                .memory_size(memory)
                .table_elements(keys.table_elements.unwrap_or(usize::MAX))
                .instances(keys.instances.unwrap_or(MOST_ITEMS))
                .tables(keys.tables.unwrap_or(MOST_ITEMS))
                .memories(keys.memories.unwrap_or(MOST_ITEMS))
                .trap_on_grow_failure(keys.trap_on_grow_failure.unwrap_or(false))
                .build();
            Limiter::new(limits, memory)
        })
    }

    pub fn fuel(&self) -> Option<u64> {
        self.limits.fuel.or(self.keys.limits.fuel)
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.limits.timeout.or(self.keys.limits.timeout)
    }

    pub fn huge_pages(&self) -> bool {
        !self.tiering.no_huge_pages
    }

    pub fn deterministic(&self) -> bool {
        self.limits.deterministic
    }

    pub fn unknown_imports_trap(&self) -> bool {
        self.keys.unknown_imports_trap
    }
}
