//! The optimizing tier: translates a function to Cranelift IR, compiles that, and links the result.
//!
//! The three steps are apart because the middle one, which takes most of the time, needs nothing from the module
//! and may run in another process.
#![allow(missing_docs, reason = "this crate is internal")]

mod backend;
mod body;
mod budget;
mod constants;
mod link;
mod panics;
mod plan;
#[cfg(test)]
mod tests;
mod translate;
mod trap_codes;

use std::time::Instant;

use anyhow::Result;
use mimeo_code::{Artifact, CodeKind, ModuleEnv, Profile};
use mimeo_module::statistics::Statistics;
use mimeo_module::{DefinedFuncIndex, InvalidModule, ModuleOffset, Span};

use self::backend::IsaOptions;
pub use self::backend::{Job, Object};
pub use self::constants::Constants;
use self::translate::Metadata;

/// Jobs are Cranelift's own structures, so only the same version can run them.
pub const CRANELIFT_VERSION: &str = cranelift_codegen::VERSION;

/// Why a function gets no optimized code.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the function is over the optimizer's budget")]
    OverBudget,
    #[error(transparent)]
    Invalid(#[from] InvalidModule),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

/// A function to optimize, with what is known about its module.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub env: &'a ModuleEnv,
    pub constants: &'a Constants,
    pub profile: &'a dyn Profile,
    pub func: DefinedFuncIndex,
    /// The loop at which the code should start, if not at the function's entry.
    pub header: Option<ModuleOffset>,
    /// Whether the artifact gets marks.
    pub listing: bool,
}

/// What it takes to make an artifact of the object that a job gives.
pub struct PendingLink {
    func: DefinedFuncIndex,
    kind: CodeKind,
    body: Span,
    metadata: Metadata,
}

impl Request<'_> {
    pub fn translate(&self) -> Result<(Job, PendingLink), Refusal> {
        let (start, isa) = (Instant::now(), IsaOptions::new(&self.env.options));
        let (function, weights, mut metadata) = panics::contain(|| translate::translate(self, isa))??;
        metadata.statistics.translate_time = start.elapsed();
        let (kind, body) =
            (self.header.map_or(CodeKind::Optimized, CodeKind::LoopEntry), self.env.module.bodies[self.func]);
        Ok((
            Job { function, weights, isa, wants_marks: self.listing },
            PendingLink { func: self.func, kind, body, metadata },
        ))
    }

    /// All three steps, on this thread.
    pub fn compile(&self) -> Result<(Artifact, Statistics), Refusal> {
        let (job, pending) = self.translate()?;
        Ok(pending.link(job.run()?)?)
    }
}

impl PendingLink {
    pub fn link(self, object: Object) -> Result<(Artifact, Statistics)> {
        let mut statistics = self.metadata.statistics.clone();
        statistics.egraph_time = object.times.egraph;
        statistics.lower_time = object.times.lower;
        statistics.regalloc_time = object.times.regalloc;
        statistics.emit_time = object.times.emit;
        statistics.optimized_functions = (self.kind == CodeKind::Optimized).into();
        statistics.cranelift_functions = object.is_cranelifts.into();
        statistics.optimized_wasm_bytes = self.body.len.into();
        statistics.optimized_code_bytes = object.code.len() as u64;
        Ok((panics::contain(|| link::link(object, &self))??, statistics))
    }
}
