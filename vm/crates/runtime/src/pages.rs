//! The address space behind a linear memory.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::slice::from_raw_parts_mut;

use mimeo_module::settings::Settings;
use mimeo_sys::{self as sys, Claim, Growable, HUGE_PAGE, HugePages, Need, Reservation};
use mimeo_templates::Arch;

use super::limits::saturate;
use super::sparse;

/// A page that is kept counts as written from then on, so what only one user has needed must go at some point.
const RESETS_PER_DISCARD: u32 = 128;
/// Inaccessible bytes below a guarded memory; a multiple of every page size.
pub const LEADING_GUARD: usize = 64 << 10;
/// Inaccessible bytes above a guarded memory's 4 GiB. An access whose offset plus width is more needs a check.
pub const TRAILING_GUARD: u64 = 32 << 20;

/// The context, the leading guard, the memory and the rest, which merges with a neighbour's inaccessible start.
const GUARDED_MAPPINGS: usize = 4;
/// A movable memory that is larger competes with guards for address space, so that it cannot starve other stores.
const LARGEST_REQUIRED: u64 = 4 << 30;
/// The most room that a shared memory gets, whatever its maximum.
const LARGEST_FIXED: u64 = 64 << 30;

/// Where a low memory may start: far from null pointers, and so that its address plus a guarded offset is an `i32`.
const LOW_ADDRESSES: Range<u32> = 256 << 20..(2 << 30) - 2 * TRAILING_GUARD as u32;

/// Where a low memory starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LowAddress(u32);

impl LowAddress {
    /// The one that listings show.
    pub const EXAMPLE: Self = Self(1 << 30);

    pub fn new(address: usize) -> Option<Self> {
        let address = u32::try_from(address).ok().filter(|_| address.is_multiple_of(HUGE_PAGE))?;
        LOW_ADDRESSES.contains(&address).then_some(Self(address))
    }

    pub fn random() -> Self {
        let (page, random) = (HUGE_PAGE as u32, RandomState::new().hash_one(()) as u32);
        Self(LOW_ADDRESSES.start + random % (LOW_ADDRESSES.len() as u32 / page) * page)
    }

    pub fn get(self) -> u32 {
        self.0
    }
}

/// Where a guarded memory goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    Anywhere,
    /// At this address, unless something is in the way.
    LowIfFree(LowAddress),
}

impl Placement {
    /// That of a module's own memory 0. Only x86_64 has displacements that can hold a low address.
    pub fn new(settings: &Settings, arch: Arch, low: LowAddress) -> Self {
        let is_possible = arch == Arch::X86_64 && cfg!(target_pointer_width = "64");
        if settings.low_memory && is_possible { Self::LowIfFree(low) } else { Self::Anywhere }
    }
}

/// The address space of one memory.
///
/// A guarded memory is accessible exactly up to its length. A movable one is accessible as a whole, which takes one
/// mapping and lets the system move it; every access to it is checked.
pub(super) struct Pages {
    /// Declared before `reservation`, which must outlive it.
    accessible: Growable,
    reservation: Reservation,
    /// Where the memory's first byte lies in the reservation.
    origin: usize,
    claim: Claim,
    /// Bytes below the leading guard that an instance's context may use; absent unless the memory is guarded.
    pub context_room: Option<usize>,
    /// Whether the module's data is mapped into it.
    pub has_image: bool,
    /// How many written bytes a reset may leave resident.
    pub keep_resident: usize,
    resets: u32,
}

impl Pages {
    /// The whole range of a 32-bit memory, with nothing accessible yet, unless address space or mappings are short.
    pub fn guarded(context_size: usize, placement: Placement, huge_pages: HugePages) -> Option<Self> {
        // Under a limit, one full reservation would starve the rest of the process.
        if sys::address_space_is_limited() {
            return None;
        }
        let room = context_size.next_multiple_of(LEADING_GUARD);
        let span = usize::try_from((1 << 32) + TRAILING_GUARD).ok()?;
        let size = room + LEADING_GUARD + HUGE_PAGE + span;
        let claim = Claim::new(Need::Preferred, GUARDED_MAPPINGS, size).ok()?;
        let start = match placement {
            Placement::LowIfFree(address) => (address.0 as usize).checked_sub(room + LEADING_GUARD),
            Placement::Anywhere => None,
        };
        let reservation =
            start.map_or_else(|| Reservation::new(size), |at| Reservation::preferably_at(at, size)).ok()?;
        let origin = reservation.align(room + LEADING_GUARD, HUGE_PAGE);
        reservation.commit(origin - LEADING_GUARD - room..origin - LEADING_GUARD).ok()?;
        let accessible = Growable::new(origin..reservation.size(), huge_pages);
        Some(Self {
            accessible,
            reservation,
            origin,
            claim,
            context_room: Some(room),
            has_image: false,
            keep_resident: 0,
            resets: 0,
        })
    }

    /// At least `len` accessible bytes.
    pub fn movable(len: usize, huge_pages: HugePages) -> io::Result<Self> {
        let mut claim = Claim::mappings(Need::Required, 1)?;
        claim.add(need_for(len), 0, len)?;
        let reservation = Reservation::new(len)?;
        let size = reservation.size();
        let accessible = Growable::new(0..size, huge_pages);
        let mut pages = Self {
            accessible,
            reservation,
            origin: 0,
            claim,
            context_room: None,
            has_image: false,
            keep_resident: 0,
            resets: 0,
        };
        pages.reservation.commit(0..size)?;
        if size >= HUGE_PAGE {
            // Linux joins the parts of a mapping again, as moving it needs, only if it was written before it was split.
            // SAFETY: The byte is accessible, and nothing refers to it.
            unsafe { pages.base().write_volatile(0) };
        }
        pages.grow_to(size)?;
        Ok(pages)
    }

