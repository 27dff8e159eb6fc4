//! The stored form of a snapshot, which `docs/snapshots.md` describes. Every later release has to read each version.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, BufMut, Bytes};
use mimeo_module::MAX_MODULE_SIZE;
use mimeo_runtime::snapshot::{Contents, State};
use mimeo_sys::{Buffer, Threads};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::Snapshot;
use super::modules::{Modules, Origin, SavedModule};
use crate::api::Engine;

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

    /// `front` holds all that comes before the modules.
    fn checked_data(&self, index: &[u8], front: &Bytes) -> Result<Bytes> {
        let data = front.slice(Self::SIZE + index.len()..self.modules_start() as usize);
        ensure!(checksum(index, &data) == self.checksum, "the snapshot is damaged: it does not match its checksum");
        Ok(data)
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
        let index = &bytes[Header::SIZE..][..header.index as usize];
        let data = header.checked_data(index, &bytes)?;
        let module_at = |start, len| Origin::Bytes(bytes.slice(start as usize..(start + len) as usize));
        Ok(Outline::parse(&header, index, module_at)?.with_data(data))
    }

    /// Like [`Snapshot::from_bytes`], for the contents of a file. Errors name the file.
    ///
    /// It keeps the file open, and reads a module only if that is needed and the engine's cache lacks it.
    pub fn from_file(file: impl AsRef<Path>) -> Result<Self> {
        Self::open(file.as_ref(), None)
    }

    /// With an engine, another thread reads the data while this one takes what it can from that engine's cache.
    pub(crate) fn open(path: &Path, engine: Option<&Engine>) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::read(file, engine).with_context(|| path.display().to_string())
    }

    fn read(file: File, engine: Option<&Engine>) -> Result<Self> {
        let (metadata, mut bytes) = (file.metadata()?, Vec::new());
        (&file).take(Header::SIZE as u64).read_to_end(&mut bytes)?;
        let header = Header::decode(&bytes)?;
        if !metadata.is_file() || metadata.len() < LARGE {
            (&file).take(header.end()).read_to_end(&mut bytes)?;
            return Self::from_bytes(bytes);
        }
        ensure!(header.end() == metadata.len(), TRUNCATED);
        let mut index = Vec::new();
        index.try_reserve_exact(header.index.try_into()?)?;
        ensure!((&file).take(header.index).read_to_end(&mut index)? as u64 == header.index, TRUNCATED);

        let alone = Threads { background: Some(0), ..Threads::default() };
        let threads = engine.map_or(alone, |engine| engine.executor().settings.threads);
        let read_data = || {
            let others = Threads { background: Some(threads.most_beside().saturating_sub(1)), ..threads };
            let front = Buffer::read(&file, header.modules_start().try_into()?, others)?;
            header.checked_data(&index, &Bytes::from_owner(Pages(front)))
        };
        let (shared, data, mut outline) = (Arc::new(Mutex::new(file.try_clone()?)), OnceLock::new(), None);
        let parse = || {
            let parsed =
                outline.insert(Outline::parse(&header, &index, |start, _| Origin::File(shared.clone(), start)));
            parsed.iter().zip(engine).for_each(|(outline, engine)| outline.modules.prefetch(engine));
        };
        threads.run_with_own(2, "mimeo-read", || _ = data.set(read_data()), parse);
        // A wrong checksum explains whatever else is wrong.
        let data = data.into_inner().unwrap_or_else(read_data)?;
        Ok(outline.expect("this thread has parsed it")?.with_data(data))
    }
}

struct Pages(Buffer);

impl AsRef<[u8]> for Pages {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// All of a snapshot but its data.
struct Outline {
    state: State,
    modules: Modules,
    components: Option<Vec<u8>>,
    fuel: Option<u64>,
    attachments: BTreeMap<String, Vec<u8>>,
}

impl Outline {
    /// The file has the length that the header says.
    fn parse(header: &Header, index: &[u8], module_at: impl Fn(u64, u64) -> Origin) -> Result<Self> {
        let Ok((index, [])) = postcard::take_from_bytes::<Index<'_>>(index) else {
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
        let Index { state, components, fuel, attachments, .. } = index;
        Ok(Self {
            state: state.into_owned(),
            modules: Modules { distinct, of_instances },
            components,
            fuel,
            attachments,
        })
    }

    fn with_data(self, data: Bytes) -> Snapshot {
        Snapshot {
            contents: Arc::new(Contents::new(self.state, data)),
            modules: Arc::new(self.modules),
            components: self.components.map(Arc::from),
            fuel: self.fuel,
            attachments: self.attachments.into_iter().map(|(name, bytes)| (name, bytes.into())).collect(),
        }
    }
}
