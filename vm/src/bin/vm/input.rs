//! Reads the modules and scripts that the command line names, where `-` stands for standard input.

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

pub fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    if is_stdin(path) { read_stdin() } else { std::fs::read(path) }
}

/// Opening `/dev/stdin` would fail for a socket, and would read a file from its start.
fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().lock().take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
