//! Decides which compiler makes each function's code, and when.

#[cfg(feature = "cranelift")]
mod auto;
#[cfg(feature = "cranelift")]
mod backend;
#[cfg(feature = "cranelift")]
mod eager;
#[cfg(feature = "cranelift")]
mod queue;
#[cfg(feature = "cranelift")]
mod state;

use std::sync::Arc;

use anyhow::Result;

#[cfg(all(feature = "cranelift", feature = "disasm"))]
pub use self::eager::optimized_listing;
use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, Compiler, ModuleCode};
use crate::settings::{Settings, Tier};

/// The policy that an engine's settings ask for.
pub fn compiler(settings: &Settings) -> Result<Arc<dyn Compiler>> {
    Ok(match settings.tier {
        #[cfg(feature = "cranelift")]
        Tier::Auto => Arc::new(auto::Auto::new(settings)),
        #[cfg(feature = "cranelift")]
        Tier::Optimized => Arc::new(eager::Eager(queue::Queue::new(settings))),
        #[cfg(not(feature = "cranelift"))]
        Tier::Optimized => anyhow::bail!("the optimized tier needs Mimeo's `cranelift` feature"),
        _ => Arc::new(BaselineOnly),
    })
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
