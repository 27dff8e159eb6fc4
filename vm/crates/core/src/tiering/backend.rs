//! Takes one function through the optimizer, wherever that runs, and counts how it went.
#![allow(unsafe_code)]

use std::time::Instant;

use mimeo_baseline::{Counting, Options};
use mimeo_code::Artifact;
use mimeo_module::DefinedFuncIndex;
use mimeo_module::settings::{OptimizerPlace, Settings};
use mimeo_module::statistics::Counters;
use mimeo_native::{CodeAddress, ModuleCode};
use mimeo_optimizer::{Job, Object, PendingLink, Refusal, Request};

use super::process::Processes;
use super::queue::Task;

pub struct Backend {
    /// Absent where jobs run on the calling thread.
    processes: Option<Processes>,
    /// Whether small jobs, and those for which no process starts, run on the calling thread all the same.
    isolates_large_jobs_only: bool,
}

impl Backend {
    pub fn new(settings: &Settings) -> Self {
        let processes = match &settings.optimizer {
            OptimizerPlace::Process(program, arguments) | OptimizerPlace::ProcessForLargeJobs(program, arguments) => {
                Some(Processes::new(program.clone(), arguments.clone()))
            }
            _ => None,
        };
        Self {
            processes,
            isolates_large_jobs_only: matches!(settings.optimizer, OptimizerPlace::ProcessForLargeJobs(..)),
        }
    }

    fn run(&self, job: Job) -> Result<Object, Refusal> {
        let processes = self.processes.as_ref().filter(|_| !(self.isolates_large_jobs_only && job.is_small()));
        match processes.map(Processes::take) {
            Some(Ok(worker)) => worker.run(job),
            Some(Err(error)) if !self.isolates_large_jobs_only => Err(error.into()),
            Some(Err(_)) | None => job.run(),
        }
    }

    /// Installs optimized code that starts at the function's entry, or at a loop's header.
    ///
    /// It holds the module only at the start and at the end, so a module that is dropped meanwhile is freed at once.
    pub fn optimize(&self, &Task { ref module, ref state, func, header, .. }: &Task) -> Option<CodeAddress> {
        let start = Instant::now();
        let (counters, translation) = module.upgrade().map(|code| {
            let constants = &state.constants(&code.env);
            let request = Request { env: &code.env, constants, profile: &*code, func, header, listing: false };
            (code.counters.clone(), request.translate())
        })?;
        let outcome = translation.and_then(|job| self.finish(job, &counters)).and_then(|artifact| {
            // SAFETY: It has just been compiled for this module.
            Ok(module.upgrade().map(|code| unsafe { code.install(artifact) }).transpose()?)
        });
        counters.optimize_time.add(start.elapsed());
        outcome.unwrap_or_else(|refusal| {
            count(&refusal, func, &counters);
            if let (Refusal::OverBudget, None, Some(code)) = (refusal, header, module.upgrade()) {
                stop_counting(&code, func);
            }
            None
        })
    }

    /// Gives optimized code without installing it.
    pub fn compile(&self, request: &Request<'_>, counters: &Counters) -> Option<Artifact> {
        let outcome = counters.optimize_time.measure(|| request.translate().and_then(|job| self.finish(job, counters)));
        outcome.inspect_err(|refusal| count(refusal, request.func, counters)).ok()
    }

    fn finish(&self, (job, pending): (Job, PendingLink), counters: &Counters) -> Result<Artifact, Refusal> {
        let (artifact, statistics) = pending.link(self.run(job)?)?;
        counters.add(&statistics);
        Ok(artifact)
    }
}

/// Gives a function that has counting code its profiling code too.
pub fn install_profiling(code: &ModuleCode, func: DefinedFuncIndex) -> Option<CodeAddress> {
    compile_again(code, func, Counting::Everything)
}

/// Gives a function that will never be optimized baseline code without counters, if it has code with them.
fn stop_counting(code: &ModuleCode, func: DefinedFuncIndex) {
    if code.counting_code(func).or_else(|| code.profiling_code(func)).is_some() {
        compile_again(code, func, Counting::Nothing);
    }
}

/// The statistics count only a function's first baseline code.
fn compile_again(code: &ModuleCode, func: DefinedFuncIndex, counting: Counting) -> Option<CodeAddress> {
    let (artifact, _) = mimeo_baseline::compile(&code.env, func, Options { counting, listing: false }).ok()?;
    // SAFETY: It has just been compiled for this module.
    unsafe { code.install(artifact) }.ok()
}

fn count(refusal: &Refusal, func: DefinedFuncIndex, counters: &Counters) {
    match refusal {
        Refusal::OverBudget => counters.over_budget_functions.add(1),
        // The baseline finds the same fault, and reports it.
        Refusal::Invalid(_) => {}
        Refusal::Failed(error) => {
            counters.failed_functions.add(1);
            if std::env::var_os("MIMEO_LOG_OPTIMIZER").is_some() {
                use std::io::Write;
                _ = writeln!(std::io::stderr(), "mimeo: cannot optimize function body {}: {error:#}", func.0);
            }
        }
    }
}
