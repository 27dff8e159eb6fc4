//! `vm compile`: translates every function, to a precompiled file or only to measure.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::mem;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use mimeo_core::{Engine, Tier};
use tempfile::NamedTempFile;

use crate::input::Program;
use crate::options::Compile;
use crate::outcome::Status;
use crate::output::{counted, print_line, size};
use crate::progress::Progress;
use crate::recorder::Recorder;
use crate::watchdog::{Deadline, Watchdog};
use crate::{cache, input};

pub fn run(options: &Compile) -> Result<Status> {
    let recorder = Recorder::start(&options.engine.reports)?;
    let mut config = options.engine.config()?;
    let tier = options.engine.compilers.tier();
    if tier == Tier::Auto && options.output.is_none() {
        config.tier(Tier::Baseline);
    }
    // Without a file to write it is for measuring, which the cache would spoil.
    config.cache(options.output.as_ref().and_then(|_| cache::open(&options.engine.caching, &[])));
    let output = options.output.as_deref().map(Output::create).transpose()?;
    if let Some(threads) = options.threads {
        config.background_threads(threads.get() - 1);
    }
    let engine = Engine::new(&config)?;

    let watchdog =
        Watchdog { deadline: Deadline::after(options.engine.timeout()), engine: &engine, recorder: &recorder };
    let (program, loading, compiling) = watchdog.watch(|| {
        let start = Instant::now();
        let program = input::program(&engine, &options.module, false)?;
        let loaded = Instant::now();
        let progress = Progress::new("functions");
        let report = |done, total| progress.update(done, total);
        let compiled = match (&program, output.is_some()) {
            (Program::Module(module), true) => module.serialize_with_progress(report),
            (Program::Component(component), true) => component.serialize_with_progress(report),
            (Program::Module(module), false) => module.compile_all(report).map(|()| Vec::new()),
            (Program::Component(component), false) => component.compile_all(report).map(|()| Vec::new()),
        };
        let bytes = compiled.with_context(|| input::name(&options.module))?;
        output.iter().try_for_each(|output| output.fill(&bytes))?;
        drop(progress);
        Ok((program, loaded - start, loaded.elapsed()))
    })?;

    let done = engine.statistics();
    let wasm = program.modules().iter().map(|module| module.code_size() as u64).sum();
    let code = done.baseline_code_bytes + done.optimized_code_bytes;
    print_line(format_args!("loaded and validated in {loading:.1?}"))?;
    let speed = wasm as f64 / 1e6 / compiling.as_secs_f64().max(1e-9);
    print_line(format_args!("compiled {} in {compiling:.1?}, {speed:.1} MB/s", counted(done.functions, "function")))?;
    if tier != Tier::Interpreter {
        print_line(format_args!("{} of WebAssembly became {} of machine code", size(wasm), size(code)))?;
    }
    if done.over_budget_functions + done.failed_functions > 0 {
        let (over_budget, failed) = (done.over_budget_functions, done.failed_functions);
        print_line(format_args!("left in the baseline: {over_budget} over the optimizer's budget, {failed} failed"))?;
    }
    if output.is_none() {
        print_line("nothing was written; `-o FILE` keeps the code")?;
    }
    program.flush_cache();
    recorder.finish(&engine, 0)?;
    // The system takes all of this back at once.
    mem::forget((program, engine));
    Ok(Status::SUCCESS)
}

/// The file to write. It replaces an old one only when it is complete, as a running program may have that one mapped.
pub struct Output<'a> {
    path: &'a Path,
}

impl<'a> Output<'a> {
    /// Finds out now, and not after a long compile, whether it can be written.
    pub fn create(path: &'a Path) -> Result<Self> {
        let output = Self { path };
        ensure!(!path.is_dir(), "{}: it is a folder", output.failure());
        output.draft().with_context(|| output.failure())?;
        Ok(output)
    }

    /// A file beside the target, with the target's real path. A device or a pipe needs none.
    fn draft(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        if self.path.exists() && !self.path.is_file() {
            return Ok(None);
        }
        let target = self.path.canonicalize().or_else(|_| path::absolute(self.path))?;
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Some((tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?, target)))
    }

    pub fn fill(&self, bytes: &[u8]) -> Result<()> {
        let write = || match self.draft()? {
            Some((mut draft, target)) => draft.write_all(bytes).and_then(|()| Ok(draft.persist(target).map(drop)?)),
            None => File::create(self.path)?.write_all(bytes),
        };
        write().with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}
