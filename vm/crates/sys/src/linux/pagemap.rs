//! Asks the kernel which pages the process has written to. Linux can tell since 6.7.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use crate::{ForkSafeMutex, fork};

const PAGEMAP_SCAN: u32 = 0xc060_6610;
const IS_FILE: u64 = 1 << 2;
const IS_PRESENT: u64 = 1 << 3;
const IS_SWAPPED: u64 = 1 << 4;
const IS_ZERO_PAGE: u64 = 1 << 5;
/// As many as the kernel finds in one pass.
const MOST_RUNS: usize = 512;

/// With the incarnation that has opened it, as the child of a `fork` would see its parent's pages.
static PAGEMAP: ForkSafeMutex<Option<(u64, Option<Arc<File>>)>> = ForkSafeMutex::new(None);

#[repr(C)]
#[derive(Default)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    runs: u64,
    most_runs: u64,
    most_pages: u64,
    inverted: u64,
    all_of: u64,
    any_of: u64,
    reported: u64,
}

#[repr(C)]
struct Run {
    start: u64,
    end: u64,
    categories: u64,
}

fn pagemap() -> Option<Arc<File>> {
    let (now, mut opened) = (fork::incarnation(), PAGEMAP.lock());
    opened.take_if(|(incarnation, _)| *incarnation != now);
    opened.get_or_insert_with(|| (now, File::open("/proc/self/pagemap").ok().map(Arc::new))).1.clone()
}

/// All the pages of a private mapping that are its own, by offset, unless they cannot all be found in one pass.
pub(super) fn written(start: *mut u8, len: usize) -> Option<Vec<Range<usize>>> {
    let (file, start, mut runs) = (pagemap()?, start.addr() as u64, Vec::<Run>::with_capacity(MOST_RUNS));
    let mut scan = Scan {
        size: size_of::<Scan>() as u64,
        start,
        end: start + len as u64,
        runs: runs.as_mut_ptr().expose_provenance() as u64,
        most_runs: MOST_RUNS as u64,
        inverted: IS_FILE | IS_ZERO_PAGE,
        all_of: IS_FILE | IS_ZERO_PAGE,
        any_of: IS_PRESENT | IS_SWAPPED,
        reported: IS_PRESENT | IS_SWAPPED,
        ..Scan::default()
    };
    // SAFETY: The call only looks the addresses up, and writes `scan` and at most `most_runs` runs.
    let found = unsafe { libc::ioctl(file.as_raw_fd(), PAGEMAP_SCAN as _, &raw mut scan) };
    let found = usize::try_from(found).ok().filter(|&found| found < MOST_RUNS && scan.walk_end == scan.end)?;
    // SAFETY: It has written so many.
    unsafe { runs.set_len(found) };
    Some(runs.iter().map(|run| (run.start - start) as usize..(run.end - start) as usize).collect())
}
