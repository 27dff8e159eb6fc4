//! WASI's use of the whole process: its standard streams, its system calls and `fork`.

#[path = "../wasi/guest.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the other tests of WASI use the rest")]
mod guest;

use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::fs::symlink;
use std::time::Duration;

use libtest_mimic::Trial;
use mimeo::Trap;
use mimeo::wasi::WasiCtxBuilder;
use rustix::stdio::{dup2_stdin, dup2_stdout};
use tempfile::{NamedTempFile, tempdir};

use self::guest::*;
use crate::child::{Child, scenarios, unless_emulated};

pub fn trials() -> Vec<Trial> {
    let mut trials = scenarios![
        host_and_guest_take_turns_at_standard_input,
        input_that_the_host_buffered_polls_as_ready,
        a_wait_for_input_times_out_and_loses_nothing,
        a_seek_in_standard_input_counts_from_what_has_been_read,
        raw_input_is_read_no_further_than_asked,
        output_keeps_its_order_with_the_hosts,
        a_stream_that_appends_shows_its_flag,
        a_child_does_not_repeat_its_parents_randomness,
    ];
    trials.extend(unless_emulated(scenarios![
        small_requests_for_randomness_make_no_system_call,
        flushing_and_advice_reach_the_system,
        links_are_followed_without_openat2,
    ]));
    trials
}

/// Makes a system call fail from now on.
fn refuse(call: libc::c_long, errno: i32) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | errno as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }, 0);
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) }, 0);
}

fn inheriting_guest() -> Guest {
    Guest::new(WasiCtxBuilder::new().inherit_stdio())
}

/// Makes standard input a pipe, which stays open as long as the result.
fn pipe_input(text: &str) -> PipeWriter {
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(text.as_bytes()).unwrap();
    dup2_stdin(reader).unwrap();
    writer
}

fn host_line() -> String {
    io::stdin().lines().next().unwrap().unwrap()
}

fn random(guest: &mut Guest) -> u64 {
    assert_eq!(guest.call("random_get", &[OUT, 8]).unwrap(), SUCCESS);
    guest.u64_at(OUT)
}

fn host_and_guest_take_turns_at_standard_input() {
    for has_timeout in [false, true] {
        let writer = pipe_input("one\ntwo\nthree\nfour\n");
        let mut guest = inheriting_guest();
        if has_timeout {
            guest.store.set_timeout(Duration::from_secs(120)).unwrap();
        }
        assert_eq!(host_line(), "one");
        assert_eq!(guest.read(0, 4).unwrap(), "two\n");
        assert_eq!(host_line(), "three");
        assert_eq!(guest.read(0, 99).unwrap(), "four\n");
        drop(writer);
        assert_eq!(guest.read(0, 99).unwrap(), "");
    }
}

fn input_that_the_host_buffered_polls_as_ready() {
    let _writer = pipe_input("one\ntwo\n");
    let mut guest = inheriting_guest();
    assert_eq!(host_line(), "one");
    let subscription = guest.place_words(&[7, 1, 0, 0, 0, 0]);
    assert_eq!(guest.call("poll_oneoff", &[subscription, SCRATCH, 1, OUT]).unwrap(), SUCCESS);
    assert_eq!([0, 8, 16, 24].map(|offset| guest.u64_at(SCRATCH + offset)), [7, 1 << 16, 4, 0]);
    assert_eq!(guest.read(0, 99).unwrap(), "two\n");
    assert_eq!(guest.call("fd_fdstat_set_flags", &[0, NONBLOCK]).unwrap(), SUCCESS);
    assert_eq!(guest.read(0, 99), Err(EAGAIN));
}

