//! A stretch of a module's linked code, which is mapped and not parsed.
//!
//! ```text
//! code, in whole pages | side tables | directory | three lengths | checksum
//! ```
//!
//! The checksum starts from a seed: for a first segment one that stands for the module and the options, and for a later
//! one the checksum of the segment before it. So a segment fits in one place only.
#![allow(unsafe_code)]

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Write};

use bytes::{Buf, Bytes};
use mimeo_native::{Directory, ModuleCode, Watermark};
use mimeo_sys::files;
use twox_hash::XxHash3_64;

/// Where a segment has ended, and so where the next begins.
#[derive(Clone, Copy)]
pub struct Link {
    pub watermark: Watermark,
    pub seed: u64,
}

/// Writes a segment as its code comes to exist.
pub struct Writer<W> {
    output: W,
    hasher: XxHash3_64,
    start: Watermark,
    written: Watermark,
    directory: Directory,
    tables: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W, Link { watermark, seed }: Link) -> Self {
        let (hasher, directory) = (XxHash3_64::with_seed(seed), Directory::default());
        Self { output, hasher, start: watermark, written: watermark, directory, tables: Vec::new() }
    }

    pub fn written(&self) -> Watermark {
        self.written
    }

    pub fn write_up_to(&mut self, code: &ModuleCode, end: Watermark) -> io::Result<()> {
        let bytes = code.store(std::mem::replace(&mut self.written, end)..end, &mut self.directory, &mut self.tables);
        files::prefault(bytes);
        self.write(bytes)
    }

    /// Writes all the code that there is now, and what describes it.
    pub fn finish(mut self, code: &ModuleCode) -> io::Result<(W, Link)> {
        let watermark = code.seal(self.start, &mut self.directory);
        self.write_up_to(code, watermark)?;
        let (mut rest, code_len) = (std::mem::take(&mut self.tables), watermark.bytes() - self.start.bytes());
        let tables_len = rest.len();
        rest = postcard::to_extend(&self.directory, rest).map_err(io::Error::other)?;
        rest.extend(
            [code_len, tables_len, rest.len() - tables_len].into_iter().flat_map(|len| (len as u64).to_le_bytes()),
        );
        self.hasher.write(&rest);
        let seed = self.hasher.finish();
        rest.extend(seed.to_le_bytes());
        self.output.write_all(&rest)?;
        Ok((self.output, Link { watermark, seed }))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.write(bytes);
        self.output.write_all(bytes)
    }
}

/// A segment that is whole, and fits its seed.
pub struct Segment {
    code: Bytes,
    tables: Bytes,
    directory: Directory,
    pub checksum: u64,
}

impl Segment {
    pub fn open(mut bytes: Bytes, seed: u64) -> Option<Self> {
        files::prefault(&bytes);
        let (checked, checksum) = bytes.split_last_chunk()?;
        let checksum =
            Some(u64::from_le_bytes(*checksum)).filter(|&it| it == XxHash3_64::oneshot_with_seed(seed, checked))?;
        let mut lengths = &checked.last_chunk::<24>()?[..];
        let lengths = [(); 3].map(|()| lengths.get_u64_le() as usize);
        let [code, tables, directory] = lengths.map(|len| (len <= bytes.len()).then(|| bytes.split_to(len)));
        Some(Self { code: code?, tables: tables?, directory: postcard::from_bytes(&directory?).ok()?, checksum })
    }

    pub fn code_size(&self) -> usize {
        self.code.len()
    }

    /// # Safety
    /// As for [`ModuleCode::restore`]. The seed shows that it fits, if Mimeo has written it.
    pub unsafe fn restore(self, code: &ModuleCode, place: Option<(&File, u64)>) -> io::Result<Link> {
        let before = code.watermark().functions();
        // SAFETY: The caller's promise.
        let watermark = unsafe { code.restore(&self.code, place, self.directory, self.tables) }?;
        code.counters.functions_loaded.add((watermark.functions() - before) as u64);
        Ok(Link { watermark, seed: self.checksum })
    }
}
