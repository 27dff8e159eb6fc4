//! What tiering remembers about one module.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_code::ModuleEnv;
use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use mimeo_native::CodeAddress;
use mimeo_optimizer::Constants;
use mimeo_sys::{ForkSafeMutex, fork};
use rustc_hash::FxHashMap;

use super::queue::Goal;

/// How far one version of a function has got.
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

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Installed(_) | Self::Refused)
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
    /// How far this run has got with its profiling code.
    pub profiling: Progress,
    pub whole: Progress,
    /// Whether the optimizer has begun on the whole function in this run.
    pub is_started: bool,
    /// How many runs have ended before the optimizer had finished it.
    pub setbacks: u8,
    /// The work in loops since the last code was installed, which that code has therefore not taken over.
    pub stranded_work: u64,
    /// Whether a loop has been given one more iteration in which to show the targets of its calls.
    pub has_looped: bool,
    pub loops: HashMap<ModuleOffset, Progress>,
}

impl HotFunction {
    pub fn progress_of(&mut self, goal: Goal, header: Option<ModuleOffset>) -> &mut Progress {
        match goal {
            Goal::Profile => &mut self.profiling,
            Goal::Optimize => self.progress(header),
        }
    }

    pub fn progress(&mut self, header: Option<ModuleOffset>) -> &mut Progress {
        header.map_or(&mut self.whole, |header| self.loops.entry(header).or_default())
    }
}

#[derive(Default)]
pub struct ModuleState {
    constants: ForkSafeMutex<Option<Arc<Constants>>>,
    functions: ForkSafeMutex<FxHashMap<DefinedFuncIndex, HotFunction>>,
}

impl ModuleState {
    pub fn constants(&self, env: &ModuleEnv) -> Arc<Constants> {
        let known = self.constants.lock().clone();
        // Finding them can take long, so no `fork` should wait for it. At worst two threads do it.
        known.unwrap_or_else(|| {
            let found = Arc::new(Constants::of(env));
            self.constants.lock().get_or_insert(found).clone()
        })
    }

    /// Runs `action`, which must be short, on a function's record.
    pub fn with_function<T>(&self, func: DefinedFuncIndex, action: impl FnOnce(&mut HotFunction) -> T) -> T {
        action(self.functions.lock().entry(func).or_default())
    }

    /// Runs `action`, which must be short, on all records.
    pub fn with_functions<T>(&self, action: impl FnOnce(&mut FxHashMap<DefinedFuncIndex, HotFunction>) -> T) -> T {
        action(&mut self.functions.lock())
    }

    /// Whether the function's counter has ever run out.
    pub fn has_reported(&self, func: DefinedFuncIndex) -> bool {
        self.functions.lock().contains_key(&func)
    }
}
