//! Reads a stored module whole, where it is not mapped.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use crate::system::System;
use crate::{Host, Need};

pub struct Mapped(Vec<u8>);

impl Mapped {
    /// # Safety
    /// Nothing is required here.
    pub unsafe fn new(file: &File, len: usize, _: Need) -> io::Result<Self> {
        let mut bytes = vec![0; len];
        Host::read_at(file, &mut bytes, 0).map(|()| Self(bytes))
    }
}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub fn prefault(_: &[u8]) {}
