//! The code of one function, with its references to places that are not known yet.

use std::collections::HashMap;

use mimeo_code::tables::CodeOffset;
use mimeo_code::{Mark, Relocation, RelocationKind, Symbol};
use mimeo_templates::Code;

use super::Backend;

/// A place in the function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

/// A field that is to hold the distance to a label.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The offset of the snippet that has the field.
    pub at: u32,
    /// Whatever else the backend needs to fill it in, such as a kind of instruction or the start of a table.
    pub detail: u32,
}

/// How far branches have to go. When a distance does not fit, the function is compiled again with the next reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Near,
    Far,
    Anywhere,
}

const UNBOUND: u32 = u32::MAX;

/// What a backend writes to.
#[derive(Default)]
pub struct Assembler {
    pub code: Code,
    pub reach: Reach,
    pub relocations: Vec<Relocation>,
    /// Present for a listing.
    pub marks: Option<Vec<(CodeOffset, Mark)>>,
    labels: Vec<u32>,
    links: Vec<(Link, Label)>,
    literals: Vec<(u128, Label)>,
    literal_labels: HashMap<u128, Label>,
}

impl Assembler {
    pub fn reset(&mut self, reach: Reach, listing: bool) {
        self.marks = listing.then(Vec::new);
        self.code.truncate(0);
        self.reach = reach;
        self.relocations.clear();
        self.labels.clear();
        self.links.clear();
        // Entry by entry, as clearing takes as long as the map is large.
        for (bits, _) in self.literals.drain(..) {
            self.literal_labels.remove(&bits);
        }
    }

    /// The offset of the next instruction.
    #[inline(always)]
    pub fn offset(&self) -> u32 {
        self.code.offset()
    }

    /// Tells a listing what the code from here on is.
    #[inline]
    pub fn mark(&mut self, mark: Mark) {
        if let Some(marks) = &mut self.marks {
            marks.push((CodeOffset(self.code.offset()), mark));
        }
    }

    #[inline(always)]
    pub fn label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    #[inline(always)]
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.code.offset();
    }

    /// Where `label` is, if it has been bound.
    #[inline(always)]
    pub fn position(&self, label: Label) -> Option<u32> {
        Some(self.labels[label.0 as usize]).filter(|&offset| offset != UNBOUND)
    }

    /// Has [`Backend::resolve`] called with `link` once the code is complete.
    #[inline(always)]
    pub fn link(&mut self, link: Link, target: Label) {
        self.links.push((link, target));
    }

    /// The label of these 16 bytes, which will follow the code.
    pub fn literal(&mut self, bits: u128) -> Label {
        if let Some(&label) = self.literal_labels.get(&bits) {
            return label;
        }
        let label = self.label();
        self.literals.push((bits, label));
        self.literal_labels.insert(bits, label);
        label
    }

    /// Has the field at `at` made to refer to `symbol` when the code is installed.
    #[inline(always)]
    pub fn relocate(&mut self, at: u32, kind: RelocationKind, symbol: Symbol) {
        self.relocations.push(Relocation { at: CodeOffset(at), kind, symbol });
    }

    /// Appends the literals and fills in every link. Returns whether every distance fits.
    pub fn finish<B: Backend>(&mut self) -> bool {
        if !self.literals.is_empty() {
            self.mark(Mark::Data);
        }
        for &(bits, label) in &self.literals {
            self.labels[label.0 as usize] = self.code.offset();
            self.code.extend(&bits.to_le_bytes());
        }
        self.links.iter().all(|&(link, label)| {
            let target = self.labels[label.0 as usize];
            assert!(target != UNBOUND, "a label is used but never bound");
            B::resolve(&mut self.code, link, target)
        })
    }
}
