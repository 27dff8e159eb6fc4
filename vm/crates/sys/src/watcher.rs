//! The thread that notices when large memories become dense, as a guest may fill one without ever calling out.
//!
//! It runs only while there is such a memory, looks only after the process has had page faults, and spends at most a
//! twentieth of its time on looking. It holds each lock for one short step.

use std::sync::{Arc, Weak};
use std::thread::{self, Builder, Thread};
use std::time::{Duration, Instant};

use super::density::{BATCH, Density};
use crate::system::System;
use crate::{ForkSafeMutex, Host, fork};

/// The pause doubles from the first to the second while nothing becomes dense.
const PAUSES: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(256)];
/// A pause is at least this many times as long as the search before it.
const PAUSE_PER_SEARCH: u32 = 20;

static WATCHED: ForkSafeMutex<Watched> =
    ForkSafeMutex::new(Watched { ranges: Vec::new(), thread: None, expects_more: false });

struct Watched {
    ranges: Vec<Weak<ForkSafeMutex<Density>>>,
    /// The thread, with the incarnation of the process that has it.
    thread: Option<(Thread, u64)>,
    /// Whether a range has gained blocks since the thread last woke.
    expects_more: bool,
}

/// Has a range reviewed from now on, for as long as it exists. Call [`expect_more`] next.
pub(super) fn watch(range: &Arc<ForkSafeMutex<Density>>) {
    let ranges = &mut WATCHED.lock().ranges;
    if ranges.len() == ranges.capacity() {
        ranges.retain(|range| range.strong_count() > 0);
        ranges.reserve(ranges.len());
    }
    ranges.push(Arc::downgrade(range));
}

/// Has the next reviews come soon. Without a thread, ranges are still reviewed as they grow.
pub(super) fn expect_more() {
    let mut watched = WATCHED.lock();
    let was_expecting = std::mem::replace(&mut watched.expects_more, true);
    match &watched.thread {
        Some((_, incarnation)) if fork::is_current(*incarnation) && was_expecting => {}
        Some((thread, incarnation)) if fork::is_current(*incarnation) => thread.unpark(),
        _ => {
            let started = Builder::new().name("mimeo-pages".into()).stack_size(256 << 10).spawn(run);
            watched.thread = started.ok().map(|started| (started.thread().clone(), fork::incarnation()));
        }
    }
}

fn run() {
    let [shortest, longest] = PAUSES;
    let (mut pause, mut least_pause, mut seen_faults) = (shortest, shortest, None);
    loop {
        // Nothing cuts the first part short, however often ranges come and grow.
        thread::sleep(least_pause);
        thread::park_timeout(pause.saturating_sub(least_pause));
        let started = Instant::now();
        let Some((ranges, expects_more)) = watched_ranges() else { return };
        let faults = Host::page_faults();
        let searched = if seen_faults.replace(faults) == Some(faults) { &[] } else { &ranges[..] };
        let found = searched.iter().filter(|range| search(range)).count() > 0;
        least_pause = shortest.max(started.elapsed() * PAUSE_PER_SEARCH);
        for range in searched {
            while step(range, Density::collapse_one) == Some(true) {}
        }
        pause = if found || expects_more { shortest } else { longest.min(pause * 2) };
    }
}

/// Gives nothing if no range is left, and then the thread must end.
fn watched_ranges() -> Option<(Vec<Weak<ForkSafeMutex<Density>>>, bool)> {
    let mut watched = WATCHED.lock();
    watched.ranges.retain(|range| range.strong_count() > 0);
    if watched.ranges.is_empty() {
        watched.thread = None;
        return None;
    }
    Some((watched.ranges.clone(), std::mem::take(&mut watched.expects_more)))
}

/// Says whether a block has become dense.
fn search(range: &Weak<ForkSafeMutex<Density>>) -> bool {
    let blocks = step(range, |density| density.accessible()).unwrap_or(0);
    (0..blocks).step_by(BATCH).filter(|&first| step(range, |density| density.review(first)) == Some(true)).count() > 0
}

fn step<R>(range: &Weak<ForkSafeMutex<Density>>, work: impl FnOnce(&mut Density) -> R) -> Option<R> {
    range.upgrade().map(|range| work(&mut range.lock()))
}
