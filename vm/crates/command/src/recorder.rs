//! Gathers what the diagnostic options ask for, and writes it however the command ends.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use mimeo_core::{Engine, Store};
use mimeo_inspect::{Coverage, Profile, Profiler};

use crate::options::{GuestProfile, Reports};
use crate::output::note;
use crate::{control_c, process, profile, stats};

pub struct Recorder<'a> {
    start: Instant,
    table: bool,
    json: Option<ReportFile<'a>>,
    profile: OnceLock<Profile>,
}

impl<'a> Recorder<'a> {
    pub fn start(options: &'a Reports) -> Result<Self> {
        let json = options.stats_json.as_deref().map(ReportFile::create).transpose()?;
        if options.stats || json.is_some() {
            stats::watch_memory();
        }
        Ok(Self { start: Instant::now(), table: options.stats, json, profile: OnceLock::new() })
    }

    /// Counts the total time from an earlier moment.
    pub fn since(self, start: Instant) -> Self {
        Self { start, ..self }
    }

    /// Runs `work`, sampling it if a profile or the hottest functions are wanted.
    pub fn sample<T: 'static, R>(
        &self,
        store: &mut Store<T>,
        wanted: Option<&GuestProfile>,
        title: &str,
        work: impl FnOnce(&mut Store<T>) -> R,
    ) -> Result<R> {
        let profiler = match wanted {
            Some(_) => Some(Profiler::start(store.engine())?),
            // The table has other things to say where the guest cannot be sampled.
            None => self.table.then(|| Profiler::start(store.engine()).ok()).flatten(),
        };
        let (file, start) = (wanted.map(|wanted| ReportFile::create(&wanted.path)).transpose()?, SystemTime::now());
        if self.table || self.json.is_some() || wanted.is_some() {
            control_c::interrupts(store.interrupt_handle())?;
        }
        let result = work(store);
        stats::note_memory(&*store);
        let mut profile = profiler.map(|profiler| profiler.finish(&*store)).unwrap_or_default();
        if profile.truncated {
            note("note: the run was too long to sample to its end");
        }
        if let Some(interval) = wanted.and_then(|wanted| wanted.interval) {
            thin_out(&mut profile, interval);
        }
        let profile = self.profile.get_or_init(|| profile);
        file.map_or(Ok(()), |file| file.fill(|file| profile::write(profile, start, title, file)))?;
        Ok(result)
    }

    pub fn finish(&self, engine: &Engine, fuel_consumed: u64) -> Result<()> {
        if !self.table && self.json.is_none() {
            return Ok(());
        }
        let run = stats::Run {
            total: self.start.elapsed(),
            engine: engine.statistics(),
            fuel_consumed,
            peak_resident: process::peak_resident(),
            profile: self.profile.get().cloned().unwrap_or_default(),
        };
        if self.table {
            note(&run);
        }
        self.json
            .as_ref()
            .map_or(Ok(()), |json| json.fill(|mut file| file.write_all(format!("{:#}\n", run.to_json()).as_bytes())))
    }
}

/// Runs `work`, and then writes the store's coverage to `path`, if there is one.
pub fn cover<T: 'static, R>(
    store: &mut Store<T>,
    path: Option<&Path>,
    work: impl FnOnce(&mut Store<T>) -> Result<R>,
) -> Result<R> {
    let Some(file) = path.map(ReportFile::create).transpose()? else { return work(store) };
    control_c::interrupts(store.interrupt_handle())?;
    let (result, coverage) = (work(store)?, Coverage::of(&*store)?);
    if coverage.is_empty() {
        note("note: there is no coverage, as the guest has neither DWARF nor a source map; compile it with -g");
    }
    file.fill(|mut file| file.write_all(coverage.to_string().as_bytes())).map(|()| result)
}

/// Keeps the first sample of each `interval`.
fn thin_out(profile: &mut Profile, interval: Duration) {
    if interval < profile.interval {
        note(format_args!("note: the profile has a sample every {:?}, the shortest interval", profile.interval));
    } else if interval > profile.interval {
        profile.samples.dedup_by_key(|sample| sample.time.as_nanos() / interval.as_nanos());
        profile.interval = interval;
    }
}

/// A file that is created at once, so that a wrong path is not found out only after a long run.
struct ReportFile<'a> {
    path: &'a Path,
    file: File,
}

impl<'a> ReportFile<'a> {
    fn create(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: File::create(path).with_context(|| cannot_write(path))? })
    }

    fn fill(&self, write: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        write(&self.file).with_context(|| cannot_write(self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
