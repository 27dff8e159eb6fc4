//! The policy of the optimized tier alone: Cranelift at each function's first call.

use std::sync::Arc;

use anyhow::Result;
use mimeo_module::DefinedFuncIndex;
use mimeo_native::{Compiler, ModuleCode};
use mimeo_sys::fork;

use super::install_baseline;
use super::queue::{self, Queue, Task};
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
        let (module, state, cost) = (Arc::downgrade(code), self.state.clone(), queue::cost_of(code, func));
        let optimized = match before {
            Progress::Installed(address) => Some(address),
            Progress::Refused => None,
            _ if before.is_under_way() => queue::await_other(&state, func)?,
            _ => self.queue.run_and_wait(Task {
                module,
                state,
                func,
                header: None,
                heat: Heat::default(),
                cost,
                done: None,
            })?,
        };
        if optimized.is_none() {
            install_baseline(code, func, false)?;
        }
        Ok(())
    }
}
