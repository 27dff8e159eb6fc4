//! A module's bytes under a header that every release reads, with parts that only the build which wrote them does.
//!
//! `docs/cache.md` gives the header. What it calls the contents is a [`Contents`], which locates the other parts.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use mimeo_module::{Module, ModuleBytes, Recover, StoredBytes};
use mimeo_runtime::{InitialData, LowAddress, PreparedModule};
use mimeo_sys::{Image, files};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::BUILD_ID;

pub const MAGIC: &[u8; 8] = b"\0mimeo\r\n";
const VERSION: u64 = 1;
const HEADER_SIZE: usize = 128;
/// Where a part that is to be mapped begins; a multiple of every page size.
const ALIGNMENT: u64 = 64 << 10;
/// Less data than this is copied faster than its image is checked and mapped.
const SMALLEST_IMAGE: usize = 128 << 10;
/// Checking all of so small a module costs too little to put off.
const LARGEST_CHECKED_AT_ONCE: usize = 256 << 10;

/// Where a part lies in the file.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Extent {
    pub start: u64,
    pub len: u64,
}

impl Extent {
    pub fn of(self, file: &Bytes) -> Option<Bytes> {
        let range = usize::try_from(self.start).ok()?..usize::try_from(self.start.checked_add(self.len)?).ok()?;
        (range.end <= file.len()).then(|| file.slice(range))
    }
}

/// A part with its checksum.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Part(Extent, u64);

