//! Arguments, variables, exiting, clocks and randomness.

use std::time::Duration;

use mimeo::wasi::p2::bindings::cli::environment::Host as _;
use mimeo::wasi::p2::bindings::cli::exit::Host as _;
use mimeo::wasi::p2::bindings::cli::stdout::Host as _;
use mimeo::wasi::p2::bindings::cli::terminal_stdout::Host as _;
use mimeo::wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use mimeo::wasi::p2::bindings::filesystem::preopens::Host as _;
use mimeo::wasi::p2::bindings::random::random::Host as _;
use mimeo::wasi::{FsPerms, I32Exit, MemoryOutputPipe, WasiCtx, WasiView};

use super::guest::*;

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[test]
fn a_guest_has_only_what_it_is_granted() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    let mut view = guest.view();
    assert!(view.get_arguments().unwrap().is_empty() && view.get_environment().unwrap().is_empty());
    assert!(view.get_directories().unwrap().is_empty() && view.get_terminal_stdout().unwrap().is_none());

    let mut guest = Guest::new(WasiCtx::builder().args(&["app", "é"]).env("A", "1").env("A", "2=3").initial_cwd("/w"));
    assert_eq!(guest.view().get_arguments().unwrap(), ["app", "é"]);
    assert_eq!(guest.view().get_environment().unwrap(), [("A".into(), "2=3".into())]);
    assert_eq!(guest.view().initial_cwd().unwrap().as_deref(), Some("/w"));
}

#[test]
fn exiting_gives_the_status() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    let endings = [guest.view().exit(Ok(())), guest.view().exit(Err(())), guest.view().exit_with_code(42)];
    assert_eq!(endings.map(|ending| ending.unwrap_err().downcast::<I32Exit>().unwrap().0), [0, 1, 42]);
}

#[test]
fn a_context_for_preview_1_serves_a_component_too() {
    let (output, directory) = (MemoryOutputPipe::new(9), tempfile::tempdir().unwrap());
    let mut grants = WasiCtx::builder();
    let mut wasi = grants.stdout(output.clone()).preopened_dir(&directory, "/d", FsPerms::ReadOnly).unwrap().build_p1();
    assert_eq!(wasi.ctx().get_directories().unwrap()[0].1, "/d");
    let stdout = wasi.ctx().get_stdout().unwrap();
    wasi.ctx().table.get_mut(&stdout).unwrap().write("hi".into()).unwrap();
    assert_eq!(output.contents(), b"hi");
}

#[test]
fn randomness_repeats_only_if_that_is_asked_for() {
    let bytes = |deterministic| {
        Guest::new(WasiCtx::builder().deterministic(deterministic)).view().get_random_bytes(20).unwrap()
    };
    assert_eq!(bytes(true), bytes(true));
    assert_ne!(bytes(false), bytes(false));
}

#[test]
fn a_request_for_too_much_randomness_traps() {
    assert!(Guest::new(&mut WasiCtx::builder()).view().get_random_bytes(u64::MAX).is_err());
    let mut guest = Guest::new(WasiCtx::builder().max_random_size(8));
    assert_eq!(guest.view().get_random_bytes(8).unwrap().len(), 8);
    assert!(guest.view().get_random_bytes(9).unwrap_err().to_string().contains("at most 8"));
}

#[test]
fn a_deterministic_sleep_returns_at_once_with_the_clocks_advanced() {
    let mut guest = Guest::new(WasiCtx::builder().deterministic(true));
    let (later, sooner) = (guest.timer(2 * YEAR), guest.timer(YEAR));
    assert!(!guest.is_ready(&sooner));
    assert_eq!(guest.poll(&[&later, &sooner]).unwrap(), [1]);
    assert_eq!(monotonic_clock::Host::now(&mut guest.view()).unwrap(), YEAR.as_nanos() as u64 + 1000);
    assert_eq!(wall_clock::Host::now(&mut guest.view()).unwrap().seconds, 946_684_800 + YEAR.as_secs());
    assert!(guest.is_ready(&sooner) && !guest.is_ready(&later));
}

#[test]
fn a_guest_that_spins_on_a_deterministic_timer_gets_on() {
    let mut guest = Guest::new(WasiCtx::builder().deterministic(true));
    let timer = guest.timer(Duration::from_micros(5));
    assert_eq!((0..100).position(|_| guest.is_ready(&timer)), Some(5));
}

#[test]
fn a_timer_is_not_ready_before_its_instant() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    let instant = monotonic_clock::Host::now(&mut guest.view()).unwrap() + 3_000_000;
    let timers =
        [u64::MAX, instant].map(|time| monotonic_clock::Host::subscribe_instant(&mut guest.view(), time).unwrap());
    assert_eq!(guest.poll(&[&timers[0], &timers[1]]).unwrap(), [1]);
    assert!(monotonic_clock::Host::now(&mut guest.view()).unwrap() >= instant);
}
