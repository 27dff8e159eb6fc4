//! Finding the holes of a snippet by assembling it with different operands.
//!
//! The snippet is assembled with 64 random samples. A bit of the code that follows a bit of an argument through all
//! of them, or its complement, belongs to that argument's hole. Any other bit that changes must be a function of one
//! small number, and gets a table.

use std::collections::BTreeMap;

use crate::encoding::{Arch, Code, Field, OpInfo, Patch, Short, Snippet, Source};
use crate::pools::PoolBuilder;
use crate::probe::{Assemble, Assembly};
use crate::sample::{Hole, Random, Sample};

/// How many new random samples an encoder is checked with, besides the extremes and each entry of a table.
const CHECKS: usize = 12;

/// A snippet whose encoder is to be derived.
pub struct Subject<'a> {
    assemble: Assemble,
    op: Option<&'a OpInfo>,
    /// The snippet with some valid operands.
    pub model: Assembly,
    holes: Vec<Hole>,
    /// The offset of a REX prefix that may be left out when it says nothing.
    optional_rex: Option<usize>,
}

/// A bit of the code that follows a bit of an argument.
struct Link {
    code_bit: usize,
    source: Source,
    source_bit: usize,
}

impl Link {
    fn rotation(&self, word_bits: usize) -> u8 {
        ((self.code_bit % word_bits + 64 - self.source_bit) % 64) as u8
    }
}

/// What the samples show.
struct Findings {
    /// The code with zero in every linear hole.
    base: Vec<u8>,
    links: Vec<Link>,
    /// The bits of the code that change but follow no bit of an argument.
    unexplained: Vec<usize>,
}

impl<'a> Subject<'a> {
    pub fn new(assemble: Assemble, op: Option<&'a OpInfo>, text: &str) -> Result<Self, String> {
        let model = assemble.run(op, None)?;
        let holes = Hole::all(&model.operands, assemble.arch());
        // A byte register needs the prefix, and anything that counts bytes needs a fixed length.
        let words = || text.split(|letter: char| !letter.is_alphanumeric());
        let may_shrink = assemble.arch() == Arch::X86_64
            && !words().any(|word| ["Rb", "rip", "spl", "bpl", "sil", "dil"].contains(&word))
            && !model.has_local_labels
            && model.marks.iter().all(|&(_, offset)| offset == 0);
        let first_opcode = model.bytes.iter().position(|byte| ![0x66, 0xf0, 0xf2, 0xf3].contains(byte));
        let optional_rex = first_opcode.filter(|&at| may_shrink && at < 4 && model.bytes[at] == 0x40);
        Ok(Self { assemble, op, model, holes, optional_rex })
    }

    /// Derives the encoder, and checks it against dynasm.
    pub fn encoder(&self, pools: &mut PoolBuilder) -> Result<Snippet, String> {
        let mut random = Random::default();
        let samples: Vec<Sample> = (0..64).map(|_| random.sample(&self.holes)).collect();
        let mut findings = self.compare(&samples)?;
        let mut patches = linear_patches(&findings.links);
        let short = if findings.unexplained.is_empty() {
            self.short(&findings, pools)
        } else {
            patches.extend(self.tabulate(&mut findings, samples[0], pools)?);
            None
        };
        let snippet =
            Snippet { bytes: pools.bytes.intern(&findings.base), patches: pools.patches.intern(&patches), short };
        self.check(&snippet, pools, &mut random)?;
        Ok(snippet)
    }

    fn bytes(&self, sample: &Sample) -> Result<Vec<u8>, String> {
        let bytes = self.assemble.run(self.op, Some(sample))?.bytes;
        if bytes.len() == self.model.bytes.len() { Ok(bytes) } else { Err("its length depends on its operands".into()) }
    }

    fn compare(&self, samples: &[Sample]) -> Result<Findings, String> {
        // A column has one bit for each sample, set where that sample differs from the first.
        let mut base = self.bytes(&samples[0])?;
        let mut code_columns = vec![0; base.len() * 8];
        let mut hole_columns = vec![0; self.holes.len() * 64];
        for (row, sample) in samples.iter().enumerate().skip(1) {
            for (index, (byte, first)) in self.bytes(sample)?.into_iter().zip(&base).enumerate() {
                add_row(&mut code_columns[index * 8..], row, (byte ^ first).into());
            }
            for (index, hole) in self.holes.iter().enumerate() {
                let difference = sample.get(hole.source) ^ samples[0].get(hole.source);
                add_row(&mut hole_columns[index * 64..], row, difference as u64 & hole.significant_bits());
            }
        }

        let (mut links, mut unexplained) = (Vec::new(), Vec::new());
        for (code_bit, column) in code_columns.iter().enumerate().filter(|(_, column)| **column != 0) {
            let Some(found) = hole_columns.iter().position(|other| other == column) else {
                unexplained.push(code_bit);
                continue;
            };
            let link = Link { code_bit, source: self.holes[found / 64].source, source_bit: found % 64 };
            base[code_bit / 8] ^= ((samples[0].get(link.source) >> link.source_bit & 1) as u8) << (code_bit % 8);
            links.push(link);
        }
        Ok(Findings { base, links, unexplained })
    }

