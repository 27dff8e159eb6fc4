//! Engines and their options.

use std::ffi::{c_char, c_void};

use anyhow::{Result, bail};
use mimeo::{Cache, Config, Engine, OptLevel, PoolingAllocationConfig, ProfilingStrategy, Strategy};

use crate::boundary::{Env, Own, Status, wasm_finalizer_t};
use crate::module::path;

pub type wasm_engine_t = Engine;
type wasmtime_pooling_allocation_config_t = PoolingAllocationConfig;

#[derive(Default)]
pub struct wasm_config_t {
    options: Config,
    profiler: wasmtime_profiling_strategy_t,
    /// Why no engine can be made, which the setter that was given the cause had no way to say.
    refusal: Option<String>,
}

boxed! {
    wasm_config_t: wasm_config [_delete];
    wasm_engine_t: wasm_engine [_delete];
    wasm_engine_t: wasmtime_engine [_clone];
    wasmtime_pooling_allocation_config_t: wasmtime_pooling_allocation_config [_delete];
}

kinds! {
    /// Auto and Cranelift both start on the baseline and optimize what is hot. Winch is the baseline alone.
    wasmtime_strategy_t { WASMTIME_STRATEGY_AUTO = 0, WASMTIME_STRATEGY_CRANELIFT = 1, WASMTIME_STRATEGY_WINCH = 2 }
    wasmtime_opt_level_t {
        WASMTIME_OPT_LEVEL_NONE = 0,
        WASMTIME_OPT_LEVEL_SPEED = 1,
        WASMTIME_OPT_LEVEL_SPEED_AND_SIZE = 2,
    }
    wasmtime_profiling_strategy_t {
        WASMTIME_PROFILING_STRATEGY_NONE = 0,
        WASMTIME_PROFILING_STRATEGY_JITDUMP = 1,
        WASMTIME_PROFILING_STRATEGY_VTUNE = 2,
        WASMTIME_PROFILING_STRATEGY_PERFMAP = 3,
    }
    wasmtime_regalloc_algorithm_t { WASMTIME_REGALLOC_BACKTRACKING = 0, WASMTIME_REGALLOC_SINGLE_PASS = 1 }
}

structs! {
    /// Mimeo makes its own memories, and refuses this.
    struct wasmtime_memory_creator_t { env: *mut c_void, new_memory: *mut c_void, finalizer: Option<wasm_finalizer_t> }

    /// Mimeo makes its own stacks, and refuses this.
    struct wasmtime_stack_creator_t { env: *mut c_void, new_stack: *mut c_void, finalizer: Option<wasm_finalizer_t> }
}

impl wasm_config_t {
    fn refuse(&mut self, reason: impl Into<String>) {
        self.refusal.get_or_insert(reason.into());
    }

    fn into_engine(mut self) -> Result<Engine> {
        if let Some(reason) = self.refusal {
            bail!(reason);
        }
        self.options.profiler(match self.profiler {
            WASMTIME_PROFILING_STRATEGY_NONE => ProfilingStrategy::None,
            WASMTIME_PROFILING_STRATEGY_PERFMAP => ProfilingStrategy::PerfMap,
            _ => bail!("of the profiling strategies, Mimeo has only perfmap"),
        });
        Engine::new(&self.options)
    }
}

macro_rules! setters {
    ($type:ident $prefix:ident $(.$field:ident)?:) => {};
    ($type:ident $prefix:ident $(.$field:ident)?: $name:ident($value:ty) $($rest:tt)*) => {
        export! { fn [$prefix _ $name _set](config: &mut $type, value: $value) { config$(.$field)?.$name(value); } }
        setters!($type $prefix $(.$field)?: $($rest)*);
    };
}
setters! {
    wasm_config_t wasmtime_config .options:
    async_stack_size(usize) concurrency_support(bool) consume_fuel(bool) cranelift_debug_verifier(bool)
    cranelift_nan_canonicalization(bool) debug_info(bool) epoch_interruption(bool) gc_support(bool)
    macos_use_mach_ports(bool) max_wasm_stack(usize) memory_guard_size(u64) memory_init_cow(bool) memory_may_move(bool)
    memory_reservation(u64) memory_reservation_for_growth(u64) native_unwind_info(bool) parallel_compilation(bool)
    shared_memory(bool) signals_based_traps(bool) wasm_branch_hinting(bool) wasm_bulk_memory(bool)
    wasm_component_model(bool) wasm_component_model_async(bool) wasm_component_model_async_stackful(bool)
    wasm_component_model_map(bool) wasm_component_model_more_async_builtins(bool) wasm_custom_page_sizes(bool)
    wasm_exceptions(bool) wasm_function_references(bool) wasm_gc(bool) wasm_memory64(bool) wasm_multi_memory(bool)
    wasm_multi_value(bool) wasm_reference_types(bool) wasm_relaxed_simd(bool) wasm_simd(bool)
    wasm_stack_switching(bool) wasm_tail_call(bool) wasm_threads(bool) wasm_wide_arithmetic(bool)
}
setters! {
    wasmtime_pooling_allocation_config_t wasmtime_pooling_allocation_config:
    async_stack_keep_resident(usize) decommit_batch_size(usize) linear_memory_keep_resident(usize)
    max_component_instance_size(usize) max_core_instance_size(usize) max_core_instances_per_component(u32)
    max_memories_per_component(u32) max_memories_per_module(u32) max_memory_size(usize) max_tables_per_component(u32)
    max_tables_per_module(u32) max_unused_warm_slots(u32) table_elements(usize) table_keep_resident(usize)
    total_component_instances(u32) total_core_instances(u32) total_gc_heaps(u32) total_memories(u32) total_stacks(u32)
    total_tables(u32)
}

