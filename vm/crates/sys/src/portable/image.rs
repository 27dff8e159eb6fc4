//! Stands in for shared initial contents off Linux, where every memory gets a copy of its data.
#![allow(unsafe_code)]

use std::io;

pub enum Image {}

impl Image {
    pub fn new<'a>(_len: usize, _pieces: impl Iterator<Item = (usize, &'a [u8])>) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// # Safety
    /// Nothing is required here.
    pub unsafe fn in_file(_file: std::fs::File, _start: u64, _len: usize) -> Option<Self> {
        None
    }

    pub fn size(&self) -> usize {
        match *self {}
    }

    pub(crate) fn read(&self, _offset: usize, _target: &mut [u8]) -> io::Result<()> {
        match *self {}
    }

    /// # Safety
    /// There is no image on which to call this.
    pub(crate) unsafe fn map_at(&self, _start: *mut u8) -> io::Result<()> {
        match *self {}
    }
}
