//! The stacks on which guests run.
//!
//! ```text
//! guard | host area | guard | guest area
//! ```
//!
//! Guest frames fill the guest area and fault in its guard. Stubs call Rust in the host area, so the runtime and host
//! functions have ample room however full the guest area is. A nested call goes on in both areas.

use std::io;
use std::ops::Range;

use crate::sys::Reservation;

/// More than [`PROBE_INTERVAL`](super::abi::PROBE_INTERVAL), and a multiple of every page size.
const GUARD: usize = 64 << 10;
const HOST_AREA: usize = 4 << 20;
/// A guest is entered only with this much of the host area left for its calls.
const HOST_ROOM: usize = 1 << 20;
/// Helpers run in the guest area, and need less than this.
const HELPER_ROOM: usize = 16 << 10;

pub(super) struct Stack {
    pages: Reservation,
    /// The size that was asked for.
    pub guest_size: usize,
    pub guest_top: usize,
}

impl Stack {
    pub fn new(guest_size: usize) -> io::Result<Self> {
        let guest_area = guest_size.checked_next_multiple_of(16).and_then(|size| size.checked_add(HELPER_ROOM));
        let end =
            guest_area.and_then(|area| area.checked_add(2 * GUARD + HOST_AREA)).ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = Reservation::new(end)?;
        pages.commit(GUARD..GUARD + HOST_AREA)?;
        pages.commit(2 * GUARD + HOST_AREA..end)?;
        Ok(Self { guest_top: pages.base().addr() + end, pages, guest_size })
    }

    #[inline]
    pub fn host_area(&self) -> Range<usize> {
        let start = self.pages.base().addr() + GUARD;
        start..start + HOST_AREA
    }

    /// Whether a host function whose stack pointer is `sp` may enter a guest again.
    #[inline]
    pub fn has_host_room(&self, sp: usize) -> bool {
        sp >= self.host_area().start + HOST_ROOM
    }

    pub fn guest_guard(&self) -> Range<usize> {
        self.host_area().end..self.host_area().end + GUARD
    }

    /// The lowest stack pointer from which a helper may be called.
    #[inline]
    pub fn helper_limit(&self) -> usize {
        self.guest_guard().end + HELPER_ROOM
    }
}