export!(
    fn wasm_config_new() -> Own<wasm_config_t> {
        wasm_config_t::default()
    }

    fn wasmtime_config_wasm_relaxed_simd_deterministic_set(config: &mut wasm_config_t, enable: bool) {
        config.options.relaxed_simd_deterministic(enable);
    }

    fn wasmtime_config_strategy_set(config: &mut wasm_config_t, strategy: wasmtime_strategy_t) {
        match strategy {
            WASMTIME_STRATEGY_AUTO => _ = config.options.strategy(Strategy::Auto),
            WASMTIME_STRATEGY_CRANELIFT => _ = config.options.strategy(Strategy::Cranelift),
            WASMTIME_STRATEGY_WINCH => _ = config.options.strategy(Strategy::Winch),
            _ => config.refuse(format!("{strategy} is no strategy")),
        }
    }

    fn wasmtime_config_cranelift_opt_level_set(config: &mut wasm_config_t, level: wasmtime_opt_level_t) {
        let is_none = level == WASMTIME_OPT_LEVEL_NONE;
        config.options.cranelift_opt_level(if is_none { OptLevel::None } else { OptLevel::Speed });
    }

    /// Has no effect.
    fn wasmtime_config_cranelift_regalloc_algorithm_set(
        _config: Option<&mut wasm_config_t>,
        _algorithm: wasmtime_regalloc_algorithm_t,
    ) {
    }

    /// An engine is refused unless this is none or perfmap.
    fn wasmtime_config_profiler_set(config: &mut wasm_config_t, strategy: wasmtime_profiling_strategy_t) {
        config.profiler = strategy
    }

    fn wasmtime_config_cranelift_flag_enable(config: &mut wasm_config_t, flag: &CStr) {
        // SAFETY: There is nothing to uphold.
        unsafe { config.options.cranelift_flag_enable(flag.to_str()?) };
    }

    /// Only `enable_nan_canonicalization` has an effect.
    fn wasmtime_config_cranelift_flag_set(config: &mut wasm_config_t, flag: &CStr, value: &CStr) {
        // SAFETY: There is nothing to uphold.
        unsafe { config.options.cranelift_flag_set(flag.to_str()?, value.to_str()?) };
    }

    /// Turns on Mimeo's cache, as a file describes it, or with its defaults if `file` is null.
    fn wasmtime_config_cache_config_load(config: &mut wasm_config_t, file: *const c_char) -> Status {
        let file = if file.is_null() { None } else { Some(path(c_string!(file))) };
        config.options.cache(Some(Cache::from_file(file)?));
    }

    /// Takes this machine's triple, or `pulley64` for the interpreter.
    fn wasmtime_config_target_set(config: &mut wasm_config_t, target: &CStr) -> Status {
        config.options.target(target.to_str()?)?;
    }

    fn wasmtime_config_host_memory_creator_set(config: &mut wasm_config_t, creator: &wasmtime_memory_creator_t) {
        drop(Env::new(creator.env, creator.finalizer));
        config.refuse("Mimeo cannot use memories that the host allocates")
    }

    fn wasmtime_config_host_stack_creator_set(config: &mut wasm_config_t, creator: &wasmtime_stack_creator_t) {
        drop(Env::new(creator.env, creator.finalizer));
        config.refuse("Mimeo cannot use stacks that the host allocates")
    }

    fn wasmtime_pooling_allocation_config_new() -> Own<wasmtime_pooling_allocation_config_t> {
        PoolingAllocationConfig::new()
    }

    /// Applies the pool's limits on instances, memories and tables. Memories are reused with or without one.
    fn wasmtime_pooling_allocation_strategy_set(
        config: &mut wasm_config_t,
        pool: &wasmtime_pooling_allocation_config_t,
    ) {
        config.options.allocation_strategy(pool.clone());
    }

    fn wasm_engine_new() -> Own<wasm_engine_t> {
        wasm_config_t::default().into_engine()?
    }

    /// Null if the options cannot be honoured. Standard error then says why.
    fn wasm_engine_new_with_config(config: Own<wasm_config_t>) -> Own<wasm_engine_t> {
        config.take()?.into_engine()?
    }

    /// Any thread may call this.
    fn wasmtime_engine_increment_epoch(engine: &wasm_engine_t) {
        engine.increment_epoch()
    }

    /// Whether the engine interprets.
    fn wasmtime_engine_is_pulley(engine: &wasm_engine_t) -> bool {
        engine.is_pulley()
    }
);
