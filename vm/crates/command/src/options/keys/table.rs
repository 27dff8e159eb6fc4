//! Every key of Wasmtime 48, and what Mimeo makes of it. Parsing, the help and the manual all come from here.

use std::num::NonZero;

use mimeo_core::{CacheConfig, Config, OptLevel, Strategy, WasmFeatures};

use super::value::*;
use super::{Group, Key, Keys, Treatment};

/// Lists keys by their treatment. The action of one that is honoured may fail with `?`.
macro_rules! keys {
    (
        honoured: $($name:literal: $kind:ident => |$keys:pat_param, $value:pat_param| $action:expr, $meaning:expr;)*
        refused: $([$refused:literal: $refused_kind:ident, $reason:expr])*
        no_effect: $($ignored_kind:ident: $($ignored:literal)*;)*
    ) => {&[
        $(Key {
            name: $name,
            syntax: $kind::SYNTAX,
            treatment: Treatment::Honoured($meaning),
            apply: |$keys, text| {
                let $value = $kind::parse(text)?;
                $action;
                Ok(())
            },
        },)*
        $(Key {
            name: $refused,
            syntax: $refused_kind::SYNTAX,
            treatment: Treatment::Refused($reason),
            apply: |_, text| require($refused_kind::is_off(&$refused_kind::parse(text)?), $reason),
        },)*
        $($(Key {
            name: $ignored,
            syntax: $ignored_kind::SYNTAX,
            treatment: Treatment::NoEffect,
            apply: |_, text| $ignored_kind::parse(text).map(drop),
        },)*)*
    ]};
}

pub(super) static GROUPS: [Group; 6] = [
    Group { short: 'W', long: "wasm", subject: "Limits and proposals", keys: WASM },
    Group { short: 'S', long: "wasi", subject: "What the guest may use", keys: WASI },
    Group { short: 'O', long: "optimize", subject: "Optimization and memory", keys: OPTIMIZE },
    Group { short: 'C', long: "codegen", subject: "Compilers and the cache", keys: CODEGEN },
    Group { short: 'D', long: "debug", subject: "Debugging", keys: DEBUG },
    Group { short: 'R', long: "record", subject: "Recording", keys: RECORD },
];

const PROPOSAL: &str = "On by default";
const NO_PROPOSAL: &str = "Mimeo lacks this proposal";
const NO_INTERFACE: &str = "Mimeo lacks this interface";
const NO_LISTENER: &str = "a module gets no sockets; a component can listen with -S inherit-network";

