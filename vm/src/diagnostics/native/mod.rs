//! The diagnostics that concern machine code.

pub mod crash;
mod elf;
#[cfg(feature = "disasm")]
mod embedded;
#[cfg(feature = "disasm")]
pub mod listing;
mod recording;
mod registration;
pub mod sampler;
mod unwind;

pub use self::recording::Recording;
pub use self::registration::{Registration, register_stubs};
use super::symbol::function_name;
use crate::module::ModuleOffset;
use crate::native::tables::{CodeOffset, Position};
use crate::native::{CodeKind, FunctionCode, ModuleCode};

fn tier_name(kind: CodeKind) -> &'static str {
    match kind {
        CodeKind::Baseline => "baseline",
        CodeKind::Optimized => "optimized",
        CodeKind::LoopEntry(_) => "optimized loop",
    }
}

/// The name of one version of a function, as in `main [baseline]`.
fn code_name(code: &ModuleCode, function: &FunctionCode) -> String {
    format!("{} [{}]", function_name(&code.module, code.module.func_index(function.func)), tier_name(function.kind))
}

/// The instruction at the recorded site nearest to `address`, then the call of each inlined frame above it.
fn offsets(code: &ModuleCode, function: &FunctionCode, address: usize) -> Vec<ModuleOffset> {
    let (tables, at) = (&function.tables, function.offset_of(address));
    let start = Position::at(code.module.bodies[function.func].start);
    let position = tables.call_at(at).map(|site| site.position).or_else(|| nearest_site(function, at));
    tables.offsets_of(position.unwrap_or(start)).collect()
}

/// Side tables know only the instructions that can trap or call.
fn nearest_site(function: &FunctionCode, at: CodeOffset) -> Option<Position> {
    let traps = function.tables.traps.iter().map(|site| (site.at, site.position));
    let sites = traps.chain(function.tables.calls.iter().map(|site| (site.at, site.position)));
    sites.min_by_key(|(site, _)| site.0.abs_diff(at.0)).map(|(_, position)| position)
}
