//! The options of an engine.

mod wasmtime;

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use mimeo_module::FEATURES;
use mimeo_module::settings::{OptLevel, OptimizerPlace, Settings, Tier, Validation};
use mimeo_templates::{Feature, Features};
use wasmparser::WasmFeatures;

pub(super) use self::wasmtime::no_effect;
pub use self::wasmtime::{Collector, Inlining, RegallocAlgorithm, Strategy, WasmBacktraceDetails};
use crate::{Cache, PoolingAllocationConfig};

/// Options for [`Engine::new`](crate::Engine::new). The defaults run all of WebAssembly 3.0 at full speed.
///
/// ```
/// let mut config = mimeo::Config::new();
/// config.consume_fuel(true).max_wasm_stack(1 << 20);
/// let engine = mimeo::Engine::new(&config)?;
/// # mimeo::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(super) settings: Settings,
    pub(crate) proposals: WasmFeatures,
    /// Those of the component model that are off.
    pub(crate) refused_in_components: WasmFeatures,
    pub(super) epochs: bool,
    pub(super) epoch_callbacks: bool,
    pub(super) async_stack_size: usize,
    pub(super) backtraces: bool,
    pub(super) backtrace_details: bool,
    pub(super) max_frames: usize,
    pub(super) core_dumps: bool,
    pub(super) pool: Option<PoolingAllocationConfig>,
    memory_reservation: Option<u64>,
    memory_may_move: bool,
    pub(super) cache: Option<Cache>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            proposals: FEATURES,
            refused_in_components: WasmFeatures::empty(),
            epochs: false,
            epoch_callbacks: true,
            async_stack_size: 4 << 20,
            backtraces: true,
            backtrace_details: true,
            max_frames: usize::MAX,
            core_dumps: false,
            pool: None,
            memory_reservation: None,
            memory_may_move: true,
            cache: None,
        }
    }
}

/// Defines a method for each option, which stores its argument.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident($argument:ident: $type:ty) => $($field:ident).+;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, $argument: $type) -> &mut Self {
            self.$($field).+ = $argument.into();
            self
        }
    )*};
}

/// Defines a switch for each proposal.
macro_rules! proposals {
    ($($name:ident $title:literal => $($flag:ident)|+;)*) => {$(
        #[doc = concat!("Whether modules may use ", $title, ". See [proposals](Config#proposals).")]
        pub fn $name(&mut self, enable: bool) -> &mut Self {
            $(self.proposals.set(WasmFeatures::$flag, enable);)+
            self
        }
    )*};
}

impl Config {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    options! {
        /// Where modules and their code are kept for later processes. The default is nowhere.
        cache(cache: Option<Cache>) => cache;
        /// What runs guest code. The default is [`Tier::Auto`].
        tier(tier: Tier) => settings.tier;
        /// When function bodies are checked. The default is [`Validation::Eager`].
        validation(when: Validation) => settings.validation;
        /// The hotness at which [`Tier::Auto`] optimizes a function.
        tier_up_threshold(hotness: u32) => settings.tier_up_threshold;
        /// Makes the guest wait for each optimization, so that a run repeats exactly. Off by default.
        tier_up_sync(enable: bool) => settings.tier_up_sync;
        /// How hard the optimizer works. The default is [`OptLevel::Full`].
        opt_level(level: OptLevel) => settings.opt_level;
        /// Where the optimizer runs. The default is [`OptimizerPlace::Thread`].
        optimizer(place: OptimizerPlace) => settings.optimizer;
        /// Whether the baseline uses its snippets, as by default. Without them each value opcode calls its helper.
        templates(enable: bool) => settings.templates;
        /// Whether the optimizer may turn indirect calls into direct ones, as by default.
        devirtualize(enable: bool) => settings.devirtualize;
        /// The optional instructions that generated code may use. The default is all that this processor has.
        cpu_features(features: CpuFeatures) => settings.cpu_features;
        /// The most threads that validate or compile beside the caller's. The default is one less than there are
        /// processors. The one thread that serves [`Store::set_timeout`](crate::Store::set_timeout) is not counted,
        /// and nor are those that serve [`Config::huge_pages`] and the cache, which do without them if this is 0.
        background_threads(threads: usize) => settings.threads.background;
        /// Moves each of those threads off its starter's processor, where Linux can leave it for milliseconds. Off by
        /// default, as it takes `sched_setaffinity`, which some system call filters punish.
        spread_threads(enable: bool) => settings.threads.spread;

