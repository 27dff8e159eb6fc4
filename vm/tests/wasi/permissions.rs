//! A guest needs no more permission on the host than a native program would.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::thread;

use mimeo::wasi::{FsPerms, WasiCtxBuilder};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use tempfile::tempdir;

use crate::guest::*;

/// Runs a test on a directory that holds `folder/file`, in a thread without root's power to ignore their modes.
fn with_modes(folder_mode: u32, file_mode: u32, test: impl FnOnce(&Path) + Send) {
    let directory = tempdir().unwrap();
    let set_mode = |name, mode| fs::set_permissions(directory.path().join(name), Permissions::from_mode(mode)).unwrap();
    fs::create_dir(directory.path().join("folder")).unwrap();
    fs::write(directory.path().join("folder/file"), "text").unwrap();
    symlink("folder/file", directory.path().join("link")).unwrap();
    set_mode("folder/file", file_mode);
    set_mode("folder", folder_mode);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut powers = capabilities(None).unwrap();
            powers.effective = CapabilitySet::empty();
            set_capabilities(None, powers).unwrap();
            test(directory.path());
        });
    });
    set_mode("folder", 0o700);
}

#[test]
fn creating_for_reading_needs_no_permission_to_write_the_file() {
    with_modes(0o700, 0o400, |path| {
        let mut guest = Guest::with_directory(path);
        let fd = guest.open(ROOT, "folder/file", CREATE, READ).unwrap();
        assert_eq!(guest.read(fd, 9).unwrap(), "text");
        assert_eq!(guest.open(ROOT, "folder/file", CREATE | EXCLUSIVE, READ), Err(EEXIST));
        assert_eq!(guest.open(ROOT, "folder/file", TRUNCATE, READ), Err(EACCES));
        assert_eq!(guest.open(ROOT, "folder", CREATE, READ), Err(EISDIR));
    });
}

#[test]
fn writing_and_truncating_need_no_permission_to_read() {
    with_modes(0o300, 0o200, |path| {
        let mut guest = Guest::with_directory(path);
        guest.open(ROOT, "folder/file", TRUNCATE, 0).unwrap();
        let fd = guest.open(ROOT, "folder/file", CREATE, WRITE).unwrap();
        assert_eq!(guest.write(fd, "ab"), Ok(2));
        assert_eq!(fs::metadata(path.join("link")).unwrap().len(), 2);
        assert_eq!(call!(guest.path_link(ROOT, FOLLOW, "link", ROOT, "folder/twin")), SUCCESS);
        assert_eq!(call!(guest.path_rename(ROOT, "folder/twin", ROOT, "folder/moved")), SUCCESS);
        assert_eq!(call!(guest.path_unlink_file(ROOT, "folder/moved")), SUCCESS);
    });
}

#[test]
fn attributes_need_no_permission_on_the_file() {
    with_modes(0o100, 0, |path| {
        let mut guest = Guest::with_directory(path);
        assert_eq!(guest.open(ROOT, "link", 0, READ), Err(EACCES));
        assert_eq!(call!(guest.path_filestat_set_times(ROOT, FOLLOW, "link", 0, 7, 0b100)), SUCCESS);
        let fd = guest.open(ROOT, "link", 0, 0).unwrap();
        assert_eq!((call!(guest.fd_filestat_get(fd, OUT)), guest.u64_at(OUT + 48)), (SUCCESS, 7));
        assert_eq!(guest.read(fd, 9), Err(EBADF));
    });
}

#[test]
fn a_directory_that_cannot_be_listed_can_be_granted_or_opened_for_searching() {
    with_modes(0o100, 0o400, |path| {
        let mut grants = WasiCtxBuilder::new();
        grants.preopened_dir(path, ".", FsPerms::ReadWrite).unwrap();
        let mut guest = Guest::new(grants.preopened_dir(path.join("folder"), "folder", FsPerms::ReadWrite).unwrap());
        assert_eq!(guest.open(ROOT, "folder", DIRECTORY, READDIR), Err(EACCES));
        for folder in [ROOT + 1, guest.open(ROOT, "folder", DIRECTORY, 0).unwrap()] {
            let fd = guest.open(folder, "file", 0, READ).unwrap();
            assert_eq!(guest.read(fd, 9).unwrap(), "text");
            assert_eq!(guest.entries(folder, 0, 100), Err(EACCES));
            assert_eq!(call!(guest.fd_sync(folder)), EACCES);
            assert_eq!(call!(guest.fd_filestat_set_times(folder, 0, folder, 0b100)), SUCCESS);
            assert_eq!(fs::metadata(path.join("folder")).unwrap().mtime_nsec() as u64, folder);
        }
    });
}

#[test]
fn a_directory_that_cannot_be_searched_can_be_listed() {
    with_modes(0o400, 0o400, |path| {
        let mut guest = Guest::with_directory(path);
        for name in ["folder", "folder/"] {
            let fd = guest.open(ROOT, name, DIRECTORY, READDIR).unwrap();
            assert_eq!(guest.list(fd), [".", "..", "file"]);
            assert_eq!(guest.open(fd, "file", 0, READ), Err(EACCES));
            assert_eq!(call!(guest.path_filestat_set_times(ROOT, 0, name, 0, 7, 0b100)), SUCCESS);
        }
        assert_eq!(Guest::with_directory(&path.join("folder")).list(ROOT), [".", "..", "file"]);
    });
}

#[test]
fn a_directory_that_allows_nothing_cannot_be_granted() {
    with_modes(0, 0, |path| {
        let error = WasiCtxBuilder::new().preopened_dir(path.join("folder"), ".", FsPerms::ReadOnly).unwrap_err();
        assert!(format!("{error:#}").contains("folder: Permission denied"), "{error:#}");
    });
}
