//! Decides which compiler makes each function's code, and when.
#![allow(unsafe_code)]

mod ahead;
#[cfg(feature = "cranelift")]
mod auto;
#[cfg(feature = "cranelift")]
mod backend;
mod debugger;
#[cfg(feature = "cranelift")]
mod eager;
#[cfg(feature = "cranelift")]
mod history;
#[cfg(feature = "cranelift")]
mod process;
#[cfg(feature = "cranelift")]
mod queue;
#[cfg(feature = "cranelift")]
mod state;

use std::sync::Arc;

use anyhow::Result;
use mimeo_baseline::{Counting, Options};
use mimeo_code::Artifact;
use mimeo_module::DefinedFuncIndex;
use mimeo_module::settings::{Settings, Tier};
use mimeo_module::statistics::Statistics;
use mimeo_native::{Compiler, ModuleCode};

pub use self::debugger::compile_for_debugger;
#[cfg(feature = "cranelift")]
pub use self::process::serve_optimizer;

/// Carries what tiering has learned about a module from one process to the next.
pub trait Historian: Send + Sync {
    /// Goes on from what [`Historian::record`] gave, or else from nothing, in code that has just been restored.
    fn restore(&self, code: &ModuleCode, history: &[u8]);

    fn record(&self, code: &ModuleCode) -> Vec<u8>;

    /// Notes that the module may not run again, and first waits for what too many such endings have cut short.
    fn end_run(&self, code: &ModuleCode);
}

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
    pub fn compiler(&self) -> (Box<dyn Compiler>, Option<Box<dyn Historian>>) {
        match self {
            Self::BaselineOnly => (Box::new(BaselineOnly), None),
            #[cfg(feature = "cranelift")]
            Self::Auto(policy) => {
                let auto = auto::Auto { policy: policy.clone(), state: Arc::default() };
                (Box::new(auto.clone()), Some(Box::new(auto)))
            }
            #[cfg(feature = "cranelift")]
            Self::Eager(queue) => (Box::new(eager::Eager { queue: queue.clone(), state: Arc::default() }), None),
        }
    }

    pub fn optimizes(&self) -> bool {
        !matches!(self, Self::BaselineOnly)
    }

    /// Installs the code that takes up a function's suspended frames. Its loops lead to optimized code, if any is made.
    pub fn prepare_resumption(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        if code.resumption(func).is_some() {
            return Ok(());
        }
        if code.settings.tier == Tier::Auto && !code.is_compiled(func) {
            code.compiler.compile(code, func)?;
        }
        let counting = if self.optimizes() { Counting::Work } else { Counting::Nothing };
        let options = Options { counting, listing: false };
        install(code, || mimeo_baseline::compile_resumption(&code.env, func, options))
    }
}

struct BaselineOnly;

impl Compiler for BaselineOnly {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        install_baseline(code, func, Counting::Nothing)
    }
}

fn install_baseline(code: &ModuleCode, func: DefinedFuncIndex, counting: Counting) -> Result<()> {
    install(code, || mimeo_baseline::compile(&code.env, func, Options { counting, listing: false }))
}

fn install(code: &ModuleCode, compile: impl FnOnce() -> Result<(Artifact, Statistics)>) -> Result<()> {
    code.counters.baseline_time.measure(|| {
        let (artifact, statistics) = compile()?;
        // SAFETY: It has just been compiled for this module.
        unsafe { code.install(artifact) }?;
        code.counters.add(&statistics);
        Ok(())
    })
}
