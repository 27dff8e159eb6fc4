//! Files, directories and links beneath a writable grant.

use std::time::Duration;

use mimeo::wasi::{FsPerms, WasiCtxBuilder};

use crate::disk::Disk;
use crate::guest::*;

pub fn guests_with_file(contents: &str) -> [(Disk, Guest); 2] {
    Disk::both(contents).map(|disk| {
        let guest = Guest::new(disk.grant(&mut WasiCtxBuilder::new(), FsPerms::ReadWrite));
        (disk, guest)
    })
}

#[test]
fn a_read_fills_its_buffers_in_the_order_listed() {
    for (_disk, mut guest) in guests_with_file("abcdefgh") {
        let fd = guest.open(ROOT, "file", 0, READ).unwrap();
        let list = guest.place_buffers(&[(SCRATCH + 5, 2), (SCRATCH, 0), (SCRATCH, 3), (SCRATCH + 3, 2)]);
        assert_eq!(call!(guest.fd_pread(fd, list, 4, 1, OUT)), SUCCESS);
        assert_eq!(guest.u32_at(OUT), 7);
        assert_eq!(guest.bytes(SCRATCH, 7), b"defghbc");
    }
}

#[test]
fn a_read_into_overlapping_buffers_loses_nothing() {
    for (_disk, mut guest) in guests_with_file("abcdefgh") {
        let fd = guest.open(ROOT, "file", 0, READ).unwrap();
        let list = guest.place_buffers(&[(SCRATCH, 4), (SCRATCH + 2, 4)]);
        assert_eq!(call!(guest.fd_read(fd, list, 2, OUT)), SUCCESS);
        assert_eq!(guest.u32_at(OUT), 4);
        assert_eq!(guest.read(fd, 10).unwrap(), "efgh");
    }
}

#[test]
fn large_transfers_are_whole_with_and_without_a_timeout() {
    const LENGTH: u64 = 5 << 20;
    for timeout in [None, Some(Duration::from_secs(3600))] {
        for (disk, mut guest) in guests_with_file("") {
            if let Some(timeout) = timeout {
                guest.store.set_timeout(timeout).unwrap();
            }
            let data: Vec<u8> = (0..LENGTH).map(|index| (index % 251) as u8).collect();
            guest.bytes(SCRATCH, LENGTH).copy_from_slice(&data);
            let fd = guest.open(ROOT, "file", 0, READ | WRITE).unwrap();
            let list = guest.place_buffers(&[(SCRATCH, 7), (SCRATCH + 7, LENGTH - 7)]);
            assert_eq!((call!(guest.fd_write(fd, list, 2, OUT)), guest.u32_at(OUT)), (SUCCESS, LENGTH));
            assert!(disk.read("file") == data);

            guest.bytes(SCRATCH, LENGTH).fill(0);
            assert_eq!((call!(guest.fd_pread(fd, list, 2, 0, OUT)), guest.u32_at(OUT)), (SUCCESS, LENGTH));
            assert!(guest.bytes(SCRATCH, LENGTH) == data);
        }
    }
}

#[test]
fn a_file_works_only_in_the_directions_that_it_was_opened_for() {
    for (_disk, mut guest) in guests_with_file("text") {
        let reader = guest.open(ROOT, "new", CREATE, READ).unwrap();
        assert_eq!(guest.write(reader, "x"), Err(EBADF));
        assert_eq!(call!(guest.fd_filestat_set_size(reader, 5)), EBADF);
        let writer = guest.open(ROOT, "file", 0, WRITE).unwrap();
        assert_eq!(guest.read(writer, 1), Err(EBADF));
        assert_eq!(guest.read(ROOT, 1), Err(EBADF));
    }
}

#[test]
fn opening_reports_what_stands_in_the_way() {
    for (_disk, mut guest) in guests_with_file("text") {
        assert_eq!(guest.open(ROOT, "missing", 0, READ), Err(ENOENT));
        assert_eq!(guest.open(ROOT, "", 0, READ), Err(ENOENT));
        assert_eq!(guest.open(ROOT, "file", CREATE | EXCLUSIVE, WRITE), Err(EEXIST));
        assert_eq!(guest.open(ROOT, "file", DIRECTORY, READ), Err(ENOTDIR));
        assert_eq!(guest.open(ROOT, ".", 0, WRITE), Err(EISDIR));
        assert_eq!(guest.open(ROOT, "fi\0le", 0, READ), Err(EINVAL));
        assert_eq!(guest.open(ROOT, &"a/".repeat(3000), 0, READ), Err(ENAMETOOLONG));
        assert_eq!(guest.open(1, "file", 0, READ), Err(ENOTDIR));
        let not_utf8 = guest.place(b"\xff");
        assert_eq!(call!(guest.path_open(ROOT, 0, not_utf8, 1, 0, READ, 0, 0, OUT)), EILSEQ);
    }
}

#[test]
fn sizes_change_by_truncation_and_allocation() {
    for (disk, mut guest) in guests_with_file("some text") {
        let contents = || disk.read("file");
        let fd = guest.open(ROOT, "file", 0, WRITE).unwrap();
        assert_eq!(call!(guest.fd_filestat_set_size(fd, 4)), SUCCESS);
        assert_eq!(call!(guest.fd_allocate(fd, 1, 2)), SUCCESS);
        assert_eq!(contents(), b"some");
        assert_eq!(call!(guest.fd_allocate(fd, 5, 1)), SUCCESS);
        assert_eq!(contents(), b"some\0\0");
        guest.open(ROOT, "file", TRUNCATE, WRITE).unwrap();
        assert_eq!(contents(), b"");
        assert_eq!(guest.write(fd, "more"), Ok(4));
        guest.open(ROOT, "file", TRUNCATE, READ).unwrap();
        assert_eq!(contents(), b"");
    }
}

