//! The limit on open files, and timeouts that end a wait.

use std::time::Duration;

use mimeo::wasi::{FsPerms, WasiCtxBuilder};
use mimeo::{Result, Trap};
use tempfile::{TempDir, tempdir};

use crate::guest::*;
use crate::pipes::directory_with_named_pipe;

fn guest_with_named_pipe() -> (TempDir, Guest) {
    let directory = directory_with_named_pipe();
    let guest = Guest::with_directory(directory.path());
    (directory, guest)
}

fn assert_times_out(guest: &mut Guest, wait: impl FnOnce(&mut Guest) -> Result<u32>) {
    guest.store.set_timeout(Duration::from_millis(20)).unwrap();
    assert_eq!(wait(guest).unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
}

#[test]
fn opening_past_the_limit_fails_and_creates_nothing() {
    let directory = tempdir().unwrap();
    let mut grants = WasiCtxBuilder::new();
    let mut guest = Guest::new(grants.max_open_files(2).preopened_dir(&directory, ".", FsPerms::ReadWrite).unwrap());
    assert_eq!(["a", "b", "c"].map(|name| guest.open(ROOT, name, CREATE, WRITE)), [Ok(4), Ok(5), Err(EMFILE)]);
    assert!(!directory.path().join("c").exists());
    assert_eq!(call!(guest.fd_close(1)), SUCCESS);
    assert_eq!(guest.open(ROOT, "a", 0, READ), Err(EMFILE));
    assert_eq!(call!(guest.fd_renumber(4, 5)), SUCCESS);
    assert_eq!(guest.open(ROOT, "a", 0, READ), Ok(1));
}

#[test]
fn a_timeout_ends_a_sleep() {
    assert_times_out(&mut Guest::new(&mut WasiCtxBuilder::new()), |guest| guest.sleep(u64::MAX));
}

#[test]
fn a_timeout_ends_the_opening_of_a_pipe_with_nobody_at_its_other_end() {
    for rights in [READ, WRITE] {
        let (_directory, mut guest) = guest_with_named_pipe();
        let name = guest.place(b"pipe");
        assert_times_out(&mut guest, |guest| guest.call("path_open", &[ROOT, 0, name, 4, 0, rights, 0, 0, OUT]));
    }
}

#[test]
fn a_timeout_ends_a_read_or_a_write_that_blocks() {
    for call in ["fd_read", "fd_write"] {
        let (_directory, mut guest) = guest_with_named_pipe();
        let fd = guest.open(ROOT, "pipe", 0, READ | WRITE).unwrap();
        let list = guest.place_buffers(&[(SCRATCH, 4 << 20)]);
        assert_times_out(&mut guest, |guest| guest.call(call, &[fd, list, 1, OUT]));
    }
}
