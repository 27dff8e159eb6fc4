//! Makes the engine and the stores in which guests run, within the command line's limits.

use anyhow::{Result, bail, ensure};
use mimeo_component::{Component, InstancePre, Linker, MissingImports};
use mimeo_core::{Config, Engine, Store};

use crate::grants;
use crate::limiter::Limiter;
use crate::options::{EngineOptions, Grants};
use crate::output::note;
use crate::watchdog::Deadline;

pub struct Guest<S> {
    pub state: S,
    pub limiter: Limiter,
}

pub fn engine(config: &Config) -> Result<Engine> {
    let engine = Engine::new(config)?;
    note_fallback(&engine);
    Ok(engine)
}

pub fn note_fallback(engine: &Engine) {
    if let Some(reason) = engine.fallback_reason() {
        note(format_args!("note: using the interpreter: {reason}"));
    }
}

pub fn store<S: 'static>(
    engine: &Engine,
    options: &EngineOptions,
    deadline: Deadline,
    state: S,
) -> Result<Store<Guest<S>>> {
    let mut store = Store::new(engine, Guest { state, limiter: Limiter::default() });
    if let Some(limiter) = options.limiter() {
        store.data_mut().limiter = limiter;
        store.limiter(|guest| &mut guest.limiter);
    }
    if let Some(fuel) = options.fuel() {
        store.set_fuel(fuel)?;
    }
    if let Some(fuel) = options.keys.wasi.hostcall_fuel {
        store.set_hostcall_fuel(fuel);
    }
    if let Some(timeout) = deadline.time_left() {
        store.set_timeout(timeout)?;
    }
    Ok(store)
}

pub fn fuel_consumed<S: 'static>(store: &Store<Guest<S>>, options: &EngineOptions) -> u64 {
    options.fuel().map_or(0, |given| given.saturating_sub(store.get_fuel().unwrap_or(given)))
}

pub fn link<T>(
    mut linker: Linker<T>,
    component: &Component,
    options: &EngineOptions,
    grants: &Grants,
) -> Result<InstancePre<T>> {
    if grants.trace.is_some() {
        linker.trace(grants::trace);
    }
    ensure!(
        !options.keys.unknown_imports_default,
        "this is a component, and `-W unknown-imports-default` is for modules"
    );
    let ty = component.component_type();
    ty.imports(component.engine()).try_for_each(|(name, _)| grants::check_offered(&options.keys.wasi, name))?;
    if options.unknown_imports_trap() {
        linker.define_unknown_imports_as_traps(component)?;
    }
    match linker.instantiate_pre(component) {
        Err(error) if error.is::<MissingImports>() => bail!("{error}\n`-W unknown-imports-trap` runs it without them"),
        outcome => outcome,
    }
}
