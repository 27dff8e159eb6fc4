//! Renames the locals of a function that declares many, so that both compilers see only as many as are live at once.
//!
//! [`graph`] reads the body's control flow, [`ranges`] finds where each local holds a value that is still needed, and
//! ranges that do not overlap then share a local. The result depends on nothing but the body, so the baseline and the
//! optimizer agree on it at a loop entry. Time and memory grow as `n log n` in the body's size, whatever it declares.

mod graph;
mod ranges;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use mimeo_module::{DefinedFuncIndex, InvalidModule, Module, ModuleOffset, ValType};
use wasmparser::FunctionBody;

use self::graph::Graph;
use self::ranges::{Extent, LiveRange};

/// So few declared locals cost a call too little to be worth an analysis.
const FEW_LOCALS: u32 = 64;
/// So many are worth it in a body of any size.
const MANY_LOCALS: u32 = 1024;

/// A local, at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalAt {
    pub at: ModuleOffset,
    pub local: u32,
}

/// The locals that take the place of the declared ones. Parameters keep their indices.
#[derive(Default)]
pub struct Renaming {
    /// The types of the new locals, which follow the parameters.
    pub types: Vec<ValType>,
    /// What each instruction that names a declared local names instead, in order. The new index fits the old bytes.
    pub accesses: Vec<LocalAt>,
    /// The locals to set to zero just before an instruction, in order. No other first value is ever read.
    pub clearings: Vec<LocalAt>,
}

impl Renaming {
    /// Whether to rename a body of `size` bytes that declares this many locals.
    ///
    /// A compiler that reuses its locals needs many only in a long body, where the analysis would cost much and find little.
    #[inline(always)]
    pub fn is_worthwhile(declared: u32, size: u32) -> bool {
        declared > FEW_LOCALS && (declared > MANY_LOCALS || size < declared * declared / 4)
    }

    pub fn of(module: &Module, func: DefinedFuncIndex, body: &FunctionBody<'_>) -> Result<Self, InvalidModule> {
        let params = module.func_signature(module.func_index(func)).params.len() as u32;
        // Runs of one type, each with the index after its last local.
        let (mut declared, mut count) = (Vec::new(), params);
        for group in body.get_locals_reader()? {
            let (more, ty) = group?;
            count += more;
            declared.push((count, module.val_type(ty)));
        }
        let type_of = |local| declared[declared.partition_point(|run| run.0 <= local)].1;

        let (graph, mut accesses) = Graph::read(body, params)?;
        let original = accesses.iter().map(|access| LocalAt { at: access.at, local: access.local }).collect();
        let mut renaming = Self { accesses: original, ..Self::default() };
        accesses.sort_unstable_by_key(|access| (access.local, access.at));
        let mut ranges = ranges::find(&graph, &accesses, module.bodies[func].len);

        // Locals whose indices take the same bytes share only with each other, and the short ones are numbered first.
        // A pool never needs more new locals than it has old ones, so no index gets longer.
        ranges.sort_by_key(|range| (encoded_len(range.local()), range.extent.map(|extent| extent.start)));
        let mut pools = HashMap::<_, Pool>::new();
        for range in ranges {
            let ty = type_of(range.local());
            let pool = pools.entry((encoded_len(range.local()), ty)).or_default();
            let local = pool.place(&range, &mut renaming.clearings, graph.entry(), || {
                renaming.types.push(ty);
                params + renaming.types.len() as u32 - 1
            });
            range.accesses.iter().for_each(|access| renaming.accesses[access.number as usize].local = local);
        }
        renaming.clearings.sort_unstable_by_key(|clearing| (clearing.at, clearing.local));
        Ok(renaming)
    }

    /// A copy of the body in which every instruction keeps its place, and names the new locals.
    pub fn rewrite(&self, body: &FunctionBody<'_>) -> Vec<u8> {
        let (start, mut bytes) = (body.range().start as u32, body.as_bytes().to_vec());
        for &LocalAt { at, mut local } in &self.accesses {
            for byte in &mut bytes[(at.0 - start) as usize + 1..] {
                *byte = *byte & 0x80 | local as u8 & 0x7f;
                local >>= 7;
                if *byte < 0x80 {
                    break;
                }
            }
            assert_eq!(local, 0, "a new index is no longer than the old one");
        }
        bytes
    }
}

/// The new locals that one class of live ranges shares.
#[derive(Default)]
struct Pool {
    /// Each with the end of its latest range, the earliest first.
    locals: BinaryHeap<Reverse<(ModuleOffset, u32)>>,
    /// The one that stands for all that are never written.
    zero: Option<u32>,
}

impl Pool {
    /// The local for a range, which starts no earlier than those before it. Notes where it has to be cleared.
    fn place(
        &mut self,
        range: &LiveRange<'_>,
        clearings: &mut Vec<LocalAt>,
        entry: ModuleOffset,
        new_local: impl FnOnce() -> u32,
    ) -> u32 {
        let Some(Extent { start, end, starts_at_zero }) = range.extent else {
            return *self.zero.get_or_insert_with(|| {
                let local = new_local();
                clearings.push(LocalAt { at: entry, local });
                local
            });
        };
        let local = match self.locals.peek() {
            Some(&Reverse((taken_until, local))) if taken_until < start => {
                self.locals.pop();
                local
            }
            _ => new_local(),
        };
        self.locals.push(Reverse((end, local)));
        clearings.extend(starts_at_zero.then_some(LocalAt { at: start, local }));
        local
    }
}

/// The bytes of an index's shortest encoding.
fn encoded_len(index: u32) -> u32 {
    index.max(1).ilog2() / 7 + 1
}
