//! A range of a reservation that is accessible up to some length, on huge pages where it is dense.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::density::{BATCH, Density};
use super::{ForkSafeMutex, HUGE_PAGE, Reservation, huge_pages, watcher};

/// A shorter range would waste too much of a huge page.
const LARGE: usize = 2 * HUGE_PAGE;
/// Growth reviews this many blocks at the old end, where an allocator has been at work.
const RECENT_BLOCKS: usize = 4;

/// When a range is searched for dense parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HugePages {
    Never,
    AtGrowth,
    /// At growth, and by a thread in between.
    Watched,
}

/// Every method takes the same reservation, which must outlive this.
pub struct Growable {
    /// Positions in the reservation.
    room: Range<usize>,
    len: usize,
    policy: HugePages,
    /// Whether it may get huge pages before any part is shown to be dense.
    is_trusted: bool,
    /// Absent until the range is large.
    blocks: Option<Blocks>,
}

/// The part of the range that huge pages fit.
struct Blocks {
    /// The position of the first.
    start: usize,
    density: Arc<ForkSafeMutex<Density>>,
    is_watched: bool,
}

impl Drop for Blocks {
    fn drop(&mut self) {
        self.density.lock().end();
    }
}

impl Growable {
    /// A range of which nothing is accessible yet.
    pub fn new(room: Range<usize>, policy: HugePages) -> Self {
        Self { room, len: 0, policy, is_trusted: true, blocks: None }
    }

    pub fn size(&self) -> usize {
        self.len
    }

    pub fn policy(&self) -> HugePages {
        self.policy
    }

    pub fn has_dense_part(&self) -> bool {
        self.blocks.as_ref().is_some_and(|blocks| blocks.density.lock().has_dense_block())
    }

    /// Makes at least `len` bytes accessible.
    ///
    /// # Safety
    /// The reservation must outlive `self`, and what is accessible must stay so but for `self`. Nothing may refer to
    /// the rest of the range, or rely on its being inaccessible during this call.
    pub unsafe fn grow(&mut self, reservation: &Reservation, len: usize) -> io::Result<()> {
        assert!(len <= self.room.len());
        let len = len.max(self.len);
        let added = self.room.start + self.len..self.room.start + len;
        let is_new = self.blocks.is_none();
        if is_new && len >= LARGE && self.policy != HugePages::Never && huge_pages::are_available() {
            let start = reservation.align(self.room.start, HUGE_PAGE);
            // SAFETY: The blocks lie in the range, and dropping `Blocks` ends their use.
            let density = unsafe { Density::new(reservation.base().add(start), (self.room.end - start) / HUGE_PAGE) };
            self.blocks = Some(Blocks { start, density: Arc::new(ForkSafeMutex::new(density)), is_watched: false });
        }
        let Some(blocks) = &mut self.blocks else {
            return reservation.commit(added).map(|()| self.len = len);
        };

        let [old, new] = [added.start, added.end].map(|end| end.saturating_sub(blocks.start));
        let mut density = blocks.density.lock();
        let enters_a_block = old.div_ceil(HUGE_PAGE) < new.div_ceil(HUGE_PAGE);
        if enters_a_block {
            density.review((old / HUGE_PAGE).saturating_sub(RECENT_BLOCKS));
        }
        if self.is_trusted {
            density.take_allowance(new.div_ceil(HUGE_PAGE));
        }
        let is_in_prefix = new <= density.prefix() * HUGE_PAGE;
        match is_in_prefix && !is_new {
            // SAFETY: The caller's promise.
            true => unsafe { reservation.extend_on_huge_pages(added) }?,
            false => reservation.commit(added)?,
        }
        self.len = len;
        // SAFETY: Those blocks have just become accessible.
        unsafe { density.set_accessible(new / HUGE_PAGE) };
        let needs_watching = new / HUGE_PAGE > density.prefix() && (is_new || old / HUGE_PAGE < new / HUGE_PAGE);
        drop(density);

        if needs_watching && self.policy == HugePages::Watched {
            if !std::mem::replace(&mut blocks.is_watched, true) {
                watcher::watch(&blocks.density);
            }
            watcher::expect_more();
        }
        Ok(())
    }

    /// Frees all but the first `len` bytes, and makes them inaccessible.
    ///
    /// # Safety
    /// Nothing may refer to the bytes that are freed.
    pub unsafe fn shrink(&mut self, reservation: &Reservation, len: usize) -> io::Result<()> {
        if len >= self.len {
            return Ok(());
        }
        // Growth may have left the rest of the last huge page resident.
        let end = reservation.align(self.room.start + self.len, HUGE_PAGE).min(self.room.end);
        if let Some(blocks) = &self.blocks {
            let accessible = (self.room.start + len).saturating_sub(blocks.start) / HUGE_PAGE;
            // SAFETY: Those blocks stay accessible.
            unsafe { blocks.density.lock().set_accessible(accessible) };
        }
        self.len = len;
        // SAFETY: The caller's promise.
        unsafe { reservation.decommit(self.room.start + len..end) }
    }

    /// Starts again with all of a reservation that has contents already.
    ///
    /// # Safety
    /// The whole reservation must be accessible. Otherwise as for [`Growable::grow`].
    pub unsafe fn adopt(&mut self, reservation: &Reservation) {
        (self.room, self.len, self.blocks) = (0..reservation.size(), reservation.size(), None);
        // SAFETY: The caller's promise. Nothing is added, so nothing can fail.
        _ = unsafe { self.grow(reservation, self.len) };
        self.review();
    }

    /// Searches the whole range for dense parts now.
    pub fn review(&self) {
        if let Some(blocks) = &self.blocks {
            let mut density = blocks.density.lock();
            (0..density.accessible()).step_by(BATCH).for_each(|first| _ = density.review(first));
        }
    }

    /// Makes ready for another user, who is likely to touch as little as the last did, and so has to earn huge pages.
    pub fn pass_on(&mut self, reservation: &Reservation) {
        self.forget_huge_pages(reservation);
        self.is_trusted = false;
    }

    /// Gives no more huge pages and looks at the contents no longer, until [`Growable::grow`] starts from nothing.
    pub fn forget_huge_pages(&mut self, reservation: &Reservation) {
        if let Some(blocks) = self.blocks.take() {
            let mut density = blocks.density.lock();
            density.end();
            reservation.refuse_huge_pages(blocks.start..blocks.start + density.prefix() * HUGE_PAGE);
        }
    }
}
