//! What a guest cannot do: leave its grants, change a read-only one, or upset the host with wild arguments.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use mimeo::wasi::{FsPerms, MemoryOutputPipe, WasiCtxBuilder};
use tempfile::tempdir;

use crate::guest::*;

const SET_BOTH_TIMES: u64 = 0b101;

/// Everything beneath a path, with the attributes that any change would show in.
fn survey(path: &Path) -> Vec<(PathBuf, [i64; 6])> {
    let found = fs::symlink_metadata(path).unwrap();
    let (size, links) = (found.size() as i64, found.nlink() as i64);
    let mut all =
        vec![(path.into(), [size, links, found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()])];
    if found.is_dir() {
        all.extend(fs::read_dir(path).unwrap().flat_map(|entry| survey(&entry.unwrap().path())));
    }
    all.sort();
    all
}

fn populate(directory: &Path) {
    fs::create_dir_all(directory.join("empty")).unwrap();
    fs::write(directory.join("file"), "text").unwrap();
    symlink("file", directory.join("link")).unwrap();
}

/// Tries every way to alter what [`populate`] made under `prefix`, with `own` as a writable directory with a `file`.
fn assert_no_change_is_permitted(mut guest: &mut Guest, fd: u64, prefix: &str, own: u64) {
    let paths = ["file", "link", "empty", "new"].map(|name| format!("{prefix}{name}"));
    let [file, link, empty, new] = paths.each_ref().map(String::as_str);
    let outcomes = [
        guest.open(fd, file, 0, WRITE).unwrap_err(),
        guest.open(fd, link, 0, READ | WRITE).unwrap_err(),
        guest.open(fd, file, TRUNCATE, READ).unwrap_err(),
        guest.open(fd, new, CREATE, READ).unwrap_err(),
        call!(guest.path_create_directory(fd, new)),
        call!(guest.path_remove_directory(fd, empty)),
        call!(guest.path_unlink_file(fd, file)),
        call!(guest.path_symlink("file", fd, new)),
        call!(guest.path_rename(fd, file, own, "taken")),
        call!(guest.path_rename(own, "file", fd, new)),
        call!(guest.path_link(fd, 0, file, own, "taken")),
        call!(guest.path_link(fd, FOLLOW, link, own, "taken")),
        call!(guest.path_link(own, 0, "file", fd, new)),
        call!(guest.path_filestat_set_times(fd, 0, file, 1, 1, SET_BOTH_TIMES)),
        call!(guest.path_filestat_set_times(fd, FOLLOW, link, 1, 1, SET_BOTH_TIMES)),
    ];
    assert_eq!(outcomes, [EPERM; 15], "under {prefix:?}");
}

#[test]
fn no_path_leads_out_of_a_grant() {
    let scratch = tempdir().unwrap();
    let (inside, outside) = (scratch.path().join("inside"), scratch.path().join("outside"));
    populate(&inside);
    populate(&outside);
    symlink("../outside", inside.join("relative")).unwrap();
    symlink(&outside, inside.join("absolute")).unwrap();
    symlink("../outside/file", inside.join("to-file")).unwrap();
    symlink("../outside/new", inside.join("dangling")).unwrap();
    let before = survey(&outside);

    let mut guest = Guest::with_directory(&inside);
    for prefix in ["../outside/", "empty/../../outside/", "relative/", "absolute/", &format!("{}/", outside.display())]
    {
        assert_no_change_is_permitted(&mut guest, ROOT, prefix, ROOT);
        assert_eq!(guest.open(ROOT, prefix, DIRECTORY, 0), Err(EPERM));
        assert_eq!(guest.open(ROOT, &format!("{prefix}file"), 0, READ), Err(EPERM));
        assert_eq!(call!(guest.path_filestat_get(ROOT, 0, prefix, OUT)), EPERM);
        assert_eq!(call!(guest.path_filestat_set_times(ROOT, 0, prefix, 1, 1, SET_BOTH_TIMES)), EPERM);
        assert_eq!(call!(guest.path_readlink(ROOT, format!("{prefix}link").as_str(), SCRATCH, 99, OUT)), EPERM);
    }
    assert_eq!(guest.open(ROOT, "to-file", 0, READ), Err(EPERM));
    assert_eq!(guest.open(ROOT, "dangling", CREATE, WRITE), Err(EPERM));
    assert_eq!(call!(guest.path_link(ROOT, FOLLOW, "to-file", ROOT, "taken")), EPERM);
    assert_eq!(call!(guest.path_filestat_set_times(ROOT, FOLLOW, "to-file", 1, 1, SET_BOTH_TIMES)), EPERM);
    assert_eq!(call!(guest.path_symlink("/", ROOT, "root")), EPERM);
    assert_eq!(survey(&outside), before);
}

