//! Tier-up as an embedder sees it. That the code is right is for the conformance scripts to show.
#![cfg(all(native, feature = "cranelift", feature = "wat"))]

mod budget;
mod inlining;
mod policy;
#[cfg(feature = "cli")]
mod process;

use mimeo::{Config, Engine, Instance, Module, Result, Store};

/// Optimizes at a fixed hotness while the program waits, so that a run repeats exactly.
fn synchronous(threshold: u32) -> Config {
    let mut config = Config::new();
    config.tier_up_sync(true).tier_up_threshold(threshold);
    config
}

/// An instance of a module without imports.
struct Guest {
    engine: Engine,
    store: Store<()>,
    instance: Instance,
}

impl Guest {
    fn new(config: &Config, text: &str) -> Self {
        let engine = Engine::new(config).unwrap();
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &Module::new(&engine, text).unwrap(), &[]).unwrap();
        Self { engine, store, instance }
    }

    fn call(&mut self, export: &str, argument: i32) -> Result<i32> {
        self.instance.get_typed_func::<i32, i32>(&mut self.store, export)?.call(&mut self.store, argument)
    }
}

/// Waits for another thread or process. Only a test that is going to fail gets to the limit.
fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 300, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
