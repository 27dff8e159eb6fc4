//! What tiering remembers about one module.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, ModuleCode};
use crate::optimizer::{self, Constants, Warmth};
use crate::sys::fork;

/// How far one piece of optimized code has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    NotWanted,
    /// Asked for in this incarnation of the process. The child of a `fork` has to ask again.
    Wanted(u64),
    Installed(CodeAddress),
    Refused,
}

impl Progress {
    pub fn is_under_way(self) -> bool {
        self == Self::Wanted(fork::incarnation())
    }
}

/// The work that baseline code has done in a function, in the units of its counter. The queue reads it as it grows.
#[derive(Clone, Default)]
pub struct Heat(Arc<AtomicU64>);

impl Heat {
    pub fn add(&self, work: u64) {
        self.0.fetch_add(work, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A function whose counter has run out at least once.
#[derive(Default)]
pub struct HotFunction {
    pub heat: Heat,
    pub whole: Progress,
    /// The work in loops since the last code was installed, which that code has therefore not taken over.
    pub stranded_work: u64,
    /// Whether a loop has been given one more iteration in which to show the targets of its calls.
    pub has_looped: bool,
    pub loops: HashMap<ModuleOffset, Progress>,
}

impl HotFunction {
    pub fn progress(&mut self, header: Option<ModuleOffset>) -> &mut Progress {
        header.map_or(&mut self.whole, |header| self.loops.entry(header).or_default())
    }
}

#[derive(Default)]
pub struct ModuleState {
    constants: OnceLock<Constants>,
    functions: Mutex<HashMap<DefinedFuncIndex, HotFunction>>,
}

impl ModuleState {
    pub fn of(code: &ModuleCode) -> &Self {
        let state = code.compiler_state.get().unwrap_or_else(|| {
            let _no_fork = fork::postpone();
            code.compiler_state.get_or_init(|| Box::new(Self::default()))
        });
        state.downcast_ref().expect("only tiering keeps state in a module's code")
    }

    pub fn constants(&self, code: &ModuleCode) -> &Constants {
        self.constants.get().unwrap_or_else(|| {
            // The study can be long, so no `fork` should wait for it. At worst two threads make it.
            let constants = optimizer::study(code);
            let _no_fork = fork::postpone();
            self.constants.get_or_init(|| constants)
        })
    }

    /// Runs `action`, which must be short and take no other lock, on a function's record.
    pub fn with_function<T>(&self, func: DefinedFuncIndex, action: impl FnOnce(&mut HotFunction) -> T) -> T {
        self.with_functions(|functions| action(functions.entry(func).or_default()))
    }

    fn with_functions<T>(&self, action: impl FnOnce(&mut HashMap<DefinedFuncIndex, HotFunction>) -> T) -> T {
        let _no_fork = fork::postpone();
        action(&mut self.functions.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn warmth(&self, code: &ModuleCode, func: DefinedFuncIndex) -> Warmth {
        if !code.is_compiled(func) {
            Warmth::NeverRan
        } else if self.with_functions(|functions| functions.contains_key(&func)) {
            Warmth::Hot
        } else {
            Warmth::Ran
        }
    }
}
