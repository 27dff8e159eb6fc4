//! In an async call, a wait suspends the guest and leaves the thread free. No test here is in a runtime.

use std::fs::File;
use std::io::Write;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_lite::future::poll_once;
use mimeo::component::{Component, Linker, ResourceTable};
use mimeo::wasi::p2::bindings::Command;
use mimeo::wasi::p2::bindings::filesystem::types::{DescriptorFlags, HostDescriptor, OpenFlags};
use mimeo::wasi::p2::bindings::io::streams::StreamError;
use mimeo::wasi::{FsPerms, WasiCtx, p1, p2};
use mimeo::{Engine, Module, Result, Store, Trap};

use super::componentize::componentize;
use super::files::{open, root};
use super::guest::*;
use crate::pipes::directory_with_named_pipe;

const SOON: Duration = Duration::from_millis(20);

/// Checks that `call` is suspended, and that it ends once `meanwhile` has run on the same thread.
fn after<R>(call: impl Future<Output = R>, meanwhile: impl FnOnce()) -> R {
    let mut call = pin!(call);
    assert!(block_on(poll_once(&mut call)).is_none());
    meanwhile();
    block_on(call)
}

fn sleeping_command(nanoseconds: u64, timeout: Duration) -> Result<Result<(), ()>> {
    let module = format!(
        r#"(import "wasi:clocks/monotonic-clock@0.2.12" "subscribe-duration" (func $timer (param i64) (result i32)))
        (import "wasi:io/poll@0.2.12" "[method]pollable.block" (func $block (param i32)))
        (func (export "wasi:cli/run@0.2.12#run") (result i32) (call $block (call $timer (i64.const {nanoseconds}))) (i32.const 0))"#
    );
    let component = Component::new(&Engine::default(), componentize("export wasi:cli/run@0.2.12;", &module))?;
    let mut store = Store::new(component.engine(), Host(WasiCtx::default(), ResourceTable::new()));
    let mut linker = Linker::new(store.engine());
    p2::add_to_linker_async(&mut linker)?;
    let command = block_on(Command::instantiate_async(&mut store, &component, &linker))?;
    store.set_timeout(timeout)?;
    block_on(command.wasi_cli_run().call_run(&mut store))
}

#[test]
fn a_command_sleeps_until_its_timer_or_its_timeout() {
    assert_eq!(sleeping_command(5_000_000, Duration::MAX).unwrap(), Ok(()));
    assert_eq!(sleeping_command(u64::MAX, SOON).unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
}

#[test]
fn a_components_read_is_suspended() {
    let (directory, mut grants) = (directory_with_named_pipe(), WasiCtx::builder());
    let grants = grants.preopened_dir(&directory, ".", FsPerms::ReadOnly).unwrap();
    let mut guest = Guest::linked_by(p2::add_to_linker_async, grants);
    let root = root(&mut guest);
    let pipe = open(&mut guest, &root, "pipe", OpenFlags::empty(), DescriptorFlags::READ).unwrap();
    let input = guest.view().read_via_stream(pipe, 0).unwrap();
    let read = guest.instance.get_typed_func::<_, (Result<Vec<u8>, StreamError>,)>(&mut guest.store, "blocking-read");
    let read = read.unwrap();
    let write = || std::fs::write(directory.path().join("pipe"), "late").unwrap();
    assert_eq!(after(read.call_async(&mut guest.store, (lend(&input), 9u64)), write).unwrap().0.unwrap(), b"late");
}

#[test]
fn a_modules_read_and_sleep_are_suspended() -> Result<()> {
    let module = Module::new(
        &Engine::default(),
        r#"(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (data (i32.const 8) "pipe\20\00\00\00\09")
        (data (i32.const 80) "\01")
        (func (export "read") (result i32)
            (drop (call $open (i32.const 3) (i32.const 0) (i32.const 8) (i32.const 4) (i32.const 0)
                (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 0)))
            (drop (call $read (i32.load (i32.const 0)) (i32.const 12) (i32.const 1) (i32.const 0)))
            (i32.load (i32.const 0)))
        (func (export "sleep") (param i64) (result i32)
            (i64.store (i32.const 88) (local.get 0))
            (drop (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 0)))
            (i32.load (i32.const 0)))"#,
    )?;
    let (directory, mut linker) = (directory_with_named_pipe(), mimeo::Linker::new(module.engine()));
    p1::add_to_linker_async(&mut linker, |wasi| wasi)?;
    let wasi = WasiCtx::builder().preopened_dir(&directory, ".", FsPerms::ReadOnly)?.build_p1();
    let mut store = Store::new(module.engine(), wasi);
    let instance = block_on(linker.instantiate_async(&mut store, &module))?;
    let read = instance.get_typed_func::<(), u32>(&mut store, "read")?;
    let write = || File::create(directory.path().join("pipe")).unwrap().write_all(b"late").unwrap();
    assert_eq!(after(read.call_async(&mut store, ()), write)?, 4);

    let (sleep, start) = (instance.get_typed_func::<u64, u32>(&mut store, "sleep")?, Instant::now());
    assert_eq!(block_on(sleep.call_async(&mut store, SOON.as_nanos() as u64))?, 1);
    assert!(start.elapsed() >= SOON);
    let handle = store.interrupt_handle();
    let error = after(sleep.call_async(&mut store, u64::MAX), || handle.interrupt()).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::Interrupt));
    Ok(())
}