#[test]
fn both_ways_to_stat_agree_with_the_host() {
    for (disk, mut guest) in guests_with_file("12345") {
        let fd = guest.open(ROOT, "file", 0, READ).unwrap();
        assert_eq!(call!(guest.fd_filestat_set_times(fd, 7_000_000_000, 9_000_000_000, 0b101)), SUCCESS);
        assert_eq!(call!(guest.fd_filestat_set_times(fd, 0, 0, 0b11)), EINVAL);
        let host = disk.find("file");
        let expected = [host.device, host.inode, 4, 1, 5, 7_000_000_000, 9_000_000_000];
        assert_eq!(call!(guest.fd_filestat_get(fd, OUT)), SUCCESS);
        assert_eq!(call!(guest.path_filestat_get(ROOT, FOLLOW, "file", SCRATCH)), SUCCESS);
        for record in [OUT, SCRATCH] {
            assert_eq!([0, 1, 2, 3, 4, 5, 6].map(|word| guest.u64_at(record + 8 * word)), expected);
        }
    }
}

#[test]
fn a_link_is_followed_only_when_asked() {
    for (disk, mut guest) in guests_with_file("text") {
        let on_host = |name| disk.find(name);
        assert_eq!(call!(guest.path_symlink("file", ROOT, "link")), SUCCESS);
        assert_eq!(call!(guest.path_open(ROOT, 0, "link", 0, READ, 0, 0, OUT)), ELOOP);
        for (lookup, filetype, changed) in [(0, 7, "link"), (FOLLOW, 4, "file")] {
            assert_eq!(call!(guest.path_filestat_get(ROOT, lookup, "link", OUT)), SUCCESS);
            assert_eq!(guest.u64_at(OUT + 16), filetype);
            assert_eq!(
                call!(guest.path_filestat_set_times(ROOT, lookup, "link", 0, filetype * 1_000_000_000, 4)),
                SUCCESS
            );
            assert_eq!(on_host(changed).modified_seconds, filetype);
        }
        assert_eq!(call!(guest.path_link(ROOT, FOLLOW, "link", ROOT, "twin")), SUCCESS);
        assert_eq!(on_host("twin").inode, on_host("file").inode);
        assert_eq!(call!(guest.path_readlink(ROOT, "link", SCRATCH, 3, OUT)), SUCCESS);
        assert_eq!((guest.u32_at(OUT), &*guest.bytes(SCRATCH, 4)), (3, &b"fil\0"[..]));
    }
}

#[test]
fn a_trailing_slash_always_names_a_directory() {
    for (disk, mut guest) in guests_with_file("text") {
        assert_eq!(call!(guest.path_filestat_get(ROOT, 0, "file/", OUT)), ENOTDIR);
        assert_eq!(call!(guest.path_rename(ROOT, "file", ROOT, "other/")), ENOTDIR);
        assert_eq!(call!(guest.path_create_directory(ROOT, "old/")), SUCCESS);
        assert_eq!(call!(guest.path_rename(ROOT, "old/", ROOT, "new/")), SUCCESS);
        assert_eq!(call!(guest.path_remove_directory(ROOT, "new/")), SUCCESS);
        assert_eq!(disk.count_entries(), 1);
    }
}

#[test]
fn a_listing_that_starts_over_sees_new_entries() {
    for (_disk, mut guest) in guests_with_file("") {
        assert_eq!(guest.list(ROOT), [".", "..", "file"]);
        assert_eq!(call!(guest.path_rename(ROOT, "file", ROOT, "moved")), SUCCESS);
        assert_eq!(guest.list(ROOT), [".", "..", "moved"]);
    }
}

#[test]
fn the_lowest_free_descriptor_is_used_and_renumbering_closes_its_target() {
    for (disk, mut guest) in guests_with_file("") {
        assert_eq!(call!(guest.fd_close(0)), SUCCESS);
        assert_eq!(guest.open(ROOT, "file", 0, WRITE), Ok(0));
        assert_eq!(call!(guest.fd_renumber(0, 9)), EBADF);
        assert_eq!(call!(guest.fd_renumber(0, 1)), SUCCESS);
        assert_eq!((guest.write(0, "lost"), guest.write(1, "kept")), (Err(EBADF), Ok(4)));
        assert_eq!(disk.read("file"), b"kept");
    }
}

#[test]
fn a_right_that_is_given_up_stays_lost() {
    for (_disk, mut guest) in guests_with_file("text") {
        let fd = guest.open(ROOT, "file", 0, READ | WRITE).unwrap();
        assert_eq!(call!(guest.fd_fdstat_set_rights(fd, READ, 0)), SUCCESS);
        assert_eq!(guest.write(fd, "x"), Err(EBADF));
        assert_eq!(call!(guest.fd_seek(fd, 1, 0, OUT)), ENOTCAPABLE);
        assert_eq!(call!(guest.fd_fdstat_set_rights(fd, READ | WRITE, 0)), ENOTCAPABLE);
        assert_eq!(guest.read(fd, 9).unwrap(), "text");
    }
}
