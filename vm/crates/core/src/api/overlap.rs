//! Lets a module start to run while other threads validate it.
//!
//! No function runs unchecked, as each is validated at its first call unless a thread has got there first. What is left
//! to the host is to let no effect of the guest's escape before the verdict on the whole.

use std::path::{Path, PathBuf};
use std::thread::Builder;

use anyhow::Result;
use mimeo_module::settings::Validation;
use mimeo_sys::Threads;

use super::{Engine, Module};
use crate::executor::Verdict;

/// A module that eager validation may yet refuse.
#[derive(Clone)]
pub struct PendingVerdict {
    module: Module,
    path: PathBuf,
}

/// Like [`Module::from_file`], except that it gives a large module before the verdict. Another thread calls `on_fault`
/// if that is bad.
pub fn load_before_verdict(
    engine: &Engine,
    path: &Path,
    on_fault: fn(anyhow::Error),
) -> Result<(Module, Option<PendingVerdict>)> {
    let (module, settings) = (Module::read(engine, path, Verdict::MayFollow)?, &engine.executor().settings);
    if module.decoded().is_validated() || settings.validation != Validation::Eager {
        return Ok((module, None));
    }
    module.decoded().announce_validation();
    let pending = PendingVerdict { module: module.clone(), path: path.into() };
    let (beside, thread) =
        (pending.clone(), Builder::new().name("mimeo-validate".into()).stack_size(Threads::STACK_SIZE));
    let others = Threads { background: Some(settings.threads.most_beside() - 1), ..settings.threads };
    if !settings.threads.detach(thread, move || beside.reach(others).unwrap_or_else(on_fault)) {
        pending.wait()?;
    }
    Ok((module, Some(pending)))
}

impl PendingVerdict {
    /// Helps with what is left of the work, and gives the error that loading would have given.
    pub fn wait(&self) -> Result<()> {
        let alone = Threads { background: Some(0), spread: false };
        self.module.engine().executor().counters.validate_time.measure(|| self.finish(alone))
    }

    fn finish(&self, threads: Threads) -> Result<()> {
        Ok(self.module.decoded().finish_validation(threads).map_err(|error| error.in_file(&self.path))?)
    }

    fn reach(&self, threads: Threads) -> Result<()> {
        // Only the validation can be shared with the guest's thread, so it comes last.
        #[cfg(native)]
        let entry = self.module.program().entry.as_ref().inspect(|entry| _ = entry.hash());
        self.finish(threads)?;
        #[cfg(native)]
        entry.into_iter().for_each(|entry| entry.list());
        Ok(())
    }
}
