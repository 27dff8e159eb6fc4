//! Lets a test start the programs that were built with it, itself included.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// The emulator and its options, if the tests were built for another architecture.
pub fn runner() -> String {
    env::var(format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH.to_uppercase())).unwrap_or_default()
}

/// A command for such a program, under the [`runner`].
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut words: Vec<OsString> = runner().split_whitespace().map(Into::into).collect();
    words.push(program.as_ref().into());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Which of the two processes of [`twice`] this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// It finds the folder empty.
    First,
    /// It finds what the first has left.
    Second,
}

/// Runs `body` in a new process and then in this one, with one folder. `test` is the full name of the calling test.
pub fn twice(test: &str, body: impl FnOnce(&Path, Turn) -> Result<()>) -> Result<()> {
    const FOLDER: &str = "MIMEO_FIRST_TURN";
    const MARK: &str = "first-turn-done";
    if let Some(folder) = env::var_os(FOLDER) {
        body(folder.as_ref(), Turn::First)?;
        return Ok(std::fs::write(Path::new(&folder).join(MARK), "")?);
    }
    let folder = tempfile::tempdir()?;
    let first = command(env::current_exe()?).args(["--exact", test]).env(FOLDER, folder.path()).output()?;
    let [output, errors] = [&first.stdout, &first.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(folder.path().join(MARK).exists(), "the first process ended with {}:\n{output}{errors}", first.status);
    body(folder.path(), Turn::Second)
}
