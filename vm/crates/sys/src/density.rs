//! Decides which parts of a range get huge pages, by how densely they are used.
//!
//! The range is divided into blocks, each the size of a huge page. A block is dense once half its pages hold something
//! other than zeros. Huge pages then come in two ways:
//!
//! - A dense block is collapsed into one.
//! - The blocks of a prefix get one at their first touch, which spares the faults too. The prefix ends at most
//!   [`LOOKAHEAD`] blocks after the last dense one, and holds at most one block that is not dense for every two that
//!   are, beyond its share of [`ALLOWANCE`].
//!
//! So what is resident stays within three times what has been touched, plus the allowance.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::huge_pages::SMALL_PAGE;
use crate::system::{Advice, System};
use crate::{Claim, HUGE_PAGE, Host, Need};

/// How many blocks of the whole process may get a huge page with no evidence. A short run ends before it has any.
const ALLOWANCE: usize = 8;
/// A guest that does nothing but fill memory gets through about this many blocks between two reviews.
const LOOKAHEAD: usize = 16;
/// Blocks past the first 64 GiB keep small pages, which bounds the cost of a review.
const MOST_BLOCKS: usize = 32 << 10;
/// How many blocks one call of [`Density::review`] looks at.
pub(super) const BATCH: usize = 32;
const PAGES: usize = HUGE_PAGE / SMALL_PAGE;
/// The contents of one page in this many are looked at.
const SAMPLE_STRIDE: usize = 16;

static ALLOWANCE_LEFT: AtomicUsize = AtomicUsize::new(ALLOWANCE);

pub(super) struct Density {
    /// The first block.
    start: *mut u8,
    /// How many blocks the range has room for.
    room: usize,
    /// How many are wholly accessible.
    accessible: usize,
    dense: BTreeSet<usize>,
    /// The dense blocks that may still be on small pages.
    to_collapse: Vec<usize>,
    prefix: usize,
    dense_in_prefix: usize,
    allowance: usize,
    /// Chooses the pages that are looked at, so that a guest cannot write just those.
    seed: u64,
    /// For the mappings into which the prefix splits the range, once there is one.
    claim: Option<Claim>,
}

// SAFETY: `start` is only an address to give advice on and to sample, which any thread may do.
unsafe impl Send for Density {}

impl Density {
    /// # Safety
    /// The caller must own `room` blocks at `start` until [`Density::end`].
    pub unsafe fn new(start: *mut u8, room: usize) -> Self {
        Self {
            start,
            room: room.min(MOST_BLOCKS),
            accessible: 0,
            dense: BTreeSet::new(),
            to_collapse: Vec::new(),
            prefix: 0,
            dense_in_prefix: 0,
            allowance: 0,
            seed: RandomState::new().hash_one(()),
            claim: None,
        }
    }

    /// Stops all use of the range.
    pub fn end(&mut self) {
        (self.room, self.accessible, self.claim) = (0, 0, None);
        ALLOWANCE_LEFT.fetch_add(std::mem::take(&mut self.allowance), Relaxed);
    }

    pub fn accessible(&self) -> usize {
        self.accessible
    }

    /// # Safety
    /// That many blocks must stay readable until this is called again, or until [`Density::end`].
    pub unsafe fn set_accessible(&mut self, blocks: usize) {
        self.accessible = blocks.min(self.room);
    }

    /// How many blocks get a huge page at their first touch.
    pub fn prefix(&self) -> usize {
        self.prefix
    }

    pub fn has_dense_block(&self) -> bool {
        !self.dense.is_empty()
    }

    /// Takes what is left of the allowance, up to `blocks` in all.
    pub fn take_allowance(&mut self, blocks: usize) {
        let wanted = blocks.min(self.room).saturating_sub(self.allowance);
        let take = |left: usize| (left > 0 && wanted > 0).then(|| left.saturating_sub(wanted));
        if let Ok(left) = ALLOWANCE_LEFT.fetch_update(Relaxed, Relaxed, take) {
            self.allowance += left.min(wanted);
            self.extend_prefix();
        }
    }

