//! Streams, and waiting for them.

use std::fs;
use std::thread;
use std::time::Duration;

use mimeo::component::Resource;
use mimeo::wasi::p2::bindings::LinkOptions;
use mimeo::wasi::p2::bindings::cli::stdin::Host as _;
use mimeo::wasi::p2::bindings::cli::stdout::Host as _;
use mimeo::wasi::p2::bindings::filesystem::types::{DescriptorFlags, HostDescriptor, OpenFlags};
use mimeo::wasi::p2::bindings::io::streams::StreamError;
use mimeo::wasi::p2::pipe::{AsyncReadStream, AsyncWriteStream, ClosedOutputStream, MemoryInputPipe, MemoryOutputPipe};
use mimeo::wasi::p2::{DynInputStream, DynOutputStream, Pollable};
use mimeo::wasi::{FsPerms, WasiCtx, async_trait};
use mimeo::{Result, Trap};
use tempfile::TempDir;
use tokio::sync::oneshot;

use super::files::{open, root};
use super::guest::*;
use crate::pipes::directory_with_named_pipe;

const SOON: Duration = Duration::from_millis(10);
const NEVER: Duration = Duration::from_secs(1_000_000);

fn reading_a_named_pipe(deterministic: bool) -> (TempDir, Guest, Input) {
    let (directory, mut grants) = (directory_with_named_pipe(), WasiCtx::builder());
    let mut guest =
        Guest::new(grants.deterministic(deterministic).preopened_dir(&directory, ".", FsPerms::ReadWrite).unwrap());
    let root = root(&mut guest);
    let pipe = open(&mut guest, &root, "pipe", OpenFlags::empty(), DescriptorFlags::READ).unwrap();
    let input = guest.view().read_via_stream(pipe, 0).unwrap();
    (directory, guest, input)
}

#[track_caller]
fn assert_interrupted<T: std::fmt::Debug>(outcome: Result<T>) {
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
}

#[test]
fn standard_streams_are_read_skipped_spliced_and_written() {
    let output = MemoryOutputPipe::new(100);
    let mut guest = Guest::new(WasiCtx::builder().stdin(MemoryInputPipe::new("abcdefg")).stdout(output.clone()));
    let (stdin, stdout) = (guest.view().get_stdin().unwrap(), guest.view().get_stdout().unwrap());
    assert_eq!((guest.read(&stdin, 0).unwrap(), guest.read(&stdin, 2).unwrap()), (vec![], b"ab".to_vec()));
    assert_eq!(guest.transfer("blocking-skip", (lend(&stdin), 2u64)), Ok(2u64));
    assert_eq!(guest.transfer("blocking-splice", (lend(&stdout), lend(&stdin), u64::MAX)), Ok(3u64));
    assert_eq!(guest.read(&stdin, u64::MAX), Err(Failed::Closed));
    assert_eq!(guest.transfer("write-zeroes", (lend(&stdout), 2u64)), Ok(()));
    guest.write(&stdout, b"!").unwrap();
    assert_eq!(output.contents(), b"efg\0\0!");
}

#[test]
fn a_stream_tells_of_its_failure_once_and_is_closed_afterwards() {
    let mut guest = Guest::new(WasiCtx::builder().stdout(MemoryOutputPipe::new(2)));
    let stdout = guest.view().get_stdout().unwrap();
    assert!(matches!(guest.write(&stdout, b"abc"), Err(Failed::With(text)) if text.starts_with("No space left")));
    assert_eq!(guest.write(&stdout, b"d"), Err(Failed::Closed));
}

#[test]
fn an_embedders_streams_are_held_to_their_permits() {
    let (mut guest, pipe) = (Guest::new(&mut WasiCtx::builder()), MemoryOutputPipe::new(4));
    let input = guest.view().table.push(Box::new(MemoryInputPipe::new("abc")) as DynInputStream).unwrap();
    let output = guest.view().table.push(Box::new(pipe.clone()) as DynOutputStream).unwrap();
    let closed = guest.view().table.push(Box::new(ClosedOutputStream) as DynOutputStream).unwrap();
    assert_eq!(guest.write(&closed, b"a"), Err(Failed::Closed));
    assert_eq!(guest.transfer("blocking-splice", (lend(&output), lend(&input), 9u64)), Ok(3u64));
    assert_eq!(guest.transfer("check-write", (lend(&output),)), Ok(1u64));
    let error = guest.call::<_, Result<(), StreamError>>("write", (lend(&output), &b"de"[..])).unwrap_err();
    assert!(format!("{error:#}").contains("2 bytes were written where `check-write` permits 1"), "{error:#}");
    assert_eq!(pipe.contents(), b"abc");
}

#[test]
fn a_small_call_cannot_ask_for_much() {
    let mut guest = Guest::new(WasiCtx::builder().stdin(std::io::repeat(7)));
    let (stdin, stdout) = (guest.view().get_stdin().unwrap(), guest.view().get_stdout().unwrap());
    assert_eq!(guest.read(&stdin, u64::MAX).unwrap(), vec![7; 256 << 10]);
    assert!(guest.call::<_, Result<(), StreamError>>("write-zeroes", (lend(&stdout), u64::MAX)).is_err());
}

#[test]
fn polling_nothing_traps() {
    let error = Guest::new(&mut WasiCtx::builder()).poll(&[]).unwrap_err();
    assert!(format!("{error:#}").contains("no pollable"), "{error:#}");
}

