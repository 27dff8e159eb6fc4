//! One loaded module's place in the cache, and what is still to be written there.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use mimeo_code::CodegenOptions;
use mimeo_module::Module;
use mimeo_module::settings::Settings;
use mimeo_native::{CodePlace, Compiler, ModuleCode};
use mimeo_runtime::{LowAddress, PreparedModule};
use mimeo_sys::files::Identity;
use mimeo_sys::{ForkSafeMutex, Need, fork};

use super::Cache;
use super::folder::{self, Draft, MODULE_FILE};
use super::track::{Place, Stored, Track};
use super::writer::Pace;
use crate::executor::Executor;
use crate::stored::{container, fingerprint};
use crate::tiering::Tiering;

/// A module of up to this size is copied into the cache by the run that first sees it, however short that is.
const LARGEST_COPIED_AT_ONCE: usize = 1 << 20;
/// A larger one once that run has lasted this long for each byte, which is several times what the copy takes.
const COPY_DELAY_PER_BYTE: Duration = Duration::from_nanos(15);
/// The shapes of more frames than fit in this many bytes are not kept.
const LARGEST_SHAPES: usize = 1 << 20;

/// Whether the cache had the module.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    WithBytes,
    WithoutBytes,
    No,
}

pub struct Entry {
    cache: Cache,
    settings: Arc<Settings>,
    module: Arc<Module>,
    low_address: LowAddress,
    found: Found,
    hash: OnceLock<blake3::Hash>,
    /// The child of a `fork` leaves the writing to its parent.
    incarnation: u64,
    /// Whether the writer's thread is going to look at it.
    is_listed: AtomicBool,
    /// Handed over here, so that a guest never waits for `writing`.
    new_tracks: ForkSafeMutex<Vec<Track>>,
    /// Held by whoever is writing. It is emptied for good when something cannot be written.
    writing: Mutex<Option<Writing>>,
}

struct Writing {
    /// Present once the module is in the cache.
    place: Option<Place>,
    /// When to add the module's bytes, if the cache lacks them.
    copy_at: Option<Instant>,
    /// The file that is not yet known to hold this module.
    alias: Option<Identity>,
    tracks: Vec<Track>,
}

impl Entry {
    pub fn new(
        cache: &Cache,
        executor: &Executor,
        prepared: &PreparedModule,
        found: Found,
        hash: Option<blake3::Hash>,
        alias: Option<Identity>,
    ) -> Arc<Self> {
        let size = prepared.module.size();
        let copy_at = match found {
            Found::WithBytes => None,
            Found::No if size > LARGEST_COPIED_AT_ONCE => Some(Instant::now() + COPY_DELAY_PER_BYTE * size as u32),
            _ => Some(Instant::now()),
        };
        let entry = Arc::new(Self {
            cache: cache.clone(),
            settings: executor.settings.clone(),
            module: prepared.module.clone(),
            low_address: prepared.low_address(),
            found,
            hash: hash.map_or_else(OnceLock::new, OnceLock::from),
            incarnation: fork::incarnation(),
            is_listed: false.into(),
            new_tracks: ForkSafeMutex::default(),
            writing: Mutex::new(Some(Writing { place: None, copy_at, alias, tracks: Vec::new() })),
        });
        if alias.is_some() || copy_at.is_some() {
            entry.list();
        }
        entry
    }

    /// Makes a module's code from what is stored, and has all that is added to it stored too.
    pub fn code(
        self: &Arc<Self>,
        options: CodegenOptions,
        tiering: &Tiering,
        make: impl FnOnce(Box<dyn Compiler>, CodePlace) -> Result<Arc<ModuleCode>>,
    ) -> Option<Arc<ModuleCode>> {
        Need::Optional.is_affordable().then_some(())?;
        let Settings { tier, tier_up_threshold, .. } = *self.settings;
        let (start, key) = (Instant::now(), fingerprint((options, tier, tier_up_threshold, tiering.optimizes())));
        let stored = self.found_place().map(|place| Stored::read(&place, key)).unwrap_or_default();
        let entry = Arc::downgrade(self);
        let observer = Box::new(move || entry.upgrade().iter().for_each(Self::list));
        let (compiler, historian) = tiering.compiler();
        let code = make(compiler, CodePlace::Storable { stored: stored.code_size(), observer }).ok()?;
        let track = Track::restore(code.clone(), historian, key, stored).ok()?;
        self.new_tracks.lock().push(track);
        code.counters.load_time.add(start.elapsed());
        Some(code)
    }

