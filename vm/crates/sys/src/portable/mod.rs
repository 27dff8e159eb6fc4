//! Any other system, with the few operations that the interpreter cannot do without.
#![allow(unsafe_code)]

pub mod files;
mod image;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use region::{Allocation, Protection};

pub use self::image::Image;
use crate::ForkSafeMutex;
use crate::system::System;

pub(crate) struct Portable;

impl System for Portable {
    const RESERVES_FOR_FREE: bool = false;

    type Mapping = Allocation;

    fn reserve(_hint: usize, size: usize) -> io::Result<(Allocation, *mut u8)> {
        let mut allocation = region::alloc(size, Protection::NONE).map_err(io::Error::other)?;
        let base = allocation.as_mut_ptr();
        Ok((allocation, base))
    }

    unsafe fn discard(start: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: The caller's promise.
        unsafe { start.write_bytes(0, len) };
        Ok(())
    }

    fn read_at(mut file: &File, target: &mut [u8], offset: u64) -> io::Result<()> {
        static POSITIONS: ForkSafeMutex<()> = ForkSafeMutex::new(());
        let _position = POSITIONS.lock();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(target)
    }
}
