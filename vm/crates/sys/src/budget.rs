//! Rations the process's mappings and address space, so that guests never take the last of either.
//!
//! Whatever lives as long as a store or a module holds a [`Claim`]. As claims add up, new memories, heaps and code take
//! plainer forms, and in the end they are refused while the host still has room.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::system::System;
use crate::{Host, Reservation};

/// What a process has on x86_64, and at least on the usual configurations of AArch64.
const ADDRESS_SPACE: u64 = 1 << 47;
/// Linux's default for `vm.max_map_count`.
const USUAL_MOST_MAPPINGS: usize = 65_530;
/// The process's real mappings are counted only after claims have grown by at least this many, as that is slow.
const SHORTEST_INTERVAL: usize = 1024;
/// Under a limit on address space, the host keeps a sixteenth of it or this much, whichever is less.
const HOST_BYTES: u64 = 256 << 20;

// These are atomics and not a lock, so that a `fork` can come at any time.
static CLAIMED_MAPPINGS: AtomicUsize = AtomicUsize::new(0);
static CLAIMED_BYTES: AtomicUsize = AtomicUsize::new(0);
static MOST_MAPPINGS: AtomicUsize = AtomicUsize::new(USUAL_MOST_MAPPINGS);
/// The mappings that the last count found beyond those that were claimed.
static OTHER_MAPPINGS: AtomicUsize = AtomicUsize::new(0);
/// The number of claimed mappings at which to count again.
static NEXT_COUNT: AtomicUsize = AtomicUsize::new(SHORTEST_INTERVAL);

/// How badly something is needed, which decides how full the process may be for it to be granted.
///
/// A store with a memory and a heap takes up to ten mappings while optional claims are granted, six while preferred
/// ones are, and three after that. These shares fit 15,000 such stores into the usual 65,530.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// It saves some time or memory.
    Optional,
    /// Guests run slower without it.
    Preferred,
    /// There is no way to do without.
    Required,
}

impl Need {
    fn most_mappings(self) -> usize {
        let all = MOST_MAPPINGS.load(Relaxed);
        match self {
            Self::Optional => all / 8,
            Self::Preferred => all / 8 * 3,
            Self::Required => all - all / 16,
        }
    }

    fn most_bytes(self) -> u64 {
        match self {
            Self::Optional => ADDRESS_SPACE / 4,
            Self::Preferred => ADDRESS_SPACE / 2,
            Self::Required => ADDRESS_SPACE - ADDRESS_SPACE / 16,
        }
    }

    /// Whether a small claim with this need would be granted now.
    pub fn is_affordable(self) -> bool {
        Claim::mappings(self, 1).is_ok()
    }
}

/// A part of the process's mappings and address space, until it is dropped.
#[derive(Default)]
pub struct Claim {
    mappings: usize,
    bytes: usize,
}

impl Claim {
    pub fn new(need: Need, mappings: usize, bytes: usize) -> io::Result<Self> {
        let mut claim = Self::default();
        claim.add(need, mappings, bytes).map(|()| claim)
    }

    pub fn mappings(need: Need, mappings: usize) -> io::Result<Self> {
        Self::new(need, mappings, 0)
    }

    /// Claims more, before it is mapped.
    pub fn add(&mut self, need: Need, mappings: usize, bytes: usize) -> io::Result<()> {
        let mut more = Self::default();
        if bytes > 0 {
            let add = |all: usize| all.checked_add(bytes).filter(|&all| all as u64 <= need.most_bytes());
            more.bytes = CLAIMED_BYTES.fetch_update(Relaxed, Relaxed, add).map_or(0, |_| bytes);
            if more.bytes == 0 || !leaves_room_under_limit(bytes) {
                return Err(exhausted(format!(
                    "{bytes} more bytes would leave the process too little address space; drop some stores or modules, \
                     or raise `ulimit -v` if it is set"
                )));
            }
        }
        if mappings > 0 {
            more.mappings = mappings;
            let claimed = CLAIMED_MAPPINGS.fetch_add(mappings, Relaxed) + mappings;
            if claimed >= NEXT_COUNT.load(Relaxed) {
                count_mappings(claimed);
            }
            if claimed + OTHER_MAPPINGS.load(Relaxed) > need.most_mappings() {
                return Err(refuse_mappings(need));
            }
        }
        self.merge(more);
        Ok(())
    }

    pub fn merge(&mut self, mut other: Self) {
        self.mappings += std::mem::take(&mut other.mappings);
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.bytes > 0 {
            CLAIMED_BYTES.fetch_sub(self.bytes, Relaxed);
        }
        if self.mappings > 0 {
            let claimed = CLAIMED_MAPPINGS.fetch_sub(self.mappings, Relaxed) - self.mappings;
            NEXT_COUNT.fetch_min(next_count(claimed), Relaxed);
        }
    }
}

fn exhausted(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::OutOfMemory, message)
}

fn refuse_mappings(need: Need) -> io::Error {
    if need != Need::Required {
        return io::ErrorKind::OutOfMemory.into();
    }
    // The host may have freed mappings of its own, so refusals bring the next count nearer.
    _ = NEXT_COUNT.fetch_update(Relaxed, Relaxed, |next| next.checked_sub(SHORTEST_INTERVAL / 16));
    exhausted(format!(
        "the process is near its limit of {} memory mappings; drop some stores or modules, or raise vm.max_map_count",
        MOST_MAPPINGS.load(Relaxed)
    ))
}

/// Counts come when claims have doubled, or have used half of what was left.
fn next_count(claimed: usize) -> usize {
    let left = Need::Required.most_mappings().saturating_sub(claimed + OTHER_MAPPINGS.load(Relaxed));
    claimed + (left / 2).min(claimed).max(SHORTEST_INTERVAL)
}

/// Learns the system's limit, and how much of it the host has used. Where it does not tell, the last figures stand.
#[cold]
fn count_mappings(claimed: usize) {
    if let Some(limit) = Host::most_mappings() {
        MOST_MAPPINGS.store(limit, Relaxed);
    }
    if let Some(all) = Host::count_mappings() {
        OTHER_MAPPINGS.store(all.saturating_sub(claimed), Relaxed);
    }
    NEXT_COUNT.store(next_count(claimed), Relaxed);
}

/// Only the system knows how much of a limit on address space is left, so it is asked for the bytes and the host's.
fn leaves_room_under_limit(bytes: usize) -> bool {
    Host::address_space_limit()
        .is_none_or(|limit| Reservation::new(bytes.saturating_add((limit / 16).min(HOST_BYTES) as usize)).is_ok())
}

/// Whether reservations of several gigabytes would use up a noticeable part of the process's address space.
pub fn address_space_is_limited() -> bool {
    !Host::RESERVES_FOR_FREE || usize::BITS < 64 || Host::address_space_limit().is_some_and(|bytes| bytes < 1 << 40)
}
