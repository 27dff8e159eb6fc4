//! `vm compile`: translates every function, to a precompiled file or only to measure.

use std::mem;
use std::time::Instant;

use anyhow::{Context, Result};
use mimeo_core::{Engine, Tier};

use crate::destination::Destination;
use crate::input::Program;
use crate::options::Compile;
use crate::outcome::Status;
use crate::output::{counted, print_line, size};
use crate::progress::Progress;
use crate::recorder::Recorder;
use crate::watchdog::{Deadline, Watchdog};
use crate::{cache, input};

pub fn run(options: &Compile) -> Result<Status> {
    let recorder = Recorder::start(&options.engine.reports)?;
    let mut config = options.engine.config()?;
    let tier = options.engine.compilers.tier();
    if tier == Tier::Auto && options.output.is_none() {
        config.tier(Tier::Baseline);
    }
    // Without a file to write it is for measuring, which the cache would spoil.
    config.cache(options.output.as_ref().and_then(|_| cache::open(&options.engine.caching, &[])));
    let output = options.output.as_deref().map(Destination::new).transpose()?;
    if let Some(threads) = options.threads {
        config.background_threads(threads.get() - 1);
    }
    let engine = Engine::new(&config)?;

    let watchdog =
        Watchdog { deadline: Deadline::after(options.engine.timeout()), engine: &engine, recorder: &recorder };
    let (program, loading, compiling) = watchdog.watch(|| {
        let start = Instant::now();
        let program = input::program(&engine, &options.module, false)?;
        let loaded = Instant::now();
        let progress = Progress::new("functions");
        let report = |done, total| progress.update(done, total);
        let compiled = match (&program, output.is_some()) {
            (Program::Module(module), true) => module.serialize_with_progress(report),
            (Program::Component(component), true) => component.serialize_with_progress(report),
            (Program::Module(module), false) => module.compile_all(report).map(|()| Vec::new()),
            (Program::Component(component), false) => component.compile_all(report).map(|()| Vec::new()),
        };
        let bytes = compiled.with_context(|| input::name(&options.module))?;
        output.iter().try_for_each(|output| output.fill(&bytes))?;
        drop(progress);
        Ok((program, loaded - start, loaded.elapsed()))
    })?;

    let done = engine.statistics();
    let wasm = program.modules().iter().map(|module| module.code_size() as u64).sum();
    let code = done.baseline_code_bytes + done.optimized_code_bytes;
    print_line(format_args!("loaded and validated in {loading:.1?}"))?;
    let speed = wasm as f64 / 1e6 / compiling.as_secs_f64().max(1e-9);
    print_line(format_args!("compiled {} in {compiling:.1?}, {speed:.1} MB/s", counted(done.functions, "function")))?;
    if tier != Tier::Interpreter {
        print_line(format_args!("{} of WebAssembly became {} of machine code", size(wasm), size(code)))?;
    }
    if done.over_budget_functions + done.failed_functions > 0 {
        let (over_budget, failed) = (done.over_budget_functions, done.failed_functions);
        print_line(format_args!("left in the baseline: {over_budget} over the optimizer's budget, {failed} failed"))?;
    }
    if output.is_none() {
        print_line("nothing was written; `-o FILE` keeps the code")?;
    }
    program.flush_cache();
    recorder.finish(&engine, 0)?;
    // The system takes all of this back at once.
    mem::forget((program, engine));
    Ok(Status::SUCCESS)
}
