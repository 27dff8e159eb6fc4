//! Takes one function through the optimizer, wherever that runs, and counts how it went.

use std::sync::{Arc, Weak};
use std::time::Instant;

use super::state::ModuleState;
use crate::counters::Counters;
use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, ModuleCode};
use crate::optimizer::{Job, Object, Processes, Refusal, Request, Warmth};
use crate::settings::{OptimizerPlace, Settings, Tier};
use crate::sys::fork;

pub struct Backend {
    /// Absent where Cranelift runs on the calling thread.
    processes: Option<Processes>,
    /// Whether small jobs, and those for which no process starts, run on the calling thread all the same.
    isolates_large_jobs_only: bool,
}

impl Backend {
    pub fn new(settings: &Settings) -> Self {
        let processes = match &settings.optimizer {
            OptimizerPlace::Thread => None,
            OptimizerPlace::Process(program, arguments) | OptimizerPlace::ProcessForLargeJobs(program, arguments) => {
                Some(Processes::new(program.clone(), arguments.clone()))
            }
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
    pub fn optimize(
        &self,
        module: &Weak<ModuleCode>,
        func: DefinedFuncIndex,
        header: Option<ModuleOffset>,
    ) -> Option<CodeAddress> {
        let start = Instant::now();
        let (counters, translation) = with_module(module, |code| {
            let state = ModuleState::of(code);
            let is_observed = code.settings.tier == Tier::Auto;
            let warmth = |callee| if is_observed { state.warmth(code, callee) } else { Warmth::Unknown };
            let request = Request { code, constants: state.constants(code), warmth: &warmth, func, header };
            (code.counters.clone(), request.translate())
        })?;
        let outcome = translation.and_then(|(job, ticket)| {
            let object = self.run(job)?;
            Ok(with_module(module, |code| ticket.install(code, object)).transpose()?)
        });
        counters.optimize_time.add(start.elapsed());
        outcome.unwrap_or_else(|refusal| {
            count(&refusal, func, &counters);
            None
        })
    }
}

/// Runs `action` on the module, unless it has been dropped.
pub fn with_module<T>(module: &Weak<ModuleCode>, action: impl FnOnce(&ModuleCode) -> T) -> Option<T> {
    let code = module.upgrade()?;
    let result = action(&code);
    if let Some(last) = Arc::into_inner(code) {
        // Freeing the code takes its own guards. Freeing the module takes the lock of the registry of types.
        let module = last.module.clone();
        drop(last);
        let _no_fork = fork::postpone();
        drop(module);
    }
    Some(result)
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
