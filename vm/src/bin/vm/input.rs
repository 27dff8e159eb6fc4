//! Reads the modules and scripts that the command line names, where `-` stands for standard input.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use mimeo::{Engine, Module};

/// Past the largest module, so that an endless stream is refused as too large.
const MOST_BYTES: u64 = (1 << 30) + 1;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the input.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn module(engine: &Engine, path: &Path) -> Result<Module> {
    if !is_stdin(path) {
        return Module::from_file(engine, path);
    }
    let bytes = read_stdin().with_context(|| format!("cannot read {}", name(path)))?;
    Module::from_vec(engine, bytes).with_context(|| name(path))
}

/// A module, or a precompiled file that the user has said to trust.
pub fn trusted_module(engine: &Engine, path: &Path) -> Result<Module> {
    if !is_stdin(path) && path.is_file() {
        return match Engine::detect_precompiled_file(path)? {
            // SAFETY: The user's promise.
            Some(_) => unsafe { Module::deserialize_file(engine, path) },
            None => Module::from_file(engine, path),
        };
    }
    // A pipe can be read only once.
    let read = || if is_stdin(path) { read_stdin() } else { read_to_limit(File::open(path)?) };
    let bytes = read().with_context(|| format!("cannot read {}", name(path)))?;
    match Engine::detect_precompiled(&bytes) {
        // SAFETY: The user's promise.
        Some(_) => unsafe { Module::deserialize(engine, bytes) },
        None => Module::from_vec(engine, bytes),
    }
    .with_context(|| name(path))
}

pub fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    if is_stdin(path) { read_stdin() } else { std::fs::read(path) }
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
