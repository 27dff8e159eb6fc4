//! `vm run` on programs that work.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::scratch::{Outcome, Scratch, TIERS, assert_mentions};

/// Prints the arguments or the environment, each followed by a zero byte.
fn printing(list: &str) -> Scratch {
    Scratch::with_command(&format!(
        r#"(func (export "_start")
            (drop (call ${list}_sizes_get (i32.const 16) (i32.const 20)))
            (drop (call ${list}_get (i32.const 1024) (i32.const 8192)))
            (drop (call $print (i32.const 1) (i32.const 8192) (i32.load (i32.const 20)))))"#
    ))
}

#[test]
fn the_example_runs_on_every_tier() {
    let scratch = Scratch::with("primes.wat", include_str!("../../../examples/primes.wat"));
    for tier in TIERS.iter().chain(&["auto"]) {
        assert_eq!(scratch.vm(&format!("run --tier {tier} --invoke count primes.wat 100")).success(), "25\n");
    }
    assert_eq!(scratch.vm("primes.wat").success(), "664579 primes below ten million\n");
}

#[test]
fn everything_after_the_module_goes_to_the_guest() {
    let scratch = printing("args");
    for command in ["run ./app.wat", "./app.wat", "--tier=auto ./app.wat", "run -- app.wat"] {
        assert_eq!(scratch.vm(&format!("{command} --help -- -x")).success(), "app.wat\0--help\0--\0-x\0");
    }
}

#[test]
fn the_guest_sees_only_the_variables_that_it_is_given() {
    let scratch = printing("environ");
    let seen =
        |line| Outcome::from(scratch.command(line).env("HOST", "1").env_remove("UNSET").output().unwrap()).success();
    assert_eq!(seen("app.wat"), "");
    assert_eq!(seen("--env A=b=c --env HOST --env UNSET --env EMPTY= app.wat"), "A=b=c\0HOST=1\0EMPTY=\0");
    assert!(seen("-S inherit-env app.wat").split('\0').any(|variable| variable == "HOST=1"));
}

#[test]
fn directories_are_numbered_in_the_order_given() {
    let scratch = Scratch::with_command(
        r#"(func (export "create") (param $fd i32) (result i32 i32)
            (drop (call $dir_name (local.get $fd) (i32.const 64) (i32.const 1)))
            (i32.sub (i32.load8_u (i32.const 64)) (i32.const 48))
            (call $open (local.get $fd) (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 1)
                (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 8)))"#,
    );
    let create = |fd| scratch.vm(&format!("--dir-ro .::7 --dir .::8 --dir-ro .::9 --invoke create app.wat {fd}"));
    assert_eq!([3, 4, 5].map(|fd| create(fd).success()), ["7\n63\n", "8\n0\n", "9\n63\n"]);
    assert_eq!(["7", "8", "9"].map(|name| scratch.path(name).exists()), [false, true, false]);
}

#[test]
fn the_guests_exit_status_is_passed_on_in_silence() {
    let scratch = Scratch::with_command(r#"(export "exit" (func $exit))"#);
    for (given, seen) in [(0, 0), (37, 37), (134, 134), (255, 255), (-1, 255), (256, 1)] {
        let outcome = scratch.vm(&format!("--invoke exit app.wat {given}"));
        assert_eq!((outcome.status, &*outcome.stderr), (Some(seen), ""));
    }
}

#[test]
fn a_start_function_is_enough_to_make_a_program() {
    let scratch = Scratch::with_command(
        r#"(data (i32.const 64) "hi") (start $main)
        (func $main (drop (call $print (i32.const 1) (i32.const 64) (i32.const 2))))"#,
    );
    assert_eq!(scratch.vm("app.wat").success(), "hi");
}

#[test]
fn invoke_parses_and_prints_every_kind_of_value() {
    let scratch = Scratch::with(
        "echo.wat",
        r#"(func (export "echo") (param i32 i64 f32 f64 v128 externref) (result i32 i64 f32 f64 v128 externref)
            local.get 0 local.get 1 local.get 2 local.get 3 local.get 4 local.get 5)"#,
    );
    let echo = |arguments| scratch.vm(&format!("--invoke echo echo.wat {arguments}")).success().replace('\n', " ");
    assert_eq!(echo("-1 0xff 1.5 -inf 7 null"), "-1 255 1.5 -inf 7 null ");
    assert_eq!(echo("-- 4294967295 -1_000 NaN 1e3 0x10 null"), "-1 -1000 NaN 1000 16 null ");
}

