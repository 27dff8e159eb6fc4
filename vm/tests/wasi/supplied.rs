//! Directories, clocks and randomness that the embedder supplies.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mimeo::wasi::filesystem::{Metadata, Node, NodeKind};
use mimeo::wasi::{Deterministic, FsPerms, HostMonotonicClock, HostWallClock, MemoryDir, WasiCtxBuilder};

use crate::guest::*;

const EROFS: u32 = 69;
const EXDEV: u32 = 75;

fn guest_with(directory: impl Into<Arc<dyn Node>>) -> Guest {
    Guest::new(WasiCtxBuilder::new().preopened_node(directory, ".", FsPerms::ReadWrite))
}

#[test]
fn a_directory_in_memory_holds_no_more_than_its_limit() {
    let directory = MemoryDir::new(1000);
    let mut guest = guest_with(directory.clone());
    let fd = guest.open(ROOT, "file", CREATE, WRITE).unwrap();
    assert_eq!([500, 1].map(|length| guest.write(fd, &"x".repeat(length))), [Ok(484), Err(ENOSPC)]);
    assert_eq!(call!(guest.fd_filestat_set_size(fd, 1 << 40)), ENOSPC);
    assert_eq!(call!(guest.path_create_directory(ROOT, "more")), ENOSPC);
    assert_eq!(call!(guest.path_rename(ROOT, "file", ROOT, "longer")), ENOSPC);
    assert_eq!(call!(guest.path_unlink_file(ROOT, "file")), SUCCESS);
    assert_eq!(directory.used(), 740, "it is still open");
    assert_eq!((call!(guest.fd_close(fd)), directory.used()), (SUCCESS, 0));
}

#[test]
fn nothing_moves_between_file_systems() {
    let (system, [one, other]) = (tempfile::tempdir().unwrap(), [(); 2].map(|()| MemoryDir::new(1 << 20)));
    one.write("file", "text").unwrap();
    let mut grants = WasiCtxBuilder::new();
    grants.preopened_node(one, "/one", FsPerms::ReadWrite).preopened_node(other, "/other", FsPerms::ReadWrite);
    let mut guest = Guest::new(grants.preopened_dir(&system, "/system", FsPerms::ReadWrite).unwrap());
    for to in [ROOT + 1, ROOT + 2] {
        assert_eq!(call!(guest.path_rename(ROOT, "file", to, "file")), EXDEV);
        assert_eq!(call!(guest.path_link(ROOT, 0, "file", to, "file")), EXDEV);
    }
}

/// A directory in which each number names a file with its square.
struct Squares(Option<u64>);

impl Node for Squares {
    fn metadata(&self) -> io::Result<Metadata> {
        Ok(self.0.map_or(Metadata::new(NodeKind::Directory, 0, 0), |number| Metadata::new(NodeKind::File, number, 0)))
    }

    fn lookup(&self, name: &str) -> io::Result<Arc<dyn Node>> {
        Ok(Arc::new(Self(Some(name.parse().or(Err(io::ErrorKind::NotFound))?))))
    }

    fn list(&self, entry: &mut dyn FnMut(&str, NodeKind, u64)) -> io::Result<()> {
        ["2", "..", "1", "a/b"].into_iter().for_each(|name| entry(name, NodeKind::File, 1));
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let text = self.0.unwrap().pow(2).to_string();
        io::Read::read(&mut text.as_bytes().get(offset as usize..).unwrap_or_default(), buffer)
    }
}

#[test]
fn four_methods_make_a_directory_that_can_be_read() {
    let mut guest = guest_with(Arc::new(Squares(None)) as Arc<dyn Node>);
    let fd = guest.open(ROOT, "./12", 0, READ | WRITE).unwrap();
    assert_eq!([2, 2, 2].map(|length| guest.read(fd, length).unwrap()), ["14", "4", ""]);
    assert_eq!(guest.list(ROOT), [".", "..", "1", "2"]);
    assert_eq!((guest.write(fd, "0"), guest.open(ROOT, "new", CREATE, WRITE)), (Err(EROFS), Err(EROFS)));
    let outcomes = ["x", "../1", "/1", "1/2"].map(|path| guest.open(ROOT, path, 0, READ).unwrap_err());
    assert_eq!(outcomes, [ENOENT, EPERM, EPERM, ENOTDIR]);
}

struct Stopped;

impl HostWallClock for Stopped {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(2)
    }
}

impl HostMonotonicClock for Stopped {
    fn resolution(&self) -> u64 {
        3
    }

    fn now(&self) -> u64 {
        4
    }
}

