//! A scratch directory in which a test writes modules and runs `vm`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub const TIERS: &[&str] =
    if cfg!(feature = "cranelift") { &["interpreter", "baseline", "optimized"] } else { &["interpreter", "baseline"] };

/// The second folder holds the cache, which a run that is granted the first could not use.
pub struct Scratch(TempDir, TempDir);

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        Self(TempDir::new().unwrap(), TempDir::new().unwrap()).and(name, contents)
    }

    pub fn and(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Holds `app.wat`, a WASI command with these definitions. `(call $print FD ADDRESS LENGTH)` gives the error number.
    pub fn with_command(definitions: &str) -> Self {
        Self::with("app.wat", COMMAND.replace("DEFINITIONS", definitions))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn cache(&self) -> PathBuf {
        self.1.path().join("cache")
    }

    /// `vm` with the words of `line`, under Cargo's runner when the tests are built for another architecture.
    pub fn command(&self, line: &str) -> Command {
        let mut command = mimeo_rerun::command(env!("CARGO_BIN_EXE_vm"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command.env("MIMEO_CACHE_DIR", self.cache());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The same inside a shell's `script`, in which it is `"$@"`.
    pub fn in_shell(&self, script: &str, line: &str) -> Outcome {
        let (vm, mut shell) = (self.command(line), Command::new("sh"));
        shell.args(["-c", script, "sh"]).arg(vm.get_program()).args(vm.get_args());
        shell.current_dir(&self.0).env("MIMEO_CACHE_DIR", self.cache()).output().unwrap().into()
    }

    pub fn vm(&self, line: &str) -> Outcome {
        self.command(line).output().unwrap().into()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    /// The output of a run that succeeded with no message.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status == Some(0) && self.stderr.is_empty(), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn assert_fails(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{self:#?}");
        assert_mentions(&self.stderr, phrases);
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

const COMMAND: &str = r#"(module
    (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_prestat_get" (func $prestat (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_prestat_dir_name" (func $dir_name (param i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "path_open"
        (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") 64)
    (func $print (param $fd i32) (param $address i32) (param $length i32) (result i32)
        (i32.store (i32.const 0) (local.get $address))
        (i32.store (i32.const 4) (local.get $length))
        (call $write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8)))
    DEFINITIONS)"#;
