//! Copying a snippet and patching its holes.

use std::hint::select_unpredictable;

use super::{Code, Reg, Trap};

/// A run of entries in one of the generated pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span(pub u32, pub u16);

impl Span {
    /// The indices of the entries.
    #[inline(always)]
    pub const fn range(self) -> std::ops::Range<usize> {
        self.0 as usize..self.0 as usize + self.1 as usize
    }
}

/// For each table, the bits that each register flips. A byte indexes it with no bounds check.
pub type MaskTables = [[u64; 32]; 256];

/// What all snippets share.
#[derive(Clone, Copy, Debug)]
pub struct Pools<'a> {
    /// The machine code.
    pub bytes: &'a [u8],
    /// The places of the holes.
    pub patches: &'a [Patch],
    /// The masks of [`Patch::Lookup`].
    pub lookups: &'a [u32],
    /// The masks of [`Short::registers`].
    pub masks: &'a MaskTables,
}

/// Machine code with holes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snippet {
    /// The code with zero in every hole.
    pub bytes: Span,
    /// Where the holes are.
    pub patches: Span,
    /// The same snippet in a shape that is encoded with no loop or branch, if it has that shape.
    pub short: Option<Short>,
}

/// The argument that fills a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The register at this index.
    Register(u8),
    /// The number at this index.
    Value(u8),
}

/// Bits that an argument flips in the four bytes at offset `at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Patch {
    /// The argument, rotated left and masked.
    Bits { at: u16, source: Source, rotate: u8, mask: u32 },
    /// The entry of `table` that the argument selects, for an encoding that is not linear in its bits.
    Lookup { at: u16, source: Source, table: Span },
}

/// Up to 16 bytes, with registers only in the first eight and each number in one run of bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Short {
    /// The code with zero in every hole.
    pub words: [u64; 2],
    /// The place of each number.
    pub numbers: [Field; 2],
    /// The operand bits of a REX prefix that is left out when they are all zero; 0 if there is no such prefix.
    pub rex: u32,
    /// The mask table of each register.
    pub registers: [u8; 4],
    /// The length with the prefix.
    pub len: u8,
}

/// The place of a number in a [`Short`]: the rotation, then the mask for each word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field(pub u8, pub [u64; 2]);

/// An instruction of a snippet whose fault is a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FaultSite {
    /// The offset of the instruction in the snippet.
    pub at: u16,
    /// What its fault means.
    pub trap: Trap,
}

impl Snippet {
    /// Appends the snippet to `code`. Each of `numbers` comes from [`Number::fit`](super::Number::fit).
    #[inline(always)]
    pub fn emit_from(&self, pools: &Pools, code: &mut Code, registers: &[Reg], numbers: &[i64]) {
        match &self.short {
            Some(short) => short.emit_from(pools.masks, code, registers, numbers),
            None => emit_long(self.bytes, self.patches, pools, code, registers, numbers),
        }
    }

    /// Fills in number `index` of the copy at `offset`, which was emitted with zero there.
    #[inline(always)]
    pub fn fill_from(&self, pools: &Pools, code: &mut Code, offset: u32, index: u8, value: i64) {
        let Some(short) = &self.short else {
            let patches = pools.patches[self.patches.range()].iter();
            for patch in patches.filter(|patch| patch.source() == Source::Value(index)) {
                patch.apply(pools, code, offset, value);
            }
            return;
        };
        assert!(short.rex == 0, "a snippet that is filled in late has a fixed length");
        let bits = short.numbers[usize::from(index)].place(value);
        code.flip(offset, bits[0]);
        if short.len > 8 {
            code.flip(offset + 8, bits[1]);
        }
    }
}

#[inline(never)]
fn emit_long(bytes: Span, patches: Span, pools: &Pools, code: &mut Code, registers: &[Reg], numbers: &[i64]) {
    let offset = code.offset();
    code.extend(&pools.bytes[bytes.range()]);
    for patch in &pools.patches[patches.range()] {
        let value = match patch.source() {
            Source::Register(index) => i64::from(registers[usize::from(index)].number()),
            Source::Value(index) => numbers[usize::from(index)],
        };
        patch.apply(pools, code, offset, value);
    }
}

impl Patch {
    /// The argument that the patch places.
    #[inline]
    pub const fn source(self) -> Source {
        let (Self::Bits { source, .. } | Self::Lookup { source, .. }) = self;
        source
    }

    #[inline]
    fn apply(self, pools: &Pools, code: &mut Code, offset: u32, value: i64) {
        let (at, bits) = match self {
            Self::Bits { at, rotate, mask, .. } => (at, value.rotate_left(rotate.into()) as u32 & mask),
            Self::Lookup { at, table, .. } => (at, pools.lookups[table.range()][value as usize]),
        };
        code.flip(offset + u32::from(at), bits.into());
    }
}

impl Field {
    #[inline(always)]
    fn place(&self, value: i64) -> [u64; 2] {
        let rotated = (value as u64).rotate_left(self.0.into());
        [rotated & self.1[0], rotated & self.1[1]]
    }
}

impl Short {
    /// Appends the snippet to `code`. Trailing arguments that it has no holes for may be left out.
    #[inline(always)]
    pub fn emit_from(&self, masks: &MaskTables, code: &mut Code, registers: &[Reg], numbers: &[i64]) {
        let [mut low, mut high] = self.words;
        for (&table, register) in self.registers.iter().zip(registers) {
            low ^= masks[usize::from(table)][usize::from(register.number())];
        }
        for (field, &number) in self.numbers.iter().zip(numbers) {
            let bits = field.place(number);
            low ^= bits[0];
            high ^= bits[1];
        }
        let drop_rex = (self.rex != 0) & (low as u32 & self.rex == 0);
        let before_rex = u64::from((self.rex & self.rex.wrapping_neg()).wrapping_sub(1));
        low = select_unpredictable(drop_rex, low & before_rex | low >> 8 & !before_rex, low);
        code.push_words([low, high], drop_rex, self.len - u8::from(drop_rex));
    }
}