impl Part {
    fn of(self, file: &Bytes) -> Option<Bytes> {
        self.0.of(file).filter(|bytes| {
            files::prefault(bytes);
            XxHash3_64::oneshot(bytes) == self.1
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Contents {
    /// Absent from an entry of the cache that has no copy of the module yet.
    checksums: Option<Part>,
    outline: Part,
    /// With its offset in memory 0.
    image: Option<(Part, usize)>,
    low_address: usize,
    /// Describes the code of a precompiled file.
    code: Vec<u8>,
}

/// Writes a container, to which code may be added before it is finished.
pub struct Writer<W> {
    pub output: W,
    module: Extent,
    contents: Contents,
}

impl<W: Write + Seek> Writer<W> {
    /// Leaves out the module's bytes, so that it serves only a reader who has them. It must have been validated.
    pub fn without_bytes(mut output: W, module: &Module, low_address: LowAddress) -> Result<Self> {
        output.seek(SeekFrom::Start(HEADER_SIZE as u64))?;
        let outline = append_checked(&mut output, &module.outline().context("the module has not been validated")?)?;
        let low_address = low_address.get() as usize;
        let contents = Contents { checksums: None, outline, image: None, low_address, code: Vec::new() };
        Ok(Self { output, module: Extent::default(), contents })
    }

    /// The module must have been validated.
    pub fn new(output: W, module: &Module, low_address: LowAddress) -> Result<Self> {
        let (Self { mut output, contents, .. }, bytes) =
            (Self::without_bytes(output, module, low_address)?, module.bytes()?);
        let extent = append(&mut output, bytes)?;
        let checksums = Some(append_checked(&mut output, &StoredBytes::checksums(bytes))?);
        let is_dense = |data: &InitialData<'_>| data.size() >= SMALLEST_IMAGE && data.pages.len() <= 4 * data.size();
        let image = InitialData::of(module).filter(is_dense).map(|InitialData { pages, pieces }| {
            let mut image = vec![0; pages.len()];
            pieces.into_iter().for_each(|(offset, bytes)| image[offset..][..bytes.len()].copy_from_slice(bytes));
            align(&mut output).and_then(|_| append_checked(&mut output, &image)).map(|part| (part, pages.start))
        });
        Ok(Self { output, module: extent, contents: Contents { checksums, image: image.transpose()?, ..contents } })
    }

    pub fn finish(mut self, hash: &blake3::Hash, code: Vec<u8>) -> Result<W> {
        let contents = postcard::to_allocvec(&Contents { code, ..self.contents })?;
        let Part(contents, checksum) = append_checked(&mut self.output, &contents)?;
        let words = |words: [u64; 3]| words.map(u64::to_le_bytes).concat();
        let (stable, own) =
            (words([VERSION, self.module.start, self.module.len]), words([contents.start, contents.len, checksum]));
        let mut header = [MAGIC, &stable[..], hash.as_bytes(), BUILD_ID, &own].concat();
        header.extend(XxHash3_64::oneshot(&header).to_le_bytes());
        self.output.rewind()?;
        self.output.write_all(&header)?;
        Ok(self.output)
    }
}

pub fn append(output: &mut (impl Write + Seek), bytes: &[u8]) -> io::Result<Extent> {
    let start = output.stream_position()?;
    output.write_all(bytes).map(|()| Extent { start, len: bytes.len() as u64 })
}

fn append_checked(output: &mut (impl Write + Seek), bytes: &[u8]) -> io::Result<Part> {
    append(output, bytes).map(|extent| Part(extent, XxHash3_64::oneshot(bytes)))
}

/// Moves on to a place that can be mapped, and gives it.
pub fn align(output: &mut impl Seek) -> io::Result<u64> {
    let place = output.stream_position()?.next_multiple_of(ALIGNMENT);
    output.seek(SeekFrom::Start(place))
}

/// A container whose header is whole.
pub struct Container {
    pub file: Bytes,
    /// The module's bytes, which have not been checked.
    module: Bytes,
    pub hash: blake3::Hash,
    /// Absent if another build has written them, or they are damaged.
    contents: Option<Contents>,
}

impl Container {
    pub fn open(file: Bytes) -> Result<Self> {
        let mut fields = file.strip_prefix(MAGIC).context("this is not a precompiled module of Mimeo's")?;
        let (header, checksum) =
            file.get(..HEADER_SIZE).and_then(<[u8]>::split_last_chunk).context("the header is cut short")?;
        let version = fields.get_u64_le();
        ensure!(version == VERSION, "the format has version {version}, and this release reads only up to {VERSION}");
        ensure!(XxHash3_64::oneshot(header).to_le_bytes() == *checksum, "the header is damaged");
        let module = Extent { start: fields.get_u64_le(), len: fields.get_u64_le() };
        let (mut hash, mut build) = ([0; 32], [0; 32]);
        fields.copy_to_slice(&mut hash);
        fields.copy_to_slice(&mut build);
        let contents = Part(Extent { start: fields.get_u64_le(), len: fields.get_u64_le() }, fields.get_u64_le());
        let contents =
            Some(contents).filter(|_| build == *BUILD_ID).and_then(|it| postcard::from_bytes(&it.of(&file)?).ok());
        let module =
            module.of(&file).with_context(|| format!("the module is cut short, at offset {:#x}", file.len()))?;
        Ok(Self { file, module, hash: hash.into(), contents })
    }

    /// A private copy of the module's bytes, which is all that another build can use.
    pub fn module_bytes(&self) -> Result<Vec<u8>> {
        let bytes = self.module.to_vec();
        ensure!(blake3::hash(&bytes) == self.hash, "the module in it is damaged");
        Ok(bytes)
    }

    #[cfg(native)]
    pub fn has_bytes(&self) -> bool {
        !self.module.is_empty()
    }

    /// The module's bytes where they lie, to be checked as they are used.
    pub fn stored_bytes(&self, recover: Recover) -> Option<ModuleBytes> {
        let checksums = self.contents.as_ref()?.checksums?.of(&self.file)?;
        if self.module.len() <= LARGEST_CHECKED_AT_ONCE && StoredBytes::checksums(&self.module) != checksums {
            return None;
        }
        Some(StoredBytes::new(self.module.clone(), checksums, recover).into())
    }

    /// Loads the module without validating it, unless a part is unusable. `bytes` gives its bytes only if none is.
    ///
    /// # Safety
    /// The container must be what Mimeo has written, damage aside, and the bytes must have its hash. `file` must be the
    /// one that it lies in, with its offset there, and stay as it is.
    pub unsafe fn load(
        &self,
        bytes: impl FnOnce() -> Option<ModuleBytes>,
        file: Option<(File, u64)>,
    ) -> Option<PreparedModule> {
        let contents = self.contents.as_ref()?;
        let (outline, low_address) = (contents.outline.of(&self.file)?, LowAddress::new(contents.low_address)?);
        let mut image = None;
        if let Some(((part, offset), (file, start))) = contents.image.zip(file) {
            // SAFETY: The caller's promise.
            image = unsafe { Image::in_file(file, start + part.0.start, part.of(&self.file)?.len()) }
                .map(|image| (image, offset));
        }
        let module = Module::from_outline(bytes()?, &outline).ok()?;
        Some(PreparedModule::stored(Arc::new(module), low_address, image))
    }

    /// What the writer has said of the code.
    #[cfg(native)]
    pub fn code(&self) -> &[u8] {
        self.contents.as_ref().map_or(&[], |contents| &contents.code)
    }
}
