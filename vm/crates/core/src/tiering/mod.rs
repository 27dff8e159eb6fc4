//! Decides which compiler makes each function's code, and when.
#![allow(unsafe_code)]

#[cfg(feature = "cranelift")]
mod auto;
#[cfg(feature = "cranelift")]
mod backend;
#[cfg(feature = "cranelift")]
mod eager;
#[cfg(feature = "cranelift")]
mod process;
#[cfg(feature = "cranelift")]
mod queue;
#[cfg(feature = "cranelift")]
mod state;

use std::sync::Arc;

use anyhow::Result;
use mimeo_baseline::Options;
use mimeo_module::DefinedFuncIndex;
use mimeo_module::settings::{Settings, Tier};
use mimeo_native::{Compiler, ModuleCode};

#[cfg(feature = "cranelift")]
pub use self::process::serve_optimizer;

/// An engine's policy, with what all its modules share.
pub enum Tiering {
    BaselineOnly,
    #[cfg(feature = "cranelift")]
    Auto(auto::Policy),
    #[cfg(feature = "cranelift")]
    Eager(Arc<queue::Queue>),
}

impl Tiering {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(match settings.tier {
            #[cfg(feature = "cranelift")]
            Tier::Auto => Self::Auto(auto::Policy::new(settings)),
            #[cfg(feature = "cranelift")]
            Tier::Optimized => Self::Eager(Arc::new(queue::Queue::new(settings))),
            #[cfg(not(feature = "cranelift"))]
            Tier::Optimized => anyhow::bail!("the optimized tier needs Mimeo's `cranelift` feature"),
            _ => Self::BaselineOnly,
        })
    }

    /// What follows the policy for one module.
    pub fn compiler(&self) -> Box<dyn Compiler> {
        match self {
            Self::BaselineOnly => Box::new(BaselineOnly),
            #[cfg(feature = "cranelift")]
            Self::Auto(policy) => Box::new(auto::Auto { policy: policy.clone(), state: Arc::default() }),
            #[cfg(feature = "cranelift")]
            Self::Eager(queue) => Box::new(eager::Eager { queue: queue.clone(), state: Arc::default() }),
        }
    }
}

struct BaselineOnly;

impl Compiler for BaselineOnly {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        install_baseline(code, func, false)
    }
}

fn install_baseline(code: &ModuleCode, func: DefinedFuncIndex, counting: bool) -> Result<()> {
    code.counters.baseline_time.measure(|| {
        let (artifact, statistics) = mimeo_baseline::compile(&code.env, func, Options { counting, listing: false })?;
        // SAFETY: It has just been compiled for this module.
        unsafe { code.install(artifact) }?;
        code.counters.add(&statistics);
        Ok(())
    })
}
