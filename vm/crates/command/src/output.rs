//! Writes `vm`'s own text. Unlike `println!`, nothing here panics when the reader has gone.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};

#[derive(PartialEq, Eq)]
pub enum Reader {
    Listening,
    Gone,
}

/// Writes to standard output. A closed pipe is no failure: its reader has all that it wants.
pub fn print(text: impl Display) -> Result<Reader> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        outcome => outcome.map(|()| Reader::Listening).context("cannot write to standard output"),
    }
}

pub fn print_line(text: impl Display) -> Result<()> {
    print(format_args!("{text}\n")).map(drop)
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// A count with its noun, as in `1 function` and `2 functions`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A number of bytes, to about three digits.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}
