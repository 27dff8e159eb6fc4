//! The code of a precompiled file.
//!
//! The functions that are expected to run lie linked in one [segment](crate::stored::segment), which is checked and
//! mapped at once. Each of the others is an artifact, which is checked and installed at its first call. So the start of
//! a large program does not pay for the many functions that it never calls.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{Cursor, Write};
use std::sync::Arc;

use anyhow::Result;
use bytes::{Buf, Bytes};
use mimeo_code::{Artifact, CodegenOptions, Counts, Profile, Warmth};
use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use mimeo_native::{CodeAddress, CodePlace, Compiler, ModuleCode, Watermark};
use mimeo_runtime::BoundsMode;
use mimeo_sys::ForkSafeMutex;
use mimeo_templates::Features;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::Progress;
use crate::executor::Executor;
use crate::program::{Code, Program};
use crate::stored::container::{self, Container, Extent};
use crate::stored::fingerprint;
use crate::stored::segment::{self, Link, Segment};

/// Bytes of WebAssembly up to which all functions are linked, where no run has shown which are wanted.
const LARGEST_ALL_LINKED: usize = 2 << 20;
/// The start, the length and the checksum of an artifact.
const ROW: usize = 24;

#[derive(Serialize, Deserialize)]
struct Description {
    /// See [`suitability`].
    suits: u64,
    cpu_features: u16,
    segment: Extent,
    /// A row for each function.
    artifacts: Extent,
}

/// Stands for what code and an engine must agree on. The processor may have more features than the code uses.
fn suitability(options: CodegenOptions, is_optimized: bool) -> u64 {
    fingerprint((CodegenOptions { cpu_features: Features::NONE, ..options }, is_optimized))
}

fn new_code(
    executor: &Executor,
    program: &Program,
    options: CodegenOptions,
    compiler: Box<dyn Compiler>,
    stored: usize,
) -> Result<Arc<ModuleCode>> {
    let (module, place) = (program.prepared.module.clone(), CodePlace::Storable { stored, observer: Box::new(|| {}) });
    ModuleCode::new(module, executor.settings.clone(), executor.counters.clone(), options, compiler, place)
}

/// Compiles every function and appends the code. Gives its description, which is empty for an engine that interprets.
pub fn write(
    executor: &Executor,
    program: &Program,
    output: &mut Cursor<Vec<u8>>,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    let bounds = executor.expected_bounds(&program.prepared);
    let (Some(tiering), Code::Native(seen)) = (&executor.tiering, executor.code(program, bounds)?) else {
        return Ok(Vec::new());
    };
    let (module, options) = (&program.prepared.module, CodegenOptions::new(&executor.settings, bounds));
    let has_run = seen.installed().next().is_some();
    let links_all = !has_run && module.code_size() <= LARGEST_ALL_LINKED;
    let is_linked: Vec<_> = module.bodies.keys().map(|func| links_all || seen.is_compiled(func)).collect();

    let code = new_code(executor, program, options, tiering.compiler().0, 0)?;
    let (compile, linked) = (tiering.ahead(&code), ForkSafeMutex::new(Vec::new()));
    let mut encoded = ForkSafeMutex::new(vec![Vec::new(); is_linked.len()]);
    executor.for_each_function(module, progress, |func| {
        let artifact = compile(func, &Ahead { seen: &seen, is_linked: &is_linked, caller: func })?;
        if is_linked[func.0 as usize] {
            linked.lock().push(artifact);
        } else {
            let bytes = postcard::to_allocvec(&artifact)?;
            encoded.lock()[func.0 as usize] = bytes;
        }
        Ok(())
    })?;
    let mut linked = std::mem::take(&mut *linked.lock());
    linked.sort_unstable_by_key(|artifact| artifact.func);
    // SAFETY: Each has just been compiled for this module.
    linked.into_iter().try_for_each(|artifact| unsafe { code.install(artifact) }.map(drop))?;

    let (suits, start) = (suitability(options, tiering.optimizes()), container::align(output)?);
    segment::Writer::new(&mut *output, Link { watermark: Watermark::default(), seed: suits }).finish(&code)?;
    let (segment, mut rows) = (Extent { start, len: output.position() - start }, Vec::new());
    for (func, bytes) in (0..).zip(std::mem::take(encoded.get_mut())) {
        let row = [output.position(), bytes.len() as u64, XxHash3_64::oneshot_with_seed(func, &bytes)];
        rows.extend(row.into_iter().flat_map(u64::to_le_bytes));
        output.write_all(&bytes)?;
    }
    let artifacts = container::append(output, &rows)?;
    Ok(postcard::to_allocvec(&Description { suits, cpu_features: options.cpu_features.0, segment, artifacts })?)
}

