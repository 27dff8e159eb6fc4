//! The stored form of a snapshot, which `docs/snapshots.md` describes. Every later release has to read each version.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, BufMut, Bytes};
use mimeo_module::MAX_MODULE_SIZE;
use mimeo_runtime::snapshot::{Contents, State};
use mimeo_sys::{Buffer, Threads};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::Snapshot;
use super::modules::{Modules, Origin, SavedModule};

const MAGIC: &[u8; 8] = b"\0mimeosn";
const VERSION: u32 = 1;
/// From this size on, huge pages save more in page faults than they cost.
const LARGE: u64 = 1 << 20;
const TRUNCATED: &str = "the snapshot is damaged: it is not as long as its header says";

/// It is followed by the index, the data and the modules.
struct Header {
    index: u64,
    data: u64,
    modules: u64,
    /// Of the index and the data.
    checksum: u64,
}

#[derive(Serialize, Deserialize)]
struct Index<'a> {
    /// The length and the hash of each.
    modules: Vec<(u64, [u8; 32])>,
    modules_of_instances: Vec<u32>,
    fuel: Option<u64>,
    attachments: BTreeMap<String, Vec<u8>>,
    components: Option<Vec<u8>>,
    state: Cow<'a, State>,
}

impl Header {
    const SIZE: usize = 44;

    fn encode(&self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        [self.index, self.data, self.modules, self.checksum].into_iter().for_each(|field| bytes.put_u64_le(field));
        bytes
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut rest = bytes.strip_prefix(MAGIC).context("this is not a snapshot")?;
        let version = rest.try_get_u32_le().context(TRUNCATED)?;
        ensure!(version == VERSION, "the snapshot has version {version}, and this release reads version {VERSION}");
        let mut field = || rest.try_get_u64_le().context(TRUNCATED);
        Ok(Self { index: field()?, data: field()?, modules: field()?, checksum: field()? })
    }

    fn modules_start(&self) -> u64 {
        self.index.saturating_add(self.data).saturating_add(Self::SIZE as u64)
    }

    fn end(&self) -> u64 {
        self.modules_start().saturating_add(self.modules)
    }
}

fn checksum(index: &[u8], data: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(index), data)
}

