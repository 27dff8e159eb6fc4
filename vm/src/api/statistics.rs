//! A snapshot of an engine's counters.

use std::time::Duration;

use crate::counters::Counters;

macro_rules! statistics {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// What an engine has done, from [`Engine::statistics`](crate::Engine::statistics). Times are summed over threads.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Statistics {
            $($(#[$doc])* pub $name: $type,)*
        }

        impl Statistics {
            pub(super) fn read(counters: &Counters) -> Self {
                Self { $($name: counters.$name.get(),)* }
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
}
