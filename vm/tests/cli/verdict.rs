//! A large module starts while it is being validated. If it proves invalid, nothing shows that it has started.

use std::fs;

use crate::scratch::{Scratch, TIERS};

/// Holds `app.wasm`, whose `_start` does this. Its last function, which nothing calls, has this body.
fn large(start: &str, last: &str) -> Scratch {
    let filler = format!("(func {})", "(drop (i32.add (i32.const 1) (i32.const 2)))".repeat(100)).repeat(1000);
    let scratch = Scratch::with_command(&format!(
        r#"(data (i32.const 32) "madekept") (func (export "_start") {start})
        (func (export "answer") (result i32) (i32.const 42)) {filler} (func {last})"#
    ));
    let binary = wat::parse_file(scratch.path("app.wat")).unwrap();
    scratch.and("app.wasm", binary).and("kept", "contents")
}

/// Opens a file for reading alone, and leaves its descriptor at address 16.
fn open(name_at: u32, how: u32) -> String {
    format!(
        "(drop (call $open (i32.const 3) (i32.const 0) (i32.const {name_at}) (i32.const 4) (i32.const {how})
            (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 16)))"
    )
}

fn read(fd: &str) -> String {
    format!(
        "(i64.store (i32.const 0) (i64.const 0x8_0000_0040))
        (drop (call $read {fd} (i32.const 0) (i32.const 1) (i32.const 8)))"
    )
}

const PRINT: &str = "(drop (call $print (i32.const 1) (i32.const 64) (i32.const 8)))";

#[test]
fn an_invalid_module_has_no_effect_whatever_it_does() {
    let (create, truncate) = (open(32, 1), open(36, 8));
    for start in ["", PRINT, &create, &truncate, "(call $exit (i32.const 7))", "unreachable", "(loop (br 0))"] {
        let scratch = large(start, "drop");
        let expected = scratch.vm("validate app.wasm");
        expected.assert_fails(1, &["app.wasm", "type mismatch"]);
        for options in ["", "--trace wasi", "--invoke answer", "--tier interpreter", "-W gc=n"] {
            let outcome = scratch.vm(&format!("run {options} --dir . app.wasm"));
            assert_eq!((outcome.status, &*outcome.stdout, &outcome.stderr), (Some(1), "", &expected.stderr), "{start}");
        }
        assert!(!scratch.path("made").exists() && !scratch.cache().exists());
        assert_eq!(fs::read_to_string(scratch.path("kept")).unwrap(), "contents");
    }
}

#[test]
fn a_snapshot_waits_for_the_verdict() {
    let start = [&read("(i32.const 0)"), "(loop (br 0))"].concat();
    for when in ["--suspend-at stdin", "--suspend-after 1ms"] {
        let command = format!("run --no-cache --suspend-to saved {when} app.wasm");
        let files = |scratch: &Scratch| fs::read_dir(scratch.path("")).unwrap().count();
        let invalid = large(&start, "drop");
        let before = files(&invalid);
        invalid.vm(&command).assert_fails(1, &["app.wasm", "type mismatch"]);
        assert_eq!(files(&invalid), before);

        let valid = large(&start, "");
        assert_eq!((valid.vm(&command).status, valid.path("saved").exists()), (Some(75), true));
    }
}

#[test]
fn an_invalid_module_takes_no_input() {
    let outcome = large(&read("(i32.const 0)"), "drop").in_shell(r#"{ "$@"; cat; } < kept"#, "run app.wasm");
    assert_eq!(outcome.stdout, "contents", "{outcome:?}");
}

#[test]
fn the_first_fault_is_reported_although_a_later_one_is_called() {
    let filler = format!("(func {})", "nop ".repeat(500)).repeat(1000);
    let text = format!(r#"{filler} (func (local.get 9)) (func (export "_start") drop)"#);
    Scratch::with("app.wasm", wat::parse_str(text).unwrap()).vm("app.wasm").assert_fails(1, &["unknown local 9"]);
}

#[test]
fn a_valid_module_keeps_what_it_has_read_before_the_verdict() {
    let scratch = large(&[&open(36, 0), &read("(i32.load (i32.const 16))"), PRINT].concat(), "");
    for tier in TIERS.iter().chain(&["auto"]) {
        assert_eq!(scratch.vm(&format!("run --tier {tier} --dir . app.wasm")).success(), "contents");
    }
}

#[test]
#[cfg(native)]
fn a_module_that_ends_before_its_verdict_is_cached() {
    let scratch = large("", "");
    for hits in [false, true] {
        scratch.vm("run --stats-json stats.json app.wasm").success();
        assert_eq!(scratch.json("stats.json")["cache"]["hit"], hits);
    }
}
