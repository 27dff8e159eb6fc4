//! Files and directories.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use mimeo::component::Resource;
use mimeo::wasi::p2::FsResult;
use mimeo::wasi::p2::bindings::clocks::wall_clock::Datetime;
use mimeo::wasi::p2::bindings::filesystem::preopens::Host as _;
use mimeo::wasi::p2::bindings::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, HostDescriptor, HostDirectoryEntryStream, NewTimestamp,
    OpenFlags, PathFlags,
};
use mimeo::wasi::{FsPerms, WasiCtx, WasiCtxBuilder};
use tempfile::{TempDir, tempdir};

use super::guest::*;
use crate::disk::Disk;

type Fd = Resource<Descriptor>;

const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;
const READ: DescriptorFlags = DescriptorFlags::READ;
const WRITE: DescriptorFlags = DescriptorFlags::WRITE;

pub fn root(guest: &mut Guest) -> Fd {
    guest.view().get_directories().unwrap().remove(0).0
}

pub fn open(guest: &mut Guest, directory: &Fd, path: &str, how: OpenFlags, flags: DescriptorFlags) -> FsResult<Fd> {
    guest.view().open_at(lend(directory), FOLLOW, path.into(), how, flags)
}

/// A guest with a directory that holds `file` and `folder`.
fn granted(grants: &mut WasiCtxBuilder, perms: FsPerms) -> (TempDir, Guest, Fd) {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("file"), "contents").unwrap();
    fs::create_dir(directory.path().join("folder")).unwrap();
    let mut guest = Guest::new(grants.preopened_dir(&directory, ".", perms).unwrap());
    let root = root(&mut guest);
    (directory, guest, root)
}

/// The same on each kind of disk.
fn writable() -> [(Disk, Guest, Fd); 2] {
    Disk::both("contents").map(|disk| {
        disk.create_dir("folder");
        let mut guest = Guest::new(disk.grant(&mut WasiCtx::builder(), FsPerms::ReadWrite));
        let root = root(&mut guest);
        (disk, guest, root)
    })
}

#[test]
fn each_stream_of_a_file_has_its_own_position() {
    for (disk, mut guest, root) in writable() {
        let file = open(&mut guest, &root, "file", OpenFlags::empty(), READ | WRITE).unwrap();
        let (input, output) = (
            guest.view().read_via_stream(lend(&file), 1).unwrap(),
            guest.view().write_via_stream(lend(&file), 3).unwrap(),
        );
        let end = guest.view().append_via_stream(lend(&file)).unwrap();
        HostDescriptor::drop(&mut guest.view(), file).unwrap();
        for (stream, text) in [(&output, "T"), (&end, "1"), (&output, "E"), (&end, "2")] {
            guest.write(stream, text.as_bytes()).unwrap();
        }
        assert_eq!(
            [3, 99, 1].map(|length| guest.read(&input, length)),
            [Ok(b"onT".into()), Ok(b"Ents12".into()), Err(Failed::Closed)]
        );
        assert_eq!(disk.read("file"), b"conTEnts12");
    }
}

#[test]
fn a_file_is_read_written_and_resized_at_offsets() {
    for (_disk, mut guest, root) in writable() {
        let file = open(&mut guest, &root, "new", OpenFlags::CREATE | OpenFlags::EXCLUSIVE, READ | WRITE).unwrap();
        let mut view = guest.view();
        assert_eq!(view.write(lend(&file), b"abc".into(), 2).unwrap(), 3);
        assert_eq!(view.read(lend(&file), u64::MAX, 1).unwrap(), (b"\0abc".into(), false));
        view.set_size(lend(&file), 1 << 20).unwrap();
        assert_eq!(view.read(lend(&file), u64::MAX, 0).unwrap().0.len(), 256 << 10);
        assert_eq!(view.read(lend(&file), 1, 1 << 20).unwrap(), (vec![], true));
        assert_eq!(code(view.read(lend(&file), 1, u64::MAX)), ErrorCode::Invalid);
        assert_eq!(
            code(open(&mut guest, &root, "new", OpenFlags::CREATE | OpenFlags::EXCLUSIVE, WRITE)),
            ErrorCode::Exist
        );
    }
}

