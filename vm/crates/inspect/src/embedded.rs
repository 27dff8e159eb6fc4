//! Tells instructions from the jump tables and constants that Cranelift places among them without a mark.

use std::collections::BTreeSet;
use std::ops::Range;

use mimeo_code::Artifact;
use mimeo_code::instructions::{Flow, Instruction, Reference, decode};
use mimeo_templates::Arch;

pub(super) enum Piece {
    Instruction(Instruction),
    Data(Range<usize>),
}

/// Goes through a function in order. Data lies where control cannot fall, and something earlier has referred to it.
pub(super) struct Separator<'a> {
    arch: Arch,
    bytes: &'a [u8],
    relocated: BTreeSet<usize>,
    code: BTreeSet<usize>,
    data: BTreeSet<usize>,
}

impl<'a> Separator<'a> {
    pub fn new(arch: Arch, artifact: &'a Artifact) -> Self {
        let traps = artifact.tables.traps.iter().map(|site| site.at);
        let handlers = artifact.tables.handlers.values().map(|handler| handler.target);
        let code =
            artifact.marks.iter().map(|&(at, _)| at).chain(traps).chain(handlers).map(|at| at.0 as usize).collect();
        let relocated = artifact.relocations.iter().map(|relocation| relocation.at.0 as usize).collect();
        Self { arch, bytes: &artifact.code, relocated, code, data: BTreeSet::new() }
    }

    /// The pieces of a range that starts with an instruction.
    pub fn pieces(&mut self, Range { mut start, end }: Range<usize>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while start < end {
            for instruction in decode(self.arch, &self.bytes[start..end], start as u64) {
                self.note_reference(&instruction);
                start += instruction.length;
                let data = self.data_after(instruction.flow, start..end);
                pieces.push(Piece::Instruction(instruction));
                if let Some(data) = data {
                    start = data.end;
                    pieces.push(Piece::Data(data));
                    break;
                }
            }
        }
        pieces
    }

    fn note_reference(&mut self, instruction: &Instruction) {
        let start = instruction.address as usize;
        let is_placeholder = self.relocated.range(start..start + instruction.length).next().is_some();
        match instruction.refers_to.filter(|_| !is_placeholder) {
            Some(Reference::Code(target)) => _ = self.code.insert(target as usize),
            Some(Reference::Data(target)) => _ = self.data.insert(target as usize),
            None => {}
        }
    }

    fn data_after(&mut self, flow: Flow, rest: Range<usize>) -> Option<Range<usize>> {
        if flow == Flow::Computed && self.data.contains(&rest.start) {
            self.note_table(rest.clone());
        }
        let gap = rest.start..self.code.range(rest.clone()).next().map_or(rest.end, |&code| code);
        (flow != Flow::Onward && self.data.range(gap.clone()).next().is_some()).then_some(gap)
    }

    /// A table's entries are distances from its start, and it ends where the first of their targets begins.
    fn note_table(&mut self, room: Range<usize>) {
        for (index, entry) in self.bytes[room.clone()].as_chunks().0.iter().enumerate() {
            if self.code.contains(&(room.start + 4 * index)) {
                break;
            }
            self.code.extend(room.start.checked_add_signed(i32::from_le_bytes(*entry) as isize));
        }
    }
}
