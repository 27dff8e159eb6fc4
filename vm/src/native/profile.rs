//! The targets that one indirect call has been seen to reach.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::module::DefinedFuncIndex;

/// A small hash table that baseline code updates without a branch. It is a racy hint.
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
