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

use super::activation::Activation;

/// More than [`PROBE_INTERVAL`](mimeo_code::abi::PROBE_INTERVAL), and a multiple of every page size.
const GUARD: usize = 64 << 10;
/// The usual size of the host area, and the least.
pub const HOST_AREA: usize = 4 << 20;
/// A guest is entered only with this much of the host area left for its calls.
const HOST_ROOM: usize = 1 << 20;
const RESERVE: usize = 256 << 10;
/// Helpers run in the guest area, and need less than this.
const HELPER_ROOM: usize = 16 << 10;
/// Keeps the first frames away from the end of a page, where an instance's context has its header. A processor makes
/// a load wait for a recent store at the same place in another page.
const STAGGER: usize = 1 << 10;

thread_local! {
    /// The stack that this thread is using, if it is not its own. It has no destructor, so a signal handler may read it.
    static CURRENT: Cell<*const Stack> = const { Cell::new(std::ptr::null()) };
}

/// Keeps a stack its thread's current one. It must be dropped on that thread.
pub(super) struct Current(*const Stack);

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

pub(super) struct Stack {
    pages: Reservation,
    host_size: usize,
    /// The size that was asked for.
    pub guest_size: usize,
    pub guest_top: usize,
    /// The thread that is using it.
    pub thread: Cell<usize>,
    /// The innermost activation on it, of any store.
    pub innermost: Cell<*const Activation>,
    /// How many other stacks are in use by the calls around those on this one.
    pub stacks_around: Cell<u32>,
    reserve_is_lent: Cell<bool>,
    /// The values that a replaced frame has left for its successor.
    handed_over: Cell<Vec<RawVal>>,
}

impl Stack {
    pub fn new(guest_size: usize) -> io::Result<Self> {
        let stack = Self::reserve(guest_size, HOST_AREA)?;
        stack.pages.commit(GUARD..GUARD + HOST_AREA)?;
        stack.pages.commit(stack.reserve_range().end..stack.pages.size())?;
        Ok(stack)
    }

    /// A stack that is one mapping until its guards are closed, and again whenever they are opened.
    pub fn with_open_guards(guest_size: usize, host_size: usize) -> io::Result<Self> {
        let stack = Self::reserve(guest_size, host_size)?;
        stack.pages.commit(0..stack.pages.size())?;
        // Linux joins parts again only if they had a page in use before they were split.
        // SAFETY: The byte is committed, and nothing else uses it.
        unsafe { stack.pages.base().with_addr(stack.host_top() - 1).write_volatile(0) };
        Ok(stack)
    }

    fn reserve(guest_size: usize, host_size: usize) -> io::Result<Self> {
        let host_size = host_size.checked_next_multiple_of(GUARD).ok_or(io::ErrorKind::OutOfMemory)?;
        let end = guest_size.checked_next_multiple_of(16).and_then(|size| size.checked_add(host_size));
        let end = end.and_then(|areas| areas.checked_add(2 * GUARD + RESERVE + HELPER_ROOM + STAGGER));
        let end = end.ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = Reservation::new(end)?;
        Ok(Self {
            guest_top: pages.base().addr() + end,
            pages,
            host_size,
            guest_size,
            thread: Cell::new(mimeo_sys::signals::current_thread()),
            innermost: Cell::new(std::ptr::null()),
            stacks_around: Cell::new(0),
            reserve_is_lent: Cell::new(false),
            handed_over: Cell::default(),
        })
    }

    /// # Safety
    /// The stack must outlive the result.
    #[inline]
    pub unsafe fn make_current(&self) -> Current {
        Current(CURRENT.replace(self))
    }

    /// Runs `work` on the stack that this thread is using, unless that is its own. A signal handler may call this.
    #[inline]
    pub fn with_current<R>(work: impl FnOnce(&Self) -> R) -> Option<R> {
        // SAFETY: A stack is current only while it exists.
        unsafe { CURRENT.get().as_ref() }.map(work)
    }

    fn reserve_range(&self) -> Range<usize> {
        2 * GUARD + self.host_size..2 * GUARD + self.host_size + RESERVE
    }

    fn guards(&self) -> [Range<usize>; 2] {
        [0..GUARD, GUARD + self.host_size..self.reserve_range().end]
    }

    pub fn close_guards(&self) -> io::Result<()> {
        self.reserve_is_lent.set(false);
        // SAFETY: Nothing lies in a guard, and the reserve is lent only while a signal handler runs.
        self.guards().into_iter().try_for_each(|guard| unsafe { self.pages.decommit(guard) })
    }

    /// # Safety
    /// Nothing may run on the stack until they are closed again.
    pub unsafe fn open_guards(&self) -> io::Result<()> {
        self.guards().into_iter().try_for_each(|guard| self.pages.commit(guard))
    }

    /// Frees the pages that only a deep call has touched.
    ///
    /// # Safety
    /// No call may be in progress on the stack.
    pub unsafe fn trim(&self) -> io::Result<()> {
        let (guest_start, guest_end) = (self.reserve_range().end, self.pages.size() / GUARD * GUARD - GUARD);
        // SAFETY: The caller's promise.
        unsafe {
            self.pages.discard(GUARD..self.host_size).and(self.pages.discard(guest_start..guest_end.max(guest_start)))
        }
    }

    #[inline]
    pub fn host_area(&self) -> Range<usize> {
        let start = self.pages.base().addr() + GUARD;
        start..start + self.host_size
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
        !self.reserve_is_lent.replace(true) && self.pages.commit(self.reserve_range()).is_ok()
    }

    /// Makes a lent reserve part of the guard again. Says whether that must wait because `sp` still lies in it.
    pub fn reclaim_reserve(&self, sp: usize) -> bool {
        let in_use = self.reserve_is_lent.get() && self.guest_guard().contains(&sp);
        if !in_use && self.reserve_is_lent.replace(false) {
            // SAFETY: The stack pointer is elsewhere, so the handler that used the reserve has returned.
            _ = unsafe { self.pages.decommit(self.reserve_range()) };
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
