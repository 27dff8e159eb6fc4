//! `vm compile`: translates every function, and reports the speed and the size of the code.

use std::mem;
use std::time::Instant;

use anyhow::{Context, Result};
use mimeo::{Engine, Tier};

use crate::input;
use crate::options::Compile;
use crate::outcome::Status;
use crate::output::{counted, print_line, size};
use crate::progress::Progress;
use crate::recorder::Recorder;
use crate::watchdog::{Deadline, Watchdog};

pub fn run(options: &Compile) -> Result<Status> {
    let recorder = Recorder::start(&options.engine.reports)?;
    let mut config = options.engine.config()?;
    let tier = match options.engine.compilers.tier() {
        Tier::Auto => Tier::Baseline,
        tier => tier,
    };
    config.tier(tier);
    if let Some(threads) = options.threads {
        config.background_threads(threads.get() - 1);
    }
    let engine = Engine::new(&config)?;

    let watchdog =
        Watchdog { deadline: Deadline::after(options.engine.timeout()), engine: &engine, recorder: &recorder };
    let (module, loading, compiling) = watchdog.watch(|| {
        let start = Instant::now();
        let module = input::module(&engine, &options.module)?;
        let loaded = Instant::now();
        let progress = Progress::new("functions");
        module.compile_all(|done, total| progress.update(done, total)).with_context(|| input::name(&options.module))?;
        drop(progress);
        Ok((module, loaded - start, loaded.elapsed()))
    })?;

    let done = engine.statistics();
    let (wasm, code) = (module.code_size() as u64, done.baseline_code_bytes + done.optimized_code_bytes);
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
    recorder.finish(&engine, 0)?;
    // The system takes all of this back at once.
    mem::forget((module, engine));
    Ok(Status::SUCCESS)
}
