//! A buffer of code whose jumps get their lengths at the end.

use cranelift_entity::PrimaryMap;
use mimeo_module::indices;

use super::super::encoding::Flags;

indices! {
    /// A place in the code, which may be named before it is known.
    Label;
}

/// Each lets more jumps become short, but few do after the second.
const SHORTENING_ROUNDS: usize = 3;

/// The instructions that do nothing, by their length.
const NOPS: [&[u8]; 9] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// A place in the code, as the bytes and the gaps before it.
#[derive(Clone, Copy, Default)]
pub struct Spot {
    bytes: u32,
    gaps: u32,
}

impl Spot {
    /// Another place, with no gap between the two.
    pub fn plus(self, bytes: i32) -> Self {
        Self { bytes: self.bytes.strict_add_signed(bytes), ..self }
    }
}

/// Code whose length is not known yet.
struct Gap {
    /// The bytes before it.
    at: u32,
    /// Until the end, the most that it may take.
    len: u32,
    filling: Filling,
}

enum Filling {
    Jump(Option<Flags>, Label),
    /// Up to a multiple of this.
    Padding(u32),
}

/// Four bytes that hold the distance from one place to another.
struct Distance {
    field: Spot,
    from: Spot,
    to: Label,
    addend: u32,
}

#[derive(Default)]
pub struct Assembler {
    /// All but the gaps.
    pub bytes: Vec<u8>,
    gaps: Vec<Gap>,
    labels: PrimaryMap<Label, Option<Spot>>,
    distances: Vec<Distance>,
}

/// For each gap, the length of all before it.
pub struct Offsets(Vec<u32>);

impl Offsets {
    fn new(gaps: &[Gap]) -> Self {
        let ends = gaps.iter().scan(0, |total, gap| {
            *total += gap.len;
            Some(*total)
        });
        Self(std::iter::once(0).chain(ends).collect())
    }

    pub fn of(&self, spot: Spot) -> u32 {
        spot.bytes + self.0[spot.gaps as usize]
    }
}

impl Assembler {
    pub fn here(&self) -> Spot {
        Spot { bytes: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = Some(self.here());
    }

    pub fn spot(&self, label: Label) -> Spot {
        self.labels[label].expect("the label is bound")
    }

    pub fn jump(&mut self, condition: Option<Flags>, target: Label) {
        let len = 5 + u32::from(condition.is_some());
        self.gaps.push(Gap { at: self.bytes.len() as u32, len, filling: Filling::Jump(condition, target) });
    }

    pub fn align(&mut self, alignment: u32) {
        self.gaps.push(Gap { at: self.bytes.len() as u32, len: alignment - 1, filling: Filling::Padding(alignment) });
    }

    /// Makes the four bytes at `field` the distance from `from` to `addend` bytes past a label.
    pub fn refer(&mut self, field: Spot, from: Spot, to: Label, addend: u32) {
        self.distances.push(Distance { field, from, to, addend });
    }

    /// A gap only ever shrinks, so a jump that has been found near stays so.
    fn shorten_jumps(&mut self) {
        for _ in 0..SHORTENING_ROUNDS {
            let offsets = Offsets::new(&self.gaps);
            for (gaps, gap) in (0..).zip(&mut self.gaps) {
                let Filling::Jump(_, target) = gap.filling else { continue };
                let start = i64::from(offsets.of(Spot { bytes: gap.at, gaps }));
                let target = i64::from(offsets.of(self.labels[target].expect("the label is bound")));
                let end = start + i64::from(if target > start { gap.len } else { 2 });
                if i8::try_from(target - end).is_ok() {
                    gap.len = 2;
                }
            }
        }
    }

    pub fn finish(&mut self) -> (Vec<u8>, Offsets) {
        self.shorten_jumps();
        let mut total = 0;
        for gap in &mut self.gaps {
            if let Filling::Padding(alignment) = gap.filling {
                gap.len = (gap.at + total).wrapping_neg() % alignment;
            }
            total += gap.len;
        }
        let (offsets, mut code, mut copied) =
            (Offsets::new(&self.gaps), Vec::with_capacity(self.bytes.len() + total as usize), 0);
        for gap in &self.gaps {
            code.extend_from_slice(&self.bytes[std::mem::replace(&mut copied, gap.at as usize)..gap.at as usize]);
            let end = code.len() + gap.len as usize;
            let Filling::Jump(condition, target) = gap.filling else {
                while code.len() < end {
                    code.extend_from_slice(NOPS[(end - code.len()).min(NOPS.len() - 1)]);
                }
                continue;
            };
            match (condition, gap.len) {
                (None, 2) => code.push(0xeb),
                (Some(flags), 2) => code.push(0x70 + flags.0),
                (None, _) => code.push(0xe9),
                (Some(flags), _) => code.extend([0x0f, 0x80 + flags.0]),
            }
            let distance = offsets.of(self.spot(target)).wrapping_sub(end as u32).cast_signed();
            assert!(gap.len > 2 || i8::try_from(distance).is_ok());
            code.extend_from_slice(&distance.to_le_bytes()[..end - code.len()]);
        }
        code.extend_from_slice(&self.bytes[copied..]);
        for &Distance { field, from, to, addend } in &self.distances {
            let distance = (offsets.of(self.spot(to)) + addend).wrapping_sub(offsets.of(from));
            code[offsets.of(field) as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        (code, offsets)
    }
}
