//! A large byte buffer on huge pages.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, PoisonError};

use crate::system::System;
use crate::{HUGE_PAGE, Host, Reservation, Threads};

/// Bytes that are filled with far fewer page faults than a `Vec` takes.
pub struct Buffer {
    reservation: Reservation,
    origin: usize,
    len: usize,
}

impl Buffer {
    /// The first `len` bytes of a file. Clearing and filling the pages is all processor time, so threads share it.
    pub fn read(file: &File, len: usize, threads: Threads) -> io::Result<Self> {
        const MOST_THREADS: usize = 4;
        let mut buffer = Self::zeroed(len)?;
        let pages = Mutex::new(buffer.chunks_mut(HUGE_PAGE).zip((0..).step_by(HUGE_PAGE)));
        let next = || pages.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || std::iter::from_fn(next).try_for_each(|(page, offset)| Host::read_at(file, page, offset));
        let wanted = (len / HUGE_PAGE).min(MOST_THREADS);
        threads.run(wanted, "mimeo-read", work).into_iter().collect::<io::Result<()>>()?;
        Ok(buffer)
    }

    fn zeroed(len: usize) -> io::Result<Self> {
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
