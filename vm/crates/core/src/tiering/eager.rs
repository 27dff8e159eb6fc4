//! The policy of the optimized tier alone: the optimizer at each function's first call.

use std::sync::Arc;

use anyhow::Result;
use mimeo_baseline::Counting;
use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use mimeo_native::{CodeAddress, Compiler, ModuleCode};
use mimeo_sys::fork;

use super::auto::{MOST_LOOP_ENTRIES, QUANTUM, report_after};
use super::install_baseline;
use super::queue::{self, Goal, Queue, Task};
use super::state::{Heat, ModuleState, Progress};

pub struct Eager {
    pub queue: Arc<Queue>,
    pub state: Arc<ModuleState>,
}

impl Compiler for Eager {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        let before = self.state.with_function(func, |function| match function.whole {
            whole @ (Progress::Refused | Progress::Installed(_)) => whole,
            _ => std::mem::replace(&mut function.whole, Progress::Wanted(fork::incarnation())),
        });
        let optimized = match before {
            Progress::Installed(address) => Some(address),
            Progress::Refused => None,
            _ if before.is_under_way() => queue::await_other(&self.state, func)?,
            _ => self.queue.run_and_wait(self.task(code, func, None))?,
        };
        if optimized.is_none() {
            install_baseline(code, func, Counting::Nothing)?;
        }
        Ok(())
    }

    /// Only a frame that has been resumed counts. It leaves the baseline at its first loop.
    fn on_hot(
        &self,
        code: &Arc<ModuleCode>,
        func: DefinedFuncIndex,
        header: Option<ModuleOffset>,
    ) -> Option<CodeAddress> {
        let progress = self.state.with_function(func, |function| {
            let is_known = function.loops.contains_key(&header?);
            let progress = (is_known || function.loops.len() < MOST_LOOP_ENTRIES).then(|| function.progress(header))?;
            let before = *progress;
            if before == Progress::NotWanted {
                *progress = Progress::Wanted(fork::incarnation());
            }
            Some(before)
        });
        let entry = match progress {
            Some(Progress::Installed(address)) => Some(address),
            Some(Progress::NotWanted) => self.queue.run_and_wait(self.task(code, func, header)).ok().flatten(),
            _ => None,
        };
        report_after(code, func, if entry.is_some() { 1 } else { QUANTUM });
        entry
    }
}

impl Eager {
    fn task(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex, header: Option<ModuleOffset>) -> Task {
        let (module, state, cost) = (Arc::downgrade(code), self.state.clone(), queue::cost_of(code, func));
        Task { module, state, func, header, goal: Goal::Optimize, heat: Heat::default(), cost, done: None }
    }
}
