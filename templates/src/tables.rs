//! The generated tables, and the methods that follow a span into them.

use names::*;

/// Every name that generated expressions use.
#[allow(unused_imports, reason = "which of them appear depends on the blocks")]
pub mod names {
    pub use crate::encoding::AccessKind::*;
    pub use crate::encoding::Class::*;
    pub use crate::encoding::Coding::*;
    pub use crate::encoding::Condition::*;
    pub use crate::encoding::Immediate::*;
    pub use crate::encoding::MaskPart::*;
    pub use crate::encoding::Patch::*;
    pub use crate::encoding::Role::*;
    pub use crate::encoding::Shape::*;
    pub use crate::encoding::Source::*;
    pub use crate::encoding::Trap::*;
    pub use crate::encoding::*;
}

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

const POOLS: Pools = Pools { bytes: &BYTES, patches: &PATCHES, lookups: &LOOKUPS, masks: &MASKS };

impl Snippet {
    /// Appends the snippet to `code`. Each of `numbers` comes from [`Number::fit`].
    #[inline(always)]
    pub fn emit(&self, code: &mut Code, registers: &[Reg], numbers: &[i64]) {
        crate::coverage::note(self);
        self.emit_from(&POOLS, code, registers, numbers);
    }

    /// Fills in number `index` of the copy at `offset`, which was emitted with zero there.
    #[inline(always)]
    pub fn fill(&self, code: &mut Code, offset: u32, index: u8, value: i64) {
        self.fill_from(&POOLS, code, offset, index, value);
    }

    /// The length in bytes, with any optional prefix.
    #[inline(always)]
    pub const fn size(&self) -> u32 {
        self.bytes.1 as u32
    }

    /// The code with zero in every hole.
    pub fn bytes(&self) -> &'static [u8] {
        &BYTES[self.bytes.range()]
    }

    /// Where the holes are.
    pub fn patches(&self) -> &'static [Patch] {
        &PATCHES[self.patches.range()]
    }

    /// For each byte of the snippet, the bits that `source` can change.
    pub fn hole(&self, source: Source) -> Vec<u8> {
        let mut bits = vec![0; self.bytes().len()];
        for patch in self.patches().iter().filter(|patch| patch.source() == source) {
            let (at, mask) = match *patch {
                Bits { at, mask, .. } => (at, mask),
                Lookup { at, table, .. } => {
                    let table = &LOOKUPS[table.range()];
                    (at, table.iter().fold(0, |mask, entry| mask | entry))
                }
            };
            bits[at.into()..].iter_mut().zip(mask.to_le_bytes()).for_each(|(bits, mask)| *bits |= mask);
        }
        bits
    }
}

impl Short {
    /// Appends the snippet to `code`. Trailing arguments that it has no holes for may be left out.
    #[inline(always)]
    pub fn emit(&self, code: &mut Code, registers: &[Reg], numbers: &[i64]) {
        self.emit_from(&MASKS, code, registers, numbers);
    }
}

impl Form {
    /// Its operands, in the order in which they are written.
    #[inline]
    pub fn operands(&self) -> &'static [Operand] {
        &OPERANDS[self.operands.range()]
    }

    /// The instructions whose faults are traps.
    #[inline]
    pub fn faults(&self) -> &'static [FaultSite] {
        &FAULTS[self.faults.range()]
    }

    /// Its instructions as they are written.
    pub fn text(&self) -> &'static str {
        &TEXT[self.text.range()]
    }
}

impl Operand {
    /// Its name in the form's text.
    pub fn name(&self) -> &'static str {
        &TEXT[self.name.range()]
    }

    /// The arguments that it stands for: for an address the base, the displacement and any index.
    pub fn sources(&self) -> Vec<Source> {
        match self.role {
            Literal(_) | LaneIndex(_) | FrameSlot(_) => vec![Value(self.slot)],
            Address(mode) => {
                let index = mode.indexed.then_some(Register(slot::INDEX));
                [Register(self.slot), Value(slot::DISPLACEMENT)].into_iter().chain(index).collect()
            }
            _ => vec![Register(self.slot)],
        }
    }
}
