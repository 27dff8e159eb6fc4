//! The optimizing tier: translates a function to Cranelift IR, has Cranelift compile it, and installs the result.
//!
//! The three steps are apart because the middle one, which takes nearly all the time, needs nothing from the module
//! and may run in another process.

mod backend;
mod body;
mod budget;
mod constants;
mod link;
mod panics;
mod process;
#[cfg(test)]
mod tests;
mod translate;
mod trap_codes;

use anyhow::Result;
use mimeo_templates::Arch;

use self::backend::Target;
pub use self::backend::{Job, Object};
pub use self::constants::Constants;
pub use self::process::{Processes, serve_optimizer};
use self::translate::Legend;
use crate::module::{DefinedFuncIndex, InvalidModule, ModuleOffset};
use crate::native::{CodeAddress, CodeKind, Listing, ModuleCode};
use crate::settings::{OptLevel, Settings};

const HOST: Arch = if cfg!(target_arch = "x86_64") { Arch::X86_64 } else { Arch::Aarch64 };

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

/// How much a function has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warmth {
    /// Nothing is being observed.
    Unknown,
    NeverRan,
    Ran,
    Hot,
}

/// A function to optimize, with what is known about its module.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub code: &'a ModuleCode,
    pub constants: &'a Constants,
    pub warmth: &'a dyn Fn(DefinedFuncIndex) -> Warmth,
    pub func: DefinedFuncIndex,
    /// The loop at which the code should start, if not at the function's entry.
    pub header: Option<ModuleOffset>,
}

/// What it takes to install the object that a job gives.
pub struct Ticket {
    func: DefinedFuncIndex,
    kind: CodeKind,
    legend: Legend,
}

fn devirtualizes(settings: &Settings) -> bool {
    settings.devirtualize && settings.opt_level == OptLevel::Full
}

/// Finds what every optimization of this module's functions may rely on. It may read all of the module's code.
pub fn study(code: &ModuleCode) -> Constants {
    Constants::of(&code.module, devirtualizes(&code.settings))
}

impl Request<'_> {
    fn devirtualizes(&self) -> bool {
        devirtualizes(&self.code.settings)
    }

    pub fn translate(&self) -> Result<(Job, Ticket), Refusal> {
        self.code.counters.translate_time.measure(|| self.translate_for(HOST))
    }

    fn translate_for(&self, arch: Arch) -> Result<(Job, Ticket), Refusal> {
        let target = Target::new(arch, &self.code.settings);
        let (function, legend) = panics::contain(|| translate::translate(self, target))??;
        let kind = self.header.map_or(CodeKind::Optimized, CodeKind::LoopEntry);
        Ok((Job { function, target, wants_marks: false }, Ticket { func: self.func, kind, legend }))
    }
}

impl Ticket {
    pub fn install(self, code: &ModuleCode, object: Object) -> Result<CodeAddress> {
        let (counters, body, counts) = (&code.counters, code.module.bodies[self.func], self.legend.counts);
        counters.egraph_time.add(object.times.egraph);
        counters.lower_time.add(object.times.lower);
        counters.regalloc_time.add(object.times.regalloc);
        counters.emit_time.add(object.times.emit);
        let mut linked = panics::contain(|| link::link(object, &self.legend, body.start))??;
        let installed = code.install(self.func, self.kind, &mut linked.code, &linked.relocations, linked.tables)?;

        counters.optimized_functions.add((self.kind == CodeKind::Optimized).into());
        counters.optimized_wasm_bytes.add(body.len.into());
        counters.optimized_code_bytes.add(installed.len.into());
        counters.direct_calls.add(counts.direct);
        counters.guarded_calls.add(counts.guarded);
        counters.left_indirect_calls.add(counts.left_indirect);
        counters.inlined_calls.add(counts.inlined);
        counters.loads_forwarded.add(counts.loads_forwarded);
        Ok(installed.start)
    }
}

/// The code that a function would get at its first call, for any architecture.
pub fn listing(code: &ModuleCode, constants: &Constants, func: DefinedFuncIndex, arch: Arch) -> Result<Listing> {
    let request = Request { code, constants, warmth: &|_| Warmth::Unknown, func, header: None };
    let (job, ticket) = request.translate_for(arch)?;
    link::link(Job { wants_marks: true, ..job }.run()?, &ticket.legend, code.module.bodies[func].start)
}