    /// Makes `len` bytes accessible where they are.
    pub fn grow_to(&mut self, len: usize) -> io::Result<()> {
        // SAFETY: `&mut self` shows that no guest is using the memory. The reservation outlives `accessible`.
        unsafe { self.accessible.grow(&self.reservation, len) }
    }

    /// Makes a movable memory hold at least `len` bytes, and changes nothing if that fails. A long copy calls `go_on`.
    pub fn make_room(&mut self, len: usize, maximum: u64, go_on: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let size = self.reservation.size();
        if len <= size {
            return Ok(());
        }
        // Growing by a share keeps the cost of moving constant for each byte.
        let roomy = len.max(size.saturating_add(size / 4));
        let roomy = if roomy > HUGE_PAGE { roomy.next_multiple_of(HUGE_PAGE) } else { roomy };
        match self.enlarge(roomy.min(saturate(maximum))).or_else(|_| self.enlarge(len)) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                let huge_pages = self.accessible.policy();
                let moved = Self::movable(roomy, huge_pages).or_else(|_| Self::movable(len, huge_pages))?;
                // SAFETY: Both are accessible as a whole, and `&mut self` shows that nothing else refers to them.
                let [target, source] =
                    [moved.base(), self.base()].map(|base| unsafe { from_raw_parts_mut(base, size) });
                for (target, source) in target.chunks_mut(HUGE_PAGE).zip(source.chunks(HUGE_PAGE)) {
                    go_on()?;
                    sparse::copy(target, source);
                }
                *self = moved;
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Gives a movable memory as much room as it can have, up to `maximum`, so that it need never move again.
    pub fn make_final_room(&mut self, maximum: u64) {
        let mut sizes = std::iter::successors(Some(saturate(maximum.min(LARGEST_FIXED))), |size| Some(size / 2));
        // A size that it has already ends the search.
        sizes.find(|&size| self.make_room(size, maximum, || Ok(())).is_ok());
    }

    /// Makes the bytes after the last accessible one accessible, while other threads use the memory.
    ///
    /// It opens no page beyond them even for a moment, as growth onto huge pages would.
    pub fn extend_in_use(&self, added: Range<usize>) -> io::Result<()> {
        match self.context_room {
            Some(_) => self.reservation.commit(self.origin + added.start..self.origin + added.end),
            None if added.end <= self.reservation.size() => Ok(()),
            None => Err(io::Error::other("a shared memory cannot move, and has used up the room that it was given")),
        }
    }

    fn enlarge(&mut self, size: usize) -> io::Result<()> {
        let more = Claim::new(need_for(size), 0, size - self.reservation.size())?;
        self.accessible.forget_huge_pages(&self.reservation);
        // SAFETY: `&mut self` shows that nothing refers to the contents, and nothing watches them any longer.
        let outcome = unsafe { self.reservation.enlarge(size) };
        // SAFETY: All of it is accessible, and the reservation outlives `accessible`.
        unsafe { self.accessible.adopt(&self.reservation) };
        outcome.map(|()| self.claim.merge(more))
    }

    /// Maps `image` copy-on-write at `offset`.
    ///
    /// # Safety
    /// The contents must not be used after the image has been dropped.
    pub unsafe fn map_image(&mut self, image: &sys::Image, offset: usize) -> io::Result<()> {
        assert!(offset + image.size() <= self.accessible.size());
        self.claim.add(Need::Required, 2, 0)?;
        // The image takes the place of pages that a thread may be looking at, but they stay readable throughout.
        // SAFETY: The range is accessible memory of these pages, and `&mut self` shows that nothing refers to it.
        unsafe { self.reservation.map_image(self.origin + offset, image)? };
        self.has_image = true;
        Ok(())
    }

    /// A memory that was dense has cost far more than new pages do, and huge pages may have split its mapping for good.
    pub fn is_worth_reusing(&self) -> bool {
        !self.accessible.has_dense_part()
    }

    /// Brings back the contents and the length that the pages had when they were new. `image` is their template's.
    pub fn reset(&mut self, len: usize, image: Option<&(sys::Image, usize)>) -> io::Result<()> {
        self.accessible.pass_on(&self.reservation);
        let image = image.filter(|_| self.has_image).map(|(image, offset)| (image, *offset));
        self.resets = self.resets.wrapping_add(1);
        let may_keep = self.keep_resident > 0 && !self.resets.is_multiple_of(RESETS_PER_DISCARD);
        // SAFETY: `&mut self` shows that nothing refers to the contents, and only their template maps an image into them.
        unsafe {
            if !(may_keep && self.reservation.rewrite(self.origin..self.origin + len, image, self.keep_resident)) {
                self.reservation.discard(self.origin..self.origin + len)?;
            }
            self.accessible.shrink(&self.reservation, len)
        }
    }

    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.reservation.base().wrapping_add(self.origin)
    }
}

fn need_for(size: usize) -> Need {
    if size as u64 > LARGEST_REQUIRED { Need::Preferred } else { Need::Required }
}
