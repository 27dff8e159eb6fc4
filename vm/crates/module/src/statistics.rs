//! What an engine has done so far, counted as it goes.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A count, or a time, that any thread may add to.
#[derive(Debug, Default)]
pub struct Total<T>(AtomicU64, PhantomData<T>);

impl Total<u64> {
    #[inline]
    pub fn add(&self, amount: u64) {
        if amount != 0 {
            self.0.fetch_add(amount, Relaxed);
        }
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Total<Duration> {
    #[inline]
    pub fn add(&self, time: Duration) {
        if !time.is_zero() {
            self.0.fetch_add(time.as_nanos() as u64, Relaxed);
        }
    }

    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.add(start.elapsed());
        result
    }

    fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }
}

macro_rules! statistics {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// What an engine has done, from `Engine::statistics`. Times are summed over threads.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Statistics {
            $($(#[$doc])* pub $name: $type,)*
        }

        /// The running totals over every module of an engine.
        #[derive(Debug, Default)]
        pub struct Counters {
            $(pub $name: Total<$type>,)*
        }

        impl Counters {
            pub fn read(&self) -> Statistics {
                Statistics { $($name: self.$name.get(),)* }
            }

            /// Adds what a compiler has reported for one function.
            pub fn add(&self, part: &Statistics) {
                $(self.$name.add(part.$name);)*
            }
        }
    };
}

statistics! {
    /// Time spent reading, parsing and decoding modules.
    load_time: Duration,
    /// Time spent validating function bodies ahead of their calls.
    validate_time: Duration,
    /// Time spent making instances, without their start functions.
    instantiate_time: Duration,
    /// Time spent in the baseline compiler.
    baseline_time: Duration,
    /// Time spent in the optimizer.
    optimize_time: Duration,
    /// The part of the optimizer's time that went on translating WebAssembly to Cranelift's form.
    translate_time: Duration,
    /// The part of the optimizer's time that went on optimizing that form.
    egraph_time: Duration,
    /// The part of the optimizer's time that went on choosing instructions.
    lower_time: Duration,
    /// The part of the optimizer's time that went on allocating registers.
    regalloc_time: Duration,
    /// The part of the optimizer's time that went on writing machine code.
    emit_time: Duration,

    /// Functions with a body in the modules loaded.
    functions: u64,
    /// Functions that the baseline has compiled.
    baseline_functions: u64,
    /// Functions that the optimizer has compiled.
    optimized_functions: u64,
    /// Versions of functions that the optimizer has given to Cranelift's back end rather than to its own.
    cranelift_functions: u64,
    /// Functions left in the baseline because optimizing them would cost too much.
    over_budget_functions: u64,
    /// Functions left in the baseline because the optimizer failed on them.
    failed_functions: u64,

    /// Bytes of WebAssembly that the baseline has compiled.
    baseline_wasm_bytes: u64,
    /// Bytes of machine code that the baseline has made.
    baseline_code_bytes: u64,
    /// Value opcodes that the baseline has compiled to a snippet.
    template_ops: u64,
    /// Value opcodes that the baseline has compiled to a call of their helper.
    helper_ops: u64,

    /// Bytes of WebAssembly that the optimizer has compiled.
    optimized_wasm_bytes: u64,
    /// Bytes of machine code that the optimizer has made.
    optimized_code_bytes: u64,
    /// Times that a running loop has moved to optimized code.
    osr_entries: u64,

    /// Indirect call sites that became direct.
    direct_calls: u64,
    /// Indirect call sites that became direct behind a guard.
    guarded_calls: u64,
    /// Indirect call sites that stayed indirect.
    left_indirect_calls: u64,
    /// Call sites that were inlined.
    inlined_calls: u64,
    /// Loads that were replaced by a value already known.
    loads_forwarded: u64,

    /// Modules that were found in the cache.
    cache_hits: u64,
    /// Modules that were looked for there and not found.
    cache_misses: u64,
    /// Versions of functions whose code came from the cache or from a precompiled file.
    functions_loaded: u64,
    /// Versions of functions whose code was added to the cache.
    functions_stored: u64,
}
