//! The stacks on which guests run.
//!
//! ```text
//! guard | host area | guard | reserve | guest area
//! ```
//!
//! Guest frames fill the guest area and fault in its guard. Stubs call Rust in the host area, so the runtime and host
//! functions have ample room however full the guest area is. A nested call goes on in both areas.
//!
//! The reserve is part of the guard, except while it is lent to one of the embedder's signal handlers that has run on
//! the guest area and found it full.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::ops::Range;

use mimeo_runtime::RawVal;
use mimeo_sys::Reservation;

/// More than [`PROBE_INTERVAL`](mimeo_code::abi::PROBE_INTERVAL), and a multiple of every page size.
const GUARD: usize = 64 << 10;
const HOST_AREA: usize = 4 << 20;
/// A guest is entered only with this much of the host area left for its calls.
const HOST_ROOM: usize = 1 << 20;
const RESERVE: usize = 256 << 10;
const RESERVE_RANGE: Range<usize> = 2 * GUARD + HOST_AREA..2 * GUARD + HOST_AREA + RESERVE;
/// Helpers run in the guest area, and need less than this.
const HELPER_ROOM: usize = 16 << 10;
/// Keeps the first frames away from the end of a page, where an instance's context has its header. A processor makes
/// a load wait for a recent store at the same place in another page.
const STAGGER: usize = 1 << 10;

pub(super) struct Stack {
    pages: Reservation,
    /// The size that was asked for.
    pub guest_size: usize,
    pub guest_top: usize,
    /// The thread that made it, and the only one to use it.
    pub thread: usize,
    /// How many other stacks are in use by the calls around those on this one.
    pub stacks_around: Cell<u32>,
    reserve_is_lent: Cell<bool>,
    /// The values that a replaced frame has left for its successor.
    handed_over: Cell<Vec<RawVal>>,
}

impl Stack {
    pub fn new(guest_size: usize) -> io::Result<Self> {
        let guest_area =
            guest_size.checked_next_multiple_of(16).and_then(|size| size.checked_add(HELPER_ROOM + STAGGER));
        let end = guest_area.and_then(|area| area.checked_add(RESERVE_RANGE.end)).ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = Reservation::new(end)?;
        pages.commit(GUARD..GUARD + HOST_AREA)?;
        pages.commit(RESERVE_RANGE.end..end)?;
        Ok(Self {
            guest_top: pages.base().addr() + end,
            pages,
            guest_size,
            thread: mimeo_sys::signals::current_thread(),
            stacks_around: Cell::new(0),
            reserve_is_lent: Cell::new(false),
            handed_over: Cell::default(),
        })
    }

    #[inline]
    pub fn host_area(&self) -> Range<usize> {
        let start = self.pages.base().addr() + GUARD;
        start..start + HOST_AREA
    }

    /// The stack pointer with which the host area starts.
    #[inline]
    pub fn host_top(&self) -> usize {
        self.host_area().end - STAGGER
    }

    /// Whether a host function whose stack pointer is `sp` may enter a guest again.
    #[inline]
    pub fn has_host_room(&self, sp: usize) -> bool {
        sp >= self.host_area().start + HOST_ROOM
    }

    #[inline]
    pub fn guest_guard(&self) -> Range<usize> {
        self.host_area().end..self.host_area().end + GUARD + RESERVE
    }

    /// Makes the reserve accessible, unless it is already or cannot be.
    pub fn lend_reserve(&self) -> bool {
        !self.reserve_is_lent.replace(true) && self.pages.commit(RESERVE_RANGE).is_ok()
    }

    /// Makes a lent reserve part of the guard again. Says whether that must wait because `sp` still lies in it.
    pub fn reclaim_reserve(&self, sp: usize) -> bool {
        let in_use = self.reserve_is_lent.get() && self.guest_guard().contains(&sp);
        if !in_use && self.reserve_is_lent.replace(false) {
            // SAFETY: The stack pointer is elsewhere, so the handler that used the reserve has returned.
            _ = unsafe { self.pages.decommit(RESERVE_RANGE) };
        }
        in_use
    }

    /// Keeps values until the next ones are handed over, and gives their address.
    pub fn hand_over(&self, values: Vec<RawVal>) -> *const RawVal {
        let address = values.as_ptr();
        self.handed_over.set(values);
        address
    }

    /// The lowest stack pointer from which a helper may be called.
    #[inline]
    pub fn helper_limit(&self) -> usize {
        self.guest_guard().end + HELPER_ROOM + STAGGER
    }
}