static WASM: &[Key] = keys! {
    honoured:
        "fuel": Count => |keys, fuel| keys.limits.fuel = Some(fuel), "As --fuel";
        "timeout": Time => |keys, time| keys.limits.timeout = Some(time), "As --timeout";
        "max-memory-size": Size => |keys, size| keys.limits.store.memory_size = Some(size), "As --max-memory";
        "max-wasm-stack": Size => |keys, size| keys.config.max_wasm_stack(size), "As --max-stack";
        "unknown-imports-trap": Switch => |keys, on| keys.unknown_imports_trap = on,
            "A missing function traps when called";
        "unknown-imports-default": Switch => |keys, on| keys.unknown_imports_default = on,
            "A module's missing imports give zeros";
        "max-table-elements": Limit => |keys, n| keys.limits.store.table_elements = Some(n), "The most in each table";
        "max-instances": Limit => |keys, n| keys.limits.store.instances = Some(n), "The most instances of modules";
        "max-tables": Limit => |keys, n| keys.limits.store.tables = Some(n), "The most tables that they define";
        "max-memories": Limit => |keys, n| keys.limits.store.memories = Some(n), "The most memories that they define";
        "trap-on-grow-failure": Switch => |keys, on| keys.limits.store.trap_on_grow_failure = Some(on),
            "Growth that fails is a trap";
        "async-stack-size": Size => |keys, size| keys.config.async_stack_size(size), "The host's stack in a task";
        "nan-canonicalization": Switch => |keys, on| keys.config.cranelift_nan_canonicalization(on),
            "Arithmetic gives only one NaN";
        "all-proposals": Switch => |keys, on| all_proposals(&mut keys.config, on), "All of those below";
        "bulk-memory": Switch => |keys, on| keys.config.wasm_bulk_memory(on), PROPOSAL;
        "custom-page-sizes": Switch => |keys, on| keys.config.wasm_custom_page_sizes(on), PROPOSAL;
        "exceptions": Switch => |keys, on| keys.config.wasm_exceptions(on), PROPOSAL;
        "extended-const": Switch => |keys, on| keys.config.wasm_extended_const(on), PROPOSAL;
        "function-references": Switch => |keys, on| keys.config.wasm_function_references(on), PROPOSAL;
        "gc": Switch => |keys, on| keys.config.wasm_gc(on), PROPOSAL;
        "gc-support": Switch => |keys, on| keys.config.gc_support(on), PROPOSAL;
        "legacy-exceptions": Switch => |keys, on| keys.config.wasm_legacy_exceptions(on), PROPOSAL;
        "memory64": Switch => |keys, on| keys.config.wasm_memory64(on), PROPOSAL;
        "multi-memory": Switch => |keys, on| keys.config.wasm_multi_memory(on), PROPOSAL;
        "multi-value": Switch => |keys, on| keys.config.wasm_multi_value(on), PROPOSAL;
        "reference-types": Switch => |keys, on| keys.config.wasm_reference_types(on), PROPOSAL;
        "relaxed-simd": Switch => |keys, on| keys.config.wasm_relaxed_simd(on), PROPOSAL;
        "simd": Switch => |keys, on| keys.config.wasm_simd(on), PROPOSAL;
        "stack-switching": Switch => |keys, on| keys.config.wasm_stack_switching(on), PROPOSAL;
        "tail-call": Switch => |keys, on| keys.config.wasm_tail_call(on), PROPOSAL;
        "threads": Switch => |keys, on| keys.config.wasm_threads(on), PROPOSAL;
        "wide-arithmetic": Switch => |keys, on| keys.config.wasm_wide_arithmetic(on), PROPOSAL;
        "component-model": Switch => |keys, on| keys.config.wasm_component_model(on), PROPOSAL;
        "component-model-async": Switch => |keys, on| keys.config.wasm_component_model_async(on), PROPOSAL;
        "component-model-async-stackful": Switch => |keys, on| keys.config.wasm_component_model_async_stackful(on),
            PROPOSAL;
        "component-model-fixed-length-lists": Switch =>
            |keys, on| keys.config.wasm_component_model_fixed_length_lists(on), PROPOSAL;
        "component-model-implements": Switch => |keys, on| keys.config.wasm_component_model_implements(on), PROPOSAL;
        "component-model-map": Switch => |keys, on| keys.config.wasm_component_model_map(on), PROPOSAL;
        "component-model-more-async-builtins": Switch =>
            |keys, on| keys.config.wasm_component_model_more_async_builtins(on), PROPOSAL;
        "component-model-threading": Switch => |keys, on| keys.config.wasm_component_model_threading(on), PROPOSAL;
        "concurrency-support": Switch => |keys, on| without_concurrency(&mut keys.config, !on), PROPOSAL;
        "shared-memory": Switch => |_, on| require(on, "use -W threads=n to refuse shared memories")?, "Always on";
    refused:
        ["component-model-error-context": Switch, NO_PROPOSAL]
        ["component-model-gc": Switch, NO_PROPOSAL]
        ["component-model-memory64": Switch, NO_PROPOSAL]
        ["shared-everything-threads": Switch, NO_PROPOSAL]
        ["wmemcheck": Switch, "Mimeo has no checker for a guest's allocations"]
    no_effect:
        Switch: "async-stack-zeroing" "branch-hinting" "epoch-interruption" "relaxed-simd-deterministic"
            "unknown-exports-allow";
};

