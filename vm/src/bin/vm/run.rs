//! `vm run`: links a module with WASI and with what is preloaded, and calls it.

use std::{env, mem};

use anyhow::{Context, Result, bail};
use mimeo::wasi::p1::{self, WasiP1Ctx};
use mimeo::wasi::{WasiCtxBuilder, p0};
use mimeo::{Instance, Linker, Module, ProfilingStrategy, Store};

use crate::guest::{self, Guest};
use crate::invoke::Entry;
use crate::options::{Profiling, Run};
use crate::outcome::{self, Status};
use crate::output::note;
use crate::recorder::Recorder;
use crate::watchdog::{Deadline, Watchdog};
use crate::{cache, input};

type Host = Guest<WasiP1Ctx>;

pub fn run(options: &Run) -> Result<Status> {
    let deadline = Deadline::after(options.engine.timeout());
    let recorder = Recorder::start(&options.engine.reports)?;
    let mut config = options.engine.config()?;
    if options.profile.contains(&Profiling::PerfMap) {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    config.cache(cache::open(&options.engine.caching, &options.grants.dir));
    let engine = guest::engine(config.debug_jit(options.debug_jit))?;
    let watchdog = Watchdog { deadline, engine: &engine, recorder: &recorder };
    let (wasi, module, preloads) = watchdog.watch(|| {
        let load = |engine, path| input::module(engine, path, options.allow_precompiled);
        let (wasi, module) = (grant(options)?, load(&engine, options.module())?);
        let preloads = options.preload.iter().map(|preload| load(&engine, &preload.module));
        Ok((wasi, module, preloads.collect::<Result<Vec<_>>>()?))
    })?;

    let mut store = guest::store(&engine, &options.engine, deadline, wasi)?;
    let title = input::name(options.module());
    let status = recorder.sample(&mut store, options.guest_profile(), &title, |store| {
        let instance = watchdog.watch(|| link(store, options, &module, &preloads));
        let ending = instance.and_then(|instance| call(store, options, &module, instance).context(title.clone()));
        ending.map_or_else(|error| outcome::report(&error), |()| Status::SUCCESS)
    })?;
    if status != Status::SUCCESS && store.data().state.lacked_directory() {
        note("hint: the guest was granted no directory, so it can open no file; `--dir .` grants this one");
    }
    preloads.iter().chain([&module]).for_each(Module::flush_cache);
    recorder.finish(&engine, guest::fuel_consumed(&store, &options.engine))?;
    // The system takes all of this back at once.
    mem::forget((store, module, preloads, engine));
    Ok(status)
}

fn grant(options: &Run) -> Result<WasiP1Ctx> {
    let (grants, module) = (&options.grants, options.module());
    let mut wasi = WasiCtxBuilder::new();
    wasi.inherit_raw_stdio().deterministic(options.engine.deterministic());
    wasi.arg(module.file_name().unwrap_or(module.as_os_str())).args(options.arguments());
    if grants.wasmtime.iter().rev().find_map(|flags| flags.inherit_env) == Some(true) {
        wasi.inherit_env();
    }
    for variable in &grants.env {
        if let Some(value) = variable.value.clone().or_else(|| env::var_os(&variable.name)) {
            wasi.env(&variable.name, value);
        }
    }
    for grant in &grants.dir {
        wasi.preopened_dir(&grant.host, &grant.guest, grant.perms)?;
    }
    if let Some(limit) = grants.max_open_files {
        wasi.max_open_files(limit);
    }
    Ok(wasi.build_p1())
}

/// Instantiates the preloaded modules, and then the main one.
fn link(store: &mut Store<Host>, options: &Run, module: &Module, preloads: &[Module]) -> Result<Instance> {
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

fn call(store: &mut Store<Host>, options: &Run, module: &Module, instance: Instance) -> Result<()> {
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