    /// Explains the remaining bits by tables over a small number, and clears them in the base.
    fn tabulate(&self, findings: &mut Findings, first: Sample, pools: &mut PoolBuilder) -> Result<Vec<Patch>, String> {
        let mut patches = Vec::new();
        let mut remaining = findings.unexplained.clone();
        let first_bytes = self.bytes(&first)?;
        for hole in &self.holes {
            let Some(values) = hole.tabulated() else { continue };
            let mut rows = Vec::new();
            for value in values {
                let mut sample = first;
                sample.set(hole, value);
                rows.push((value as usize, self.bytes(&sample)?));
            }
            let mut tables = BTreeMap::new();
            let follows =
                |bit: &mut usize| rows.iter().any(|(_, bytes)| bit_of(bytes, *bit) != bit_of(&first_bytes, *bit));
            for bit in remaining.extract_if(.., follows) {
                let table = tables.entry(bit / 32).or_insert_with(|| vec![0; hole.domain.max as usize + 1]);
                rows.iter().for_each(|(value, bytes)| table[*value] |= bit_of(bytes, bit) << (bit % 32));
                findings.base[bit / 8] &= !(1 << (bit % 8));
            }
            for (word, table) in tables {
                patches.push(Patch::Lookup {
                    at: word as u16 * 4,
                    source: hole.source,
                    table: pools.lookups.intern(&table),
                });
            }
        }
        match remaining.first() {
            None => Ok(patches),
            Some(bit) => Err(format!("byte {} is not linear in an operand, and has no small table", bit / 8)),
        }
    }

    /// The snippet in the shape of [`Short`], if it fits.
    fn short(&self, findings: &Findings, pools: &mut PoolBuilder) -> Option<Short> {
        let mut padded = [0; 16];
        padded.get_mut(..findings.base.len())?.copy_from_slice(&findings.base);
        let mut tables = [[0; 32]; 4];
        let mut numbers = [Field::default(); 2];
        for link in &findings.links {
            match link.source {
                Source::Register(slot) => {
                    let bit = 1_u64.checked_shl(link.code_bit as u32)?;
                    for (register, mask) in tables.get_mut(usize::from(slot))?.iter_mut().enumerate() {
                        *mask |= bit * (register as u64 >> link.source_bit & 1);
                    }
                }
                Source::Value(slot) => {
                    let Field(rotation, masks) = numbers.get_mut(usize::from(slot))?;
                    if *masks != [0, 0] && *rotation != link.rotation(64) {
                        return None;
                    }
                    *rotation = link.rotation(64);
                    masks[link.code_bit / 64] |= 1 << (link.code_bit % 64);
                }
            }
        }
        let mut registers = [0; 4];
        for (index, table) in registers.iter_mut().zip(tables) {
            *index = pools.mask_table(table)?;
        }
        let words = u128::from_le_bytes(padded);
        Some(Short {
            words: [words as u64, (words >> 64) as u64],
            numbers,
            rex: self.optional_rex.map_or(0, |at| 0x0f << (8 * at)),
            registers,
            len: findings.base.len() as u8,
        })
    }

    /// Compares both shapes of the encoder with dynasm, on samples that it was not derived from.
    pub fn check(&self, snippet: &Snippet, pools: &PoolBuilder, random: &mut Random) -> Result<(), String> {
        let mut samples: Vec<Sample> = (0..CHECKS).map(|_| random.sample(&self.holes)).collect();
        for end in 0..2 {
            let mut sample = Sample::default();
            self.holes.iter().for_each(|hole| sample.set(hole, hole.extremes()[end]));
            samples.push(sample);
        }
        for hole in &self.holes {
            for value in hole.tabulated().into_iter().flatten() {
                let mut sample = random.sample(&self.holes);
                sample.set(hole, value);
                samples.push(sample);
            }
        }

        let mut code = Code::new();
        let mut agrees = |snippet: Snippet, sample: &Sample, expected: &[u8]| {
            code.truncate(0);
            snippet.emit_from(&pools.view(), &mut code, &sample.registers, &sample.numbers);
            if code.bytes() == expected {
                return Ok(());
            }
            Err(format!("the encoder gives {:02x?} and dynasm {expected:02x?} for {sample:?}", code.bytes()))
        };
        for sample in &samples {
            let mut expected = self.bytes(sample)?;
            agrees(Snippet { short: None, ..*snippet }, sample, &expected)?;
            if snippet.short.is_some() {
                if let Some(at) = self.optional_rex.filter(|&at| expected[at] == 0x40) {
                    expected.remove(at);
                }
                agrees(*snippet, sample, &expected)?;
            }
        }
        Ok(())
    }
}

fn bit_of(bytes: &[u8], bit: usize) -> u32 {
    u32::from(bytes[bit / 8] >> (bit % 8) & 1)
}

/// Sets bit `row` of each column that `bits` selects.
fn add_row(columns: &mut [u64], row: usize, mut bits: u64) {
    while bits != 0 {
        columns[bits.trailing_zeros() as usize] |= 1 << row;
        bits &= bits - 1;
    }
}

/// Joins the links of one argument that have the same word and rotation.
fn linear_patches(links: &[Link]) -> Vec<Patch> {
    let mut runs: Vec<((u16, Source, u8), u32)> = Vec::new();
    for link in links {
        let (key, bit) = (((link.code_bit / 32 * 4) as u16, link.source, link.rotation(32)), 1 << (link.code_bit % 32));
        match runs.iter_mut().find(|run| run.0 == key) {
            Some(run) => run.1 |= bit,
            None => runs.push((key, bit)),
        }
    }
    runs.into_iter().map(|((at, source, rotate), mask)| Patch::Bits { at, source, rotate, mask }).collect()
}
