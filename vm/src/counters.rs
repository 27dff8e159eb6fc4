//! What an engine has done so far, counted as it goes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A number that any thread may add to.
#[derive(Debug, Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Time spent in one phase, summed over threads.
#[derive(Debug, Default)]
pub struct Timer(Count);

impl Timer {
    pub fn add(&self, time: Duration) {
        self.0.add(time.as_nanos() as u64);
    }

    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.add(start.elapsed());
        result
    }

    pub fn get(&self) -> Duration {
        Duration::from_nanos(self.0.get())
    }
}

/// The totals over every module of an engine.
#[derive(Debug, Default)]
pub struct Counters {
    pub load_time: Timer,
    pub validate_time: Timer,
    pub instantiate_time: Timer,
    pub baseline_time: Timer,
    pub optimize_time: Timer,
    /// The main parts of `optimize_time`.
    pub translate_time: Timer,
    pub egraph_time: Timer,
    pub lower_time: Timer,
    pub regalloc_time: Timer,
    pub emit_time: Timer,

    /// Functions with a body in the modules loaded.
    pub functions: Count,
    pub baseline_functions: Count,
    pub optimized_functions: Count,
    pub over_budget_functions: Count,
    pub failed_functions: Count,

    pub baseline_wasm_bytes: Count,
    pub baseline_code_bytes: Count,
    pub template_ops: Count,
    pub helper_ops: Count,

    pub optimized_wasm_bytes: Count,
    pub optimized_code_bytes: Count,
    pub osr_entries: Count,

    pub direct_calls: Count,
    pub guarded_calls: Count,
    pub left_indirect_calls: Count,
    pub inlined_calls: Count,
    pub loads_forwarded: Count,
}