        /// Makes each executed opcode cost one unit of [fuel](crate::Store::set_fuel). A new store has none.
        consume_fuel(enable: bool) => settings.fuel;
        /// Makes stores trap, yield or call back once the engine's epoch reaches their
        /// [deadline](crate::Store::set_epoch_deadline). A new store's deadline has already passed.
        epoch_interruption(enable: bool) => epochs;
        /// Whether an epoch deadline can yield or call back, as by default. That takes a test in each function and loop.
        /// Without it every deadline traps, and running code pays nothing for epochs.
        epoch_callbacks(enable: bool) => epoch_callbacks;
        /// Whether a running call can be [suspended](crate::SuspendHandle) and resumed, which takes a test in each loop
        /// and after each call. Off by default. A [`Snapshot`](crate::Snapshot) between calls needs no option.
        suspendable(enable: bool) => settings.suspendable;
        /// The bytes of stack for the host functions of an async call. The default is 4 MiB, and none gets less.
        /// Guest frames have [their own](Config::max_wasm_stack).
        async_stack_size(bytes: usize) => async_stack_size;
        /// The signal that stops generated code at a timeout, in place of the default. Mimeo sends it only to a thread
        /// that is running generated code.
        interrupt_signal(signal: i32) => settings.interrupt_signal;
        /// The bytes of stack for guest frames. The default is 8 MiB. Guests do not run on the caller's stack.
        max_wasm_stack(bytes: usize) => settings.max_stack;
        /// The bytes that a store's garbage-collected objects may take. The default is 1 GiB.
        max_heap(bytes: usize) => settings.max_heap;
        /// Whether each 32-bit memory reserves 4 GiB of address space so that accesses need no checks, as by default.
        guard_memories(enable: bool) => settings.guard_memories;
        /// Puts one memory below 2 GiB on x86_64, where code reaches it faster. Off by default.
        ///
        /// It suits a process that runs one program. The place goes to the first module whose instance finds it free,
        /// until that module is dropped. Its instances that lie elsewhere have their code compiled a second time.
        low_memory(enable: bool) => settings.low_memory;
        /// Whether the dense parts of large memories and heaps get transparent huge pages, as by default.
        ///
        /// They spare page faults and TLB misses, and can make up to three times what a guest has touched resident, plus
        /// 16 MiB in the whole process. Without them a guest costs only the pages that it has touched.
        huge_pages(enable: bool) => settings.huge_pages;
        /// How much of what an instance has written to its memory is restored in place for the next one. None by default.
        ///
        /// That spares a host that makes an instance for each request most of its page faults. Each module keeps up to
        /// eight such memories, and the process one descriptor. It takes Linux 6.7, and has no effect elsewhere.
        memory_keep_resident(bytes: usize) => settings.keep_resident;
        /// Gives the same NaN bits and the same limit on call depth on every tier and architecture. Off by default.
        deterministic(enable: bool) => settings.deterministic;

