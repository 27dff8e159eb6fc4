//! The ways in which Mimeo can run a case.

use std::fmt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mimeo::{Cache, CacheConfig, Config, OptLevel, Tier};
use mimeo_templates::{Feature, Features};

use crate::migration::Migration;

/// The settings that a guest can observe, and that therefore belong to the case.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// Canonical NaNs and a fixed limit on the depth of calls.
    pub deterministic: bool,
    /// The fuel that each call starts with.
    pub fuel: Option<u64>,
}

impl fmt::Display for Rules {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", if self.deterministic { " --deterministic" } else { "" })?;
        self.fuel.map_or(Ok(()), |fuel| write!(out, " --fuel {fuel}"))
    }
}

/// Where modules and their code are kept from one process to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// A cache in this folder.
    Cache(&'static Path),
    /// Precompiled files in this folder.
    Precompiled(&'static Path),
}

impl Storage {
    /// A cache that takes even the smallest module.
    pub(crate) fn cache(folder: &Path) -> Cache {
        Cache::new(CacheConfig::new().with_directory(folder).with_smallest_module(0).clone()).expect("it is named")
    }
}

/// The settings that no guest may be able to observe. It displays as options of `vm wast`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    tier: Tier,
    templates: bool,
    features: Features,
    opt_level: u8,
    threshold: Option<u32>,
    checked_bounds: bool,
    low_memory: bool,
    gc_stress: bool,
    pub(crate) storage: Option<Storage>,
    /// The seed that decides where calls are suspended, if they are.
    pub(crate) suspension: Option<u16>,
    /// The seed that decides where calls move to other tiers, if they do.
    pub(crate) migration: Option<u16>,
}

impl Mode {
    /// One tier with its default settings. Only the optimizer's code depends on a low memory, so only it gets one.
    pub fn of(tier: Tier) -> Self {
        Self {
            tier,
            templates: true,
            features: Features::host(),
            opt_level: 2,
            threshold: None,
            checked_bounds: false,
            low_memory: matches!(tier, Tier::Optimized | Tier::Auto),
            gc_stress: false,
            storage: None,
            suspension: None,
            migration: None,
        }
    }

    /// The baseline with every value opcode sent through its helper.
    pub fn helpers_only() -> Self {
        Self { templates: false, ..Self::of(Tier::Baseline) }
    }

    /// Tier-up that the program waits for, at this hotness.
    pub fn tier_up_at(threshold: u32) -> Self {
        Self { threshold: Some(threshold), ..Self::of(Tier::Auto) }
    }

    /// The same with only these optional instructions, as far as the processor has them.
    pub fn with_features(self, features: Features) -> Self {
        Self { features: Features(features.0 & Features::host().0), ..self }
    }

    /// The same with explicit bounds checks in place of guard pages.
    pub fn with_checked_bounds(self) -> Self {
        Self { checked_bounds: true, ..self }
    }

    /// The same with a collection at every allocation.
    pub fn with_gc_stress(self) -> Self {
        Self { gc_stress: true, ..self }
    }

    /// The same with modules that are stored, and taken from there if they are.
    pub fn with_storage(self, storage: Storage) -> Self {
        Self { storage: Some(storage), ..self }
    }

    /// The same with async calls that are suspended at random polls, and move between threads.
    pub fn with_suspension(self, seed: u16) -> Self {
        Self { suspension: Some(seed), ..self }
    }

    /// The same with calls that are suspended at random polls, and move to other tiers through snapshots.
    pub fn with_migration(self, seed: u16) -> Self {
        Self { migration: Some(seed), ..self }
    }

    /// The modes that are held to the plain interpreter. `variety` picks the options of each, and when tier-up happens.
    pub fn all(variety: u32) -> Vec<Self> {
        let [early, late, first, second] = variety.to_le_bytes();
        let vary = |mode: Self, bits: u8| Self {
            gc_stress: bits & 1 != 0,
            checked_bounds: bits & 6 == 6,
            low_memory: bits & 6 != 4,
            features: if bits & 0x18 == 0x18 { Features::NONE } else { mode.features },
            opt_level: [2, 2, 2, 2, 2, 1, 1, 0][usize::from(bits >> 5)],
            ..mode
        };
        vec![
            Self::of(Tier::Interpreter).with_gc_stress(),
            Self { low_memory: true, ..Self::of(Tier::Baseline) },
            Self::of(Tier::Baseline).with_gc_stress().with_checked_bounds().with_features(Features::NONE),
            Self::helpers_only(),
            vary(Self::of(Tier::Optimized), first),
            vary(Self::tier_up_at(1 + u32::from(early) / 4), second),
            vary(Self::tier_up_at(64 + u32::from(late) * 4), first ^ second),
        ]
    }

    /// Waits until no other test can have the process's one low address, if this mode uses it.
    pub fn claim_low_address(self) -> Option<MutexGuard<'static, ()>> {
        static LOW_ADDRESS: Mutex<()> = Mutex::new(());
        self.low_memory.then(|| LOW_ADDRESS.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// An engine's configuration for this mode.
    pub fn config(self, rules: Rules) -> Config {
        let mut config = Config::new();
        config.tier(self.tier).templates(self.templates).guard_memories(!self.checked_bounds).gc_stress(self.gc_stress);
        config.low_memory(self.low_memory).suspendable(self.migration.is_some());
        config.epoch_interruption(self.suspension.is_some() || self.migration.is_some_and(Migration::uses_epochs));
        config.cpu_features(self.feature_list().parse().expect("the names are those of the features"));
        config.opt_level([OptLevel::None, OptLevel::Speed, OptLevel::Full][usize::from(self.opt_level)]);
        config.deterministic(rules.deterministic).consume_fuel(rules.fuel.is_some());
        // Small limits make runaway guests end sooner.
        config.max_wasm_stack(1 << 20).max_heap(16 << 20);
        if let Some(threshold) = self.threshold {
            config.tier_up_threshold(threshold).tier_up_sync(true);
        }
        if let Some(Storage::Cache(folder)) = self.storage {
            config.cache(Some(Storage::cache(folder)));
        }
        config
    }

    fn feature_list(self) -> String {
        match self.features {
            Features::NONE => "none".to_owned(),
            features => features.iter().map(Feature::name).collect::<Vec<_>>().join(","),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            Some(format!("--tier {:?}", self.tier).to_lowercase()),
            self.threshold.map(|threshold| format!("--tier-up-sync --tier-up-threshold {threshold}")),
            (self.opt_level != 2).then(|| format!("--opt-level {}", self.opt_level)),
            (!self.templates).then(|| "--no-templates".to_owned()),
            (self.features != Features::host()).then(|| format!("--cpu-features {}", self.feature_list())),
            self.checked_bounds.then(|| "--checked-bounds".to_owned()),
            (!self.low_memory).then(|| "--no-low-memory".to_owned()),
            self.gc_stress.then(|| "--gc-stress".to_owned()),
            self.storage.map(|storage| format!("(through {storage:?})")),
            self.suspension.map(|seed| format!("(suspended by seed {seed})")),
            self.migration.map(|seed| format!("(moved between tiers by seed {seed})")),
        ];
        write!(out, "{}", options.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}
