//! The policy of the optimized tier alone: Cranelift at each function's first call.

use std::sync::Arc;

use anyhow::Result;

use super::backend::Backend;
use crate::baseline;
use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, Compiler, ModuleCode};

pub struct Eager(pub Backend);

impl Compiler for Eager {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        if self.0.optimize(&Arc::downgrade(code), func, None).is_none() {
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
    crate::optimizer::listing(code, super::state::ModuleState::of(code).constants(code), func, arch)
}
