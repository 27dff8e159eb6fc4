//! The machine that code is made for, as Cranelift's settings.

use std::cell::RefCell;

use anyhow::Result;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags};
use mimeo_code::CodegenOptions;
use mimeo_code::abi::PROBE_INTERVAL;
use mimeo_module::settings::OptLevel;
use mimeo_templates::{Arch, Feature, Features};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IsaOptions {
    is_x86_64: bool,
    features: u16,
    optimizes: bool,
    is_full: bool,
}

impl IsaOptions {
    pub fn new(options: &CodegenOptions) -> Self {
        let (optimizes, is_full) = (options.opt_level != OptLevel::None, options.opt_level == OptLevel::Full);
        Self { is_x86_64: options.arch == Arch::X86_64, features: options.cpu_features.0, optimizes, is_full }
    }

    pub fn arch(self) -> Arch {
        if self.is_x86_64 { Arch::X86_64 } else { Arch::Aarch64 }
    }

    /// Whether Cranelift's mid-end runs.
    pub fn optimizes(self) -> bool {
        self.optimizes
    }

    /// Whether [Mimeo's own back end](super::x86_64) gets the function first. It needs what x86-64-v3 has.
    pub fn prefers_own_back_end(self) -> bool {
        let needed = [Feature::Avx, Feature::Bmi1, Feature::Bmi2, Feature::Lzcnt, Feature::Popcnt];
        self.is_full && needed.into_iter().all(|feature| self.has(feature))
    }

    /// Whether generated code uses the feature. Cranelift takes each of SSSE3 to AVX2 to imply those before it.
    pub fn has(self, feature: Feature) -> bool {
        let implied = match feature {
            Feature::Sse41 => Some(Feature::Ssse3),
            Feature::Sse42 => Some(Feature::Sse41),
            Feature::Avx => Some(Feature::Sse42),
            Feature::Avx2 | Feature::Fma => Some(Feature::Avx),
            _ => None,
        };
        Features(self.features).has(feature)
            && self.is_x86_64 != (feature == Feature::Lse)
            && implied.is_none_or(|implied| self.has(implied))
    }

    pub fn get(self) -> Result<OwnedTargetIsa> {
        thread_local! {
            static LAST: RefCell<Option<(IsaOptions, OwnedTargetIsa)>> = const { RefCell::new(None) };
        }
        LAST.with_borrow_mut(|last| match last {
            Some((options, isa)) if *options == self => Ok(isa.clone()),
            _ => Ok(last.insert((self, self.build()?)).1.clone()),
        })
    }

    fn build(self) -> Result<OwnedTargetIsa> {
        let mut shared = settings::builder();
        shared.set("opt_level", if self.optimizes { "speed" } else { "none" })?;
        shared.set("enable_verifier", &cfg!(debug_assertions).to_string())?;
        shared.set("unwind_info", "false")?;
        shared.enable("enable_pinned_reg")?;
        shared.enable("preserve_frame_pointers")?;
        shared.enable("enable_probestack")?;
        shared.set("probestack_strategy", "inline")?;
        shared.set("probestack_size_log2", &PROBE_INTERVAL.ilog2().to_string())?;
        // A call then loads its target from the callee's entry in the global offset table, which is how slots work.
        shared.enable("is_pic")?;

        let mut isa = isa::lookup_by_name(&format!("{}-unknown-linux-gnu", self.arch().name()))?;
        for (_, name) in Feature::ALL.into_iter().filter(|&(feature, _)| self.has(feature)) {
            isa.enable(&format!("has_{}", name.replace('.', "")))?;
        }
        Ok(isa.finish(Flags::new(shared))?)
    }
}
