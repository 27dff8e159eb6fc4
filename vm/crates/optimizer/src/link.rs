//! Turns an object into an artifact.

use anyhow::{Context, Result};
use cranelift_entity::packed_option::PackedOption;
use mimeo_code::tables::{
    CallSite, CodeOffset, FrameOffset, Handler, HandlerId, InlinedPosition, LiveRef, LiveRefId, Position, SideTables,
    TrapSite,
};
use mimeo_code::{Artifact, Mark, Relocation};
use mimeo_module::{ModuleOffset, TagIndex};
use rustc_hash::FxHashMap;

use super::PendingLink;
use super::backend::Object;
use super::translate::{Metadata, ScopeId};

pub fn link(object: Object, &PendingLink { func, kind, body, ref metadata }: &PendingLink) -> Result<Artifact> {
    let relocations = object.references.iter().map(|reference| {
        let symbol = *metadata.symbols.get(reference.symbol).context("unknown symbol")?;
        Ok(Relocation { at: reference.at, kind: reference.kind, symbol })
    });
    let (relocations, start) = (relocations.collect::<Result<_>>()?, body.start);
    let tables = SideTables { frame_size: object.frame_size, ..SideTables::default() };
    let mut linker = Linker {
        metadata,
        start,
        tables,
        positions: FxHashMap::default(),
        chains: FxHashMap::default(),
        tags: FxHashMap::default(),
    };
    for (at, position, trap) in object.traps {
        let position = linker.position(position);
        linker.tables.traps.push(TrapSite { at, position, trap });
    }
    for call in object.calls {
        let position = linker.position(call.position);
        let handlers = call.landing.and_then(|(scope, target)| linker.handlers(scope, target)).into();
        let live_refs = linker.live_refs(&call.live_refs);
        linker.tables.calls.push(CallSite { at: call.return_address, position, handlers, live_refs });
    }
    linker.tables.branches =
        object.branches.iter().map(|&(end, position)| (end, linker.position(Some(position)))).collect();
    let opcodes = object.marks.into_iter().map(|(at, position)| (at, Mark::Opcode(linker.position(Some(position)))));
    let marks = std::iter::once((CodeOffset(0), Mark::Section("prologue"))).chain(opcodes);
    let marks = marks.chain(object.data.map(|at| (at, Mark::Data))).collect();
    Ok(Artifact { func, kind, code: object.code, relocations, tables: linker.tables, marks })
}

struct Linker<'a> {
    metadata: &'a Metadata,
    start: ModuleOffset,
    tables: SideTables,
    /// The new number of each inlined position that is in use. Most are not.
    positions: FxHashMap<Position, Position>,
    chains: FxHashMap<(FrameOffset, PackedOption<LiveRefId>), LiveRefId>,
    /// The tags that leave each scope's calls by their exceptional edge.
    tags: FxHashMap<ScopeId, Vec<Option<TagIndex>>>,
}

impl Linker<'_> {
    fn position(&mut self, position: Option<Position>) -> Position {
        let Some(position) = position else { return Position::at(self.start) };
        let Some(index) = position.0.checked_sub(Position::inlined(0).0) else { return position };
        if let Some(&known) = self.positions.get(&position) {
            return known;
        }
        let InlinedPosition { offset, caller } = self.metadata.inlined[index as usize];
        let caller = caller.map(|caller| self.position(Some(caller))).into();
        let renumbered = Position::inlined(self.tables.inlined.len());
        self.tables.inlined.push(InlinedPosition { offset, caller });
        self.positions.insert(position, renumbered);
        renumbered
    }

    fn handlers(&mut self, scope: ScopeId, target: CodeOffset) -> Option<HandlerId> {
        let scopes = &self.metadata.scopes;
        let tags = self.tags.entry(scope).or_insert_with(|| {
            let enclosing = std::iter::successors(Some(scope), |&id| scopes[id].outer);
            let mut tags: Vec<_> = enclosing.flat_map(|id| &scopes[id].tags).copied().collect();
            tags.sort_unstable();
            tags.dedup();
            if tags.first() == Some(&None) { vec![None] } else { tags }
        });
        let add = |next: Option<_>, &tag: &Option<_>| {
            Some(self.tables.handlers.push(Handler { tag: tag.into(), target, next: next.into() }))
        };
        tags.iter().fold(None, add)
    }

    fn live_refs(&mut self, slots: &[u32]) -> PackedOption<LiveRefId> {
        slots.iter().fold(None.into(), |next, &from_stack_pointer| {
            let slot = FrameOffset(from_stack_pointer as i32 - self.tables.frame_size as i32);
            (*self.chains.entry((slot, next)).or_insert_with(|| self.tables.live_refs.push(LiveRef { slot, next })))
                .into()
        })
    }
}
