//! The address space of the managed heap: two halves, of which the current one holds the old objects.
//!
//! ```text
//! null guard | near zone | far zone
//! ```
//!
//! Small halves lie side by side in the near zone, where they take one mapping. Large ones have a zone each.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;

use mimeo_sys::{self as sys, Claim, Growable, HUGE_PAGE, HugePages, Need, Reservation};

/// The first bytes of the heap are never accessible, so reading any field of null faults.
const NULL_GUARD: u32 = HUGE_PAGE as u32;
/// The largest half. Two of them, the guard and [`NEAR_STARTS`] leave room below 4 GiB for any struct's size to be added.
const LARGEST_HALF: usize = (2 << 30) - 2 * HUGE_PAGE;
/// Halves are committed in steps of this size, a multiple of every page size.
const STEP: u32 = 64 << 10;
/// A half in the near zone starts at most this far into it.
const NEAR_STARTS: u32 = HUGE_PAGE as u32;
/// With this much reserved, no reference plus an element's offset can reach anything else.
const WHOLE_RANGE: u64 = (8 << 30) + 2 * HUGE_PAGE as u64;

pub(super) struct Spaces {
    /// Declared before `reservation`, which must outlive them.
    near: Growable,
    far: Growable,
    reservation: Reservation,
    /// Where offset 0 lies in the reservation.
    origin: usize,
    /// The most bytes that a half can hold.
    pub half_size: u32,
    /// The bytes that are accessible in each half.
    capacity: u32,
    /// The offsets of the halves.
    current: u32,
    other: u32,
    _claim: Claim,
    /// For the mappings of the far zone, while it is in use.
    far_claim: Option<Claim>,
}

/// The accessible bytes of a half, with the offset of the first.
pub(super) struct Space<'a> {
    pub start: u32,
    pub bytes: &'a mut [u8],
}