impl Snapshot {
    /// Whether bytes begin as a snapshot does.
    pub fn detect(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    /// Writes it, with its modules, in a form that every later release reads.
    ///
    /// # Errors
    /// Those of `output`.
    pub fn write(&self, mut output: impl Write) -> Result<()> {
        let (modules, data) = (&self.modules.distinct, &self.contents.data);
        let index = postcard::to_allocvec(&Index {
            modules: modules.iter().map(|module| Ok((module.len, module.hash()?.into()))).collect::<Result<_>>()?,
            modules_of_instances: self.modules.of_instances.clone(),
            fuel: self.fuel,
            attachments: self.attachments.iter().map(|(name, bytes)| (name.clone(), bytes.to_vec())).collect(),
            components: self.components.as_deref().map(Vec::from),
            state: Cow::Borrowed(&self.contents.state),
        })?;
        let header = Header {
            index: index.len() as u64,
            data: data.len() as u64,
            modules: modules.iter().map(|module| module.len).sum(),
            checksum: checksum(&index, data),
        };
        [&header.encode()[..], &index, data].into_iter().try_for_each(|part| output.write_all(part))?;
        modules.iter().try_for_each(|module| module.with_bytes(|bytes| Ok(output.write_all(bytes)?)))?;
        Ok(output.flush()?)
    }

    /// Writes it to a file that only its owner can read. The file appears whole or not at all, so a failure leaves an
    /// earlier one as it was.
    ///
    /// It follows symbolic links, so the path must not lead through a directory that a guest could write to.
    pub fn to_file(&self, file: impl AsRef<Path>) -> Result<()> {
        let path = file.as_ref();
        self.replace_file(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn replace_file(&self, path: &Path) -> Result<()> {
        // A link stays a link.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        ensure!(path.is_file() || !path.exists(), "it is not a regular file");
        let folder = path.parent().context("it is not a regular file")?;
        let draft = tempfile::Builder::new().prefix(".snapshot-").tempfile_in(folder);
        // Its own message would name the draft.
        let draft = draft.map_err(|error| std::io::Error::from(error.kind()))?;
        self.write(draft.as_file())?;
        draft.as_file().sync_all()?;
        draft.persist(&path).map_err(|failure| failure.error)?;
        // Not every system can make the new name durable.
        _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// Reads what [`Snapshot::write`] has written. The bytes need not be trusted: what this does not check,
    /// [`Snapshot::restore`] does.
    ///
    /// # Errors
    /// If they are damaged, or of a later version.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let bytes = Bytes::from(bytes.into());
        let header = Header::decode(&bytes)?;
        ensure!(header.end() == bytes.len() as u64, TRUNCATED);
        Self::parse(&header, &bytes, |start, len| Origin::Bytes(bytes.slice(start as usize..(start + len) as usize)))
    }

    /// Like [`Snapshot::from_bytes`], for the contents of a file. Errors name the file.
    ///
    /// It keeps the file open, and reads a module only if that is needed and the engine's cache lacks it.
    pub fn from_file(file: impl AsRef<Path>) -> Result<Self> {
        let path = file.as_ref();
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::read(file).with_context(|| path.display().to_string())
    }

    fn read(file: File) -> Result<Self> {
        let (metadata, mut bytes) = (file.metadata()?, Vec::new());
        (&file).take(Header::SIZE as u64).read_to_end(&mut bytes)?;
        let header = Header::decode(&bytes)?;
        if !metadata.is_file() || metadata.len() < LARGE {
            (&file).take(header.end()).read_to_end(&mut bytes)?;
            return Self::from_bytes(bytes);
        }
        ensure!(header.end() == metadata.len(), TRUNCATED);

        struct Pages(Buffer);
        impl AsRef<[u8]> for Pages {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        let alone = Threads { background: Some(0), ..Threads::default() };
        let front = Bytes::from_owner(Pages(Buffer::read(&file, header.modules_start().try_into()?, alone)?));
        let file = Arc::new(Mutex::new(file));
        Self::parse(&header, &front, |start, _| Origin::File(file.clone(), start))
    }

    /// `front` holds all that comes before the modules, and the file has the length that the header says.
    fn parse(header: &Header, front: &Bytes, module_at: impl Fn(u64, u64) -> Origin) -> Result<Self> {
        let mut data = front.slice(Header::SIZE..header.modules_start() as usize);
        let index = data.split_to(header.index as usize);
        ensure!(checksum(&index, &data) == header.checksum, "the snapshot is damaged: it does not match its checksum");
        let Ok((index, [])) = postcard::take_from_bytes::<Index<'_>>(&index) else {
            bail!("the snapshot is damaged: its index cannot be decoded")
        };

        const MISFIT: &str = "the snapshot is damaged: its list of modules does not fit the rest";
        let (mut distinct, mut start) = (Vec::new(), header.modules_start());
        for (len, hash) in index.modules {
            ensure!(len <= (header.end() - start).min(MAX_MODULE_SIZE as u64), MISFIT);
            distinct.push(SavedModule::stored(module_at(start, len), len, hash.into()));
            start += len;
        }
        let of_instances = index.modules_of_instances;
        ensure!(start == header.end() && of_instances.len() == index.state.instances.len(), MISFIT);
        ensure!(of_instances.iter().all(|&position| (position as usize) < distinct.len()), MISFIT);
        Ok(Self {
            contents: Arc::new(Contents::new(index.state.into_owned(), data)),
            modules: Arc::new(Modules { distinct, of_instances }),
            components: index.components.map(Arc::from),
            fuel: index.fuel,
            attachments: index.attachments.into_iter().map(|(name, bytes)| (name, bytes.into())).collect(),
        })
    }
}
