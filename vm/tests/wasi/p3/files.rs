//! Files and directories. The checks of paths are those of 0.2, and are tested there.

use std::fs;

use mimeo::component::Resource;
use mimeo::wasi::p3::bindings::clocks::system_clock::Instant;
use mimeo::wasi::p3::bindings::filesystem::preopens::Host as _;
use mimeo::wasi::p3::bindings::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, HostDescriptorWithStore as _, NewTimestamp, OpenFlags,
    PathFlags,
};
use mimeo::wasi::p3::filesystem::FilesystemResult;
use mimeo::wasi::{FsPerms, HasWasi, WasiCtx};
use tempfile::TempDir;

use super::*;
use crate::p2::guest::{code, lend};

type Fd = Resource<Descriptor>;

fn in_directory(directory: &TempDir, perms: FsPerms, test: impl AsyncFnOnce(&Wasi, Fd)) {
    in_store(WasiCtx::builder().preopened_dir(directory, ".", perms).unwrap(), async |wasi| {
        test(wasi, wasi.with(|mut host| host.get().get_directories()).unwrap().remove(0).0).await;
    });
}

async fn open(wasi: &Wasi, root: &Fd, path: &str, how: OpenFlags) -> FilesystemResult<Fd> {
    HasWasi::open_at(wasi, lend(root), PathFlags::empty(), path.into(), how, DescriptorFlags::READ).await
}

#[test]
fn a_file_is_written_appended_to_and_read_from_an_offset() {
    let (directory, text) = (TempDir::new().unwrap(), "0123456789".repeat(20_000));
    in_directory(&directory, FsPerms::ReadWrite, async |wasi, root| {
        let file = open(wasi, &root, "new", OpenFlags::CREATE).await.unwrap();
        let (first, second) = (stream(wasi, &*text), stream(wasi, "end"));
        let written = wasi.with(|host| HasWasi::write_via_stream(host, lend(&file), first, 2)).unwrap();
        value(wasi, written).await.unwrap();
        let appended = wasi.with(|host| HasWasi::append_via_stream(host, lend(&file), second)).unwrap();
        value(wasi, appended).await.unwrap();
        let (bytes, ending) =
            read(wasi, wasi.with(|host| HasWasi::read_via_stream(host, lend(&file), 3)).unwrap()).await;
        assert!(bytes == format!("{}end", &text[1..]).as_bytes() && ending.is_ok());
        assert_eq!(HasWasi::stat(wasi, file).await.unwrap().size, 200_005);
    });
}

#[test]
fn a_stream_that_cannot_be_opened_ends_with_the_reason() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("old"), "text").unwrap();
    in_directory(&directory, FsPerms::ReadOnly, async |wasi, root| {
        assert!(matches!(code(open(wasi, &root, "new", OpenFlags::CREATE).await), ErrorCode::NotPermitted));
        let (file, data) = (open(wasi, &root, "old", OpenFlags::empty()).await.unwrap(), stream(wasi, "x"));
        let written = wasi.with(|host| HasWasi::append_via_stream(host, lend(&file), data)).unwrap();
        assert!(matches!(value(wasi, written).await, Err(ErrorCode::BadDescriptor)));
        let contents = read(wasi, wasi.with(|host| HasWasi::read_via_stream(host, root, 0)).unwrap()).await;
        assert!(matches!(contents, (bytes, Err(ErrorCode::IsDirectory)) if bytes.is_empty()));
        let listing = read(wasi, wasi.with(|host| HasWasi::read_directory(host, file)).unwrap()).await;
        assert!(matches!(listing.1, Err(ErrorCode::NotDirectory)));
    });
    assert_eq!(fs::read(directory.path().join("old")).unwrap(), b"text");
}

#[test]
fn a_listing_has_every_name_that_is_text() {
    use std::os::unix::ffi::OsStrExt;
    let directory = TempDir::new().unwrap();
    (0..600).for_each(|number| fs::write(directory.path().join(number.to_string()), "").unwrap());
    // Some systems refuse such a name.
    let has_odd_name = fs::write(directory.path().join(std::ffi::OsStr::from_bytes(b"\xff")), "").is_ok();
    in_directory(&directory, FsPerms::ReadOnly, async |wasi, root| {
        let (entries, ending) = read(wasi, wasi.with(|host| HasWasi::read_directory(host, root)).unwrap()).await;
        assert!(entries.iter().all(|entry| matches!(entry.type_, DescriptorType::RegularFile)));
        let mut numbers: Vec<u32> = entries.iter().map(|entry| entry.name.parse().unwrap()).collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..600));
        assert_eq!(matches!(ending, Err(ErrorCode::IllegalByteSequence)), has_odd_name);
    });
}

#[test]
fn removing_a_directory_through_a_link_that_leads_out_is_not_permitted() {
    in_directory(&TempDir::new().unwrap(), FsPerms::ReadWrite, async |wasi, root| {
        HasWasi::symlink_at(wasi, lend(&root), "..".into(), "up".into()).await.unwrap();
        assert!(matches!(code(HasWasi::remove_directory_at(wasi, root, "up/".into()).await), ErrorCode::NotPermitted));
    });
}

#[test]
fn times_are_set_unless_they_are_before_1970() {
    in_directory(&TempDir::new().unwrap(), FsPerms::ReadWrite, async |wasi, root| {
        let time = |seconds| NewTimestamp::Timestamp(Instant { seconds, nanoseconds: 0 });
        HasWasi::set_times(wasi, lend(&root), NewTimestamp::NoChange, time(77)).await.unwrap();
        assert!(matches!(code(HasWasi::set_times(wasi, lend(&root), time(-1), time(-1)).await), ErrorCode::Overflow));
        assert_eq!(HasWasi::stat(wasi, root).await.unwrap().data_modification_timestamp.unwrap().seconds, 77);
    });
}

#[test]
fn a_read_of_a_named_pipe_waits_for_its_writer() {
    let directory = crate::pipes::directory_with_named_pipe();
    in_directory(&directory, FsPerms::ReadWrite, async |wasi, root| {
        let (pipe, path) =
            (open(wasi, &root, "pipe", OpenFlags::empty()).await.unwrap(), directory.path().join("pipe"));
        let reading = wasi.with(|host| HasWasi::read_via_stream(host, pipe, 0)).unwrap();
        std::thread::spawn(|| fs::write(path, [7; 200_000]).unwrap());
        assert!(read(wasi, reading).await.0 == [7; 200_000]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn any_number_of_streams_that_wait_for_a_pipe_take_one_descriptor() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().canonicalize().unwrap().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let mut writer = fs::File::options().read(true).write(true).open(&path).unwrap();
    in_directory(&directory, FsPerms::ReadOnly, async move |wasi, root| {
        let file = open(wasi, &root, "pipe", OpenFlags::empty()).await.unwrap();
        let start = |_| items(wasi, wasi.with(|host| HasWasi::read_via_stream(host, lend(&file), 0)).unwrap().0);
        let streams: Vec<_> = (0..50).map(start).collect();
        for _ in 0..5 {
            futures_lite::future::yield_now().await;
        }
        assert_eq!(most_copies(path.to_str().unwrap()), 3);
        std::io::Write::write_all(&mut writer, b"x").unwrap();
        drop(writer);
        assert_eq!(futures_lite::stream::iter(streams).flatten().collect::<Vec<_>>().await, b"x");
    });
}