        /// Collects garbage at every allocation, which is very slow and meant for tests.
        gc_stress(enable: bool) => settings.gc_stress;
        /// Counts how often each line runs, for `diagnostics::Coverage`. Off by default. All code then stays in the
        /// baseline, and out of the cache.
        coverage(enable: bool) => settings.coverage;
        /// Tells a debugger such as gdb the names and unwind tables of generated code. Off by default.
        ///
        /// Unless the tier is [`Tier::Optimized`], a module with DWARF is compiled whole when it is instantiated, and
        /// stays in the baseline, so that the debugger knows its lines and variables too. The cache is not used.
        debug_jit(enable: bool) => settings.debug_jit;
        /// Whether a failed call's error carries a [`WasmBacktrace`](crate::WasmBacktrace), as by default.
        wasm_backtrace(enable: bool) => backtraces;
        /// Whether a failed call's error carries a [`WasmCoreDump`](crate::WasmCoreDump). Off by default.
        coredump_on_trap(enable: bool) => core_dumps;
        /// Gives the same NaN bits on every tier and architecture, as [`Config::deterministic`] does. Off by default.
        cranelift_nan_canonicalization(enable: bool) => settings.canonical_nans;
        /// Wasmtime's name for [`Config::debug_jit`].
        debug_info(enable: bool) => settings.debug_jit;
        /// With less than 4 GiB, memories have [no guards](Config::guard_memories) and move as they grow, if they
        /// [may](Config::memory_may_move).
        memory_reservation(bytes: u64) => memory_reservation;
        /// Turned off, it limits each memory to the [reservation](Config::memory_reservation), if that is set. A 32-bit
        /// memory with guards never moves.
        memory_may_move(enable: bool) => memory_may_move;
        /// Wasmtime's name for [`Config::guard_memories`]. Only [`Tier::Interpreter`] needs no signal at all.
        signals_based_traps(enable: bool) => settings.guard_memories;
    }

    /// Tells a native profiler the names of generated code. The default is [`ProfilingStrategy::None`].
    pub fn profiler(&mut self, strategy: ProfilingStrategy) -> &mut Self {
        self.settings.perf_map = strategy == ProfilingStrategy::PerfMap;
        self
    }

    /// Wasmtime's name for [`Config::opt_level`]. Every level but [`OptLevel::None`] means [`OptLevel::Full`].
    pub fn cranelift_opt_level(&mut self, level: OptLevel) -> &mut Self {
        self.opt_level(if level == OptLevel::None { level } else { OptLevel::Full })
    }

    /// Wasmtime's switch for [`Config::background_threads`]: the default number, or none.
    pub fn parallel_compilation(&mut self, enable: bool) -> &mut Self {
        self.settings.threads.background = (!enable).then_some(0);
        self
    }

    /// Changes nothing, as relaxed SIMD always has one fixed behaviour.
    pub fn relaxed_simd_deterministic(&mut self, _enable: bool) -> &mut Self {
        self
    }

    /// Changes nothing, as a [`SharedMemory`](crate::SharedMemory) needs no option.
    pub fn shared_memory(&mut self, _enable: bool) -> &mut Self {
        self
    }

    /// Changes nothing, as any store can make async calls.
    pub fn async_support(&mut self, _enable: bool) -> &mut Self {
        self
    }

    /// The settings that follow from all the options.
    pub(super) fn resolve(&self) -> Settings {
        let mut settings = Settings { epoch_polls: self.epochs && self.epoch_callbacks, ..self.settings.clone() };
        if settings.coverage {
            settings.tier = Tier::Baseline;
        }
        match self.memory_reservation {
            Some(bytes) if self.memory_may_move => settings.guard_memories &= bytes >= 1 << 32,
            Some(bytes) => settings.max_memory = bytes,
            None => {}
        }
        if let Some(pool) = &self.pool {
            let limit = |limit: Option<usize>| limit.map_or(u64::MAX, |limit| limit as u64);
            settings.max_memory = settings.max_memory.min(limit(pool.memory_size));
            settings.max_table_elements = limit(pool.table_elements);
        }
        settings
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some((name, _)) = self.proposals.difference(FEATURES).iter_names().next() {
            bail!("the {} proposal is not supported", name.to_lowercase().replace('_', "-"));
        }
        let host = Features::host();
        if let Some(feature) = self.settings.cpu_features.iter().find(|&feature| !host.has(feature)) {
            bail!("this processor does not have the feature {}", feature.name());
        }
        let can_count = cfg!(native) && self.settings.tier != Tier::Interpreter;
        ensure!(
            can_count || !self.settings.coverage,
            "only compiled code counts for coverage, and this engine interprets"
        );
        ensure!(self.settings.max_stack > 0, "the guest's stack cannot have a size of 0");
        Ok(())
    }
}

