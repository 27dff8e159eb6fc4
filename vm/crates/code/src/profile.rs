//! What has been seen of a module as it ran. The optimizer takes it for hints, never for facts.

use std::mem::offset_of;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_module::{DefinedFuncIndex, ModuleOffset};

/// How much a function has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warmth {
    /// Nothing is being observed.
    Unknown,
    NeverRan,
    Ran,
    Hot,
}

pub trait Profile {
    fn warmth(&self, func: DefinedFuncIndex) -> Warmth;

    /// Whether the function is likely to have optimized code, which is worth a [direct call](crate::Symbol::Code).
    fn is_optimized(&self, func: DefinedFuncIndex) -> bool;

    /// Each target of the indirect call at an offset of `func` with its count, the most frequent first.
    fn call_targets(&self, func: DefinedFuncIndex, at: ModuleOffset) -> Vec<(DefinedFuncIndex, u32)>;

    fn counts(&self, func: DefinedFuncIndex) -> Counts;
}

/// How often the code after certain places of a function has run, in order of offset. Empty if nothing was counted.
///
/// The places are the body's start; each `loop`, `if`, `else` and conditional branch; and each `end` that something
/// branches to. The `n`th different target of a `br_table` is counted at the offset of the table plus `n`.
#[derive(Default)]
pub struct Counts(pub Vec<(ModuleOffset, u32)>);

impl Counts {
    pub fn after(&self, place: ModuleOffset) -> Option<u32> {
        self.0.binary_search_by_key(&place, |&(at, _)| at).ok().map(|index| self.0[index].1)
    }

    /// How often the instruction at `offset` has been reached.
    pub fn before(&self, offset: ModuleOffset) -> Option<u32> {
        self.0[..self.0.partition_point(|&(at, _)| at < offset)].last().map(|&(_, count)| count)
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|&(_, count)| u64::from(count)).sum()
    }
}

/// The profile of a module that has not run.
pub struct NoProfile;

impl Profile for NoProfile {
    fn warmth(&self, _: DefinedFuncIndex) -> Warmth {
        Warmth::Unknown
    }

    fn is_optimized(&self, _: DefinedFuncIndex) -> bool {
        false
    }

    fn call_targets(&self, _: DefinedFuncIndex, _: ModuleOffset) -> Vec<(DefinedFuncIndex, u32)> {
        Vec::new()
    }

    fn counts(&self, _: DefinedFuncIndex) -> Counts {
        Counts::default()
    }
}

/// The targets of one indirect call, in a small hash table that baseline code updates without a branch or a lock.
///
/// For a call to the instance's own defined function `i`, with `bucket = i % BUCKETS`, the code sets
/// `targets[bucket] = i` and increments `counts[bucket]`. Targets that collide are taken for the last of them.
#[repr(C)]
pub struct CallProfile {
    targets: [AtomicU32; Self::BUCKETS as usize],
    counts: [AtomicU32; Self::BUCKETS as usize],
}

impl CallProfile {
    pub const BUCKETS: u32 = 8;
    pub const TARGETS_OFFSET: i32 = offset_of!(Self, targets) as i32;
    pub const COUNTS_OFFSET: i32 = offset_of!(Self, counts) as i32;

    /// Each target seen with its count, the most frequent first.
    pub fn targets(&self) -> Vec<(DefinedFuncIndex, u32)> {
        let buckets = self.targets.iter().zip(&self.counts);
        let mut seen: Vec<_> =
            buckets.map(|(func, count)| (DefinedFuncIndex(func.load(Relaxed)), count.load(Relaxed))).collect();
        seen.retain(|&(_, count)| count > 0);
        seen.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        seen
    }
}