#[test]
fn a_descriptor_does_only_what_it_is_open_for() {
    for (_disk, mut guest, root) in writable() {
        let [reader, writer] =
            [READ, WRITE].map(|flags| open(&mut guest, &root, "file", OpenFlags::empty(), flags).unwrap());
        let mut view = guest.view();
        assert_eq!([&reader, &writer].map(|file| view.get_flags(lend(file)).unwrap()), [READ, WRITE]);
        assert_eq!(code(view.write_via_stream(lend(&reader), 0)), ErrorCode::BadDescriptor);
        assert_eq!(code(view.set_size(lend(&reader), 0)), ErrorCode::BadDescriptor);
        assert_eq!(code(view.read(lend(&writer), 1, 0)), ErrorCode::BadDescriptor);
        assert_eq!(code(view.read_via_stream(lend(&root), 0)), ErrorCode::IsDirectory);
        assert_eq!(code(view.read_directory(lend(&reader))), ErrorCode::NotDirectory);
        assert_eq!(code(view.stat_at(lend(&root), FOLLOW, "a/".repeat(3000))), ErrorCode::NameTooLong);
    }
}

#[test]
fn paths_are_made_linked_renamed_and_removed() {
    for (disk, mut guest, root) in writable() {
        let (mut view, at) = (guest.view(), || lend(&root));
        view.create_directory_at(at(), "new".into()).unwrap();
        view.link_at(at(), PathFlags::empty(), "file".into(), at(), "new/hard".into()).unwrap();
        view.symlink_at(at(), "hard".into(), "new/soft".into()).unwrap();
        view.rename_at(at(), "new".into(), at(), "moved".into()).unwrap();
        assert_eq!(view.readlink_at(at(), "moved/soft".into()).unwrap(), "hard");
        let [link, target] =
            [PathFlags::empty(), FOLLOW].map(|how| view.stat_at(at(), how, "moved/soft".into()).unwrap());
        assert_eq!(
            (link.type_, target.type_, target.link_count, target.size),
            (DescriptorType::SymbolicLink, DescriptorType::RegularFile, 2, 8)
        );
        let [one, same, other] =
            ["file", "moved/hard", "moved"].map(|path| view.metadata_hash_at(at(), FOLLOW, path.into()).unwrap().lower);
        assert!(one == same && one != other);
        assert_eq!(code(view.remove_directory_at(at(), "moved".into())), ErrorCode::NotEmpty);
        view.unlink_file_at(at(), "file".into()).unwrap();
        view.remove_directory_at(at(), "folder".into()).unwrap();
        assert_eq!(disk.count_entries(), 1);
    }
}

#[test]
fn times_are_set_and_checked() {
    for (_disk, mut guest, root) in writable() {
        let mut set = |seconds, nanoseconds| {
            let time = NewTimestamp::Timestamp(Datetime { seconds, nanoseconds });
            guest.view().set_times_at(lend(&root), FOLLOW, "file".into(), NewTimestamp::NoChange, time)
        };
        assert_eq!([code(set(1, 1_000_000_000)), code(set(u64::MAX, 0))], [ErrorCode::Invalid, ErrorCode::Overflow]);
        set(1_000_000, 500).unwrap();
        let time =
            guest.view().stat_at(lend(&root), FOLLOW, "file".into()).unwrap().data_modification_timestamp.unwrap();
        assert_eq!((time.seconds, time.nanoseconds), (1_000_000, 500));
    }
}

#[test]
fn no_path_leads_out_of_a_grant() {
    let (directory, mut guest, root) = granted(&mut WasiCtx::builder(), FsPerms::ReadWrite);
    symlink("..", directory.path().join("up")).unwrap();
    let folder = open(&mut guest, &root, "folder", OpenFlags::DIRECTORY, READ).unwrap();
    let inside = directory.path().join("file");
    for (from, path) in [(&root, ".."), (&root, "up"), (&root, inside.to_str().unwrap()), (&folder, "../file")] {
        assert_eq!(code(open(&mut guest, from, path, OpenFlags::empty(), READ)), ErrorCode::NotPermitted, "{path}");
        assert_eq!(code(guest.view().stat_at(lend(from), FOLLOW, path.into())), ErrorCode::NotPermitted, "{path}");
    }
}

