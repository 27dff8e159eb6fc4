//! `vm run`: loads a module or a component, and runs it within the command line's limits.

pub mod component;
mod failure;
pub mod invoke;
pub mod module;
mod suspend;
mod threads;
mod trigger;
mod verdict;
pub mod wave;

use std::mem;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use mimeo_core::internals::PendingVerdict;
use mimeo_core::{Engine, Module, ProfilingStrategy, Store};
use mimeo_wasi::WasiCtxBuilder;
use mimeo_wasi::p1::WasiP1Ctx;

use self::suspend::{Saved, Session};
use self::trigger::Trigger;
use crate::cache;
use crate::destination::Destination;
use crate::grants::{self, Interfaces};
use crate::guest::{self, Guest};
use crate::input::{self, Layer, Program};
use crate::options::{Profiling, Run};
use crate::outcome::{self, Status};
use crate::outgoing::Outgoing;
use crate::output::note;
use crate::recorder::{self, Recorder};
use crate::watchdog::{Deadline, Watchdog};

/// Where a run begins.
enum Start<'a> {
    Afresh(Option<Layer<'a>>),
    /// From a snapshot, which has been read for this engine.
    Saved {
        saved: Saved,
        engine: Engine,
        begun: Instant,
    },
}

struct Loaded {
    program: Program,
    preloads: Vec<Module>,
    /// Present if the program may yet prove invalid.
    pending: Option<PendingVerdict>,
}

impl Start<'_> {
    fn load(&self, options: &Run, engine: &Engine) -> Result<Loaded> {
        let (program, preloads) = match *self {
            Self::Afresh(None) if verdict::may_follow(options) => {
                let (program, pending) = verdict::load(options, engine)?;
                return Ok(Loaded { program, preloads: Vec::new(), pending });
            }
            Self::Afresh(layer) => load(options, layer, engine)?,
            Self::Saved { ref saved, .. } => saved.load(options, engine)?,
        };
        Ok(Loaded { program, preloads, pending: None })
    }
}

pub fn run(options: &'static Run, layer: Option<Layer<'_>>) -> Result<Status> {
    launch(options, Trigger::install(&options.suspending)?, Start::Afresh(layer))
}

pub fn resume(mut options: Run) -> Result<Status> {
    let trigger = Trigger::install(&options.suspending)?;
    let (begun, engine) = (Instant::now(), engine(&options)?);
    let saved = Saved::read(&mut options, &engine)?;
    launch(Box::leak(Box::new(options)), trigger, Start::Saved { saved, engine, begun })
}

fn launch(options: &'static Run, trigger: Option<Trigger>, start: Start<'_>) -> Result<Status> {
    let file = options.suspending.suspend_to.as_deref().map(Destination::precious).transpose()?;
    // That it cannot be written matters only after a trap.
    let core_dump = options.engine.keys.core_dump.as_deref().map(Destination::new);
    let deadline = Deadline::after(options.engine.timeout());
    let recorder = Recorder::start(&options.engine.reports)?;
    let (engine, recorder) = match &start {
        Start::Afresh(_) => (engine(options)?, recorder),
        Start::Saved { engine, begun, .. } => (engine.clone(), recorder.since(*begun)),
    };
    let watchdog = Watchdog { deadline, engine: &engine, recorder: &recorder };
    let title = input::name(options.module());
    let (mut wasi, loaded) = watchdog.watch(|| Ok((wasi(options)?, start.load(options, &engine)?)))?;
    let Loaded { program, preloads, pending } = loaded;

    let (status, fuel_consumed) = match &program {
        Program::Module(main) => execute(
            options,
            &watchdog,
            verdict::guard(wasi.build_p1(), pending.clone()),
            WasiP1Ctx::lacked_directory,
            |store| {
                let session = Session { options, watchdog: &watchdog, main, preloads: &preloads, file: file.as_ref() };
                let ending = match (start, trigger) {
                    (Start::Afresh(_), None) => module::run(store, options, &watchdog, main, &preloads),
                    (Start::Afresh(_), Some(trigger)) => session.start(store, trigger),
                    (Start::Saved { saved, .. }, trigger) => session.resume(store, saved, trigger).context(title),
                };
                store.data_mut().state.allow_effects();
                let conclude = |error| failure::conclude(store, options, core_dump, &error, outcome::report);
                ending.map_or_else(conclude, |()| Status::SUCCESS)
            },
        ),
        Program::Component(main) => {
            ensure!(trigger.is_none(), "{title}: this is a component, and --suspend-to is for modules");
            let state = Interfaces::new(wasi.build(), Outgoing::granted(&options.grants, None)).within(&options.grants);
            execute(options, &watchdog, state, Interfaces::lacked_directory, |store| {
                let ending = component::run(store, options, &watchdog, main).context(title);
                let report = outcome::report_for_component;
                ending.unwrap_or_else(|error| failure::conclude(store, options, core_dump, &error, report))
            })
        }
    }
    .inspect_err(|_| pending.iter().for_each(verdict::wait))?;
    preloads.iter().for_each(Module::flush_cache);
    program.flush_cache();
    recorder.finish(&engine, fuel_consumed)?;
    // The system takes all of this back at once.
    mem::forget((program, preloads, engine));
    Ok(status)
}

pub fn engine(options: &Run) -> Result<Engine> {
    let mut config = options.engine.config()?;
    if options.profile.contains(&Profiling::PerfMap) {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    config.cache(cache::open(&options.engine.caching, &options.grants.dir));
    config.coverage(options.coverage().is_some());
    if options.debug_jit {
        config.debug_jit(true);
    }
    config.suspendable(options.is_resumed || options.suspending.suspend_to.is_some());
    guest::engine(config.coredump_on_trap(options.engine.keys.core_dump.is_some()))
}

pub fn wasi(options: &Run) -> Result<WasiCtxBuilder> {
    let (mut wasi, path) = (grants::builder(&options.grants, &options.engine)?, options.module());
    let name = options.argv0.as_deref().or(path.file_name()).unwrap_or(path.as_os_str());
    grants::inherit_streams(&mut wasi, &options.engine.keys.wasi);
    if !options.is_resumed {
        wasi.arg(name).args(options.arguments());
    }
    Ok(wasi)
}

/// The program, and the modules to preload.
pub fn load(options: &Run, layer: Option<Layer<'_>>, engine: &Engine) -> Result<(Program, Vec<Module>)> {
    let program = input::program_or_layer(engine, options.module(), layer, options.allow_precompiled)?;
    let preloads = options.preload.iter().map(|it| input::module(engine, &it.module, options.allow_precompiled));
    let is_allowed = options.preload.is_empty() || matches!(program, Program::Module(_));
    ensure!(is_allowed, "{}: this is a component, and --preload is for modules", input::name(options.module()));
    Ok((program, preloads.collect::<Result<_>>()?))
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
    let title = input::name(options.module());
    let sampled = |store: &mut _| watchdog.recorder.sample(store, options.guest_profile(), &title, work);
    let status = recorder::cover(&mut store, options.coverage(), sampled)?;
    if !matches!(status, Status::SUCCESS | Status::SUSPENDED) && lacked_directory(&store.data().state) {
        note("hint: the guest was granted no directory, so it can open no file; `--dir .` grants this one");
        failure::note_misplaced_option(options);
    }
    let fuel_consumed = guest::fuel_consumed(&store, &options.engine);
    mem::forget(store);
    Ok((status, fuel_consumed))
}
