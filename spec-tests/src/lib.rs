//! The conformance tests: each script and program, in each way that Mimeo can run it.
//!
//! A test is named `MODE::SUITE/FILE`, so `cargo test --test conformance -- baseline::core/` runs a part. Any `.wast`
//! file under `scripts/` is picked up.

mod mode;
mod programs;
mod scripts;

use libtest_mimic::Trial;

/// Every test, ready for `libtest_mimic`.
pub fn trials() -> anyhow::Result<Vec<Trial>> {
    let mut trials = scripts::trials()?;
    trials.extend(programs::trials()?);
    Ok(trials)
}