    /// Looks for dense blocks among the [`BATCH`] from `first` on, and says whether it has found a new one.
    pub fn review(&mut self, first: usize) -> bool {
        let mut unknown = (first..self.accessible.min(first + BATCH)).filter(|block| !self.dense.contains(block));
        let Some(first) = unknown.next() else { return false };
        let blocks = first..unknown.next_back().unwrap_or(first) + 1;
        let mut residence = [[0; PAGES]; BATCH];
        Host::find_resident(self.start.wrapping_add(first * HUGE_PAGE), residence[..blocks.len()].as_flattened_mut());
        let before = self.dense.len();
        for (block, pages) in blocks.zip(&residence) {
            if !self.dense.contains(&block) && self.is_dense(block, pages) {
                self.dense.insert(block);
                self.to_collapse.push(block);
                self.dense_in_prefix += usize::from(block < self.prefix);
            }
        }
        let found = self.dense.len() > before;
        if found {
            self.extend_prefix();
        }
        found
    }

    /// Moves one dense block to a huge page unless it is on one, and says whether any was waiting for that.
    pub fn collapse_one(&mut self) -> bool {
        let Some(block) = self.to_collapse.pop() else { return false };
        let steps: &[Advice] = match block {
            _ if block >= self.accessible => &[],
            _ if block < self.prefix => &[Advice::Collapse],
            // The huge page outlasts the advice, and without the advice the block needs no mapping of its own.
            _ => &[Advice::Prefer, Advice::Collapse, Advice::Refuse],
        };
        steps.iter().for_each(|&advice| self.advise(block..block + 1, advice));
        true
    }

    fn extend_prefix(&mut self) {
        let end = self.dense.last().map_or(0, |last| last + 1 + LOOKAHEAD).max(self.allowance).min(self.room);
        let (mut prefix, mut dense) = (self.prefix, self.dense_in_prefix);
        while prefix < end {
            if self.dense.contains(&prefix) {
                dense += 1;
            } else if prefix - dense >= self.allowance + self.dense.len() / 2 {
                break;
            }
            prefix += 1;
        }
        if prefix > self.prefix {
            self.claim = self.claim.take().or_else(|| Claim::mappings(Need::Preferred, 2).ok());
            if self.claim.is_some() {
                self.advise(self.prefix..prefix, Advice::Prefer);
                (self.prefix, self.dense_in_prefix) = (prefix, dense);
            }
        }
    }

    /// Being resident is not enough: so is all of a huge page, and so is the shared page of zeros that a read maps.
    fn is_dense(&self, block: usize, pages: &[u8; PAGES]) -> bool {
        let is_resident = |page: usize| pages[page] & 1 != 0;
        if (0..PAGES).filter(|&page| is_resident(page)).count() < PAGES / 2 {
            return false;
        }
        let samples = PAGES / SAMPLE_STRIDE;
        let place = |index: usize| self.seed.rotate_right((block + 2 * index) as u32) as usize % SAMPLE_STRIDE;
        let sampled = (0..samples).map(|index| index * SAMPLE_STRIDE + place(index));
        sampled
            .filter(|&page| is_resident(page) && self.holds_data(block * PAGES + page))
            .nth(samples / 2 - 1)
            .is_some()
    }

    fn holds_data(&self, page: usize) -> bool {
        let words = self.start.wrapping_add(page * SMALL_PAGE).cast::<usize>();
        // SAFETY: The page is accessible. A guest may be writing it, so the reads are volatile and of aligned words, and
        // whatever they give only decides the size of pages.
        (0..SMALL_PAGE / size_of::<usize>()).any(|index| unsafe { words.add(index).read_volatile() } != 0)
    }

    fn advise(&self, blocks: Range<usize>, advice: Advice) {
        assert!(blocks.end <= self.room);
        // SAFETY: The blocks are ours.
        unsafe { Host::advise(self.start.wrapping_add(blocks.start * HUGE_PAGE), blocks.len() * HUGE_PAGE, advice) };
    }
}
