//! Bytes of a memory that other threads may be using, and that Rust therefore reaches only by copies and atomics.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::Trap;
use super::bulk::checked_range;

#[derive(Clone, Copy)]
pub struct Window<'a> {
    start: *mut u8,
    len: usize,
    memory: PhantomData<&'a ()>,
}

/// Evaluates `$body` with `$cell` as the atomic integer that fills a window.
macro_rules! with_atomic {
    ($window:expr, |$cell:ident| $body:expr) => {
        with_atomic!($window, $cell, $body, 1 AtomicU8 2 AtomicU16 4 AtomicU32 8 AtomicU64)
    };
    ($window:expr, $cell:ident, $body:expr, $($len:literal $atomic:ident)*) => {{
        assert!($window.start.addr().is_multiple_of($window.len));
        match $window.len {
            $($len => {
                // SAFETY: The bytes are aligned and accessible, and no reference covers them.
                let $cell = unsafe { $atomic::from_ptr($window.start.cast()) };
                $body
            })*
            len => unreachable!("no atomic access has {len} bytes"),
        }
    }};
}

impl Window<'_> {
    /// # Safety
    /// The bytes must stay accessible for the window's lifetime, and no reference but to cells may cover them meanwhile.
    #[inline]
    pub(super) unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len, memory: PhantomData }
    }

    /// The `len` bytes at `start`.
    #[inline]
    pub fn range(self, start: u64, len: u64) -> Result<Self, Trap> {
        checked_range(start, len, self.len, Trap::MemoryOutOfBounds).map(|range| self.part(range))
    }

    /// The bytes of an atomic access. Its alignment is checked first.
    #[inline]
    pub fn aligned(self, address: u64, offset: u64, width: u64) -> Result<Self, Trap> {
        if !address.wrapping_add(offset).is_multiple_of(width) {
            return Err(Trap::HeapMisaligned);
        }
        self.range(address.checked_add(offset).ok_or(Trap::MemoryOutOfBounds)?, width)
    }

    #[inline]
    pub(super) fn part(self, Range { start, end }: Range<usize>) -> Self {
        assert!(start <= end && end <= self.len);
        Self { start: self.start.wrapping_add(start), len: end - start, ..self }
    }

    #[inline]
    pub fn read(self, buffer: &mut [u8]) {
        assert!(buffer.len() == self.len);
        // SAFETY: Both are that long, and no reference covers the window.
        unsafe { self.start.copy_to_nonoverlapping(buffer.as_mut_ptr(), self.len) }
    }

    #[inline]
    pub fn write(self, bytes: &[u8]) {
        assert!(bytes.len() == self.len);
        // SAFETY: As in `read`.
        unsafe { self.start.copy_from_nonoverlapping(bytes.as_ptr(), self.len) }
    }

    #[inline]
    pub(super) fn fill(self, byte: u8) {
        // SAFETY: The bytes are accessible.
        unsafe { self.start.write_bytes(byte, self.len) }
    }

    /// The two may overlap.
    #[inline]
    pub(super) fn copy_from(self, source: Window<'_>) {
        assert!(source.len == self.len);
        // SAFETY: Both are that long.
        unsafe { self.start.copy_from(source.start, self.len) }
    }

    /// Reads an [aligned](Self::aligned) integer.
    #[inline]
    #[allow(clippy::useless_conversion, reason = "one of the widths is the widest")]
    pub fn load_atomic(self) -> u64 {
        with_atomic!(self, |cell| cell.load(SeqCst).into())
    }

    /// Replaces an aligned integer by what `change` makes of it, in one step, and gives the old one.
    #[inline]
    #[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "one of the widths is the widest")]
    pub fn update_atomic(self, change: impl Fn(u64) -> u64) -> u64 {
        with_atomic!(self, |cell| {
            let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| Some(change(old.into()) as _));
            old.into()
        })
    }
}
