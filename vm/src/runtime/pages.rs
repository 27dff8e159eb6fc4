//! The address space behind a linear memory.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::limits::saturate;
use crate::settings::Settings;
use crate::sys::{self, HUGE_PAGE, Reservation};

/// Inaccessible bytes below a guarded memory; a multiple of every page size.
pub const LEADING_GUARD: usize = 64 << 10;
/// Inaccessible bytes above a guarded memory's 4 GiB. An access whose offset plus width is more needs a check.
pub const TRAILING_GUARD: u64 = 32 << 20;

// Linux allows a process 65,530 mappings by default, and the host's allocator fails without one. A memory takes two if it
// is movable, four if it is guarded, and six with an image, so memories get plainer as they get more numerous.
const MOST_WITH_IMAGES: usize = 2_000;
const MOST_GUARDED: usize = 10_500;

/// A smaller memory would waste too much of a huge page.
const LARGE: usize = 2 * HUGE_PAGE;

/// Where a low memory may start: far from null pointers, and so that its address plus a guarded offset is an `i32`.
const LOW_ADDRESSES: Range<u32> = 256 << 20..(2 << 30) - 2 * TRAILING_GUARD as u32;

/// The one address in this process at which a low memory starts. It is drawn at random.
pub fn low_address() -> u32 {
    static ADDRESS: OnceLock<u32> = OnceLock::new();
    *ADDRESS.get_or_init(|| {
        let (page, random) = (HUGE_PAGE as u32, RandomState::new().hash_one(()) as u32);
        LOW_ADDRESSES.start + random % (LOW_ADDRESSES.len() as u32 / page) * page
    })
}

/// Where a guarded memory goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    Anywhere,
    /// At [`low_address`], unless something is in the way.
    LowIfFree,
}

impl Placement {
    /// That of a module's own memory 0. Only x86_64 has displacements that can hold a low address.
    pub fn new(settings: &Settings, on_x86_64: bool) -> Self {
        if settings.low_memory && on_x86_64 { Self::LowIfFree } else { Self::Anywhere }
    }
}

/// How many [`Pages`] exist.
static LIVE: AtomicUsize = AtomicUsize::new(0);

/// The address space of one memory.
pub(super) struct Pages {
    reservation: Reservation,
    /// Where the memory's first byte lies in the reservation.
    origin: usize,
    /// Accessible bytes.
    len: usize,
    /// Bytes below the leading guard that an instance's context may use; absent unless the memory is guarded.
    pub context_room: Option<usize>,
    /// Whether the module's data is mapped into it.
    pub has_image: bool,
}

impl Pages {
    /// The whole range of a 32-bit memory, with `len` bytes accessible, unless address space is short.
    pub fn guarded(context_size: usize, len: usize, placement: Placement) -> Option<Self> {
        // Under a limit, one full reservation would starve the rest of the process.
        if sys::address_space_is_limited() || LIVE.load(Relaxed) >= MOST_GUARDED {
            return None;
        }
        let room = context_size.next_multiple_of(LEADING_GUARD);
        let span = usize::try_from((1 << 32) + TRAILING_GUARD).ok()?;
        let size = room + LEADING_GUARD + HUGE_PAGE + span;
        let reservation = match (low_address() as usize).checked_sub(room + LEADING_GUARD) {
            Some(start) if placement == Placement::LowIfFree => Reservation::preferably_at(start, size).ok()?,
            _ => Reservation::new(size).ok()?,
        };
        let origin = reservation.align(room + LEADING_GUARD, HUGE_PAGE);
        reservation.commit(origin - LEADING_GUARD - room..origin - LEADING_GUARD).ok()?;
        Self::new(reservation, origin, Some(room), len).ok()
    }

    /// Room for `len` accessible bytes, and for growth where address space allows.
    pub fn movable(len: usize, maximum: u64) -> io::Result<Self> {
        let roomy = if sys::address_space_is_limited() { len / 2 } else { len.max(1 << 30) };
        let wanted = len.saturating_add(roomy).min(saturate(maximum)).max(len);
        Self::new(Reservation::new(wanted).or_else(|_| Reservation::new(len))?, 0, None, len)
    }

    fn new(reservation: Reservation, origin: usize, context_room: Option<usize>, len: usize) -> io::Result<Self> {
        LIVE.fetch_add(1, Relaxed);
        let mut pages = Self { reservation, origin, len: 0, context_room, has_image: false };
        pages.grow_to(len)?;
        Ok(pages)
    }

    /// Whether the process can afford the further mappings that an image takes.
    pub fn may_map_image() -> bool {
        LIVE.load(Relaxed) < MOST_WITH_IMAGES
    }

    /// The most bytes that can be made accessible without moving.
    pub fn capacity(&self) -> usize {
        self.reservation.size() - self.origin
    }

    pub fn grow_to(&mut self, len: usize) -> io::Result<()> {
        let added = self.origin + self.len..self.origin + len;
        if self.len >= LARGE {
            // SAFETY: `&mut self` shows that no guest is using the memory, and nothing refers past its end.
            unsafe { self.reservation.extend_on_huge_pages(added)? };
        } else {
            self.reservation.commit(added)?;
            if len >= LARGE {
                self.reservation.prefer_huge_pages(self.origin..self.reservation.size());
            }
        }
        self.len = len;
        Ok(())
    }

    /// Maps `image` copy-on-write at `offset`.
    pub fn map_image(&mut self, image: &sys::Image, offset: usize) -> io::Result<()> {
        assert!(offset + image.len() <= self.len);
        // SAFETY: The range is accessible memory of these pages, and `&mut self` shows that nothing refers to it.
        unsafe { self.reservation.map_image(self.origin + offset, image)? };
        self.has_image = true;
        Ok(())
    }

    /// Brings back the contents and the length that the pages had when they were new.
    pub fn reset(&mut self, len: usize) -> io::Result<()> {
        // A memory that has grown may hold the rest of its last huge page.
        let end = if self.len > len { self.len.next_multiple_of(HUGE_PAGE).min(self.capacity()) } else { len };
        // SAFETY: `&mut self` shows that nothing refers to the contents.
        unsafe {
            self.reservation.discard(self.origin..self.origin + len)?;
            self.reservation.decommit(self.origin + len..self.origin + end)?;
        }
        self.len = len;
        Ok(())
    }

    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.reservation.base().wrapping_add(self.origin)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Relaxed);
    }
}
