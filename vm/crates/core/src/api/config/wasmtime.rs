//! Wasmtime's options that Mimeo has under another name, or has no use for.
#![allow(unsafe_code)]

use std::env::consts::{ARCH, OS};
use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use mimeo_module::settings::{OptLevel, Tier};

use super::Config;
use crate::InstanceAllocationStrategy;

/// Defines setters that ignore their argument, for the reason given.
macro_rules! no_effect {
    ($reason:literal: $($name:ident($type:ty))*) => {$(
        #[doc = concat!("Changes nothing, as ", $reason, ".")]
        pub fn $name(&mut self, _: $type) -> &mut Self {
            self
        }
    )*};
}
pub(in crate::api) use no_effect;

/// # Wasmtime's options
impl Config {
    /// Wasmtime's name for [`Config::tier`].
    pub fn strategy(&mut self, strategy: Strategy) -> &mut Self {
        self.tier(if strategy == Strategy::Winch && cfg!(native) { Tier::Baseline } else { Tier::Auto })
    }

    /// Names the machine that code is for, as in `x86_64-unknown-linux-gnu`. `pulley64` selects the interpreter.
    ///
    /// # Errors
    /// If it is not this machine.
    pub fn target(&mut self, target: &str) -> Result<&mut Self> {
        if target.starts_with("pulley") {
            return Ok(self.tier(Tier::Interpreter));
        }
        let (mut parts, system) = (target.split('-'), if OS == "macos" { "darwin" } else { OS });
        let is_host = parts.next() == Some(ARCH)
            && (parts.clone().all(|part| part == "unknown") || parts.any(|part| part == system));
        ensure!(
            is_host,
            "Mimeo compiles only for the machine that it runs on, {ARCH} with {OS}, and not for `{target}`; a precompiled \
            file runs on other machines too, which compile it anew"
        );
        Ok(self)
    }

    /// Puts limits on all of the engine's stores together. Memories are reused under either strategy.
    pub fn allocation_strategy(&mut self, strategy: impl Into<InstanceAllocationStrategy>) -> &mut Self {
        self.pool = match strategy.into() {
            InstanceAllocationStrategy::OnDemand => None,
            InstanceAllocationStrategy::Pooling(limits) => Some(limits),
        };
        self
    }

    /// Chooses between [`OptLevel::Speed`], which inlines nothing, and [`OptLevel::Full`].
    pub fn compiler_inlining(&mut self, inlining: Inlining) -> &mut Self {
        match (self.settings.opt_level, inlining) {
            (OptLevel::None, _) => self,
            (_, Inlining::No) => self.opt_level(OptLevel::Speed),
            _ => self.opt_level(OptLevel::Full),
        }
    }

    /// Whether backtraces have files and lines, as by default. They are read only when they are asked for.
    pub fn wasm_backtrace_details(&mut self, details: WasmBacktraceDetails) -> &mut Self {
        self.backtrace_details = details != WasmBacktraceDetails::Disable;
        self
    }

    /// The most frames in a backtrace, or `None` for no backtraces. By default there is no limit.
    pub fn wasm_backtrace_max_frames(&mut self, limit: Option<NonZeroUsize>) -> &mut Self {
        self.max_frames = limit.map_or(usize::MAX, NonZeroUsize::get);
        self.wasm_backtrace(limit.is_some())
    }

    /// [`Config::cranelift_flag_set`] with `true`.
    ///
    /// # Safety
    /// There is nothing to uphold.
    pub unsafe fn cranelift_flag_enable(&mut self, flag: &str) -> &mut Self {
        // SAFETY: As above.
        unsafe { self.cranelift_flag_set(flag, "true") }
    }

    /// Only `enable_nan_canonicalization` has an effect. See [`Config::cpu_features`] for the processor's features.
    ///
    /// # Safety
    /// There is nothing to uphold.
    pub unsafe fn cranelift_flag_set(&mut self, name: &str, value: &str) -> &mut Self {
        match name {
            "enable_nan_canonicalization" => {
                self.cranelift_nan_canonicalization(matches!(value, "true" | "on" | "yes" | "1"))
            }
            _ => self,
        }
    }

    no_effect! { "Mimeo lays out and initializes memories and tables in its own way":
        force_memory_init_memfd(bool) guard_before_linear_memory(bool) memory_guaranteed_dense_image_size(u64)
        memory_guard_size(u64) memory_init_cow(bool) memory_reservation_for_growth(u64) table_lazy_init(bool)
    }

    no_effect! { "Mimeo has one collector, whose heap [`Config::max_heap`] bounds":
        collector(Collector) gc_heap_guard_size(u64) gc_heap_initial_size(u64) gc_heap_may_move(bool)
        gc_heap_reservation(u64) gc_heap_reservation_for_growth(u64) metadata_for_gc_heap_corruption(bool)
    }

    no_effect! { "it concerns the insides of Wasmtime":
        async_stack_zeroing(bool) cranelift_debug_verifier(bool) cranelift_regalloc_algorithm(RegallocAlgorithm)
        cranelift_wasmtime_debug_checks(bool) debug_adapter_modules(bool) macos_use_mach_ports(bool)
        metadata_for_internal_asserts(bool) wasm_branch_hinting(bool)
    }

    no_effect! { "Mimeo always has this":
        debug_symbols(bool) generate_address_map(bool) native_unwind_info(bool)
    }
}

/// For [`Config::strategy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// [`Tier::Auto`].
    Auto,
    /// [`Tier::Auto`] too, which gives Cranelift all that is hot.
    Cranelift,
    /// [`Tier::Baseline`], where there is one.
    Winch,
}

/// For [`Config::collector`]. Each gets Mimeo's copying collector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they mean the same")]
pub enum Collector {
    #[default]
    Auto,
    DeferredReferenceCounting,
    Null,
    Copying,
}

/// For [`Config::cranelift_regalloc_algorithm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they mean the same")]
pub enum RegallocAlgorithm {
    Backtracking,
    SinglePass,
}

/// For [`Config::compiler_inlining`]. All but `No` let the optimizer inline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they mean the same")]
pub enum Inlining {
    Yes,
    InterModuleAndIntraGc,
    InterModule,
    Intrinsics,
    No,
}

/// For [`Config::wasm_backtrace_details`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WasmBacktraceDetails {
    /// Backtraces have files and lines.
    Enable,
    /// They have none.
    Disable,
    /// The same as `Enable`.
    Environment,
}
