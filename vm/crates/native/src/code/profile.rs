//! The profile of a module that is running.

use mimeo_code::{Profile, Warmth};
use mimeo_module::{DefinedFuncIndex, ModuleOffset};

use super::{FunctionCode, ModuleCode};

impl ModuleCode {
    /// The baseline code that the function's calls have run.
    pub fn baseline_code(&self, func: DefinedFuncIndex) -> Option<&FunctionCode> {
        self.versions.lock().baseline.get(&func).map(|&number| self.installed.get(number))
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
        let targets = self.baseline_code(func).and_then(|baseline| {
            let (profiles, index) =
                (baseline.profiles.as_ref()?, baseline.tables.profiled_calls.binary_search(&at).ok()?);
            Some(self.cells().profile(Some(profiles), index as u32).targets())
        });
        targets.unwrap_or_default()
    }
}
