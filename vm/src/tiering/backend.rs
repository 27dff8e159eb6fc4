//! Takes one function through the optimizer, wherever that runs, and counts how it went.

use std::sync::{Arc, Weak};
use std::time::Instant;

use super::state::ModuleState;
use crate::counters::Counters;
use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, ModuleCode};
use crate::optimizer::{Processes, Refusal, Request, Warmth};
use crate::settings::{OptimizerPlace, Settings, Tier};
use crate::sys::fork;

pub struct Backend {
    /// Absent where Cranelift runs on the calling thread.
    processes: Option<Processes>,
}

impl Backend {
    pub fn new(settings: &Settings) -> Self {
        let processes = match &settings.optimizer {
            OptimizerPlace::Thread => None,
            OptimizerPlace::Process(program, arguments) => Some(Processes::new(program.clone(), arguments.clone())),
        };
        Self { processes }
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
            let object = match &self.processes {
                Some(processes) => processes.run(&job),
                None => job.run(),
            }?;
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
