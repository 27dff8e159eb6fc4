//! The shared arrays that generated data points into, with each run of entries stored once.

use std::collections::HashMap;
use std::hash::Hash;

use crate::encoding::{FaultSite, MaskTables, Operand, Patch, Pools, Span};

/// An array that grows by runs.
pub struct Pool<T> {
    pub entries: Vec<T>,
    runs: HashMap<Vec<T>, Span>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), runs: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Pool<T> {
    pub fn intern(&mut self, run: &[T]) -> Span {
        *self.runs.entry(run.to_vec()).or_insert_with(|| {
            let span = Span(self.entries.len() as u32, run.len().try_into().expect("a run has under 65,536 entries"));
            self.entries.extend_from_slice(run);
            span
        })
    }
}

pub struct PoolBuilder {
    pub bytes: Pool<u8>,
    pub patches: Pool<Patch>,
    pub lookups: Pool<u32>,
    pub operands: Pool<Operand>,
    pub faults: Pool<FaultSite>,
    pub text: Pool<u8>,
    pub masks: Box<MaskTables>,
    /// How many of `masks` are taken. The first is all zeros, for a register that a snippet does not have.
    pub mask_count: usize,
}

impl Default for PoolBuilder {
    fn default() -> Self {
        Self {
            bytes: Pool::default(),
            patches: Pool::default(),
            lookups: Pool::default(),
            operands: Pool::default(),
            faults: Pool::default(),
            text: Pool::default(),
            masks: Box::new([[0; 32]; 256]),
            mask_count: 1,
        }
    }
}

impl PoolBuilder {
    /// The index of `table`, unless all indices are taken.
    pub fn mask_table(&mut self, table: [u64; 32]) -> Option<u8> {
        let index = self.masks[..self.mask_count].iter().position(|known| *known == table).unwrap_or(self.mask_count);
        *self.masks.get_mut(index)? = table;
        self.mask_count = self.mask_count.max(index + 1);
        Some(index as u8)
    }

    pub fn view(&self) -> Pools<'_> {
        Pools {
            bytes: &self.bytes.entries,
            patches: &self.patches.entries,
            lookups: &self.lookups.entries,
            masks: &self.masks,
        }
    }
}