fn a_wait_for_input_times_out_and_loses_nothing() {
    let mut writer = pipe_input("");
    for _ in 0..2 {
        let mut guest = inheriting_guest();
        let list = guest.place_buffers(&[(SCRATCH, 9)]);
        guest.store.set_timeout(Duration::from_millis(50)).unwrap();
        assert_eq!(guest.call("fd_read", &[0, list, 1, OUT]).unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
    }
    writer.write_all(b"one\ntwo\n").unwrap();
    assert_eq!(host_line(), "one");
    assert_eq!(inheriting_guest().read(0, 9).unwrap(), "two\n");
}

fn a_seek_in_standard_input_counts_from_what_has_been_read() {
    let (file, rest) = (NamedTempFile::new().unwrap(), "x".repeat(20_000));
    fs::write(&file, format!("one\ntwo\n{rest}")).unwrap();
    dup2_stdin(File::open(&file).unwrap()).unwrap();
    let mut guest = inheriting_guest();
    assert_eq!(host_line(), "one");
    assert_eq!((guest.call("fd_tell", &[0, OUT]).unwrap(), guest.u64_at(OUT)), (SUCCESS, 4));
    assert_eq!(guest.read(0, 4).unwrap(), "two\n");
    assert!(guest.read(0, 30_000).unwrap() == rest);
    assert_eq!(guest.call("fd_seek", &[0, 1, 0, OUT]).unwrap(), SUCCESS);
    assert_eq!(host_line(), "ne");
}

fn raw_input_is_read_no_further_than_asked() {
    let _writer = pipe_input("one two");
    assert_eq!(Guest::new(WasiCtxBuilder::new().inherit_raw_stdio()).read(0, 4).unwrap(), "one ");
    assert_eq!(rustix::io::ioctl_fionread(io::stdin()), Ok(3));
}

fn output_keeps_its_order_with_the_hosts() {
    // The harness has begun a line.
    io::stdout().flush().unwrap();
    let (mut reader, writer) = io::pipe().unwrap();
    dup2_stdout(writer).unwrap();
    let mut guest = inheriting_guest();
    for _ in 0..2 {
        print!("host ");
        assert_eq!(guest.write(1, "guest "), Ok(6));
        guest.store.set_timeout(Duration::from_secs(120)).unwrap();
    }
    let mut output = [0; 99];
    let length = reader.read(&mut output).unwrap();
    assert_eq!(&output[..length], b"host guest host guest ");
}

fn a_stream_that_appends_shows_its_flag() {
    let file = NamedTempFile::new().unwrap();
    for flags in [0, APPEND] {
        dup2_stdout(File::options().write(true).append(flags == APPEND).open(&file).unwrap()).unwrap();
        let mut guest = inheriting_guest();
        assert_eq!(guest.flags(1), flags);
        assert_eq!(guest.call("fd_fdstat_set_flags", &[1, flags | NONBLOCK]).unwrap(), SUCCESS);
        assert_eq!(guest.call("fd_fdstat_set_flags", &[1, flags ^ APPEND]).unwrap(), ENOTSUP);
        assert_eq!(guest.flags(1), flags | NONBLOCK);
        assert_eq!(guest.call("fd_filestat_set_size", &[1, 0]).unwrap(), EPERM);
    }
}

fn a_child_does_not_repeat_its_parents_randomness() {
    let mut guest = Guest::new(&mut WasiCtxBuilder::new());
    random(&mut guest);
    let (mut reader, mut writer) = io::pipe().unwrap();
    let [first, second] = [(); 2].map(|()| {
        assert!(Child::start(|| writer.write_all(&random(&mut guest).to_le_bytes()).unwrap()).wait().success());
        let mut bytes = [0; 8];
        reader.read_exact(&mut bytes).unwrap();
        u64::from_le_bytes(bytes)
    });
    assert!(first != second && ![first, second].contains(&random(&mut guest)));
}

fn small_requests_for_randomness_make_no_system_call() {
    let mut guest = Guest::new(&mut WasiCtxBuilder::new());
    random(&mut guest);
    refuse(libc::SYS_getrandom, libc::ENOSYS);
    refuse(libc::SYS_openat, libc::EACCES);
    #[cfg(target_arch = "x86_64")]
    refuse(libc::SYS_open, libc::EACCES);
    let drawn: std::collections::BTreeSet<_> = (0..1000).map(|_| random(&mut guest)).collect();
    assert_eq!(drawn.len(), 1000);
    assert_eq!(guest.call("random_get", &[0, 2 << 20]).unwrap(), EACCES, "a new key is due");
}

fn flushing_and_advice_reach_the_system() {
    let directory = tempdir().unwrap();
    let mut guest = Guest::with_directory(directory.path());
    let fd = guest.open(ROOT, "file", CREATE, WRITE).unwrap();
    // The `libc` crate lacks this number for some architectures.
    let fadvise = if cfg!(target_arch = "x86_64") { 221 } else { 223 };
    for (name, call) in [("fd_sync", libc::SYS_fsync), ("fd_datasync", libc::SYS_fdatasync), ("fd_advise", fadvise)] {
        assert_eq!(guest.call(name, &[fd, 0, 0, 1]).unwrap(), SUCCESS);
        refuse(call, libc::ENOSPC);
        assert_eq!(guest.call(name, &[fd, 0, 0, 1]).unwrap(), ENOSPC);
    }
}

fn links_are_followed_without_openat2() {
    let directory = tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::create_dir(path("folder")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, path("folder/pipe"), rustix::fs::Mode::RWXU).unwrap();
    for (link, target) in [
        ("link", "folder"),
        ("chain", "folder/../link"),
        ("slash", "link/"),
        ("dot", "link/."),
        ("to-pipe", "link/pipe"),
        ("out", ".."),
        ("cycle", "cycle"),
    ] {
        symlink(target, path(link)).unwrap();
    }
    let mut guest = Guest::with_directory(directory.path());
    let check = |guest: &mut Guest| {
        for name in ["link", "link/", "link/.", "link/./", "./chain", "slash", "dot", "folder/", "folder/../dot/"] {
            for how in [DIRECTORY, 0] {
                let fd = guest.open(ROOT, name, how, READ).unwrap();
                assert_eq!(guest.list(fd), [".", "..", "pipe"], "{name}");
                assert_eq!(guest.call("fd_sync", &[fd]).unwrap(), SUCCESS);
            }
        }
        for (name, errno) in [("to-pipe", ENOTDIR), ("to-pipe/", ENOTDIR), ("out", EPERM), ("cycle", ELOOP)] {
            assert_eq!(guest.open(ROOT, name, DIRECTORY, READ), Err(errno), "{name}");
        }
        let name = guest.place(b"to-pipe");
        assert_eq!(guest.call("path_filestat_set_times", &[ROOT, FOLLOW, name, 7, 0, 0, 0b100]).unwrap(), SUCCESS);
        assert_eq!(fs::metadata(path("to-pipe")).unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
    };
    check(&mut guest);
    refuse(libc::SYS_openat2, libc::ENOSYS);
    check(&mut guest);
}