#[test]
fn clocks_and_randomness_can_be_replaced() {
    let mut grants = WasiCtxBuilder::new();
    grants.wall_clock(Stopped).monotonic_clock(Stopped).secure_random(Deterministic::new(vec![7, 8]));
    let mut guest = Guest::new(&mut grants);
    for (clock, expected) in [(0, [1, 2]), (1, [3, 4])] {
        assert_eq!(call!(guest.clock_res_get(clock, OUT)), SUCCESS);
        assert_eq!(call!(guest.clock_time_get(clock, 0, SCRATCH)), SUCCESS);
        assert_eq!([OUT, SCRATCH].map(|place| guest.u64_at(place)), expected);
    }
    assert_eq!((call!(guest.random_get(OUT, 3)), &*guest.bytes(OUT, 3)), (SUCCESS, &[7, 8, 7][..]));
}

/// Random calls, with few names so that they meet, give the same results in memory as on the system's disk.
#[cfg(target_os = "linux")]
mod like_the_system {
    use crate::files::guests_with_file;
    use crate::guest::*;

    struct Dice(u64);

    impl Dice {
        fn below(&mut self, bound: u64) -> u64 {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (self.0 >> 33) % bound
        }

        fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
            choices[self.below(choices.len() as u64) as usize]
        }

        fn path(&mut self) -> String {
            let start = self.pick(&["", "", "", "", "a/", "a/", "b/", "a/b/", "./", "a/../", "../", "/"]);
            format!("{start}{}", self.pick(&["a", "b", "file"]))
        }
    }

    /// Makes one call, and tells what it was and what the guest has seen.
    fn step(mut guest: &mut Guest, dice: &mut Dice) -> String {
        let (path, other, follow) = (&*dice.path(), &*dice.path(), dice.below(2));
        let (at, fd, number) = (dice.pick(&[ROOT, ROOT, ROOT, 4]), 4 + dice.below(3), dice.below(12));
        let how = dice.pick(&[0, 0, CREATE, CREATE | EXCLUSIVE, CREATE | TRUNCATE, TRUNCATE, DIRECTORY]);
        let (rights, flags) = (dice.pick(&[READ, WRITE, READ | WRITE]), dice.pick(&[0, 0, APPEND]));
        let (kind, list) = (dice.below(18), guest.place_buffers(&[(SCRATCH, number)]));
        guest.bytes(OUT, 64).fill(0);
        guest.bytes(SCRATCH, 16).copy_from_slice(b"0123456789abcdef");
        let errno = match kind {
            0..=2 => call!(guest.path_open(at, follow, path, how, rights, 0, flags, OUT)),
            3 | 4 => call!(guest.path_create_directory(at, path)),
            5 => call!(guest.path_remove_directory(at, path)),
            6 => call!(guest.path_unlink_file(at, path)),
            7 => call!(guest.path_rename(ROOT, path, at, other)),
            8 => call!(guest.path_link(ROOT, follow, path, ROOT, other)),
            9 => call!(guest.path_symlink(other, at, path)),
            10 => call!(guest.path_readlink(at, path, SCRATCH, 16, OUT)),
            11 => call!(guest.fd_close(fd)),
            12 => call!(guest.fd_write(fd, list, 1, OUT)),
            13 => call!(guest.fd_read(fd, list, 1, OUT)),
            14 => call!(guest.fd_seek(fd, number.wrapping_sub(4), dice.below(3), OUT)),
            15 => call!(guest.fd_filestat_set_size(fd, number)),
            16 => {
                let mut names = guest.entries(at, 0, 1 << 12).map(|all| Vec::from_iter(all.into_iter().map(|it| it.0)));
                names.iter_mut().for_each(|names| names.sort());
                return format!("list {at}: {names:?}");
            }
            _ => {
                let errno = call!(guest.path_filestat_get(at, follow, path, OUT));
                let [filetype, links, size] = [16, 24, 32].map(|offset| guest.u64_at(offset));
                return format!("stat {at} {path}: {errno} {filetype} {:?}", (filetype != 3).then_some((links, size)));
            }
        };
        let seen = (guest.u64_at(OUT), String::from_utf8_lossy(guest.bytes(SCRATCH, 16)));
        format!(
            "call {kind} at {at} on {fd} {path} {other} follow {follow} how {how} rights {rights}: {errno} {seen:?}"
        )
    }

    #[test]
    fn a_directory_in_memory_behaves_as_the_systems_does() {
        for seed in 0..40 {
            let [system, memory] = guests_with_file("text").map(|(_disk, mut guest)| {
                let mut dice = Dice(seed);
                Vec::from_iter((0..250).map(|_| {
                    guest.forget_placed();
                    step(&mut guest, &mut dice)
                }))
            });
            for (index, (system, memory)) in system.iter().zip(&memory).enumerate() {
                assert_eq!(system, memory, "seed {seed}, step {index}");
            }
        }
    }
}
