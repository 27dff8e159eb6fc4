//! Gathers what the diagnostic options ask for, and writes it however the command ends.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use mimeo::diagnostics::{Profile, Profiler};
use mimeo::{Engine, Store};

use crate::options::Reports;
use crate::output::note;
use crate::{profile, stats};

pub struct Recorder<'a> {
    start: Instant,
    table: bool,
    json: Option<ReportFile<'a>>,
    profile: Profile,
}

impl<'a> Recorder<'a> {
    pub fn start(options: &'a Reports) -> Result<Self> {
        let json = options.stats_json.as_deref().map(ReportFile::create).transpose()?;
        Ok(Self { start: Instant::now(), table: options.stats, json, profile: Profile::default() })
    }

    /// Runs `work`, sampling it if a profile or the hottest functions are wanted.
    pub fn sample<T: 'static, R>(
        &mut self,
        store: &mut Store<T>,
        profile_path: Option<&Path>,
        title: &str,
        work: impl FnOnce(&mut Store<T>) -> R,
    ) -> Result<R> {
        let profiler = match profile_path {
            Some(_) => Some(Profiler::start(store.engine())?),
            // The table has other things to say where the guest cannot be sampled.
            None => self.table.then(|| Profiler::start(store.engine()).ok()).flatten(),
        };
        let (file, start) = (profile_path.map(ReportFile::create).transpose()?, SystemTime::now());
        let result = work(store);
        self.profile = profiler.map(|profiler| profiler.finish(&*store)).unwrap_or_default();
        if self.profile.truncated {
            note("note: the run was too long to sample to its end");
        }
        file.map_or(Ok(()), |file| file.fill(|file| profile::write(&self.profile, start, title, file)))?;
        Ok(result)
    }

    pub fn finish(self, engine: &Engine, fuel_consumed: u64) -> Result<()> {
        if !self.table && self.json.is_none() {
            return Ok(());
        }
        let run = stats::Run {
            total: self.start.elapsed(),
            engine: engine.statistics(),
            fuel_consumed,
            profile: self.profile,
        };
        if self.table {
            note(&run);
        }
        self.json
            .map_or(Ok(()), |json| json.fill(|mut file| file.write_all(format!("{:#}\n", run.to_json()).as_bytes())))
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

    fn fill(self, write: impl FnOnce(File) -> io::Result<()>) -> Result<()> {
        write(self.file).with_context(|| cannot_write(self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