impl Spaces {
    /// Reserves halves of `wanted` bytes, or smaller ones where address space is short.
    pub fn new(wanted: usize, huge_pages: HugePages) -> io::Result<Self> {
        let mut half = wanted.clamp(1, LARGEST_HALF).next_multiple_of(HUGE_PAGE);
        let mut claim = Claim::mappings(Need::Required, 2)?;
        let reserve = |need, size| Ok::<_, io::Error>((Claim::new(need, 0, size)?, Reservation::new(size)?));
        let whole = usize::try_from(WHOLE_RANGE).ok().filter(|_| !sys::address_space_is_limited());
        let (bytes, reservation) = match whole.map(|size| reserve(Need::Preferred, size)) {
            Some(Ok(reserved)) => reserved,
            _ => loop {
                // Asking for twice the need leaves as much again to the rest of the process.
                let size = half.saturating_mul(2).saturating_add((NULL_GUARD + NEAR_STARTS) as usize + HUGE_PAGE);
                match Reservation::new(size.saturating_mul(2)).map(drop).and_then(|()| reserve(Need::Required, size)) {
                    Ok(reserved) => break reserved,
                    Err(error) if half == HUGE_PAGE => return Err(error),
                    Err(_) => half = (half / 2).next_multiple_of(HUGE_PAGE),
                }
            },
        };
        claim.merge(bytes);
        let origin = reservation.align(0, HUGE_PAGE);
        let near = origin + NULL_GUARD as usize;
        let far = near + NEAR_STARTS as usize + half;
        Ok(Self {
            near: Growable::new(near..far, huge_pages),
            far: Growable::new(far..far + half, huge_pages),
            reservation,
            origin,
            half_size: half as u32,
            capacity: 0,
            current: NULL_GUARD,
            other: NULL_GUARD,
            _claim: claim,
            far_claim: None,
        })
    }

    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.reservation.base().wrapping_add(self.origin)
    }

    /// The offset of the current half.
    pub fn start(&self) -> u32 {
        self.current
    }

    pub fn other_start(&self) -> u32 {
        self.other
    }

    /// The offsets that are accessible in the current half.
    #[inline]
    pub fn current(&self) -> Range<u32> {
        self.current..self.current + self.capacity
    }

    /// Where the accessible offsets would end after a [`resize`](Self::resize), and how many each half would have.
    pub fn extent_with(&self, capacity: u32) -> (u32, u32) {
        let capacity = capacity.next_multiple_of(STEP);
        (self.current.max(self.other_with(capacity)) + capacity, capacity)
    }

    fn other_with(&self, capacity: u32) -> u32 {
        match self.current - NULL_GUARD {
            below if below >= capacity => NULL_GUARD,
            below if below + capacity <= NEAR_STARTS => self.current + capacity,
            _ => self.far_start(),
        }
    }

    /// Makes `capacity` bytes of both halves accessible, so that the next collection cannot fail. Frees the rest.
    ///
    /// No object may lie in the other half, or above `capacity`.
    pub fn resize(&mut self, capacity: u32) -> io::Result<()> {
        let capacity = capacity.next_multiple_of(STEP);
        assert!(capacity <= self.half_size);
        let (far_start, other) = (self.far_start(), self.other_with(capacity));
        let (near, far) = match [self.current.min(other), self.current.max(other)] {
            [low, high] if high == far_start => (low - NULL_GUARD + capacity, capacity),
            [_, high] => (high - NULL_GUARD + capacity, 0),
        };
        if far > 0 && self.far_claim.is_none() {
            self.far_claim = Some(Claim::mappings(Need::Required, 2)?);
        }
        // SAFETY: `&mut self` shows that no slice of the heap is in use, and the reservation outlives the zones.
        unsafe {
            let before = self.far.size();
            self.far.grow(&self.reservation, far as usize)?;
            (self.near.grow(&self.reservation, near as usize))
                .inspect_err(|_| _ = self.far.shrink(&self.reservation, before))?;
            // A failure only costs memory.
            _ = self.near.shrink(&self.reservation, near as usize);
            _ = self.far.shrink(&self.reservation, far as usize);
        }
        self.far_claim.take_if(|_| far == 0);
        (self.capacity, self.other) = (capacity, other);
        Ok(())
    }

    fn far_start(&self) -> u32 {
        NULL_GUARD + NEAR_STARTS + self.half_size
    }

    /// Returns the other half's pages to the system.
    pub fn discard_other(&mut self) {
        let start = self.origin + self.other as usize;
        // SAFETY: `&mut self` shows that no slice of the heap is in use. A failure only costs memory.
        _ = unsafe { self.reservation.discard(start..start + self.capacity as usize) };
    }

    /// Makes the other half the current one.
    pub fn flip(&mut self) {
        if self.current == self.far_start() {
            // The other half has the near zone to itself, and huge pages suit it best from the start.
            self.other = NULL_GUARD;
            self.far.review();
        } else {
            self.near.review();
        }
        std::mem::swap(&mut self.current, &mut self.other);
    }

    /// The other half, and the current one.
    pub fn both(&mut self) -> [Space<'_>; 2] {
        // SAFETY: The halves are accessible and disjoint, and `self` stays borrowed.
        [self.other, self.current].map(|start| Space { start, bytes: unsafe { &mut *self.slice(start) } })
    }

    /// The bytes of two ranges that are not empty, unless they lie in the same half.
    #[inline]
    pub fn in_both_halves(&mut self, one: &Range<u32>, another: &Range<u32>) -> Option<[&mut [u8]; 2]> {
        let halves = [one, another].map(|range| self.half_of(range.start));
        let part = |half: u32, range: &Range<u32>| {
            // SAFETY: The halves are accessible and disjoint, and `self` stays borrowed.
            let all = unsafe { &mut *self.slice(half) };
            &mut all[(range.start - half) as usize..(range.end - half) as usize]
        };
        (halves[0] != halves[1]).then(|| [part(halves[0], one), part(halves[1], another)])
    }

    #[inline]
    pub fn bytes(&self, start: u32, len: u32) -> &[u8] {
        let half = self.half_of(start - u32::from(len == 0));
        // SAFETY: The half is accessible, and changes only through `&mut self` or while guest code runs.
        let all = unsafe { &*self.slice(half) };
        &all[(start - half) as usize..][..len as usize]
    }

    #[inline]
    pub fn bytes_mut(&mut self, start: u32, len: u32) -> &mut [u8] {
        let half = self.half_of(start - u32::from(len == 0));
        // SAFETY: As in `bytes`.
        let all = unsafe { &mut *self.slice(half) };
        &mut all[(start - half) as usize..][..len as usize]
    }

    /// The start of the half that has this byte. An empty range may lie at the very end of one.
    #[inline]
    fn half_of(&self, offset: u32) -> u32 {
        if offset.wrapping_sub(self.current) < self.capacity { self.current } else { self.other }
    }

    #[inline]
    fn slice(&self, start: u32) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.base().wrapping_add(start as usize), self.capacity as usize)
    }
}