static WASI: &[Key] = keys! {
    honoured:
        "inherit-env": Switch => |keys, on| keys.wasi.inherit_env = Some(on), "As --env for each variable of the host";
        "inherit-network": Switch => |keys, on| keys.wasi.inherit_network = Some(on),
            "Grant TCP and UDP, for any address";
        "allow-ip-name-lookup": Switch => |keys, on| keys.wasi.name_lookup = Some(on), "Grant looking up names";
        "http": Switch => |keys, on| keys.wasi.http = Some(on), "Grant HTTP requests, to any host";
        "cwd": Text => |keys, path| keys.wasi.cwd = Some(path), "A component's working directory";
        "tcp": Switch => |keys, on| keys.wasi.tcp = Some(on), "Whether there are TCP sockets";
        "udp": Switch => |keys, on| keys.wasi.udp = Some(on), "Whether there are UDP sockets";
        "inherit-stdin": Switch => |keys, on| keys.wasi.inherit_stdin = Some(on), "With n, the input is empty";
        "inherit-stdout": Switch => |keys, on| keys.wasi.inherit_stdout = Some(on), "With n, the output is dropped";
        "inherit-stderr": Switch => |keys, on| keys.wasi.inherit_stderr = Some(on), "Likewise";
        "cli": Switch => |keys, on| keys.wasi.cli = Some(on),
            "With n, refuse a guest that needs more than a proxy's WASI";
        "common": Switch => |keys, on| keys.wasi.cli = Some(on), "The same";
        "preview0": Switch => |keys, on| keys.wasi.preview0 = Some(on), "With n, refuse one that imports wasi_unstable";
        "p3": Switch => |keys, on| keys.wasi.p3 = Some(on), "With n, refuse one that imports WASI 0.3";
        "threads": Switch => |keys, on| keys.wasi.threads = Some(on), "With n, refuse one that imports wasi-threads";
        "max-random-size": Size => |keys, size| keys.wasi.max_random_size = Some(size),
            "The most random bytes in a call";
        "max-resources": Limit => |keys, n| keys.wasi.max_resources = Some(n), "The most resources of WASI at once";
        "max-http-fields-size": Size => |keys, size| keys.wasi.max_http_fields_size = Some(size),
            "The most that a set of headers may take";
        "hostcall-fuel": Size => |keys, size| keys.wasi.hostcall_fuel = Some(size),
            "The most that a component may have the host copy in a call";
        "max-component-handles": Limit => |_, n| require(n >= 1_000_000, "the limit is fixed at 1000000")?,
            "Fixed at 1000000; a lower one is refused";
    refused:
        ["config": Switch, NO_INTERFACE]
        ["config-var": Text, NO_INTERFACE]
        ["keyvalue": Switch, NO_INTERFACE]
        ["keyvalue-in-memory-data": Text, NO_INTERFACE]
        ["nn": Switch, NO_INTERFACE]
        ["nn-graph": Text, NO_INTERFACE]
        ["tls": Switch, NO_INTERFACE]
        ["listenfd": Switch, NO_LISTENER]
        ["tcplisten": Text, NO_LISTENER]
    no_effect:
        Switch: "cli-exit-with-code" "network-error-code" "preview2";
        Size: "http-outgoing-body-buffer-chunks" "http-outgoing-body-chunk-size";
};

static OPTIMIZE: &[Key] = keys! {
    honoured:
        "opt-level": Level =>
            |keys, level| keys.config.opt_level(if level == "0" { OptLevel::None } else { OptLevel::Full }),
            "0 is --opt-level 0, and the others are the default";
        "memory-reservation": Size => |keys, size| keys.config.memory_reservation(size as u64),
            "Below 4GiB, as --checked-bounds";
        "memory-may-move": Switch => |keys, on| keys.config.memory_may_move(on), "With n, the reservation is a limit";
        "signals-based-traps": Switch => |keys, on| keys.config.signals_based_traps(on), "With n, as --checked-bounds";
        "pooling-allocator": Switch => |keys, on| keys.pooling = Some(on), "With n, the limits below do not apply";
        "pooling-max-memory-size": Size => |keys, size| keys.pool().max_memory_size(size), "The most in each memory";
        "pooling-table-elements": Limit => |keys, n| keys.pool().table_elements(n), "The most in each table";
        "pooling-max-memories-per-module": SmallLimit => |keys, n| keys.pool().max_memories_per_module(n),
            "The most that a module may define";
        "pooling-max-tables-per-module": SmallLimit => |keys, n| keys.pool().max_tables_per_module(n), "Likewise";
        "pooling-total-core-instances": SmallLimit => |keys, n| keys.pool().total_core_instances(n),
            "The most at once, in the whole process";
        "pooling-total-memories": SmallLimit => |keys, n| keys.pool().total_memories(n), "Likewise";
        "pooling-total-tables": SmallLimit => |keys, n| keys.pool().total_tables(n), "Likewise";
        "static-memory-maximum-size": Size => |keys, size| keys.config.memory_reservation(size as u64),
            "As memory-reservation";
        "static-memory-forced": Switch => |keys, on| keys.config.memory_may_move(!on), "As memory-may-move=n";
    refused:
    no_effect:
        Allocator: "regalloc-algorithm";
        Automatic: "pooling-memory-protection-keys" "pooling-pagemap-scan";
        Switch: "gc-heap-may-move" "guard-before-linear-memory" "memory-init-cow" "table-lazy-init";
        Size: "dynamic-memory-guard-size" "dynamic-memory-reserved-for-growth" "gc-heap-guard-size" "gc-heap-initial-size"
            "gc-heap-reservation" "gc-heap-reservation-for-growth" "memory-guaranteed-dense-image-size" "memory-guard-size"
            "memory-reservation-for-growth" "pooling-async-stack-keep-resident" "pooling-max-component-instance-size"
            "pooling-max-core-instance-size" "pooling-memory-keep-resident" "pooling-table-keep-resident"
            "static-memory-guard-size";
        Count: "gc-zeal-alloc-counter" "pooling-decommit-batch-size" "pooling-max-core-instances-per-component"
            "pooling-max-memories-per-component" "pooling-max-memory-protection-keys" "pooling-max-tables-per-component"
            "pooling-max-unused-warm-slots" "pooling-total-component-instances" "pooling-total-gc-heaps"
            "pooling-total-stacks";
};

