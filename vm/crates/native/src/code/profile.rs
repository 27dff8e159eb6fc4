//! The profile of a module that is running.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_code::{Counts, Profile, Warmth};
use mimeo_module::{DefinedFuncIndex, ModuleOffset};

use super::data::CELLS_PER_PROFILE;
use super::{FunctionCode, ModuleCode};

impl ModuleCode {
    /// The code that counts only its work, if the function's calls have run such code.
    pub fn counting_code(&self, func: DefinedFuncIndex) -> Option<&FunctionCode> {
        self.versions.lock().counting.get(&func).map(|&number| self.installed.get(number))
    }

    pub fn profiling_code(&self, func: DefinedFuncIndex) -> Option<&FunctionCode> {
        self.versions.lock().profiling.get(&func).map(|&number| self.installed.get(number))
    }

    /// Sends the function's calls back from its profiling code to its counting code, if they go to the former.
    pub fn stop_profiling(&self, func: DefinedFuncIndex) {
        let versions = self.versions.lock();
        let [counting, profiling] = [&versions.counting, &versions.profiling]
            .map(|kind| kind.get(&func).map(|&it| self.installed.get(it).start));
        if let Some(counting) = counting.filter(|_| self.best_code(func) == profiling) {
            self.publish(func, counting, || {});
        }
    }

    /// All that one of this module's functions has recorded. Any values may be stored there.
    pub fn profile_cells(&self, function: &FunctionCode) -> &[AtomicU32] {
        assert!(self.code_range().contains(&function.start.0));
        function.profiles.as_ref().map_or(&[], |profiles| self.cells().profile_cells(profiles))
    }
}

impl Profile for ModuleCode {
    fn warmth(&self, func: DefinedFuncIndex) -> Warmth {
        self.compiler.warmth(self, func)
    }

    fn is_optimized(&self, func: DefinedFuncIndex) -> bool {
        self.versions.lock().optimized.contains_key(&func)
    }

    fn call_targets(&self, func: DefinedFuncIndex, at: ModuleOffset) -> Vec<(DefinedFuncIndex, u32)> {
        let targets = self.profiling_code(func).and_then(|baseline| {
            let (profiles, index) =
                (baseline.profiles.as_ref()?, baseline.tables().profiled_calls.binary_search(&at).ok()?);
            Some(self.cells().profile(Some(profiles), index as u32).targets())
        });
        targets.unwrap_or_default()
    }

    fn counts(&self, func: DefinedFuncIndex) -> Counts {
        let Some(baseline) = self.profiling_code(func) else { return Counts::default() };
        let tables = baseline.tables();
        let cells = self.profile_cells(baseline).iter().skip(tables.profiled_calls.len() * CELLS_PER_PROFILE);
        Counts(tables.counted.iter().copied().zip(cells.map(|cell| cell.load(Relaxed))).collect())
    }
}
