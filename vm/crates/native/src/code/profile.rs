//! The profile of a module that is running.

use mimeo_code::{CallProfile, Profile, Warmth};
use mimeo_module::{DefinedFuncIndex, ModuleOffset};

use super::data::Profiles;
use super::{FunctionCode, ModuleCode};

impl ModuleCode {
    /// The code with counters that the function's calls have run.
    pub fn counting_code(&self, func: DefinedFuncIndex) -> Option<&FunctionCode> {
        self.versions.lock().counting.get(&func).map(|&number| self.installed.get(number))
    }

    /// The profile of each indirect call in one of this module's functions.
    pub fn call_profiles(&self, function: &FunctionCode) -> impl Iterator<Item = &CallProfile> {
        assert!(self.code_range().contains(&function.start.0));
        let profiles = function.profiles.as_ref();
        (0..profiles.map_or(0, Profiles::count)).map(move |index| self.cells().profile(profiles, index))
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
        let targets = self.counting_code(func).and_then(|baseline| {
            let (profiles, index) =
                (baseline.profiles.as_ref()?, baseline.tables().profiled_calls.binary_search(&at).ok()?);
            Some(self.cells().profile(Some(profiles), index as u32).targets())
        });
        targets.unwrap_or_default()
    }
}
