//! Links a module with WASI and with what is preloaded, and calls it.

use anyhow::{Context, Error, Result, anyhow};
use mimeo_core::{Instance, Linker, MissingImports, Module, Store};
use mimeo_wasi::p0;
use mimeo_wasi::p1::{self, WasiP1Ctx};

use super::invoke::{self, Entry};
use super::threads;
use crate::guest::Guest;
use crate::options::Run;
use crate::watchdog::Watchdog;
use crate::{grants, input};

pub type Host = Guest<WasiP1Ctx>;

pub fn run(
    store: &mut Store<Host>,
    options: &'static Run,
    watchdog: &Watchdog<'_>,
    module: &Module,
    preloads: &[Module],
) -> Result<()> {
    let mut linker = watchdog.watch(|| link(store, options, module, preloads, initialize))?;
    let mut run = || {
        let threads = threads::offer(&mut linker, store, options, module, watchdog.deadline)?;
        let instance = watchdog.watch(|| instantiate(store, &linker, module));
        let outcome = instance.and_then(|instance| call(store, options, module, instance));
        threads.into_iter().fold(outcome, |outcome, threads| threads.finish(outcome))
    };
    run().with_context(|| input::name(options.module()))
}

/// Defines WASI, and instantiates the preloaded modules, each of which is then given to `prepare`.
pub fn link(
    store: &mut Store<Host>,
    options: &Run,
    module: &Module,
    preloads: &[Module],
    prepare: fn(&mut Store<Host>, Instance) -> Result<()>,
) -> Result<Linker<Host>> {
    let mut linker = Linker::new(store.engine());
    p1::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.state)?;
    if preloads.iter().chain([module]).flat_map(Module::imports).any(|import| import.module() == "wasi_unstable") {
        p0::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.state)?;
    }
    // A preloaded module may stand in for some of WASI.
    linker.allow_shadowing(true);
    for (preload, module) in options.preload.iter().zip(preloads) {
        let instance = stand_in(store, &mut linker, options, module).and_then(|()| instantiate(store, &linker, module));
        let instance = instance.and_then(|instance| prepare(store, instance).map(|()| instance));
        linker.instance(&mut *store, &preload.name, instance.with_context(|| input::name(&preload.module))?)?;
    }
    stand_in(store, &mut linker, options, module).with_context(|| input::name(options.module()))?;
    Ok(linker)
}

pub fn call(store: &mut Store<Host>, options: &Run, module: &Module, instance: Instance) -> Result<()> {
    let entry = entry(options, module)?;
    if options.invoke.as_deref() != Some("_initialize") {
        initialize(store, instance)?;
    }
    let results = entry.map_or(Ok(Vec::new()), |entry| entry.call(store, instance))?;
    store.data_mut().state.allow_effects();
    invoke::print(store, &results)
}

pub fn entry<'a>(options: &'a Run, module: &Module) -> Result<Option<Entry<'a>>> {
    match &options.invoke {
        Some(name) => Entry::export(module, name, options.arguments()).map(Some),
        None => Entry::command(module),
    }
}

fn stand_in(store: &mut Store<Host>, linker: &mut Linker<Host>, options: &Run, module: &Module) -> Result<()> {
    let is_preloaded = |name| options.preload.iter().any(|preload| preload.name == name);
    let mut sources = module.imports().map(|import| import.module()).filter(|&name| !is_preloaded(name));
    sources.try_for_each(|name| grants::check_offered(&options.engine.keys.wasi, name))?;
    if options.engine.unknown_imports_trap() {
        linker.define_unknown_imports_as_traps(module)?;
    }
    if options.engine.keys.unknown_imports_default {
        linker.define_unknown_imports_as_default_values(&mut *store, module)?;
    }
    Ok(())
}

pub fn instantiate(store: &mut Store<Host>, linker: &Linker<Host>, module: &Module) -> Result<Instance> {
    linker.instantiate(store, module).map_err(|error| error.downcast_ref().map(list_missing).unwrap_or(error))
}

fn list_missing(missing: &MissingImports) -> Error {
    let count = missing.imports().len();
    let mut text = if count == 1 { "1 import is missing:".to_owned() } else { format!("{count} imports are missing:") };
    for import in missing.imports() {
        text += &format!("\n  {}.{} {}", import.module().escape_debug(), import.name().escape_debug(), import.ty());
    }
    anyhow!(
        "{text}\nsupply them with --preload; with `-W unknown-imports-trap` a missing function traps only if it is called"
    )
}

/// Runs a module's constructors, as WASI asks before any other export is used.
pub fn initialize(store: &mut Store<Host>, instance: Instance) -> Result<()> {
    match instance.get_func(&mut *store, "_initialize") {
        Some(func) => func.typed::<(), ()>(&*store).context("`_initialize` has the wrong type")?.call(store, ()),
        None => Ok(()),
    }
}
