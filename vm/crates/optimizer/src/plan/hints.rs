//! The section in which a producer says which way its branches go.

use std::collections::HashMap;

use mimeo_module::{FuncIndex, Module, ModuleOffset};
use wasmparser::{BinaryReader, BranchHintSectionReader};

/// Whether the condition of the `if` or `br_if` at an offset is likely to be true.
#[derive(Default)]
pub struct BranchHints(HashMap<ModuleOffset, bool>);

impl BranchHints {
    /// A damaged section gives the hints before the damage.
    pub fn of(module: &Module) -> Self {
        let section = BinaryReader::new(module.custom_bytes("metadata.code.branch_hint"), 0);
        let mut hints = HashMap::new();
        for function in BranchHintSectionReader::new(section).into_iter().flatten().map_while(Result::ok) {
            let body = module.defined(FuncIndex(function.func)).and_then(|func| module.bodies.get(func));
            let Some(body) = body else { continue };
            let inside = function.hints.into_iter().map_while(Result::ok).filter(|hint| hint.func_offset < body.len);
            hints.extend(inside.map(|hint| (ModuleOffset(body.start.0 + hint.func_offset), hint.taken)));
        }
        Self(hints)
    }

    pub fn is_likely_true(&self, at: ModuleOffset) -> Option<bool> {
        self.0.get(&at).copied()
    }
}
