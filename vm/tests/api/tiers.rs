//! Runs a test once on each tier.

use std::fmt::Debug;

use mimeo::{Config, Engine, Extern, Instance, Module, Result, Store, Tier, Trap};

const TIERS: &[Tier] =
    if cfg!(native) { &[Tier::Interpreter, Tier::Baseline, Tier::Optimized, Tier::Auto] } else { &[Tier::Interpreter] };

pub fn on_every_tier(test: impl FnMut(&Engine) -> Result<()>) {
    on_every_tier_with(&Config::new(), test);
}

pub fn on_every_tier_with(config: &Config, mut test: impl FnMut(&Engine) -> Result<()>) {
    for &tier in TIERS {
        println!("tier: {tier:?}");
        test(&Engine::new(config.clone().tier(tier).tier_up_threshold(10)).unwrap()).unwrap();
    }
}

pub fn instantiate<T>(store: &mut Store<T>, text: &str, imports: &[Extern]) -> Result<Instance> {
    let module = Module::new(store.engine(), text)?;
    Instance::new(store, &module, imports)
}

#[track_caller]
pub fn assert_traps(outcome: Result<impl Debug>, trap: Trap) {
    let error = outcome.unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&trap), "{error:?}");
}

/// Looks for the phrase in the error and its causes.
#[track_caller]
pub fn assert_fails(outcome: Result<impl Debug>, phrase: &str) {
    let message = format!("{:#}", outcome.unwrap_err());
    assert!(message.contains(phrase), "{phrase:?} is not in {message:?}");
}