#[test]
fn libraries_are_initialized_once_before_use() {
    let counter = r#"(global $count (mut i32) (i32.const 0))
        (func (export "_initialize") (global.set $count (i32.add (global.get $count) (i32.const 1))))"#;
    let library = format!(r#"{counter} (func (export "get") (result i32) global.get $count)"#);
    let main = format!(
        r#"(import "lib" "get" (func $get (result i32))) {counter}
        (func (export "both") (result i32 i32) call $get global.get $count)"#
    );
    let scratch = Scratch::with("lib.wat", library).and("main.wat", main);
    assert_eq!(scratch.vm("--preload lib=lib.wat --invoke both main.wat").success(), "1\n1\n");
}

#[test]
fn a_module_is_told_by_its_content_however_its_text_was_saved() {
    let text = ";; A comment.\n(module\n  (func (export \"f\") (result i32) i32.const 7))\n";
    let scratch = Scratch::with("text.wasm", text)
        .and("binary.wat", wat::parse_str(text).unwrap())
        .and("windows.wat", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    for file in ["text.wasm", "binary.wat", "windows.wat"] {
        assert_eq!(scratch.vm(&format!("--invoke f {file}")).success(), "7\n");
    }
}

#[test]
fn a_closed_pipe_is_the_guests_to_deal_with() {
    let scratch = Scratch::with_command(
        r#"(func (export "_start") (call $exit (call $print (i32.const 1) (i32.const 0) (i32.const 1))))
        (func (export "value") (result i32) i32.const 1)
        (func (export "trap") unreachable)"#,
    );
    let closed = || io::pipe().unwrap().1;
    for (line, status) in [("app.wat", 64), ("--invoke value app.wat", 0), ("--help", 0), ("completions bash", 0)] {
        let outcome = Outcome::from(scratch.command(line).stdout(closed()).output().unwrap());
        assert_eq!((outcome.status, &*outcome.stderr), (Some(status), ""), "{line}");
    }
    assert_eq!(scratch.command("--invoke trap app.wat").stderr(closed()).status().unwrap().code(), Some(134));
}

#[test]
fn a_command_is_initialized_before_it_starts() {
    let scratch = Scratch::with_command(
        r#"(global $count (mut i32) (i32.const 0))
        (func (export "_initialize") (global.set $count (i32.add (global.get $count) (i32.const 1))))
        (func (export "_start") (call $exit (global.get $count)))"#,
    );
    assert_eq!(scratch.vm("app.wat").status, Some(1));
}

#[test]
fn a_preloaded_command_is_one_instance() {
    let counter = r#"(global (mut i32) (i32.const 0)) (func (export "_start"))
        (func (export "next") (result i32) (global.set 0 (i32.add (global.get 0) (i32.const 1))) (global.get 0))"#;
    let main = r#"(import "lib" "next" (func (result i32))) (func (export "twice") (result i32 i32) call 0 call 0)"#;
    let scratch = Scratch::with("lib.wat", counter).and("main.wat", main);
    assert_eq!(scratch.vm("--preload lib=lib.wat --invoke twice main.wat").success(), "1\n2\n");
}

#[test]
fn a_dash_stands_for_standard_input() {
    let scratch = Scratch::with("main.wat", r#"(func (export "f") (import "lib" "f") (result i32))"#);
    // A socket cannot be opened again through `/dev/stdin`.
    let piped = |line: &str, input: &[u8]| {
        let (mut writer, reader) = UnixStream::pair().unwrap();
        writer.write_all(input).unwrap();
        drop(writer);
        Outcome::from(scratch.command(line).stdin(OwnedFd::from(reader)).output().unwrap())
    };
    let text = r#"(module (func (export "f") (result i32) i32.const 7))"#;
    for input in [text.as_bytes(), &wat::parse_str(text).unwrap()] {
        for line in ["run --invoke f -", "--invoke f -", "--preload lib=- --invoke f main.wat"] {
            assert_eq!(piped(line, input).success(), "7\n");
        }
        assert_eq!(piped("validate -", input).success(), "");
        assert_mentions(&piped("compile -", input).success(), &["compiled 1 function"]);
        assert_mentions(&piped("inspect -", input).success(), &["(result i32)"]);
        if cfg!(native) {
            assert_mentions(&piped("disasm -", input).success(), &["i32.const"]);
        }
    }
    let script = format!(r#"{text} (assert_return (invoke "f") (i32.const 7))"#);
    assert_mentions(&piped("wast -", script.as_bytes()).success(), &["0 failed"]);
    piped("-", b"(module\n  (func i32.cnst 1))").assert_fails(1, &["<stdin>", "unknown operator"]);
    piped("-", b"").assert_fails(1, &["<stdin>", "is empty"]);
}

#[test]
fn a_trace_shows_each_call_with_its_arguments_and_result() {
    let scratch = Scratch::with_command(
        r#"(data (i32.const 100) "a\1bb\n")
        (func (export "_start")
            (drop (call $open (i32.const 3) (i32.const 1) (i32.const 100) (i32.const 1) (i32.const 1)
                (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 8)))
            (drop (call $print (i32.const 4) (i32.const 100) (i32.const 4)))
            (drop (call $print (i32.const 4) (i32.const 100) (i32.const 2000)))
            (drop (call $print (i32.const 4) (i32.const 100) (i32.const 1)))
            (call $exit (i32.const 3)))"#,
    );
    scratch.vm("--trace wasi --dir-mem /tmp::1KiB app.wat").assert_fails(
        3,
        &[
            "path_open(fd=3, lookup=0x1, path=\"a\", how=0x1, rights=0x40, inheritable=0x0, flags=0x0) = 4\n",
            "\nfd_write(fd=4, data=\"a\\u{1b}b\\n\") = 4\n",
            "... (2000 bytes)) = 507\nfd_write(fd=4, data=\"a\") = ENOSPC\nproc_exit(status=3)\n",
        ],
    );
}
