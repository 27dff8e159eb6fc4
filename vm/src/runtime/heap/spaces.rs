//! The address space of the managed heap: two halves, of which one holds the objects.
#![allow(unsafe_code)]

use std::io;

use crate::sys::{self, HUGE_PAGE, Reservation};

/// The first bytes of the heap are never accessible, so reading any field of null faults.
const NULL_GUARD: u32 = HUGE_PAGE as u32;
/// The largest half. Two of them and the guard leave room below 4 GiB for any struct's size to be added.
const LARGEST_HALF: usize = (2 << 30) - 2 * HUGE_PAGE;
/// Halves are committed in steps of this size, a multiple of every page size.
const STEP: u32 = 64 << 10;

/// One half. Its first `committed` bytes are accessible.
#[derive(Clone, Copy)]
struct Half {
    start: u32,
    committed: u32,
}

pub(super) struct Spaces {
    reservation: Reservation,
    /// Where offset 0 lies in the reservation.
    origin: usize,
    /// The most bytes that a half can hold.
    pub half_size: u32,
    current: Half,
    other: Half,
}

/// The accessible bytes of a half, with the offset of the first.
pub(super) struct Space<'a> {
    pub start: u32,
    pub bytes: &'a mut [u8],
}

impl Spaces {
    /// Reserves halves of `wanted` bytes, or smaller ones where address space is short.
    pub fn new(wanted: usize) -> io::Result<Self> {
        let mut half = wanted.clamp(1, LARGEST_HALF).next_multiple_of(HUGE_PAGE);
        // With the whole range reserved, no reference plus an element's offset can reach anything else.
        let whole =
            usize::try_from((8u64 << 30) + 2 * HUGE_PAGE as u64).ok().filter(|_| !sys::address_space_is_limited());
        let reservation = match whole.map(Reservation::new) {
            Some(Ok(reservation)) => reservation,
            _ => loop {
                // Asking for twice the need leaves as much again to the rest of the process.
                let size = half.saturating_add(HUGE_PAGE).saturating_mul(2);
                match Reservation::new(size.saturating_mul(2)).map(drop).and_then(|()| Reservation::new(size)) {
                    Ok(reservation) => break reservation,
                    Err(error) if half == HUGE_PAGE => return Err(error),
                    Err(_) => half = (half / 2).next_multiple_of(HUGE_PAGE),
                }
            },
        };
        let (origin, half_size) = (reservation.align(0, HUGE_PAGE), half as u32);
        let [current, other] = [NULL_GUARD, NULL_GUARD + half_size].map(|start| Half { start, committed: 0 });
        Ok(Self { reservation, origin, half_size, current, other })
    }

    pub fn base(&self) -> *mut u8 {
        self.reservation.base().wrapping_add(self.origin)
    }

    /// The offset of the current half.
    pub fn start(&self) -> u32 {
        self.current.start
    }

    /// The bytes that are accessible in both halves, which differ after a resize that has failed midway.
    pub fn capacity(&self) -> u32 {
        self.current.committed.min(self.other.committed)
    }

    /// Makes `capacity` bytes of both halves accessible, so that the next collection cannot fail. Frees the rest.
    ///
    /// No object may lie in the other half, or above `capacity`.
    pub fn resize(&mut self, capacity: u32) -> io::Result<()> {
        let capacity = capacity.next_multiple_of(STEP);
        assert!(capacity <= self.half_size);
        for half in [&mut self.other, &mut self.current] {
            let start = self.origin + half.start as usize;
            let (old, new) = (start + half.committed as usize, start + capacity as usize);
            if new > old {
                self.reservation.commit(old..new)?;
                if capacity as usize >= HUGE_PAGE {
                    self.reservation.prefer_huge_pages(start..new);
                }
            } else {
                // SAFETY: `&mut self` shows that no slice of the heap is in use.
                unsafe { self.reservation.decommit(new..old)? };
            }
            half.committed = capacity;
        }
        Ok(())
    }

    /// Returns the other half's pages to the system.
    pub fn discard_other(&mut self) {
        let start = self.origin + self.other.start as usize;
        // SAFETY: `&mut self` shows that no slice of the heap is in use. A failure only costs memory.
        _ = unsafe { self.reservation.discard(start..start + self.other.committed as usize) };
    }

    /// Makes the other half the current one.
    pub fn flip(&mut self) {
        std::mem::swap(&mut self.current, &mut self.other);
    }

    /// The other half, and the current one.
    pub fn both(&mut self) -> [Space<'_>; 2] {
        // SAFETY: The halves are accessible and disjoint, and `self` stays borrowed.
        [self.other, self.current].map(|half| Space { start: half.start, bytes: unsafe { &mut *self.slice(half) } })
    }

    #[inline]
    pub fn bytes(&self, start: u32, len: u32) -> &[u8] {
        // SAFETY: The half is accessible, and changes only through `&mut self` or while guest code runs.
        let all = unsafe { &*self.slice(self.current) };
        &all[(start - self.current.start) as usize..][..len as usize]
    }

    #[inline]
    pub fn bytes_mut(&mut self, start: u32, len: u32) -> &mut [u8] {
        // SAFETY: As in `bytes`.
        let all = unsafe { &mut *self.slice(self.current) };
        &mut all[(start - self.current.start) as usize..][..len as usize]
    }

    #[inline]
    fn slice(&self, half: Half) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.base().wrapping_add(half.start as usize), half.committed as usize)
    }
}
