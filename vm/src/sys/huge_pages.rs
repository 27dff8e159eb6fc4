//! Transparent huge pages, which spare page faults and TLB misses. All of this is advice that the system may decline.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use region::Protection;

use super::Reservation;

/// The size of a transparent huge page on the common configurations.
pub const HUGE_PAGE: usize = 2 << 20;

/// Linux's numbers for `madvise`.
#[derive(Clone, Copy)]
enum Advice {
    Prefer = 14,
    Populate = 23,
    Collapse = 25,
}

impl Reservation {
    /// Asks for huge pages in a range.
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        self.advise(range, Advice::Prefer);
    }

    /// Extends committed memory that prefers huge pages by `range`, which may be much smaller than one.
    ///
    /// The system only gives a huge page to a range that is accessible as a whole. So the page at the new end is made
    /// accessible just long enough to get one, and the page at the old end is joined up again once it is complete.
    ///
    /// # Safety
    /// Nothing may refer to what follows `range`, or rely on its being inaccessible during this call.
    pub unsafe fn extend_on_huge_pages(&self, range: Range<usize>) -> io::Result<()> {
        let (old_page_end, new_page_end) = (self.align(range.start, HUGE_PAGE), self.align(range.end, HUGE_PAGE));
        if !enabled() || new_page_end > self.size() {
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

    #[cfg(target_os = "linux")]
    fn advise(&self, range: Range<usize>, advice: Advice) {
        if let Some(start) = self.locate(&range) {
            // SAFETY: The range is ours, and none of this advice changes its contents.
            unsafe { libc::madvise(start.cast(), range.len(), advice as i32) };
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn advise(&self, _range: Range<usize>, _advice: Advice) {}
}

/// Collapsing ignores the administrator's choice, so it is looked up.
fn enabled() -> bool {
    static ENABLED: OnceLock<bool> = OnceLock::new();
    let setting = || std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    *ENABLED.get_or_init(|| setting().is_ok_and(|setting| !setting.contains("[never]")))
}
