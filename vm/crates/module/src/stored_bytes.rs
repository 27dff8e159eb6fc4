//! A module's bytes as a file holds them. Most are never needed, so each chunk is checked when it is first read.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use once_cell::race::OnceBox;
use twox_hash::XxHash3_64;

use crate::{InvalidModule, ModuleBytes};

const CHUNK: usize = 64 << 10;

/// Gets the same bytes from elsewhere, if it can.
pub type Recover = Box<dyn Fn() -> Option<ModuleBytes> + Send + Sync>;

pub struct StoredBytes {
    bytes: Bytes,
    checksums: Bytes,
    is_checked: Box<[AtomicBool]>,
    recover: Recover,
    recovered: OnceBox<Option<ModuleBytes>>,
}

impl StoredBytes {
    /// What is stored beside the bytes.
    pub fn checksums(bytes: &[u8]) -> Vec<u8> {
        bytes.chunks(CHUNK).flat_map(|chunk| XxHash3_64::oneshot(chunk).to_le_bytes()).collect()
    }

    pub fn new(bytes: Bytes, checksums: Bytes, recover: Recover) -> Self {
        let is_checked = bytes.chunks(CHUNK).map(|_| false.into()).collect();
        Self { bytes, checksums, is_checked, recover, recovered: OnceBox::new() }
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn around(&self, range: Range<usize>) -> Result<&[u8], InvalidModule> {
        let Some(damaged) = (range.start / CHUNK..range.end.div_ceil(CHUNK)).find(|&chunk| !self.is_intact(chunk))
        else {
            return Ok(&self.bytes);
        };
        match self.recovered.get_or_init(|| Box::new((self.recover)())) {
            Some(recovered) => recovered.all(),
            None => Err(InvalidModule::new((damaged * CHUNK) as u64, "the stored copy of the module is damaged")),
        }
    }

    fn is_intact(&self, chunk: usize) -> bool {
        if !self.is_checked[chunk].load(Relaxed) {
            let found = self.bytes.chunks(CHUNK).nth(chunk).map(|bytes| XxHash3_64::oneshot(bytes).to_le_bytes());
            if found.as_ref() != self.checksums.as_chunks().0.get(chunk) {
                return false;
            }
            self.is_checked[chunk].store(true, Relaxed);
        }
        true
    }
}
