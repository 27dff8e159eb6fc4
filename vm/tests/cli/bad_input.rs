//! Mistakes and failures: each gets its exit status, and a message with the file, the place and the cause.

use crate::scratch::{Scratch, TIERS};

#[test]
fn a_module_that_cannot_be_loaded_is_explained() {
    let binary = wat::parse_str(r#"(func (export "_start") nop nop nop)"#).unwrap();
    let scratch = Scratch::with("empty.wasm", "")
        .and("cut.wasm", &binary[..binary.len() - 2])
        .and("typo.wat", "(module\n  (func i32.cnst 1))")
        .and("invalid.wasm", wat::parse_str("(func (result i32))").unwrap())
        .and("invalid.wat", "(module\n  (func (result i32)\n    i64.const 1\n    i32.eqz))")
        .and("discard.wat", "(memory 1) (func (param i32) local.get 0 local.get 0 memory.discard)")
        .and("folder/file", "");
    for (file, phrases) in [
        ("missing.wasm", &["No such file"][..]),
        ("folder", &["directory"]),
        ("empty.wasm", &["is empty"]),
        ("cut.wasm", &["unexpected end", "offset 0x"]),
        ("typo.wat", &["typo.wat:2:9", "unknown operator"]),
        ("invalid.wasm", &["type mismatch", "offset 0x18"]),
        ("invalid.wat", &["invalid.wat:4:5", "type mismatch"]),
        ("discard.wat", &["memory", "control"]),
    ] {
        for command in ["run", "validate", "compile", "inspect"] {
            scratch.vm(&format!("{command} {file}")).assert_fails(1, &[&[file], phrases].concat());
        }
    }
}

#[test]
fn lazy_validation_refuses_a_function_only_when_it_is_called() {
    let scratch = Scratch::with("half.wat", r#"(func (export "good")) (func (export "bad") drop)"#);
    assert_eq!(scratch.vm("--validate lazy --invoke good half.wat").success(), "");
    scratch.vm("--validate lazy --invoke bad half.wat").assert_fails(1, &["half.wat", "type mismatch"]);
    scratch.vm("--invoke good half.wat").assert_fails(1, &["half.wat", "type mismatch"]);
}

#[test]
fn all_missing_imports_are_listed_at_once() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(import "env" "log" (func (param i32))) (import "env" "now" (func (result i64))) (func (export "_start"))
        (func (export "now") (result i64) call 1)"#,
    );
    let listed = ["app.wat", "env.log (func (param i32))", "env.now (func (result i64))", "--preload"];
    scratch.vm("app.wat").assert_fails(1, &listed);
    assert_eq!(scratch.vm("-W unknown-imports-trap app.wat").success(), "");
    scratch.vm("-W unknown-imports-trap --invoke now app.wat").assert_fails(134, &["wasm trap: ", "env.now"]);
}

#[test]
fn a_wrong_export_or_argument_is_answered_with_the_right_ones() {
    let scratch = Scratch::with("lib.wat", r#"(func (export "add") (param i32 i32)) (memory (export "memory") 0)"#);
    scratch.vm("lib.wat").assert_fails(1, &["lib.wat", "_start", "`add`", "--invoke"]);
    scratch.vm("--invoke Add lib.wat").assert_fails(1, &["did you mean `add`?"]);
    scratch.vm("--invoke memory lib.wat").assert_fails(1, &["not a function"]);
    scratch.vm("--invoke add lib.wat 1").assert_fails(1, &["takes 2 arguments, not 1", "(param i32 i32)"]);
    scratch.vm("--invoke add lib.wat 1 4294967296").assert_fails(1, &["argument 2", "4294967296", "i32"]);
}

#[test]
fn wrong_usage_has_a_status_of_its_own() {
    let scratch = Scratch::with("app.wat", r#"(func (export "_start"))"#);
    for line in ["", "run", "--bogus app.wat", "--tier fast app.wat", "--max-memory lots app.wat", "-W simd=2 app.wat"]
    {
        assert_eq!(scratch.vm(line).status, Some(2), "{line}");
    }
    scratch.vm("--dir nowhere app.wat").assert_fails(1, &["nowhere", "No such file"]);
    scratch.vm("--stats-json nowhere/stats.json app.wat").assert_fails(1, &["nowhere/stats.json", "No such file"]);
}

#[test]
fn a_trap_keeps_earlier_output_and_names_the_functions() {
    let scratch = Scratch::with_command(
        r#"(data (i32.const 64) "kept")
        (func $divide (param i32) (result i32) (i32.div_u (i32.const 1) (local.get 0)))
        (func $main (export "_start") (drop (call $divide (call $print (i32.const 1) (i32.const 64) (i32.const 4)))))"#,
    );
    for tier in TIERS {
        let outcome = scratch.vm(&format!("--tier {tier} app.wat"));
        outcome.assert_fails(134, &["wasm trap: integer divide by zero\n", "- divide\n", "- main\n"]);
        assert_eq!(outcome.stdout, "kept");
    }
}

#[test]
fn endless_recursion_is_a_trap_with_a_short_backtrace() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(func $ping call $pong) (func $pong call $ping) (func (export "_start") call $ping)"#,
    );
    for tier in TIERS {
        let outcome = scratch.vm(&format!("--tier {tier} app.wat"));
        outcome.assert_fails(134, &["wasm trap: call stack exhausted", "ping", "pong", "the 2 frames above", "_start"]);
        assert!(outcome.stderr.lines().count() < 12, "{}", outcome.stderr);
    }
}

#[test]
fn an_uncaught_exception_shows_its_tag_and_values() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(tag $oops (export "oops") (param i32)) (func $thrower (export "_start") (throw $oops (i32.const 4242)))"#,
    );
    scratch.vm("app.wat").assert_fails(134, &["wasm trap: uncaught exception", "tag", "4242", "thrower"]);
}

#[test]
fn a_guest_that_fails_to_open_a_file_with_no_grant_earns_a_hint() {
    let scratch = Scratch::with_command(
        r#"(data (i32.const 64) "in.txt: No such file or directory\n")
        (func (export "fail") (param $length i32)
            (drop (call $prestat (i32.const 3) (i32.const 16)))
            (drop (call $print (i32.const 2) (i32.const 64) (local.get $length)))
            (call $exit (i32.const 1)))"#,
    );
    scratch.vm("--invoke fail app.wat 34").assert_fails(1, &["hint:", "--dir"]);
    for line in ["--invoke fail app.wat 6", "--dir . --invoke fail app.wat 34"] {
        assert!(!scratch.vm(line).stderr.contains("hint"), "{line}");
    }
}
