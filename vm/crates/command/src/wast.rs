//! `vm wast`: runs scripts and sums up how they went.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use mimeo_core::Engine;

use crate::options::Wast;
use crate::outcome::Status;
use crate::output::print_line;
use crate::progress::Progress;
use crate::recorder::Recorder;
use crate::watchdog::Deadline;
use crate::{guest, input, stats};

#[derive(Default)]
struct Totals {
    passed: usize,
    failed: usize,
    skipped: usize,
    fuel_consumed: u64,
}

pub fn run(options: &Wast) -> Result<Status> {
    let recorder = Recorder::start(&options.engine.reports)?;
    let engine = guest::engine(&options.engine.config()?)?;
    let mut scripts = Vec::new();
    for path in &options.paths {
        let before = scripts.len();
        find_scripts(path, &mut scripts).with_context(|| path.display().to_string())?;
        ensure!(scripts.len() > before, "{}: the folder holds no .wast file", path.display());
    }

    let mut totals = Totals::default();
    let progress = Progress::new("scripts");
    for (done, path) in scripts.iter().enumerate() {
        progress.update(done, scripts.len());
        let lines = run_script(&engine, options, path, &mut totals).unwrap_or_else(|error| {
            totals.failed += 1;
            vec![format!("{}: {error:#}", input::name(path))]
        });
        lines.iter().try_for_each(|line| progress.suspend(|| print_line(line)))?;
    }
    drop(progress);

    recorder.finish(&engine, totals.fuel_consumed)?;
    print_line(format_args!("{} passed, {} failed, {} skipped", totals.passed, totals.failed, totals.skipped))?;
    Ok(if totals.failed == 0 { Status::SUCCESS } else { Status::FAILURE })
}

/// Links to folders are not followed during the search, as they could form a ring.
fn find_scripts(path: &Path, scripts: &mut Vec<PathBuf>) -> Result<()> {
    if input::is_stdin(path) || !fs::metadata(path)?.is_dir() {
        scripts.push(path.to_owned());
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            find_scripts(&path, scripts).with_context(|| path.display().to_string())?;
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wast")) {
            scripts.push(path);
        }
    }
    Ok(())
}

/// Returns a line for each command that failed or was skipped.
fn run_script(engine: &Engine, options: &Wast, path: &Path, totals: &mut Totals) -> Result<Vec<String>> {
    let script = String::from_utf8(input::bytes(path)?).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        anyhow!("line {line} is not UTF-8, the encoding that a script must have")
    })?;
    let deadline = Deadline::after(options.engine.timeout());
    let new_store = || guest::store(engine, &options.engine, deadline, ());
    let mut store = new_store()?;
    let report = match options.ignore_error_messages {
        true => mimeo_script::run_ignoring_messages(&mut store, &script, new_store),
        false => mimeo_script::run_with_threads(&mut store, &script, new_store),
    };
    stats::note_memory(&store);
    totals.passed += report.passed;
    totals.failed += report.failures.len();
    totals.skipped += report.skipped.len();
    totals.fuel_consumed += guest::fuel_consumed(&store, &options.engine);

    let file = input::name(path);
    let skipped =
        report.skipped.iter().map(|skip| format!("{file}:{}:{}: skipped: {}", skip.line, skip.column, skip.message));
    Ok(skipped.chain(report.failures.iter().map(|failure| format!("{file}:{failure}"))).collect())
}
