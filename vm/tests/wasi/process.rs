//! Arguments, environment, standard streams, clocks and randomness.

use std::fs;
use std::time::SystemTime;

use mimeo::wasi::{FsPerms, MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder};
use rustix::time::{ClockId, clock_getres};
use tempfile::tempdir;

use crate::guest::*;

fn time(mut guest: &mut Guest, clock: u64) -> u64 {
    assert_eq!(call!(guest.clock_time_get(clock, 0, OUT)), SUCCESS);
    guest.u64_at(OUT)
}

fn random(mut guest: &mut Guest) -> u64 {
    assert_eq!(call!(guest.random_get(OUT, 8)), SUCCESS);
    guest.u64_at(OUT)
}

#[test]
fn arguments_and_variables_arrive_as_c_strings() {
    let mut grants = WasiCtxBuilder::new();
    let mut guest = Guest::new(grants.args(&["app", "", "é"]).envs(&[("A", "old"), ("B", "x=y"), ("A", "1")]));
    for (kind, strings, starts) in [("args", "app\0\0é\0", &[0, 4, 5][..]), ("environ", "B=x=y\0A=1\0", &[0, 6])] {
        assert_eq!(guest.call(&format!("{kind}_sizes_get"), &[OUT, OUT + 4]).unwrap(), SUCCESS);
        assert_eq!([guest.u32_at(OUT), guest.u32_at(OUT + 4)], [starts.len() as u64, strings.len() as u64]);
        assert_eq!(guest.call(&format!("{kind}_get"), &[OUT, SCRATCH]).unwrap(), SUCCESS);
        assert_eq!(guest.bytes(SCRATCH, strings.len() as u64), strings.as_bytes());
        for (index, start) in (0..).zip(starts) {
            assert_eq!(guest.u32_at(OUT + 4 * index), SCRATCH + start);
        }
    }
}

#[test]
fn streams_in_memory_supply_input_and_capture_output_up_to_their_capacity() {
    let (input, output) = (MemoryInputPipe::new("one two"), MemoryOutputPipe::new(5));
    let mut guest = Guest::new(WasiCtxBuilder::new().stdin(input.clone()).stdout(output.clone()));
    assert_eq!([3, 9, 9].map(|length| guest.read(0, length).unwrap()), ["one", " two", ""]);
    assert!(input.is_empty());
    assert_eq!(["abc", "def", "ghi"].map(|text| guest.write(1, text)), [Ok(3), Ok(2), Err(ENOSPC)]);
    drop(guest);
    assert_eq!(output.try_into_inner().unwrap(), b"abcde");
}

#[test]
fn a_write_to_a_closed_pipe_gives_epipe() {
    let (_, writer) = std::io::pipe().unwrap();
    assert_eq!(Guest::new(WasiCtxBuilder::new().stdout(writer)).write(1, "text"), Err(EPIPE));
}

#[test]
fn no_descriptor_is_a_socket() {
    let mut guest = Guest::new(&mut WasiCtxBuilder::new());
    for (fd, errno) in [(1, ENOTSOCK), (9, EBADF)] {
        assert_eq!(call!(guest.sock_accept(fd, 0, OUT)), errno);
        assert_eq!(call!(guest.sock_recv(fd, 0, 0, 0, OUT, OUT)), errno);
        assert_eq!(call!(guest.sock_send(fd, 0, 0, 0, OUT)), errno);
        assert_eq!(call!(guest.sock_shutdown(fd, 1)), errno);
    }
}

#[test]
fn real_clocks_and_randomness_are_the_default() {
    let host_time = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let mut guest = Guest::new(&mut WasiCtxBuilder::new());
    let (before, seen, after) = (host_time(), time(&mut guest, 0), host_time());
    assert!((before..=after).contains(&seen));
    assert_eq!(call!(guest.clock_time_get(4, 0, OUT)), EINVAL);
    assert_ne!(random(&mut guest), random(&mut Guest::new(&mut WasiCtxBuilder::new())));
}

#[test]
fn each_clock_tells_its_resolution() {
    let mut guest = Guest::new(&mut WasiCtxBuilder::new());
    let mut simulated = Guest::new(WasiCtxBuilder::new().deterministic(true));
    for (clock, host) in
        (0u64..).zip([ClockId::Realtime, ClockId::Monotonic, ClockId::ProcessCPUTime, ClockId::ThreadCPUTime])
    {
        assert_eq!(
            (call!(guest.clock_res_get(clock, OUT)), guest.u64_at(OUT)),
            (SUCCESS, clock_getres(host).tv_nsec as u64)
        );
        assert_eq!((call!(simulated.clock_res_get(clock, OUT)), simulated.u64_at(OUT)), (SUCCESS, 1000));
    }
    assert_eq!(call!(guest.clock_res_get(4, OUT)), EINVAL);
    assert_eq!(call!(guest.clock_res_get(0, MEMORY_SIZE - 7)), EFAULT);
}

#[test]
fn a_deterministic_guest_has_virtual_time_seeded_randomness_and_sorted_directories() {
    const YEAR: u64 = 365 * 24 * 3600 * 1_000_000_000;
    let directory = tempdir().unwrap();
    for name in ["c", "a", "d", "b"] {
        fs::write(directory.path().join(name), "").unwrap();
    }
    let mut grants = WasiCtxBuilder::new();
    let mut guest = Guest::new(grants.deterministic(true).preopened_dir(&directory, ".", FsPerms::ReadOnly).unwrap());
    assert_eq!(time(&mut guest, 0), 946_684_800_000_001_000);
    assert_eq!(guest.sleep(YEAR).unwrap(), SUCCESS);
    assert_eq!(time(&mut guest, 1), YEAR + 2000);
    // SplitMix64's first output for the seed 0.
    assert_eq!(random(&mut guest), 0xe220_a839_7b1d_cdaf);
    assert_eq!(guest.list(ROOT), [".", "..", "a", "b", "c", "d"]);
}

#[test]
fn a_faulty_subscription_fails_in_its_own_event() {
    let mut guest = Guest::new(&mut WasiCtxBuilder::new());
    let (forever, closed_descriptor) = ([1, 0, 1, u64::MAX, 0, 0], [2, 1, 9, 0, 0, 0]);
    let subscriptions = guest.place_words(&[forever, closed_descriptor].concat());
    assert_eq!(call!(guest.poll_oneoff(subscriptions, SCRATCH, 2, OUT)), SUCCESS);
    assert_eq!(guest.u32_at(OUT), 1);
    assert_eq!([guest.u64_at(SCRATCH), guest.u64_at(SCRATCH + 8)], [2, 1 << 16 | u64::from(EBADF)]);
}