/// The profile by which one function is compiled.
struct Ahead<'a> {
    /// The code of the runs so far, those that the cache remembers included.
    seen: &'a ModuleCode,
    is_linked: &'a [bool],
    caller: DefinedFuncIndex,
}

impl Profile for Ahead<'_> {
    /// In a function that has never run, it says nothing that a callee has not either.
    fn warmth(&self, func: DefinedFuncIndex) -> Warmth {
        if self.seen.is_compiled(self.caller) { self.seen.warmth(func) } else { Warmth::Unknown }
    }

    /// Linked functions are installed in order, and before all the others.
    fn is_optimized(&self, func: DefinedFuncIndex) -> bool {
        self.is_linked[func.0 as usize] && (func < self.caller || !self.is_linked[self.caller.0 as usize])
    }

    fn call_targets(&self, func: DefinedFuncIndex, at: ModuleOffset) -> Vec<(DefinedFuncIndex, u32)> {
        self.seen.call_targets(func, at)
    }

    fn counts(&self, func: DefinedFuncIndex) -> Counts {
        self.seen.counts(func)
    }
}

/// The code of a container, if it suits the engine.
///
/// # Safety
/// As for [`super::read`], and the program must be the container's.
pub unsafe fn read(
    executor: &Executor,
    program: &Program,
    container: &Container,
    file: Option<(&File, u64)>,
) -> Option<Code> {
    let (tiering, expected) = (executor.tiering.as_ref()?, executor.expected_bounds(&program.prepared));
    let description: Description = postcard::from_bytes(container.code()).ok()?;
    executor.settings.cpu_features.contains(Features(description.cpu_features)).then_some(())?;
    let modes = [expected].into_iter().chain(expected.is_guarded().then_some(BoundsMode::Guarded));
    let options = modes
        .map(|bounds| CodegenOptions::new(&executor.settings, bounds))
        .find(|&options| suitability(options, tiering.optimizes()) == description.suits)?;

    let segment = Segment::open(description.segment.of(&container.file)?, description.suits)?;
    let rows = description.artifacts.of(&container.file)?;
    let compiler = Box::new(Installer { file: container.file.clone(), rows, otherwise: tiering.compiler().0 });
    let code = new_code(executor, program, options, compiler, segment.code_size()).ok()?;
    // SAFETY: The caller's promise, and the code is new.
    unsafe { segment.restore(&code, file.map(|(file, start)| (file, start + description.segment.start))) }.ok()?;
    Some(Code::Native(code))
}

/// Installs a function's artifact in place of compiling it, unless that is damaged.
struct Installer {
    file: Bytes,
    rows: Bytes,
    otherwise: Box<dyn Compiler>,
}

impl Installer {
    fn artifact(&self, func: DefinedFuncIndex) -> Option<Artifact> {
        let mut row = &self.rows.as_chunks::<ROW>().0.get(func.0 as usize)?[..];
        let bytes = Extent { start: row.get_u64_le(), len: row.get_u64_le() }.of(&self.file)?;
        (XxHash3_64::oneshot_with_seed(func.0.into(), &bytes) == row.get_u64_le())
            .then(|| postcard::from_bytes(&bytes).ok())?
    }
}

impl Compiler for Installer {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        let Some(artifact) = code.counters.load_time.measure(|| self.artifact(func)) else {
            return self.otherwise.compile(code, func);
        };
        code.counters.functions_loaded.add(1);
        // SAFETY: The promise to `read`, which has matched the options.
        unsafe { code.install(artifact) }.map(drop)
    }

    fn on_hot(
        &self,
        code: &Arc<ModuleCode>,
        func: DefinedFuncIndex,
        header: Option<ModuleOffset>,
    ) -> Option<CodeAddress> {
        self.otherwise.on_hot(code, func, header)
    }
}