#[test]
fn a_read_only_grant_refuses_every_change() {
    let other = tempdir().unwrap();
    let mut grants = WasiCtx::builder();
    let (directory, mut guest, writable) =
        granted(grants.preopened_dir(&other, "/w", FsPerms::ReadWrite).unwrap(), FsPerms::ReadOnly);
    let root = guest.view().get_directories().unwrap().remove(1).0;
    let [file, folder] =
        ["file", "folder"].map(|path| open(&mut guest, &root, path, OpenFlags::empty(), READ).unwrap());
    let (mut view, at, now) = (guest.view(), || lend(&root), NewTimestamp::Now);
    let codes = [
        code(view.open_at(at(), FOLLOW, "file".into(), OpenFlags::empty(), WRITE)),
        code(view.open_at(at(), FOLLOW, "file".into(), OpenFlags::TRUNCATE, READ)),
        code(view.open_at(lend(&folder), FOLLOW, "new".into(), OpenFlags::CREATE, READ)),
        code(view.open_at(at(), FOLLOW, "folder".into(), OpenFlags::empty(), DescriptorFlags::MUTATE_DIRECTORY)),
        code(view.create_directory_at(lend(&folder), "new".into())),
        code(view.remove_directory_at(at(), "folder".into())),
        code(view.unlink_file_at(at(), "file".into())),
        code(view.symlink_at(at(), "file".into(), "new".into())),
        code(view.link_at(at(), FOLLOW, "file".into(), lend(&writable), "new".into())),
        code(view.rename_at(at(), "file".into(), lend(&writable), "new".into())),
        code(view.rename_at(lend(&writable), "any".into(), at(), "new".into())),
        code(view.set_times_at(at(), FOLLOW, "file".into(), now, now)),
        code(view.set_times(lend(&file), now, now)),
        code(view.set_size(lend(&file), 0)),
    ];
    assert_eq!(codes, [ErrorCode::NotPermitted; 14]);
    assert_eq!(fs::read(directory.path().join("file")).unwrap(), b"contents");
}

#[test]
fn a_file_counts_as_open_until_its_last_stream_is_dropped() {
    let (directory, mut guest, root) = granted(WasiCtx::builder().max_open_files(1), FsPerms::ReadWrite);
    let file = open(&mut guest, &root, "file", OpenFlags::empty(), READ).unwrap();
    let stream = guest.view().read_via_stream(lend(&file), 0).unwrap();
    HostDescriptor::drop(&mut guest.view(), file).unwrap();
    assert_eq!(code(open(&mut guest, &root, "new", OpenFlags::CREATE, WRITE)), ErrorCode::Quota);
    assert_eq!(code(guest.view().read_directory(lend(&root))), ErrorCode::Quota);
    assert!(!directory.path().join("new").exists());
    guest.view().table.delete(stream).unwrap();
    open(&mut guest, &root, "new", OpenFlags::CREATE, WRITE).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn listings_are_independent_and_go_on_past_a_name_that_is_not_text() {
    let (directory, mut guest, root) = granted(WasiCtx::builder().deterministic(true), FsPerms::ReadOnly);
    fs::write(directory.path().join(OsStr::from_bytes(b"fj\xff")), "").unwrap();
    let listings = [(); 2].map(|()| guest.view().read_directory(lend(&root)).unwrap());
    let expected = [
        Ok(Some(("file".to_owned(), DescriptorType::RegularFile))),
        Err(ErrorCode::IllegalByteSequence),
        Ok(Some(("folder".to_owned(), DescriptorType::Directory))),
        Ok(None),
    ];
    for expected in expected {
        for listing in &listings {
            let entry = guest.view().read_directory_entry(lend(listing)).map_err(|error| error.downcast().unwrap());
            assert_eq!(entry.map(|entry| entry.map(|entry| (entry.name, entry.type_))), expected);
        }
    }
}
