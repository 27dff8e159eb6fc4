//! Decides which compiler makes each function's code, and when.

use std::sync::Arc;

use anyhow::Result;

use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, Compiler, ModuleCode};
use crate::settings::Settings;

/// The policy that an engine's settings ask for.
pub fn compiler(_settings: &Arc<Settings>) -> Result<Arc<dyn Compiler>> {
    Ok(Arc::new(BaselineOnly))
}

struct BaselineOnly;

impl Compiler for BaselineOnly {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        crate::baseline::compile(code, func, false).map(drop)
    }

    fn on_hot(&self, _: &Arc<ModuleCode>, _: DefinedFuncIndex, _: Option<ModuleOffset>) -> Option<CodeAddress> {
        None
    }
}
