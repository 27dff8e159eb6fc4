//! Reads the programs and scripts that the command line names, where `-` stands for standard input.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mimeo_component::Component;
use mimeo_core::{Engine, Module, Precompiled, Snapshot};

/// Past the largest module, so that an endless stream is refused as too large.
const MOST_BYTES: u64 = (1 << 30) + 1;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the input.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// What `vm` can run.
pub enum Program {
    Module(Module),
    Component(Component),
}

impl Program {
    pub fn modules(&self) -> &[Module] {
        match self {
            Self::Module(module) => std::slice::from_ref(module),
            Self::Component(component) => component.modules(),
        }
    }

    pub fn flush_cache(&self) {
        self.modules().iter().for_each(Module::flush_cache);
    }
}

/// A module or a component, told apart by content; or a precompiled one, if the user has said to trust those.
pub fn program(engine: &Engine, path: &Path, allow_precompiled: bool) -> Result<Program> {
    program_with(engine, path, allow_precompiled, |engine, path| Module::from_file(engine, path))
}

/// Like [`program`], where `load_module` takes the place of [`Module::from_file`].
pub fn program_with(
    engine: &Engine,
    path: &Path,
    allow_precompiled: bool,
    load_module: impl FnOnce(&Engine, &Path) -> Result<Module>,
) -> Result<Program> {
    // A file is loaded by its path, which leads to the cache. A pipe can be read only once.
    let is_file = !is_stdin(path) && path.is_file();
    let bytes = if is_file { telling_part(path) } else { bytes(path) }
        .with_context(|| format!("cannot read {}", name(path)))?;
    ensure!(!Snapshot::detect(&bytes), "{}: this is a snapshot; `vm resume` goes on with it", name(path));
    let precompiled = Engine::detect_precompiled(&bytes);
    let is_component = is_component(&bytes);
    macro_rules! load {
        ($kind:ident, $from_file:expr) => {
            match (precompiled.is_some() && allow_precompiled, is_file) {
                // SAFETY: The user's promise.
                (true, true) => unsafe { $kind::deserialize_file(engine, path) },
                // SAFETY: As above.
                (true, false) => unsafe { $kind::deserialize(engine, bytes) }.with_context(|| name(path)),
                (false, true) => $from_file(engine, path),
                (false, false) => $kind::from_vec(engine, bytes).with_context(|| name(path)),
            }
            .map(Program::$kind)
        };
    }
    if is_component { load!(Component, Component::from_file) } else { load!(Module, load_module) }
}

/// A program that an image holds as a layer of its own.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    bytes: &'a [u8],
    is_precompiled: bool,
}

impl<'a> Layer<'a> {
    /// A module or a component, as it came.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, is_precompiled: false }
    }

    /// A layer that has been compiled.
    ///
    /// # Safety
    /// The bytes are from [`precompile`](crate::container::precompile), as they hold machine code.
    pub unsafe fn precompiled(bytes: &'a [u8]) -> Self {
        Self { bytes, is_precompiled: true }
    }

    pub(crate) fn is_component(self) -> bool {
        is_component(self.bytes)
    }
}

/// Like [`program`], unless there is a layer, which `path` then only names.
pub fn program_or_layer(
    engine: &Engine,
    path: &Path,
    layer: Option<Layer<'_>>,
    allow_precompiled: bool,
) -> Result<Program> {
    let Some(Layer { bytes, is_precompiled }) = layer else { return program(engine, path, allow_precompiled) };
    let program = match (is_precompiled, is_component(bytes)) {
        // SAFETY: The promise of `Layer::precompiled`.
        (true, true) => unsafe { Component::deserialize(engine, bytes) }.map(Program::Component),
        // SAFETY: As above.
        (true, false) => unsafe { Module::deserialize(engine, bytes) }.map(Program::Module),
        (false, true) => Component::new(engine, bytes).map(Program::Component),
        (false, false) => Module::new(engine, bytes).map(Program::Module),
    };
    program.with_context(|| name(path))
}

fn is_component(bytes: &[u8]) -> bool {
    Engine::detect_precompiled(bytes) == Some(Precompiled::Component) || Component::detect(bytes)
}

pub fn is_component_file(path: &Path) -> bool {
    path.is_file() && telling_part(path).is_ok_and(|bytes| is_component(&bytes))
}

/// Like [`program`], where only a core module will do.
pub fn module(engine: &Engine, path: &Path, allow_precompiled: bool) -> Result<Module> {
    match program(engine, path, allow_precompiled)? {
        Program::Module(module) => Ok(module),
        Program::Component(_) => {
            bail!("{}: this is a WebAssembly component, and a core module is expected here", name(path))
        }
    }
}

/// The header of a binary file, or all of a text, which may begin with a comment of any length.
fn telling_part(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(8).read_to_end(&mut bytes)?;
    if bytes.first().is_some_and(|&byte| byte != 0) {
        file.take(MOST_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

pub fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    if is_stdin(path) { read_stdin() } else { read_to_limit(File::open(path)?) }
}

/// Opening `/dev/stdin` would fail for a socket, and would read a file from its start.
fn read_stdin() -> io::Result<Vec<u8>> {
    read_to_limit(io::stdin().lock())
}

fn read_to_limit(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
