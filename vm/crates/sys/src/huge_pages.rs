//! Transparent huge pages, which spare page faults and TLB misses. All of this is advice that the system may decline.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use region::Protection;

use crate::system::{Advice, System};
use crate::{Host, Reservation};

/// The size of a transparent huge page on the common configurations.
pub const HUGE_PAGE: usize = 2 << 20;
/// The size of an ordinary page on those configurations.
pub(super) const SMALL_PAGE: usize = 4 << 10;

impl Reservation {
    /// Asks for huge pages in a range.
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        self.advise(range, Advice::Prefer);
    }

    /// Keeps new huge pages out of a range, as they are out of a new reservation.
    pub(super) fn refuse_huge_pages(&self, range: Range<usize>) {
        self.advise(range, Advice::Refuse);
    }

    /// Extends committed memory that prefers huge pages by `range`, which may be much smaller than one.
    ///
    /// The system only gives a huge page to a range that is accessible as a whole. So the page at the new end is made
    /// accessible just long enough to get one, and the page at the old end is joined up again once it is complete.
    ///
    /// # Safety
    /// Nothing may refer to what follows `range`, or rely on its being inaccessible during this call.
    pub(super) unsafe fn extend_on_huge_pages(&self, range: Range<usize>) -> io::Result<()> {
        let (old_page_end, new_page_end) = (self.align(range.start, HUGE_PAGE), self.align(range.end, HUGE_PAGE));
        if new_page_end > self.size() {
            return self.commit(range);
        }
        if old_page_end < range.end && range.end < new_page_end && self.commit(range.start..new_page_end).is_ok() {
            self.advise(new_page_end - HUGE_PAGE..new_page_end - HUGE_PAGE + 1, Advice::Populate);
            // SAFETY: The caller's promise.
            if let Err(error) = unsafe { self.protect(range.end..new_page_end, Protection::NONE) } {
                // Closing all of it splits no mapping, so it works even when the process has run out of them.
                // SAFETY: As above; `range` was inaccessible too.
                unsafe { self.protect(range.start..new_page_end, Protection::NONE) }.expect("memory stays bounded");
                return Err(error);
            }
        } else {
            self.commit(range.clone())?;
        }
        if range.start < old_page_end && old_page_end <= range.end {
            self.advise(old_page_end - HUGE_PAGE..old_page_end, Advice::Collapse);
        }
        Ok(())
    }

    fn advise(&self, range: Range<usize>, advice: Advice) {
        if let Some(start) = self.locate(&range) {
            // SAFETY: The range is ours.
            unsafe { Host::advise(start, range.len(), advice) };
        }
    }
}

/// Whether the system has huge pages of [`HUGE_PAGE`] bytes to give. Collapsing ignores the administrator's choice, so it
/// is looked up.
pub(super) fn are_available() -> bool {
    static AVAILABLE: OnceLock<bool> = OnceLock::new();
    *AVAILABLE.get_or_init(|| region::page::size() == SMALL_PAGE && Host::has_huge_pages())
}
