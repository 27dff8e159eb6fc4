//! The ways in which Mimeo can run a module.

use std::path::Path;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use mimeo::{Cache, CacheConfig, Config, Engine, Tier};
use mimeo_rerun::Turn;

pub type Configure = fn(&mut Config) -> &mut Config;

#[derive(Clone, Copy)]
pub struct Mode {
    name: &'static str,
    tier: Tier,
    adjust: Configure,
}

impl Mode {
    const fn new(name: &'static str, tier: Tier, adjust: Configure) -> Self {
        Self { name, tier, adjust }
    }

    /// Each tier, and tier-up both at once and in mid-run. Two ask for a low memory, as `vm` does.
    pub const TIERS: [Self; 5] = [
        Self::new("interpreter", Tier::Interpreter, |config| config),
        Self::new("baseline", Tier::Baseline, |config| config),
        Self::new("optimized", Tier::Optimized, |config| config.low_memory(true)),
        Self::new("tier-up-1", Tier::Auto, |config| config.tier_up_sync(true).tier_up_threshold(1).low_memory(true)),
        Self::new("tier-up-50", Tier::Auto, |config| config.tier_up_sync(true).tier_up_threshold(50)),
    ];

    /// The other code that the baseline can emit for an opcode.
    pub const BASELINE_VARIANTS: [Self; 2] = [
        Self::new("helpers-only", Tier::Baseline, |config| config.templates(false)),
        Self::new("no-cpu-features", Tier::Baseline, without_cpu_features),
    ];

    /// For what the differential tests have found, as they use this mode too.
    pub const OPTIMIZED_PLAINLY: Self = Self::new("optimized-no-cpu-features", Tier::Optimized, without_cpu_features);

    /// For code that accesses memory.
    pub const EXPLICIT_BOUNDS: [Self; 2] = [
        Self::new("baseline-checked", Tier::Baseline, |config| config.guard_memories(false)),
        Self::new("optimized-checked", Tier::Optimized, |config| config.guard_memories(false)),
    ];

    /// For code that allocates.
    pub const GC_STRESS: [Self; 3] = [
        Self::new("interpreter-gc-stress", Tier::Interpreter, |config| config.gc_stress(true)),
        Self::new("baseline-gc-stress", Tier::Baseline, |config| config.gc_stress(true)),
        Self::new("optimized-gc-stress", Tier::Optimized, |config| config.gc_stress(true)),
    ];

    /// A test that runs `check` on an engine in this mode, set up further by `configure`.
    pub fn trial(
        self,
        subject: &str,
        configure: Configure,
        check: impl FnOnce(&Engine) -> Result<()> + Send + 'static,
    ) -> Trial {
        let test = move || self.run(configure(&mut Config::new()), check);
        Trial::test(format!("{}::{subject}", self.name), || test().map_err(|error| format!("{error:#}").into()))
    }

    /// A test in which one process fills a cache as it runs `check`, and another runs it again from there.
    pub fn cached_trial(
        subject: &str,
        configure: Configure,
        check: impl FnOnce(&Engine) -> Result<()> + Send + 'static,
    ) -> Trial {
        // The second process begins with code of both compilers, and goes on counting.
        let mode = Self::new("cached", Tier::Auto, |it| it.tier_up_sync(true).tier_up_threshold(20).low_memory(true));
        let name = format!("{}::{subject}", mode.name);
        Trial::test(name.clone(), move || {
            let turn = |folder: &Path, turn| {
                let cache = Cache::new(CacheConfig::new().with_directory(folder).with_smallest_module(0).clone())?;
                let before = cache.entries()?.len();
                mode.run(configure(Config::new().cache(Some(cache.clone()))), check)?;
                let (hits, after) = (cache.cache_hits(), cache.entries()?.len());
                ensure!(turn == Turn::First || hits >= before && after == before, "{hits} hits, {before} then {after}");
                Ok(())
            };
            mimeo_rerun::twice(&name, turn).map_err(|error| format!("{error:#}").into())
        })
    }

    fn run(self, config: &mut Config, check: impl FnOnce(&Engine) -> Result<()>) -> Result<()> {
        let engine = Engine::new((self.adjust)(config.tier(self.tier)))?;
        check(&engine)?;
        // A function that Cranelift fails on stays in the baseline, so no result would show it.
        let failed = engine.statistics().failed_functions;
        ensure!(failed == 0, "the optimizer failed on {failed} functions");
        Ok(())
    }
}

fn without_cpu_features(config: &mut Config) -> &mut Config {
    config.cpu_features("none".parse().expect("it names the empty set"))
}
