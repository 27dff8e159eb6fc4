//! The calls that inspect, adjust or flush an open file.

use crate::files::guests_with_file;
use crate::guest::*;

const SEEK: u64 = 1 << 2;

#[test]
fn a_descriptor_shows_its_type_flags_and_rights() {
    for (_disk, mut guest) in guests_with_file("") {
        let reader = guest.open(ROOT, "file", 0, READ).unwrap();
        let writer = guest.open_with_flags("file", WRITE, APPEND | DSYNC).unwrap();
        for (fd, filetype, flags, rights, inheritable) in [
            (1, 0, 0, WRITE, 0),
            (ROOT, 3, 0, READDIR, READ | WRITE),
            (reader, 4, 0, READ | SEEK, 0),
            (writer, 4, APPEND | DSYNC, WRITE | SEEK, 0),
        ] {
            assert_eq!((call!(guest.fd_fdstat_get(fd, OUT)), guest.u64_at(OUT)), (SUCCESS, filetype | flags << 16));
            assert_eq!(guest.u64_at(OUT + 8) & (READ | WRITE | SEEK | READDIR), rights);
            assert_eq!(guest.u64_at(OUT + 16) & (READ | WRITE), inheritable);
        }
        assert_eq!(call!(guest.fd_fdstat_get(99, OUT)), EBADF);
    }
}

#[test]
fn synchronized_transfers_cannot_be_turned_on_after_the_opening() {
    for (_disk, mut guest) in guests_with_file("") {
        for flag in [SYNC, DSYNC, RSYNC] {
            let plain = guest.open(ROOT, "file", 0, WRITE).unwrap();
            assert_eq!(call!(guest.fd_fdstat_set_flags(plain, flag | APPEND)), ENOTSUP);
            assert_eq!(guest.flags(plain), 0);
            let synchronized = guest.open_with_flags("file", WRITE, flag).unwrap();
            for (wanted, shown) in [(flag | APPEND, flag | APPEND), (NONBLOCK, flag | NONBLOCK)] {
                assert_eq!(call!(guest.fd_fdstat_set_flags(synchronized, wanted)), SUCCESS);
                assert_eq!(guest.flags(synchronized), shown);
            }
        }
    }
}

#[test]
fn a_write_at_an_offset_gathers_its_buffers_and_leaves_the_position() {
    for (disk, mut guest) in guests_with_file("abcdef") {
        let fd = guest.open(ROOT, "file", 0, READ | WRITE).unwrap();
        let text = guest.place(b"XYZ");
        let list = guest.place_buffers(&[(text + 2, 1), (text, 2)]);
        assert_eq!((call!(guest.fd_pwrite(fd, list, 2, 2, OUT)), guest.u32_at(OUT)), (SUCCESS, 3));
        assert_eq!((call!(guest.fd_pwrite(fd, list, 1, 8, OUT)), guest.u32_at(OUT)), (SUCCESS, 1));
        assert_eq!(disk.read("file"), b"abZXYf\0\0Z");
        assert_eq!(guest.read(fd, 3).unwrap(), "abZ");

        let reader = guest.open(ROOT, "file", 0, READ).unwrap();
        for (fd, offset, errno) in [(fd, 1u64 << 63, EINVAL), (reader, 0, EBADF), (ROOT, 0, EBADF), (1, 0, ESPIPE)] {
            assert_eq!(call!(guest.fd_pwrite(fd, list, 2, offset, OUT)), errno);
        }
    }
}

#[test]
fn files_and_directories_can_be_flushed_and_streams_cannot() {
    for (_disk, mut guest) in guests_with_file("") {
        let [reader, writer, limited] = [READ, WRITE, WRITE].map(|rights| guest.open(ROOT, "file", 0, rights).unwrap());
        assert_eq!(call!(guest.fd_fdstat_set_rights(limited, WRITE, 0)), SUCCESS);
        for name in ["fd_sync", "fd_datasync"] {
            let outcomes = [reader, writer, ROOT, limited, 1, 99].map(|fd| guest.call(name, &[fd]).unwrap());
            assert_eq!(outcomes, [SUCCESS, SUCCESS, SUCCESS, ENOTCAPABLE, EINVAL, EBADF]);
        }
    }
}

#[test]
fn advice_is_checked_and_changes_nothing() {
    for (_disk, mut guest) in guests_with_file("text") {
        let fd = guest.open(ROOT, "file", 0, READ).unwrap();
        for advice in 0..6u64 {
            assert_eq!(call!(guest.fd_advise(fd, 1, advice * 100, advice)), SUCCESS);
        }
        assert_eq!(guest.read(fd, 999).unwrap(), "text");
        for (fd, advice, errno) in [(fd, 6, EINVAL), (ROOT, 0, EBADF), (0, 0, ESPIPE), (99, 0, EBADF)] {
            assert_eq!(call!(guest.fd_advise(fd, 0, 0, advice)), errno);
        }
    }
}

#[test]
fn a_size_that_cannot_be_changed_gives_the_error_of_posix() {
    for (disk, mut guest) in guests_with_file("text") {
        let [reader, writer] = [READ, WRITE].map(|rights| guest.open(ROOT, "file", 0, rights).unwrap());
        assert_eq!([reader, 1].map(|fd| call!(guest.fd_filestat_set_size(fd, 0))), [EBADF, EINVAL]);
        assert_eq!([reader, 1].map(|fd| call!(guest.fd_allocate(fd, 0, 9))), [EBADF, ESPIPE]);
        for (offset, length, errno) in [(99, 0, EINVAL), (u64::MAX, 1, EINVAL), (i64::MAX as u64, 1, EFBIG)] {
            assert_eq!(call!(guest.fd_allocate(writer, offset, length)), errno);
        }
        assert_eq!(disk.read("file"), b"text");
    }
}
