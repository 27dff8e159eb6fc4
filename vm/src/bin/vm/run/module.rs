//! Links a module with WASI and with what is preloaded, and calls it.

use anyhow::{Context, Result, bail};
use mimeo::wasi::p0;
use mimeo::wasi::p1::{self, WasiP1Ctx};
use mimeo::{Instance, Linker, Module, Store};

use super::invoke::Entry;
use crate::guest::Guest;
use crate::input;
use crate::options::Run;

type Host = Guest<WasiP1Ctx>;

/// Instantiates the preloaded modules, and then the main one.
pub fn link(store: &mut Store<Host>, options: &Run, module: &Module, preloads: &[Module]) -> Result<Instance> {
    let mut linker = Linker::new(store.engine());
    p1::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.state)?;
    if preloads.iter().chain([module]).flat_map(Module::imports).any(|import| import.module() == "wasi_unstable") {
        p0::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.state)?;
    }
    // A preloaded module may stand in for some of WASI.
    linker.allow_shadowing(true);
    for (preload, module) in options.preload.iter().zip(preloads) {
        let instance = instantiate(store, &mut linker, options, module);
        let instance = instance.and_then(|instance| initialize(store, instance).map(|()| instance));
        linker.instance(&mut *store, &preload.name, instance.with_context(|| input::name(&preload.module))?)?;
    }
    instantiate(store, &mut linker, options, module).with_context(|| input::name(options.module()))
}

pub fn call(store: &mut Store<Host>, options: &Run, module: &Module, instance: Instance) -> Result<()> {
    let entry = match &options.invoke {
        Some(name) => Some(Entry::export(module, name, options.arguments())?),
        None if module.has_start_function() && module.get_export("_start").is_none() => None,
        None => Some(Entry::command(module)?),
    };
    if options.invoke.as_deref() != Some("_initialize") {
        initialize(store, instance)?;
    }
    entry.map_or(Ok(()), |entry| entry.call(store, instance))
}

fn instantiate(store: &mut Store<Host>, linker: &mut Linker<Host>, options: &Run, module: &Module) -> Result<Instance> {
    if options.engine.unknown_imports_trap() {
        linker.define_unknown_imports_as_traps(module)?;
    }
    match linker.instantiate(store, module) {
        Err(error) if error.is::<mimeo::MissingImports>() => bail!("{error}; supply them with --preload"),
        outcome => outcome,
    }
}

/// Runs a module's constructors, as WASI asks before any other export is used.
fn initialize(store: &mut Store<Host>, instance: Instance) -> Result<()> {
    match instance.get_func(&mut *store, "_initialize") {
        Some(func) => func.typed::<(), ()>(&*store).context("`_initialize` has the wrong type")?.call(store, ()),
        None => Ok(()),
    }
}