#[test]
fn a_read_only_grant_can_be_read_and_never_changed() {
    let (fixed, own) = (tempdir().unwrap(), tempdir().unwrap());
    populate(fixed.path());
    populate(own.path());
    let before = survey(fixed.path());
    let mut grants = WasiCtxBuilder::new();
    grants.preopened_dir(&fixed, "fixed", FsPerms::ReadOnly).unwrap();
    let mut guest = Guest::new(grants.preopened_dir(&own, "own", FsPerms::ReadWrite).unwrap());

    let reopened = guest.open(ROOT, ".", DIRECTORY, 0).unwrap();
    for directory in [ROOT, reopened] {
        assert_no_change_is_permitted(&mut guest, directory, "", ROOT + 1);
        assert_eq!(call!(guest.fd_filestat_set_times(directory, 1, 1, SET_BOTH_TIMES)), EPERM);
        let file = guest.open(directory, "link", 0, !WRITE).unwrap();
        assert_eq!(guest.read(file, 9).unwrap(), "text");
        assert_eq!(call!(guest.fd_fdstat_set_flags(file, 1)), SUCCESS);
        assert_eq!(guest.write(file, "x"), Err(EBADF));
        assert_eq!(call!(guest.fd_filestat_set_size(file, 0)), EPERM);
        assert_eq!(call!(guest.fd_allocate(file, 0, 99)), EPERM);
        assert_eq!(call!(guest.fd_filestat_set_times(file, 1, 1, SET_BOTH_TIMES)), EPERM);
    }
    assert_eq!(survey(fixed.path()), before);
}

#[test]
fn a_call_that_cannot_report_its_result_has_no_effect() {
    let (directory, output) = (tempdir().unwrap(), MemoryOutputPipe::new(99));
    let mut grants = WasiCtxBuilder::new();
    let mut guest =
        Guest::new(grants.stdout(output.clone()).preopened_dir(&directory, ".", FsPerms::ReadWrite).unwrap());
    let list = guest.place_buffers(&[(SCRATCH, 1), (MEMORY_SIZE - 1, 2)]);
    assert_eq!(call!(guest.fd_write(1, list, 2, OUT)), EFAULT);
    assert_eq!(call!(guest.fd_write(1, list, 1, MEMORY_SIZE - 3)), EFAULT);
    assert_eq!(call!(guest.path_open(ROOT, 0, "new", CREATE, WRITE, 0, 0, MEMORY_SIZE)), EFAULT);
    assert_eq!((output.contents().len(), fs::read_dir(&directory).unwrap().count()), (0, 0));
}

#[test]
fn wild_arguments_give_an_error_number() {
    const EDGES: [u64; 10] =
        [0, 1, ROOT, ROOT + 1, 4, MEMORY_SIZE - 1, MEMORY_SIZE, i32::MAX as u64, 1 << 63 | 1 << 31, u64::MAX];
    let directory = tempdir().unwrap();
    let mut state = 1u64;
    let mut next_edge = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        EDGES[(state >> 33) as usize % EDGES.len()]
    };
    for (name, parameters) in FUNCTIONS {
        // Deterministic, so that no sleep takes any time.
        let mut grants = WasiCtxBuilder::new();
        grants
            .deterministic(true)
            .arg("name")
            .env("a", "b")
            .preopened_dir(&directory, ".", FsPerms::ReadWrite)
            .unwrap();
        let mut guest = Guest::new(&mut grants);
        guest.open(ROOT, "file", CREATE | TRUNCATE, READ | WRITE).unwrap();
        for _ in 0..500 {
            let arguments: Vec<_> = parameters.chars().map(|_| next_edge()).collect();
            let outcome = guest.call(name, &arguments);
            assert!(matches!(outcome, Ok(0..=76)), "{name}{arguments:?}: {outcome:?}");
        }
    }
}
