//! The stored code of one module under one set of options: a chain of segments, and a history.
//!
//! A run adds a segment for what it has compiled. Two runs that add at once write the same name, and the later wins.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use mimeo_native::{ModuleCode, Watermark};

use super::Cache;
use super::folder::{self, Draft};
use super::writer::Pace;
use crate::stored::fingerprint;
use crate::stored::segment::{self, Link, Segment};
use crate::tiering::Historian;

/// Each costs a later run a file and two mappings, so at this many the last ones are merged.
const MOST_SEGMENTS: usize = 4;
/// A process that goes on running publishes a segment once this has passed without new code, or ten times this with.
const QUIET: Duration = Duration::from_secs(1);

/// An entry's folder, and the hash of its module.
pub struct Place {
    pub folder: PathBuf,
    pub hash: blake3::Hash,
}

impl Place {
    /// The note with the shapes of frames, and the seed of its checksum.
    pub fn shapes(&self) -> (PathBuf, u64) {
        (self.folder.join("shapes"), fingerprint(self.hash.as_bytes()))
    }

    fn file(&self, key: u64, extension: impl std::fmt::Display) -> PathBuf {
        self.folder.join(format!("{key:016x}.{extension}"))
    }

    fn seed(&self, key: u64) -> u64 {
        fingerprint((self.hash.as_bytes(), key))
    }
}

/// As much of a track as is whole.
#[derive(Default)]
pub struct Stored {
    segments: Vec<(File, Segment)>,
    history: Vec<u8>,
}

impl Stored {
    pub fn read(place: &Place, key: u64) -> Self {
        let (mut segments, mut seed) = (Vec::new(), place.seed(key));
        while segments.len() < MOST_SEGMENTS
            && let Some((file, bytes)) = folder::map(&place.file(key, segments.len()))
            && let Some(segment) = Segment::open(bytes, seed)
        {
            seed = segment.checksum;
            segments.push((file, segment));
        }
        Self { segments, history: folder::read_note(&place.file(key, "profile"), place.seed(key)).unwrap_or_default() }
    }

    pub fn code_size(&self) -> usize {
        self.segments.iter().map(|(_, segment)| segment.code_size()).sum()
    }
}

pub struct Track {
    code: Arc<ModuleCode>,
    historian: Option<Box<dyn Historian>>,
    /// Stands for the options.
    key: u64,
    /// The end of each segment in the chain.
    links: Vec<Link>,
    unfinished: Option<Unfinished>,
}

struct Unfinished {
    writer: segment::Writer<Draft>,
    /// How many segments come before it.
    number: usize,
    begun: Instant,
    grown: Instant,
    /// Made ahead, as that is slower than writing it.
    note: Option<File>,
}

impl Track {
    /// Fills new code from what was read for the same key.
    pub fn restore(
        code: Arc<ModuleCode>,
        historian: Option<Box<dyn Historian>>,
        key: u64,
        stored: Stored,
    ) -> Result<Self> {
        // SAFETY: Only Mimeo writes to the cache. The seeds tie the segments to this module, these options and each other.
        let restore = |(file, segment): (File, Segment)| unsafe { segment.restore(&code, Some((&file, 0))) };
        let links = stored.segments.into_iter().map(restore).collect::<Result<_, _>>()?;
        historian.iter().for_each(|historian| historian.restore(&code, &stored.history));
        Ok(Self { code, historian, key, links, unfinished: None })
    }

    /// Writes the code that has come since the last step, so that little is left for the end of the run.
    pub fn step(&mut self, cache: &Cache, place: &Place) -> Result<Pace> {
        let (code, watermark) = (self.code.clone(), self.code.watermark());
        let Some(unfinished) = self.unfinished(cache, place)? else { return Ok(Pace::Done) };
        let has_grown = unfinished.writer.written().functions() < watermark.functions();
        if has_grown {
            unfinished.writer.write_up_to(&code, watermark)?;
            unfinished.grown = Instant::now();
        }
        if unfinished.grown.elapsed() < QUIET && unfinished.begun.elapsed() < 10 * QUIET {
            return Ok(if has_grown { Pace::Busy } else { Pace::Waiting });
        }
        self.publish(cache, place).map(|()| Pace::Done)
    }

    pub fn flush(&mut self, cache: &Cache, place: &Place) -> Result<()> {
        self.historian.iter().for_each(|historian| historian.end_run(&self.code));
        self.unfinished(cache, place)?;
        self.publish(cache, place)
    }

    /// The segment for the code that is in none yet, if there is such code.
    fn unfinished(&mut self, cache: &Cache, place: &Place) -> Result<Option<&mut Unfinished>> {
        if self.unfinished.is_none() && self.code.watermark().functions() > self.end_of(self.links.len()).functions() {
            cache.prepare(&place.folder)?;
            let (number, now) = (self.next_number(), Instant::now());
            let first = Link { watermark: Watermark::default(), seed: place.seed(self.key) };
            let writer =
                segment::Writer::new(Draft::new(&place.folder)?, *self.links[..number].last().unwrap_or(&first));
            let note = self.historian.as_ref().map(|_| self.open_note(cache, place)).transpose()?;
            self.unfinished = Some(Unfinished { writer, number, begun: now, grown: now, note });
        }
        Ok(self.unfinished.as_mut())
    }

    /// A new segment takes in the last of a full chain, and then each that is no larger than what it has taken.
    fn next_number(&self) -> usize {
        let end = self.end_of(self.links.len()).bytes();
        let mut number = self.links.len().min(MOST_SEGMENTS - 1);
        while number > 0
            && self.end_of(number).bytes() - self.end_of(number - 1).bytes() <= end - self.end_of(number).bytes()
        {
            number -= 1;
        }
        number
    }

    /// Where the first `count` segments end.
    fn end_of(&self, count: usize) -> Watermark {
        self.links[..count].last().map_or(Watermark::default(), |link| link.watermark)
    }

    fn publish(&mut self, cache: &Cache, place: &Place) -> Result<()> {
        let mut note = None;
        if let Some(unfinished) = self.unfinished.take() {
            let (draft, link) = unfinished.writer.finish(&self.code)?;
            let (number, size, before) = (unfinished.number, draft.position(), self.end_of(self.links.len()));
            draft.publish(&place.file(self.key, number))?;
            (number + 1..self.links.len()).for_each(|merged| _ = fs::remove_file(place.file(self.key, merged)));
            self.code.counters.functions_stored.add((link.watermark.functions() - before.functions()) as u64);
            self.links.truncate(number);
            self.links.push(link);
            cache.charge(size)?;
            note = unfinished.note;
        }
        if let Some(historian) = self.historian.as_ref().filter(|_| !self.links.is_empty()) {
            let note = note.map_or_else(|| self.open_note(cache, place), Ok)?;
            folder::write_note(&note, place.seed(self.key), &historian.record(&self.code))?;
        }
        Ok(())
    }

    fn open_note(&self, cache: &Cache, place: &Place) -> Result<File> {
        let (note, is_new) = folder::open_note(&place.file(self.key, "profile"))?;
        if is_new {
            cache.charge(1)?;
        }
        Ok(note)
    }
}
