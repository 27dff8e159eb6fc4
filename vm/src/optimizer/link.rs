//! Turns an object into the code, relocations and side tables that a module installs.

use std::collections::HashMap;

use anyhow::{Context, Result};
use cranelift_entity::packed_option::PackedOption;

use super::backend::{Object, ReferenceKind};
use super::translate::{Legend, ScopeId, Symbol};
use crate::module::{ModuleOffset, TagIndex};
use crate::native::tables::{
    CallSite, CodeOffset, FrameOffset, Handler, HandlerId, InlinedPosition, LiveRef, LiveRefId, Position, SideTables,
    TrapSite,
};
use crate::native::{Listing, Mark, Relocation, RelocationKind};

/// Links the code of the function whose body begins at `start`.
pub fn link(mut object: Object, legend: &Legend, start: ModuleOffset) -> Result<Listing> {
    let relocations = relocate(&mut object, legend)?;
    let tables = SideTables { frame_size: object.frame_size, ..SideTables::default() };
    let mut linker =
        Linker { legend, start, tables, positions: HashMap::new(), chains: HashMap::new(), tags: HashMap::new() };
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
    let opcodes = object.marks.into_iter().map(|(at, position)| (at, Mark::Opcode(linker.position(Some(position)))));
    let marks = std::iter::once((CodeOffset(0), Mark::Section("prologue"))).chain(opcodes).collect();
    Ok(Listing { code: object.code, relocations, tables: linker.tables, marks })
}

/// Fills in what does not depend on where the code is placed, and gives the rest.
fn relocate(object: &mut Object, legend: &Legend) -> Result<Vec<Relocation>> {
    let mut relocations = Vec::with_capacity(object.references.len());
    for reference in &object.references {
        let symbol = *legend.symbols.get(reference.symbol).context("unknown symbol")?;
        let target = match symbol {
            Symbol::Cell(cell) => cell.0,
            Symbol::Code(code) => code.0,
            Symbol::Own => 0,
        };
        let kind = match reference.kind {
            ReferenceKind::Relative32 => RelocationKind::Relative32 { trailing: 0 },
            ReferenceKind::Branch26 => RelocationKind::Branch26,
            ReferenceKind::Page21 => RelocationKind::Page21,
            ReferenceKind::PageOffset12 => RelocationKind::PageOffset12,
        };
        let relocation = Relocation { at: reference.at, kind, target };
        match symbol {
            Symbol::Own => relocation.apply(&mut object.code, 0)?,
            Symbol::Cell(_) | Symbol::Code(_) => relocations.push(relocation),
        }
    }
    Ok(relocations)
}

struct Linker<'a> {
    legend: &'a Legend,
    start: ModuleOffset,
    tables: SideTables,
    /// The new number of each inlined position that is in use. Most are not.
    positions: HashMap<Position, Position>,
    chains: HashMap<(FrameOffset, PackedOption<LiveRefId>), LiveRefId>,
    /// The tags that leave each scope's calls by their exceptional edge.
    tags: HashMap<ScopeId, Vec<Option<TagIndex>>>,
}

impl Linker<'_> {
    fn position(&mut self, position: Option<Position>) -> Position {
        let Some(position) = position else { return Position::at(self.start) };
        let Some(index) = position.0.checked_sub(Position::inlined(0).0) else { return position };
        if let Some(&known) = self.positions.get(&position) {
            return known;
        }
        let InlinedPosition { offset, caller } = self.legend.inlined[index as usize];
        let caller = caller.map(|caller| self.position(Some(caller))).into();
        let renumbered = Position::inlined(self.tables.inlined.len());
        self.tables.inlined.push(InlinedPosition { offset, caller });
        self.positions.insert(position, renumbered);
        renumbered
    }

    fn handlers(&mut self, scope: ScopeId, target: CodeOffset) -> Option<HandlerId> {
        let scopes = &self.legend.scopes;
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
