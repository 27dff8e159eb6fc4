//! The standard streams, the clocks and randomness.

use std::time::{Duration, Instant};

use futures_lite::future::{or, zip};
use mimeo::wasi::p3::bindings::cli::types::ErrorCode;
use mimeo::wasi::p3::bindings::cli::{stdin, stdout};
use mimeo::wasi::p3::bindings::clocks::monotonic_clock::{Host as _, HostWithStore as _};
use mimeo::wasi::p3::bindings::random::{insecure_seed::Host as _, random::Host as _};
use mimeo::wasi::{HasWasi, MemoryInputPipe, MemoryOutputPipe, WasiCtx};

use super::*;

const HOUR: u64 = 3_600_000_000_000;

fn copy_input(room: usize) -> (Vec<u8>, Result<(), ErrorCode>) {
    let output = MemoryOutputPipe::new(room);
    let ending =
        in_store(WasiCtx::builder().stdin(MemoryInputPipe::new("abcdef")).stdout(output.clone()), async |wasi| {
            let (input, read) = wasi.with(<HasWasi as stdin::HostWithStore<_>>::read_via_stream).unwrap();
            let written =
                wasi.with(|host| <HasWasi as stdout::HostWithStore<_>>::write_via_stream(host, input)).unwrap();
            assert_eq!(value(wasi, read).await, Ok(()));
            value(wasi, written).await
        });
    (output.contents(), ending)
}

#[test]
fn an_output_tells_whether_it_has_taken_the_whole_stream() {
    assert_eq!(copy_input(6), (b"abcdef".to_vec(), Ok(())));
    assert_eq!(copy_input(4), (b"abcd".to_vec(), Err(ErrorCode::Io)));
}

#[test]
fn a_sleep_lasts_its_time_and_holds_up_no_other() {
    let start = Instant::now();
    in_store(&mut WasiCtx::builder(), async |wasi| {
        or(HasWasi::wait_for(wasi, u64::MAX), HasWasi::wait_for(wasi, 20_000_000)).await.unwrap();
        HasWasi::wait_until(wasi, 0).await.unwrap();
    });
    assert!(start.elapsed() >= Duration::from_millis(20));
}

#[test]
fn simulated_sleeps_end_at_once_in_the_order_of_their_times() {
    let hours = in_store(WasiCtx::builder().deterministic(true), async |wasi| {
        let sleep = async |hours| {
            HasWasi::wait_for(wasi, hours * HOUR).await.unwrap();
            wasi.with(|mut host| host.get().now().unwrap()) / HOUR
        };
        (zip(sleep(5), async { [sleep(1).await, sleep(2).await] }).await, or(sleep(9), sleep(1)).await)
    });
    assert_eq!(hours, ((5, [1, 3]), 6));
}

#[test]
fn random_bytes_come_in_parts_and_the_seed_stays() {
    in_store(WasiCtx::builder().max_random_size(10), async |wasi| {
        wasi.with(|mut host| {
            let mut view = host.get();
            assert_eq!([0, 7, u64::MAX].map(|most| view.get_random_bytes(most).unwrap().len()), [0, 7, 10]);
            assert_eq!(view.get_insecure_seed().unwrap(), view.get_insecure_seed().unwrap());
        });
    });
}
