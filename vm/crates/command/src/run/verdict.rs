//! Starts a large module while it is being validated, and ends as if it had never started if it proves invalid.

use std::sync::Mutex;

use anyhow::{Error, Result};
use mimeo_core::Engine;
use mimeo_core::internals::{self, PendingVerdict};
use mimeo_wasi::p1::WasiP1Ctx;

use crate::input::{self, Program};
use crate::options::Run;
use crate::{outcome, process};

/// A timeout could not end the wait for the verdict, and a profile is not written through WASI.
pub fn may_follow(options: &Run) -> bool {
    options.engine.timeout().is_none() && options.profile.is_empty() && options.preload.is_empty()
}

pub fn load(options: &Run, engine: &Engine) -> Result<(Program, Option<PendingVerdict>)> {
    let mut pending = None;
    let program = input::program_with(engine, options.module(), options.allow_precompiled, |engine, path| {
        let module;
        (module, pending) = internals::load_before_verdict(engine, path, |fault| refuse(&fault))?;
        Ok(module)
    })?;
    Ok((program, pending))
}

/// Makes the guest's first effect wait for the verdict.
pub fn guard(mut wasi: WasiP1Ctx, pending: Option<PendingVerdict>) -> WasiP1Ctx {
    if let Some(pending) = pending {
        wasi.hold_effects(move || wait(&pending));
    }
    wasi
}

/// Returns only if the module is valid.
pub fn wait(pending: &PendingVerdict) {
    pending.wait().unwrap_or_else(|fault| refuse(&fault));
}

/// Both threads may find the fault, and only one reports it.
fn refuse(fault: &Error) -> ! {
    static REPORTING: Mutex<()> = Mutex::new(());
    let _reporting = REPORTING.lock();
    process::exit(outcome::report(fault))
}
