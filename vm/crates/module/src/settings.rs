//! The choices that are fixed for the life of an engine.

use mimeo_sys::{HugePages, Threads};

/// Which machinery runs guest code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// Start on the baseline and optimize what is hot; interpret where machine code cannot be generated.
    #[default]
    Auto,
    /// The portable interpreter alone.
    Interpreter,
    /// The baseline compiler alone.
    Baseline,
    /// The optimizer at each function's first call. Only a function over its budget runs as baseline code.
    Optimized,
}

/// When function bodies are checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// All of them, before anything runs.
    #[default]
    Eager,
    /// Each at its first call, which fails if the function is invalid.
    Lazy,
}

/// How hard the optimizing tier works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Cranelift without its optimizations.
    None,
    /// Cranelift's optimizations, within each function.
    Speed,
    /// Inlining and devirtualization too, and on x86_64 Mimeo's own back end.
    #[default]
    Full,
}

impl OptLevel {
    /// Wasmtime's name for its highest level.
    #[allow(non_upper_case_globals)]
    pub const SpeedAndSize: Self = Self::Full;
}

/// Where the optimizer runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptimizerPlace {
    /// On background threads of this process.
    #[default]
    Thread,
    /// In a child process, started with this program and these arguments.
    Process(std::path::PathBuf, Vec<std::ffi::OsString>),
    /// In such a process for a function that is large enough to cost much, and on a thread for the others.
    ///
    /// A program with no large, hot function starts no process. If none can start, threads take every job.
    ProcessForLargeJobs(std::path::PathBuf, Vec<std::ffi::OsString>),
}

/// Everything that `Config` can set.
#[derive(Clone, Debug)]
pub struct Settings {
    pub tier: Tier,
    pub validation: Validation,
    /// Whether value opcodes use their snippets; without, each calls its helper.
    pub templates: bool,
    /// The optional instructions that generated code may use.
    pub cpu_features: mimeo_templates::Features,
    /// The hotness at which a function is optimized; absent for the default.
    pub tier_up_threshold: Option<u32>,
    pub tier_up_sync: bool,
    pub opt_level: OptLevel,
    pub optimizer: OptimizerPlace,
    pub devirtualize: bool,
    pub threads: Threads,
    /// Bytes of stack for guest frames.
    pub max_stack: usize,
    /// Bytes of live objects that a store's managed heap may hold.
    pub max_heap: usize,
    /// Bytes that any one memory may have.
    pub max_memory: u64,
    /// Elements that any one table may have.
    pub max_table_elements: u64,
    /// Whether 32-bit memories reserve their whole range, so that accesses need no checks.
    pub guard_memories: bool,
    /// Whether one memory may lie at an address that fits in an instruction.
    pub low_memory: bool,
    /// Whether dense parts of memories and heaps get huge pages.
    pub huge_pages: bool,
    /// How many written bytes of a memory are restored in place for the next instance.
    pub keep_resident: usize,
    pub fuel: bool,
    /// Whether code polls for the host's requests, as epoch callbacks need.
    pub epoch_polls: bool,
    /// Whether a call can be taken off the stack at a poll, and put back.
    pub suspendable: bool,
    pub deterministic: bool,
    /// Whether arithmetic gives only one NaN, as it does in deterministic mode.
    pub canonical_nans: bool,
    pub gc_stress: bool,
    /// The signal that stops generated code at a timeout; absent for the default.
    pub interrupt_signal: Option<i32>,
    /// Whether generated code is named for `perf`.
    pub perf_map: bool,
    /// Whether generated code is named for gdb.
    pub debug_jit: bool,
    /// Whether code counts how often each of its blocks runs.
    pub coverage: bool,
}

impl Settings {
    /// How deep guest calls may nest in deterministic mode.
    pub const DETERMINISTIC_DEPTH: i32 = 10_000;

    /// The bytes of stack that guest frames get. In deterministic mode the limit on depth must come first.
    #[inline]
    pub fn stack_size(&self) -> usize {
        if self.deterministic { self.max_stack.max(256 << 20) } else { self.max_stack }
    }

    #[inline]
    pub fn has_canonical_nans(&self) -> bool {
        self.canonical_nans || self.deterministic
    }

    pub fn huge_page_policy(&self) -> HugePages {
        match (self.huge_pages, self.threads.background) {
            (false, _) => HugePages::Never,
            (true, Some(0)) => HugePages::AtGrowth,
            (true, _) => HugePages::Watched,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tier: Tier::default(),
            validation: Validation::default(),
            templates: true,
            cpu_features: mimeo_templates::Features::host(),
            tier_up_threshold: None,
            tier_up_sync: false,
            opt_level: OptLevel::default(),
            optimizer: OptimizerPlace::default(),
            devirtualize: true,
            threads: Threads::default(),
            max_stack: 8 << 20,
            max_heap: 1 << 30,
            max_memory: u64::MAX,
            max_table_elements: u64::MAX,
            guard_memories: true,
            low_memory: false,
            huge_pages: true,
            keep_resident: 0,
            fuel: false,
            epoch_polls: false,
            suspendable: false,
            deterministic: false,
            canonical_nans: false,
            gc_stress: false,
            interrupt_signal: None,
            perf_map: false,
            debug_jit: false,
            coverage: false,
        }
    }
}
