//! Where `wasi_unstable` differs from preview 1.

use std::fs;
use std::os::unix::fs::MetadataExt;

use mimeo::wasi::{FsPerms, WasiCtxBuilder};
use tempfile::{TempDir, tempdir};

use crate::guest::*;

fn guest_with_open_file() -> (TempDir, Guest, u64) {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("file"), "abcdefghij").unwrap();
    let mut grants = WasiCtxBuilder::new();
    grants.deterministic(true).preopened_dir(&directory, ".", FsPerms::ReadWrite).unwrap();
    let mut guest = Guest::importing("wasi_unstable", &mut grants);
    let fd = guest.open(ROOT, "file", 0, READ).unwrap();
    (directory, guest, fd)
}

#[test]
fn seeks_count_from_the_current_position_the_end_and_the_start() {
    let (_directory, mut guest, fd) = guest_with_open_file();
    for (offset, whence, position) in [(3i64, 2, 3), (2, 0, 5), (-1, 1, 9)] {
        assert_eq!((call!(guest.fd_seek(fd, offset as u64, whence, OUT)), guest.u64_at(OUT)), (SUCCESS, position));
        assert_eq!((call!(guest.fd_tell(fd, OUT)), guest.u64_at(OUT)), (SUCCESS, position));
    }
    assert_eq!(call!(guest.fd_seek(fd, 0, 3, OUT)), EINVAL);
}

#[test]
fn attributes_take_56_bytes_with_a_narrow_link_count() {
    let (directory, mut guest, fd) = guest_with_open_file();
    assert_eq!(call!(guest.path_link(ROOT, 0, "file", ROOT, "twin")), SUCCESS);
    assert_eq!(call!(guest.fd_filestat_set_times(fd, 7, 9, 0b101)), SUCCESS);
    let host = fs::metadata(directory.path().join("file")).unwrap();
    let changed = (host.ctime() * 1_000_000_000 + host.ctime_nsec()) as u64;
    let last = MEMORY_SIZE - 56;
    assert_eq!(call!(guest.fd_filestat_get(fd, last)), SUCCESS);
    assert_eq!(call!(guest.path_filestat_get(ROOT, 0, "file", last - 56)), SUCCESS);
    for record in [last, last - 56] {
        let words = [0, 1, 2, 3, 4, 5, 6].map(|word| guest.u64_at(record + 8 * word));
        assert_eq!(words, [host.dev(), host.ino(), 4 | 2 << 32, 10, 7, 9, changed]);
    }
}

#[test]
fn subscriptions_take_56_bytes_and_a_clock_has_an_identifier() {
    let (_directory, mut guest, fd) = guest_with_open_file();
    let (later, sooner) = ([1, 0, 77, 1, 9_000_000, 0, 0], [2, 0, 78, 1, 5_000_000, 0, 1]);
    let subscriptions = guest.place_words(&[later, sooner, [3, 1, fd, 0, 0, 0, 0]].concat());
    assert_eq!((call!(guest.poll_oneoff(subscriptions, SCRATCH, 3, OUT)), guest.u32_at(OUT)), (SUCCESS, 1));
    assert_eq!([0, 8, 16].map(|offset| guest.u64_at(SCRATCH + offset)), [3, 1 << 16, 10]);
    assert_eq!((call!(guest.poll_oneoff(subscriptions, SCRATCH, 2, OUT)), guest.u32_at(OUT)), (SUCCESS, 1));
    assert_eq!([0, 8].map(|offset| guest.u64_at(SCRATCH + offset)), [2, 0]);
    assert_eq!((call!(guest.clock_time_get(1, 0, OUT)), guest.u64_at(OUT)), (SUCCESS, 5_001_000));
}

#[test]
fn no_descriptor_shows_a_right_that_came_later() {
    let (_directory, mut guest, file) = guest_with_open_file();
    for fd in [0, 1, ROOT, file] {
        assert_eq!(call!(guest.fd_fdstat_get(fd, OUT)), SUCCESS);
        assert_eq!((guest.u64_at(OUT + 8) | guest.u64_at(OUT + 16)) >> 29, 0);
    }
}