    /// Has the writer's thread look at it. Nothing is written for a module until that is known to be valid.
    pub fn list(self: &Arc<Self>) {
        if self.settings.threads.background != Some(0)
            && self.module.is_validated()
            && fork::is_current(self.incarnation)
            && !self.is_listed.swap(true, SeqCst)
        {
            self.cache.list(self, self.settings.threads);
        }
    }

    /// Writes what has come so far, on the writer's thread.
    pub(super) fn step(&self) -> Pace {
        self.is_listed.store(false, SeqCst);
        self.write(|track, place| track.step(&self.cache, place))
    }

    /// Writes everything, as the process may be about to end.
    pub fn flush(&self) {
        if fork::is_current(self.incarnation) && self.module.is_validated() {
            self.write(|track, place| track.flush(&self.cache, place).map(|()| Pace::Done));
            if let Some(place) = self.found_place() {
                _ = File::open(place.folder).and_then(|folder| folder.set_modified(SystemTime::now()));
            }
        }
    }

    fn write(&self, work: impl Fn(&mut Track, &Place) -> Result<Pace>) -> Pace {
        let mut guard = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Writing { place, copy_at, alias, tracks }) = &mut *guard else { return Pace::Done };
        let outcome = (|| {
            let copies = copy_at.take_if(|due| *due <= Instant::now()).is_some();
            let is_new = place.is_none() && self.found == Found::No;
            let place = match place {
                Some(place) => place,
                None => place.insert(self.place(self.hash()?)),
            };
            if copies || is_new {
                self.store_module(place, copies)?;
            }
            if let Some(identity) = alias.take() {
                let (path, seed) = self.cache.alias(identity);
                self.cache.charge(1)?;
                folder::write_note(&folder::open_note(&path)?.0, seed, place.hash.as_bytes())?;
            }
            if let Some(shapes) = self.module.take_new_shapes().filter(|shapes| shapes.len() <= LARGEST_SHAPES) {
                self.store_shapes(place, &shapes)?;
            }
            tracks.append(&mut self.new_tracks.lock());
            let pace = if copy_at.is_some() { Pace::Waiting } else { Pace::Done };
            tracks.iter_mut().try_fold(pace, |pace, track| work(track, place).map(|it| it.max(pace)))
        })();
        outcome.inspect_err(|_| *guard = None).unwrap_or(Pace::Done)
    }

    pub fn hash(&self) -> Result<blake3::Hash> {
        match self.hash.get() {
            Some(&hash) => Ok(hash),
            None => Ok(self.module.bytes().map(|bytes| *self.hash.get_or_init(|| blake3::hash(bytes)))?),
        }
    }

    /// Gives the module the shapes of the frames that an earlier process has suspended or restored.
    pub fn recall_shapes(&self) {
        let read = |(path, seed): (PathBuf, u64)| folder::read_note(&path, seed);
        if let Some(shapes) = self.found_place().and_then(|place| read(place.shapes())) {
            self.module.recall_shapes(&shapes);
        }
    }

    fn store_shapes(&self, place: &Place, shapes: &[u8]) -> Result<()> {
        let (path, seed) = place.shapes();
        let (note, _) = folder::open_note(&path)?;
        self.cache.charge((shapes.len() as u64).saturating_sub(note.metadata()?.len()))?;
        Ok(folder::write_note(&note, seed, shapes)?)
    }

    fn store_module(&self, place: &Place, with_bytes: bool) -> Result<()> {
        self.cache.prepare(&place.folder)?;
        // The bytes are charged first, since a process that is killed leaves its draft.
        let size = if with_bytes { self.module.size() as u64 } else { 0 };
        self.cache.charge(size)?;
        let begin = if with_bytes { container::Writer::new } else { container::Writer::without_bytes };
        let writer = begin(Draft::new(&place.folder)?, &self.module, self.low_address)?;
        let rest = writer.output.position() - size;
        writer.finish(&place.hash, Vec::new())?.publish(&place.folder.join(MODULE_FILE))?;
        Ok(self.cache.charge(rest)?)
    }

    fn found_place(&self) -> Option<Place> {
        self.hash.get().filter(|_| self.found != Found::No).map(|&hash| self.place(hash))
    }

    fn place(&self, hash: blake3::Hash) -> Place {
        Place { folder: self.cache.entry_folder(self.module.size() as u64, &hash), hash }
    }
}
