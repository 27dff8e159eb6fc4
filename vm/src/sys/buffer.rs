//! A large byte buffer on huge pages.
#![allow(unsafe_code)]

use std::io;
use std::ops::{Deref, DerefMut};

use super::{HUGE_PAGE, Reservation};

/// Bytes that are filled with far fewer page faults than a `Vec` takes.
pub struct Buffer {
    reservation: Reservation,
    origin: usize,
    len: usize,
}

impl Buffer {
    pub fn zeroed(len: usize) -> io::Result<Self> {
        let size = len.next_multiple_of(HUGE_PAGE);
        let reservation = Reservation::new(size + HUGE_PAGE)?;
        let origin = reservation.align(0, HUGE_PAGE);
        reservation.commit(origin..origin + size)?;
        reservation.prefer_huge_pages(origin..origin + size);
        Ok(Self { reservation, origin, len })
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: These bytes were committed when the buffer was made, and only the buffer refers to them.
        unsafe { std::slice::from_raw_parts(self.reservation.base().add(self.origin), self.len) }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: As in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.reservation.base().add(self.origin), self.len) }
    }
}