static CODEGEN: &[Key] = keys! {
    honoured:
        "cache": Switch => |keys, on| keys.cache = Some(on), "With n, as --no-cache";
        "cache-config": Path => |keys, path| keys.cache_config = Some(cache_config(&path)?),
            "The cache's folder and size, from a TOML file";
        "compiler": Compiler =>
            |keys, name| keys.config.strategy(if name == "winch" { Strategy::Winch } else { Strategy::Cranelift }),
            "winch is --tier baseline, and cranelift the default";
        "parallel-compilation": Switch => |keys, on| keys.config.parallel_compilation(on),
            "With n, no thread compiles beside the guest";
        "inlining": Inlining => |keys, word| keys.inlining = Some(word != "n"), "With n, as --opt-level 1";
        "cranelift-enable-nan-canonicalization": Switch => |keys, on| keys.config.cranelift_nan_canonicalization(on),
            "As -W nan-canonicalization";
    refused:
    no_effect:
        Collector: "collector";
        Switch: "metadata-for-gc-heap-corruption" "metadata-for-internal-asserts" "native-unwind-info";
        Anything: "cranelift-*";
};

static DEBUG: &[Key] = keys! {
    honoured:
        "debug-info": Switch => |keys, on| keys.config.debug_info(on), "As --debug-jit";
        "coredump": Path => |keys, path| keys.core_dump = Some(path), "Write a core dump if `vm run` ends in a trap";
        "max-backtrace": Limit => |keys, n| keys.config.wasm_backtrace_max_frames(NonZero::new(n)),
            "The most frames in a backtrace";
    refused:
        ["debugger": Path, "Mimeo runs no debugger as a component; use gdb with --debug-jit"]
    no_effect:
        Switch: "address-map" "guest-debug" "inherit-stderr" "inherit-stdin" "inherit-stdout" "log-to-files" "logging"
            "symbols";
        Text: "arg";
};

static RECORD: &[Key] = keys! {
    honoured:
    refused:
        ["path": Path, "Mimeo records no runs; --deterministic repeats them"]
    no_effect:
        Switch: "validation-metadata";
        Count: "event-window-size";
};

fn require(condition: bool, refusal: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(refusal.to_owned()) }
}

/// Everything is on already, so only turning off takes work.
fn all_proposals(config: &mut Config, on: bool) {
    if !on {
        let kept = WasmFeatures::WASM1 | WasmFeatures::SIGN_EXTENSION | WasmFeatures::SATURATING_FLOAT_TO_INT;
        config.wasm_features(WasmFeatures::all() - kept, false);
    }
}

fn without_concurrency(config: &mut Config, is_refused: bool) {
    if is_refused {
        config.wasm_component_model_async(false).wasm_component_model_threading(false);
    }
}

fn cache_config(path: &std::path::Path) -> Result<CacheConfig, String> {
    CacheConfig::from_file(Some(path)).map_err(|error| format!("{error:#}"))
}

impl Keys {
    fn pool(&mut self) -> &mut mimeo_core::PoolingAllocationConfig {
        self.pool.get_or_insert_default()
    }
}
