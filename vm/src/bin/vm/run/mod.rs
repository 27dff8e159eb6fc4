//! `vm run`: loads a module or a component, and runs it within the command line's limits.

mod component;
mod failure;
mod invoke;
mod module;
mod threads;
mod wave;

use std::mem;

use anyhow::{Context, Result, ensure};
use mimeo::wasi::p1::WasiP1Ctx;
use mimeo::{Module, ProfilingStrategy, Store};

use crate::cache;
use crate::grants::{self, Interfaces};
use crate::guest::{self, Guest};
use crate::input::{self, Program};
use crate::options::{Profiling, Run};
use crate::outcome::{self, Status};
use crate::outgoing::Outgoing;
use crate::output::note;
use crate::recorder::Recorder;
use crate::watchdog::{Deadline, Watchdog};

pub fn run(options: &'static Run) -> Result<Status> {
    let deadline = Deadline::after(options.engine.timeout());
    let recorder = Recorder::start(&options.engine.reports)?;
    let mut config = options.engine.config()?;
    if options.profile.contains(&Profiling::PerfMap) {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    config.cache(cache::open(&options.engine.caching, &options.grants.dir));
    if options.debug_jit {
        config.debug_jit(true);
    }
    let engine = guest::engine(config.coredump_on_trap(options.engine.keys.core_dump.is_some()))?;
    let watchdog = Watchdog { deadline, engine: &engine, recorder: &recorder };
    let (path, title) = (options.module(), input::name(options.module()));
    let (mut wasi, program, preloads) = watchdog.watch(|| {
        let wasi = grants::builder(&options.grants, &options.engine)?;
        let program = input::program(&engine, path, options.allow_precompiled)?;
        let preloads =
            options.preload.iter().map(|preload| input::module(&engine, &preload.module, options.allow_precompiled));
        Ok((wasi, program, preloads.collect::<Result<Vec<_>>>()?))
    })?;
    let name = options.argv0.as_deref().or(path.file_name()).unwrap_or(path.as_os_str());
    grants::inherit_streams(&mut wasi, &options.engine.keys.wasi).arg(name).args(options.arguments());

    let (status, fuel_consumed) = match &program {
        Program::Module(main) => execute(options, &watchdog, wasi.build_p1(), WasiP1Ctx::lacked_directory, |store| {
            let ending = module::run(store, options, &watchdog, main, &preloads);
            ending.map_or_else(|error| failure::conclude(store, options, &error, outcome::report), |()| Status::SUCCESS)
        }),
        Program::Component(main) => {
            ensure!(preloads.is_empty(), "{title}: this is a component, and --preload is for modules");
            let state = Interfaces::new(wasi.build(), Outgoing::granted(&options.grants, None)).within(&options.grants);
            execute(options, &watchdog, state, Interfaces::lacked_directory, |store| {
                let ending = component::run(store, options, &watchdog, main).context(title);
                ending.unwrap_or_else(|error| failure::conclude(store, options, &error, outcome::report_for_component))
            })
        }
    }?;
    preloads.iter().for_each(Module::flush_cache);
    program.flush_cache();
    recorder.finish(&engine, fuel_consumed)?;
    // The system takes all of this back at once.
    mem::forget((program, preloads, engine));
    Ok(status)
}

/// Does `work` in a new store, and gives its status and the fuel that it took.
fn execute<S: 'static>(
    options: &Run,
    watchdog: &Watchdog<'_>,
    state: S,
    lacked_directory: fn(&S) -> bool,
    work: impl FnOnce(&mut Store<Guest<S>>) -> Status,
) -> Result<(Status, u64)> {
    let mut store = guest::store(watchdog.engine, &options.engine, watchdog.deadline, state)?;
    let status = watchdog.recorder.sample(&mut store, options.guest_profile(), &input::name(options.module()), work)?;
    if status != Status::SUCCESS && lacked_directory(&store.data().state) {
        note("hint: the guest was granted no directory, so it can open no file; `--dir .` grants this one");
        failure::note_misplaced_option(options);
    }
    let fuel_consumed = guest::fuel_consumed(&store, &options.engine);
    mem::forget(store);
    Ok((status, fuel_consumed))
}
