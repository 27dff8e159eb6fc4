//! The policy of the optimized tier alone: Cranelift at each function's first call.

use std::sync::Arc;

use anyhow::Result;

use super::queue::{self, Queue, Task};
use super::state::{Heat, ModuleState, Progress};
use crate::baseline;
use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, Compiler, ModuleCode};
use crate::sys::fork;

pub struct Eager(pub Queue);

impl Compiler for Eager {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        let before = ModuleState::of(code).with_function(func, |function| match function.whole {
            whole @ (Progress::Refused | Progress::Installed(_)) => whole,
            _ => std::mem::replace(&mut function.whole, Progress::Wanted(fork::incarnation())),
        });
        let (module, cost) = (Arc::downgrade(code), queue::cost_of(code, func));
        let optimized = match before {
            Progress::Installed(address) => Some(address),
            Progress::Refused => None,
            _ if before.is_under_way() => queue::await_other(&module, func)?,
            _ => self.0.run_and_wait(Task { module, func, header: None, heat: Heat::default(), cost, done: None })?,
        };
        if optimized.is_none() {
            baseline::compile(code, func, false)?;
        }
        Ok(())
    }

    fn on_hot(&self, _: &Arc<ModuleCode>, _: DefinedFuncIndex, _: Option<ModuleOffset>) -> Option<CodeAddress> {
        None
    }
}

/// The code that this policy would give a function, for any architecture.
#[cfg(feature = "disasm")]
pub fn optimized_listing(
    code: &ModuleCode,
    func: DefinedFuncIndex,
    arch: mimeo_templates::Arch,
) -> Result<crate::native::Listing> {
    crate::optimizer::listing(code, ModuleState::of(code).constants(code), func, arch)
}