#[test]
fn a_poll_names_every_position_that_is_ready() {
    let (directory, mut guest, input) = reading_a_named_pipe(false);
    let (pipe, again, never, now) =
        (guest.subscribe(&input), guest.subscribe(&input), guest.timer(NEVER), guest.timer(Duration::ZERO));
    assert_eq!(guest.poll(&[&pipe, &now, &never]).unwrap(), [1]);
    assert_eq!(guest.read_now(&input), Ok(vec![]));
    thread::scope(|scope| {
        scope.spawn(|| fs::write(directory.path().join("pipe"), "late").unwrap());
        assert_eq!(guest.poll(&[&pipe, &never, &again, &pipe]).unwrap(), [0, 2, 3]);
    });
    assert_eq!(guest.poll(&[&now, &pipe]).unwrap(), [0, 1]);
    assert_eq!([guest.read_now(&input), guest.read_now(&input)], [Ok(b"late".to_vec()), Err(Failed::Closed)]);
}

#[test]
fn a_deterministic_stream_is_always_ready_and_its_read_waits() {
    let (directory, mut guest, input) = reading_a_named_pipe(true);
    let pipe = guest.subscribe(&input);
    assert!(guest.is_ready(&pipe));
    thread::scope(|scope| {
        scope.spawn(|| fs::write(directory.path().join("pipe"), "late").unwrap());
        assert_eq!(guest.read_now(&input).unwrap(), b"late");
    });
}

#[test]
fn a_timeout_ends_a_sleep_a_read_and_a_write() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    let never = guest.timer(NEVER);
    guest.store.set_timeout(SOON).unwrap();
    assert_interrupted(guest.poll(&[&never]));

    let (_directory, mut guest, input) = reading_a_named_pipe(false);
    guest.store.set_timeout(SOON).unwrap();
    assert_interrupted(guest.call::<_, Result<Vec<u8>, StreamError>>("blocking-read", (lend(&input), 1u64)));

    let (_directory, mut guest, _input) = reading_a_named_pipe(false);
    let root = root(&mut guest);
    let pipe = open(&mut guest, &root, "pipe", OpenFlags::empty(), DescriptorFlags::WRITE).unwrap();
    let output = guest.view().write_via_stream(pipe, 0).unwrap();
    guest.store.set_timeout(SOON).unwrap();
    assert_interrupted(
        guest.call::<_, Result<(), StreamError>>("blocking-write-and-flush", (output, vec![0u8; 4 << 20])),
    );
}

struct Signal(Option<oneshot::Receiver<()>>);

#[async_trait]
impl Pollable for Signal {
    async fn ready(&mut self) {
        if let Some(receiver) = &mut self.0 {
            // This needs a runtime.
            tokio::time::sleep(Duration::from_millis(1)).await;
            _ = receiver.await;
            self.0 = None;
        }
    }
}

#[test]
fn an_embedders_pollable_wakes_a_guest_that_also_waits_for_a_descriptor() {
    let ((_directory, mut guest, input), (sender, receiver)) = (reading_a_named_pipe(false), oneshot::channel());
    let signal: Resource<Signal> = guest.view().table.push(Signal(Some(receiver))).unwrap();
    let (pipe, signal) = (guest.subscribe(&input), guest.subscribe(&signal));
    assert!(!guest.is_ready(&signal));
    thread::spawn(|| {
        thread::sleep(SOON);
        sender.send(())
    });
    assert_eq!(guest.poll(&[&pipe, &signal]).unwrap(), [1]);
}

#[test]
fn another_thread_cancels_a_wait() {
    let ((_directory, mut guest, input), (_sender, receiver)) = (reading_a_named_pipe(false), oneshot::channel());
    let signal = guest.view().table.push(Signal(Some(receiver))).unwrap();
    let (pipe, signal, handle) = (guest.subscribe(&input), guest.subscribe(&signal), guest.store.interrupt_handle());
    thread::spawn(move || {
        thread::sleep(SOON);
        handle.interrupt();
    });
    assert_interrupted(guest.poll(&[&pipe, &signal]));
}

#[test]
fn tokios_readers_and_writers_are_streams() {
    let runtime = mimeo::wasi::runtime::handle().unwrap();
    let (near, far) = runtime.block_on(async { tokio::net::UnixStream::pair() }).unwrap();
    let (mut guest, text) = (Guest::new(&mut WasiCtx::builder()), b"0123456789".repeat(1000));
    let output = guest.view().table.push(Box::new(AsyncWriteStream::new(64, near)) as DynOutputStream).unwrap();
    let input = guest.view().table.push(Box::new(AsyncReadStream::new(far)) as DynInputStream).unwrap();
    assert_eq!((guest.read_now(&input), guest.transfer("check-write", (lend(&output),))), (Ok(vec![]), Ok(64u64)));
    let mut echoed = Vec::new();
    for part in text.chunks(1000) {
        guest.write(&output, part).unwrap();
        echoed.extend(guest.read(&input, 700).unwrap());
    }
    guest.view().table.delete(output).unwrap();
    echoed.extend(std::iter::from_fn(|| guest.read(&input, 700).ok()).flatten());
    assert!(echoed == text);
}

#[test]
fn unstable_features_are_linked_only_when_asked_for() {
    let import = r#"(import "wasi:clocks/timezone@0.2.12" "utc-offset" (func $offset (param i64 i32) (result i32)))
        (func (export "offset") (result i32) (call $offset (i64.const 0) (i32.const 0)))"#;
    let component = super::componentize::componentize("export offset: func() -> s32;", import);
    let component = mimeo::component::Component::new(&mimeo::Engine::default(), component).unwrap();
    let links = |is_enabled| {
        let (mut linker, mut options) =
            (mimeo::component::Linker::<Host>::new(component.engine()), LinkOptions::default());
        mimeo::wasi::p2::add_to_linker_with_options_sync(&mut linker, options.clocks_timezone(is_enabled)).unwrap();
        linker.instantiate_pre(&component).is_ok()
    };
    assert_eq!([false, true].map(links), [false, true]);
}
