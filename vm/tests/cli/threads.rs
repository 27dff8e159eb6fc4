//! Modules that start threads.

use std::io::{self, Write};

use crate::scratch::{Outcome, Scratch, TIERS};

/// Holds `app.wat`. A new thread runs `thread` with `$argument`, and then counts itself at address 0.
fn program(thread: &str, main: &str) -> Scratch {
    let text = format!(
        r#"(import "env" "memory" (memory 1 200 shared))
        (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "path_open"
            (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (export "memory" (memory 0))
        (data (i32.const 16) "\20\00\00\00\02\00\00\00") (data (i32.const 32) "hi")
        (func $start (param i32) (drop (call $spawn (local.get 0))))
        (func $join (param $count i32) (local $seen i32)
            (loop $again
                (if (i32.lt_u (local.tee $seen (i32.atomic.load (i32.const 0))) (local.get $count)) (then
                    (drop (memory.atomic.wait32 (i32.const 0) (local.get $seen) (i64.const -1)))
                    (br $again)))))
        (func $nap (param i64) (drop (memory.atomic.wait32 (i32.const 4) (i32.const 0) (local.get 0))))
        (func $spin (loop br 0))
        (func $wait (call $nap (i64.const -1)))
        (func $listen (loop (drop (call $read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 8))) (br 0)))
        (func (export "wasi_thread_start") (param $id i32) (param $argument i32)
            {thread}
            (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1)))
            (drop (memory.atomic.notify (i32.const 0) (i32.const 1))))
        (func (export "main") (result i32) (local $index i32) {main})"#
    );
    Scratch::with("app.wat", text)
}

/// Runs with one byte of input, after which more never comes.
fn run(scratch: &Scratch, options: &str) -> Outcome {
    let (input, mut writer) = io::pipe().unwrap();
    writer.write_all(b"x").unwrap();
    scratch.command(&format!("{options} --invoke main app.wat")).stdin(input).output().unwrap().into()
}

#[test]
fn threads_share_a_memory_that_each_may_grow() {
    let scratch = program(
        "(if (local.get $argument) (then (call $start (i32.sub (local.get $argument) (i32.const 1)))))
        (i32.store (i32.shl (memory.grow (i32.const 1)) (i32.const 16)) (local.get $id))",
        "(call $start (i32.const 2)) (call $join (i32.const 3))
        (i32.add (i32.load (i32.const 0x10000)) (i32.add (i32.load (i32.const 0x20000)) (i32.load (i32.const 0x30000))))",
    );
    for tier in TIERS {
        assert_eq!(run(&scratch, &format!("--tier {tier}")).success(), "6\n");
    }
}

#[test]
fn stand_ins_for_unknown_imports_leave_threads_working() {
    let scratch = program("", "(call $start (i32.const 0)) (call $join (i32.const 1)) (i32.load (i32.const 0))");
    for option in ["-W unknown-imports-trap", "-W unknown-imports-default"] {
        assert_eq!(run(&scratch, option).success(), "1\n");
    }
}

#[test]
fn whatever_ends_one_thread_ends_all() {
    const SOON: &str = "(call $nap (i64.const 20000000))";
    for (tier, busy) in TIERS.iter().flat_map(|tier| ["spin", "wait", "listen"].map(|busy| (tier, busy))) {
        let (options, busy) = (format!("--tier {tier}"), format!("(call ${busy})"));
        let start = "(call $start (i32.const 0)) (call $start (i32.const 0))";
        let ended_by_thread = |ending: &str| {
            let thread = format!("(if (local.get $argument) (then {SOON} {ending})) {busy}");
            run(&program(&thread, &format!("{start} (call $start (i32.const 1)) {busy} unreachable")), &options)
        };
        assert_eq!(ended_by_thread("(call $exit (i32.const 9))").status, Some(9));
        ended_by_thread("(drop (i32.load (i32.const -4)))").assert_fails(134, &["out of bounds"]);
        assert_eq!(run(&program(&busy, &format!("{start} {SOON} (i32.const 5)")), &options).success(), "5\n");
        run(&program(&busy, &format!("{start} {busy} unreachable")), &format!("{options} --timeout 100ms"))
            .assert_fails(134, &["wasm trap: timeout"]);
    }
}

#[test]
fn descriptors_are_shared_and_a_blocked_call_holds_up_no_other() {
    let scratch = program(
        "(if (i32.eqz (local.get $argument)) (then (call $listen)))
        (drop (call $open (i32.const 3) (i32.const 0) (i32.const 32) (i32.const 2) (i32.const 1)
            (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 40)))
        (drop (call $close (i32.const 2)))",
        r#"(call $start (i32.const 0)) (call $nap (i64.const 50000000))
        (call $start (i32.const 1)) (call $join (i32.const 1))
        (drop (call $write (i32.load (i32.const 40)) (i32.const 16) (i32.const 1) (i32.const 8)))
        (call $write (i32.const 2) (i32.const 16) (i32.const 1) (i32.const 8))"#,
    );
    assert_eq!(run(&scratch, "--dir .").success(), "8\n");
    assert_eq!(std::fs::read(scratch.path("hi")).unwrap(), b"hi");
}

#[test]
fn a_large_transfer_through_a_shared_memory_is_whole() {
    let scratch = program(
        "",
        "(call $start (i32.const 0)) (call $join (i32.const 1)) (drop (memory.grow (i32.const 100)))
        (i64.store (i32.const 64) (i64.const 0x30_0001_0001_0000)) (i64.store (i32.const 72) (i64.const 0x20_0000_0041_0000))
        (drop (call $read (i32.const 0) (i32.const 64) (i32.const 2) (i32.const 8)))
        (i32.store (i32.const 76) (i32.sub (i32.load (i32.const 8)) (i32.const 0x30_0001)))
        (call $exit (call $write (i32.const 1) (i32.const 64) (i32.const 2) (i32.const 8))) unreachable",
    );
    let text: String = (0..700_000).map(|number| format!("{number}\n")).collect();
    let scratch = scratch.and("input", &text);
    assert!(scratch.in_shell(r#""$@" <input"#, "--invoke main app.wat").success() == text);
}

#[test]
fn threads_past_the_limit_are_refused_and_ended_ones_make_room() {
    let count = |each: &str| {
        format!(
            "(block $refused (loop $again
                (br_if $refused (i32.lt_s (call $spawn (i32.const 0)) (i32.const 0)))
                (local.set $index (i32.add (local.get $index) (i32.const 1))) {each}
                (br_if $again (i32.lt_u (local.get $index) (i32.const 20)))))
            (local.get $index)"
        )
    };
    assert_eq!(run(&program("(call $wait)", &count("")), "--max-threads 4").success(), "3\n");
    assert_eq!(run(&program("", &count("(call $join (local.get $index))")), "--max-threads 2").success(), "20\n");
}

#[test]
fn what_cannot_hold_for_threads_is_refused_when_one_starts() {
    for (option, reason) in [("--fuel 1000", "--fuel counts for one"), ("--deterministic", "deterministic")] {
        run(&program("", "(call $spawn (i32.const 0))"), option).assert_fails(1, &["app.wat", reason]);
        assert_eq!(run(&program("", "(i32.const 1)"), option).success(), "1\n");
    }
    let alone = r#"(import "wasi" "thread-spawn" (func (param i32) (result i32))) (func (export "_start"))"#;
    Scratch::with("app.wat", alone).vm("app.wat").assert_fails(1, &["app.wat", "must import a shared memory"]);
}
