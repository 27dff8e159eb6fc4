//! Wasmtime's `-W`, `-S` and `-C` options, so that its command lines carry over.

use std::time::Duration;

use super::quantity;

/// The names by which Wasmtime turns on what Mimeo always has.
const FEATURES: [&str; 21] = [
    "all-proposals",
    "bulk-memory",
    "custom-page-sizes",
    "component-model",
    "exceptions",
    "extended-const",
    "function-references",
    "gc",
    "gc-support",
    "legacy-exceptions",
    "memory64",
    "multi-memory",
    "multi-value",
    "reference-types",
    "relaxed-simd",
    "shared-memory",
    "simd",
    "stack-switching",
    "tail-call",
    "threads",
    "wide-arithmetic",
];
/// Likewise. Relaxed SIMD has one fixed behaviour, and a timeout needs no epochs.
const BEHAVIOURS: [&str; 2] = ["relaxed-simd-deterministic", "epoch-interruption"];

#[derive(Clone, Default)]
pub struct WasmFlags {
    pub fuel: Option<u64>,
    pub timeout: Option<Duration>,
    pub max_memory: Option<usize>,
    pub max_stack: Option<usize>,
    pub max_table_elements: Option<usize>,
    pub trap_on_grow_failure: Option<bool>,
    pub unknown_imports_trap: Option<bool>,
}

impl WasmFlags {
    pub fn parse(list: &str) -> Result<Self, String> {
        let mut flags = Self::default();
        for_each_setting(list, |key, value| {
            let required = || value.ok_or("it needs a value");
            match key {
                "fuel" => flags.fuel = Some(quantity::count(required()?)?),
                "timeout" => flags.timeout = Some(quantity::duration(required()?)?),
                "max-memory-size" => flags.max_memory = Some(quantity::size(required()?)?),
                "max-wasm-stack" => flags.max_stack = Some(quantity::size(required()?)?),
                "max-table-elements" => {
                    flags.max_table_elements = Some(quantity::count(required()?)?.try_into().unwrap_or(usize::MAX));
                }
                "trap-on-grow-failure" => flags.trap_on_grow_failure = Some(switch(value)?),
                "unknown-imports-trap" => flags.unknown_imports_trap = Some(switch(value)?),
                _ if FEATURES.contains(&key) || BEHAVIOURS.contains(&key) => always_on(value)?,
                _ => {
                    return Err("not supported; the keys are fuel, timeout, max-memory-size, max-wasm-stack, \
                        max-table-elements, trap-on-grow-failure, unknown-imports-trap and the features of \
                        WebAssembly 3.0"
                        .to_owned());
                }
            }
            Ok(())
        })?;
        Ok(flags)
    }
}

#[derive(Clone, Default)]
pub struct WasiFlags {
    pub inherit_env: Option<bool>,
    pub inherit_network: Option<bool>,
    pub name_lookup: Option<bool>,
    pub http: Option<bool>,
    pub tcp: Option<bool>,
    pub udp: Option<bool>,
    pub cwd: Option<String>,
    pub max_random_size: Option<usize>,
}

impl WasiFlags {
    pub fn parse(list: &str) -> Result<Self, String> {
        let mut flags = Self::default();
        for_each_setting(list, |key, value| {
            let required = || value.ok_or("it needs a value");
            match key {
                "inherit-env" => flags.inherit_env = Some(switch(value)?),
                "inherit-network" => flags.inherit_network = Some(switch(value)?),
                "allow-ip-name-lookup" => flags.name_lookup = Some(switch(value)?),
                "http" => flags.http = Some(switch(value)?),
                "tcp" => flags.tcp = Some(switch(value)?),
                "udp" => flags.udp = Some(switch(value)?),
                "cwd" => flags.cwd = Some(required()?.to_owned()),
                "max-random-size" => flags.max_random_size = Some(quantity::size(required()?)?),
                "cli" | "cli-exit-with-code" | "common" | "inherit-stdin" | "inherit-stdout" | "inherit-stderr" => {
                    always_on(value)?;
                }
                // It chooses between two implementations of preview 1.
                "preview2" => _ = switch(value)?,
                _ => {
                    return Err("not supported; the keys are inherit-env, inherit-network, allow-ip-name-lookup, \
                        http, tcp, udp, cwd and max-random-size"
                        .to_owned());
                }
            }
            Ok(())
        })?;
        Ok(flags)
    }
}

#[derive(Clone, Default)]
pub struct CodegenFlags {
    pub cache: Option<bool>,
}

impl CodegenFlags {
    pub fn parse(list: &str) -> Result<Self, String> {
        let mut flags = Self::default();
        for_each_setting(list, |key, value| match key {
            "cache" => switch(value).map(|on| flags.cache = Some(on)),
            _ => Err("not supported; the only key is cache".to_owned()),
        })?;
        Ok(flags)
    }
}

fn for_each_setting(list: &str, mut apply: impl FnMut(&str, Option<&str>) -> Result<(), String>) -> Result<(), String> {
    list.split(',').try_for_each(|setting| {
        let (key, value) = setting.split_once('=').map_or((setting, None), |(key, value)| (key, Some(value)));
        apply(key, value).map_err(|cause| format!("`{key}`: {cause}"))
    })
}

fn switch(value: Option<&str>) -> Result<bool, String> {
    match value {
        None | Some("y" | "yes" | "true") => Ok(true),
        Some("n" | "no" | "false") => Ok(false),
        Some(_) => Err("expected y or n".to_owned()),
    }
}

fn always_on(value: Option<&str>) -> Result<(), String> {
    if switch(value)? { Ok(()) } else { Err("it is always on in Mimeo".to_owned()) }
}
