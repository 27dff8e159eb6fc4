//! The policy for a module that is debugged by its source: all of it at once, in the baseline.
//!
//! A debugger can then set a breakpoint anywhere, and step into a function that has not run yet.

use std::sync::Arc;

use anyhow::Result;
use mimeo_baseline::{Counting, Options};
use mimeo_code::CodegenOptions;
use mimeo_module::Module;
use mimeo_module::settings::Settings;
use mimeo_module::statistics::Counters;
use mimeo_native::{CodePlace, ModuleCode};

use super::BaselineOnly;

pub fn compile_for_debugger(
    module: Arc<Module>,
    settings: Arc<Settings>,
    counters: Arc<Counters>,
    options: CodegenOptions,
) -> Result<Arc<ModuleCode>> {
    let options = CodegenOptions { debuggable: true, ..options };
    let code = ModuleCode::new(module, settings, counters, options, Box::new(BaselineOnly), CodePlace::Shared)?;
    let mut listings = Vec::new();
    for func in code.module().bodies.keys() {
        // A function that cannot be compiled fails when it is called.
        let Ok((mut artifact, statistics)) =
            mimeo_baseline::compile(&code.env, func, Options { counting: Counting::Nothing, listing: true })
        else {
            continue;
        };
        let marks = std::mem::take(&mut artifact.marks);
        // SAFETY: It has just been compiled for this module.
        listings.push((unsafe { code.install(artifact) }?, marks));
        code.counters.add(&statistics);
    }
    code.describe_source(listings);
    Ok(code)
}