/// # Proposals
///
/// Every supported proposal is on by default. With one turned off, a module that uses it is refused, at the price of a
/// second validation. With an unsupported one turned on, [`Engine::new`](crate::Engine::new) fails.
impl Config {
    proposals! {
        wasm_bulk_memory "bulk memory operations" => BULK_MEMORY;
        wasm_exceptions "exceptions, in either encoding" => EXCEPTIONS | LEGACY_EXCEPTIONS;
        wasm_extended_const "arithmetic in constant expressions" => EXTENDED_CONST;
        wasm_function_references "typed function references" => FUNCTION_REFERENCES;
        wasm_gc "structs, arrays and `i31`" => GC;
        wasm_legacy_exceptions "the older encoding of exceptions" => LEGACY_EXCEPTIONS;
        wasm_memory64 "64-bit memories and tables" => MEMORY64;
        wasm_multi_memory "several memories" => MULTI_MEMORY;
        wasm_multi_value "several results" => MULTI_VALUE;
        wasm_reference_types "reference types" => REFERENCE_TYPES;
        wasm_relaxed_simd "relaxed SIMD" => RELAXED_SIMD;
        wasm_simd "SIMD" => SIMD;
        wasm_tail_call "tail calls" => TAIL_CALL;
        wasm_threads "shared memories and atomic instructions" => THREADS;
        wasm_custom_page_sizes "pages of one byte" => CUSTOM_PAGE_SIZES;
        wasm_stack_switching "continuations" => STACK_SWITCHING;
        wasm_wide_arithmetic "arithmetic on 128 bits" => WIDE_ARITHMETIC;
        gc_support "references that the collector manages" => GC_TYPES;
        wasm_shared_everything_threads "shared functions, tables and objects" => SHARED_EVERYTHING_THREADS;
        wasm_component_model_error_context "the type `error-context` in components" => CM_ERROR_CONTEXT;
        wasm_component_model_gc "managed references at the borders of components" => CM_GC;
        wasm_component_model_memory64 "64-bit memories at the borders of components" => CM64;
    }

    /// Turns several proposals on or off at once.
    pub fn wasm_features(&mut self, features: WasmFeatures, enable: bool) -> &mut Self {
        self.refused_in_components.set(features & Self::COMPONENT_PARTS, !enable);
        self.proposals.set(features - Self::COMPONENT_PARTS, enable);
        self
    }
}

/// How a native profiler learns the names of generated code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfilingStrategy {
    /// It does not.
    #[default]
    None,
    /// From `/tmp/perf-PID.map`, which Linux's `perf` reads.
    PerfMap,
}

/// A set of optional instructions, parsed from `host`, `none` or a list such as `sse4.1,popcnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuFeatures(Features);

impl FromStr for CpuFeatures {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let feature = |name: &str| {
            let known = || Feature::ALL.map(|(_, name)| name).join(", ");
            Feature::from_name(name.trim())
                .with_context(|| format!("`{name}` is not a feature; give host, none or some of {}", known()))
        };
        Ok(Self(match text {
            "host" => Features::host(),
            "none" => Features::NONE,
            list => list.split(',').map(feature).collect::<Result<_>>()?,
        }))
    }
}

#[doc(hidden)]
impl From<CpuFeatures> for Features {
    fn from(features: CpuFeatures) -> Self {
        features.0
    }
}
