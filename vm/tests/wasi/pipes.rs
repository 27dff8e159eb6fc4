//! Named pipes behave as in POSIX, whether or not the store has a timeout.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use mimeo::wasi::{FsPerms, WasiCtxBuilder};
use tempfile::{TempDir, tempdir};

use crate::guest::*;

pub fn directory_with_named_pipe() -> TempDir {
    let directory = tempdir().unwrap();
    assert!(Command::new("mkfifo").arg(directory.path().join("pipe")).status().unwrap().success());
    directory
}

fn guests() -> [(TempDir, Guest); 2] {
    [false, true].map(|has_timeout| {
        let directory = directory_with_named_pipe();
        let mut guest = Guest::with_directory(directory.path());
        if has_timeout {
            guest.store.set_timeout(Duration::from_secs(120)).unwrap();
        }
        (directory, guest)
    })
}

/// Gives a guest that wrongly does not wait the time to show it.
fn dawdle() {
    thread::sleep(Duration::from_millis(50));
}

#[test]
fn opening_for_reading_waits_for_a_writer_and_not_for_its_data() {
    for (directory, mut guest) in guests() {
        let is_coming = AtomicBool::new(false);
        thread::scope(|scope| {
            let writer = scope.spawn(|| {
                dawdle();
                is_coming.store(true, SeqCst);
                File::create(directory.path().join("pipe")).unwrap()
            });
            let fd = guest.open(ROOT, "pipe", 0, READ).unwrap();
            assert!(is_coming.load(SeqCst));
            let mut writer = writer.join().unwrap();
            assert_eq!(call!(guest.fd_fdstat_set_flags(fd, NONBLOCK)), SUCCESS);
            assert_eq!(guest.read(fd, 9), Err(EAGAIN));
            assert_eq!(call!(guest.fd_fdstat_set_flags(fd, 0)), SUCCESS);
            scope.spawn(move || {
                dawdle();
                writer.write_all(b"late").unwrap();
            });
            assert_eq!([9, 9].map(|length| guest.read(fd, length).unwrap()), ["late", ""]);
        });
    }
}

#[test]
fn a_writer_that_leaves_at_once_ends_the_wait_and_loses_nothing() {
    for text in ["", "brief"] {
        for (directory, mut guest) in guests() {
            thread::scope(|scope| {
                scope.spawn(|| fs::write(directory.path().join("pipe"), text).unwrap());
                let fd = guest.open(ROOT, "pipe", 0, READ).unwrap();
                assert_eq!(guest.read(fd, 9).unwrap(), text);
            });
        }
    }
}

#[test]
fn opening_for_writing_waits_for_a_reader() {
    for (directory, mut guest) in guests() {
        thread::scope(|scope| {
            let reader = scope.spawn(|| {
                dawdle();
                fs::read(directory.path().join("pipe")).unwrap()
            });
            let fd = guest.open(ROOT, "pipe", 0, WRITE).unwrap();
            assert_eq!((guest.write(fd, "text"), call!(guest.fd_close(fd))), (Ok(4), SUCCESS));
            assert_eq!(reader.join().unwrap(), b"text");
        });
    }
}

#[test]
fn opening_without_blocking_waits_for_nobody() {
    for (_directory, mut guest) in guests() {
        assert_eq!(guest.open_with_flags("pipe", WRITE, NONBLOCK), Err(ENXIO));
        let reader = guest.open_with_flags("pipe", READ, NONBLOCK).unwrap();
        assert_eq!(guest.read(reader, 9).unwrap(), "");
        let writer = guest.open_with_flags("pipe", WRITE, NONBLOCK).unwrap();
        assert_eq!(guest.read(reader, 9), Err(EAGAIN));
        assert_eq!((guest.write(writer, "text"), guest.read(reader, 9)), (Ok(4), Ok("text".into())));
    }
}

#[test]
fn a_deterministic_read_waits_for_the_first_writer() {
    let directory = directory_with_named_pipe();
    let mut grants = WasiCtxBuilder::new();
    let mut guest = Guest::new(grants.deterministic(true).preopened_dir(&directory, ".", FsPerms::ReadOnly).unwrap());
    let fd = guest.open_with_flags("pipe", READ, NONBLOCK).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            dawdle();
            fs::write(directory.path().join("pipe"), "late").unwrap();
        });
        assert_eq!(guest.read(fd, 9).unwrap(), "late");
    });
}
