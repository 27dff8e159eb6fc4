//! `vm wast` fails on every kind of wrong assertion.

use crate::scratch::{Scratch, assert_mentions};

const MODULE: &str = r#"(module (type $point (struct)) (tag $oops)
    (func (export "i32") (param i32) (result i32) local.get 0)
    (func (export "f32") (param f32) (result f32) local.get 0)
    (func (export "f64") (param f64) (result f64) local.get 0)
    (func (export "v128") (param v128) (result v128) local.get 0)
    (func (export "extern") (param externref) (result externref) local.get 0)
    (func (export "struct") (result anyref) struct.new $point)
    (func (export "throw") throw $oops)
    (func (export "trap") unreachable))
"#;

/// Checks that `command`, on line 10 of a script, is its one failure and is reported with these phrases.
#[track_caller]
fn assert_fails(command: &str, phrases: &[&str]) {
    let outcome = Scratch::with("test.wast", format!("{MODULE}{command}")).vm("wast test.wast");
    assert_eq!(outcome.status, Some(1), "{outcome:#?}");
    assert_mentions(&outcome.stdout, &[&["test.wast:10:"], phrases].concat());
    assert!(outcome.stdout.ends_with("\n0 passed, 1 failed, 0 skipped\n"), "{outcome:#?}");
}

#[track_caller]
fn assert_echo_fails(export: &str, value: &str, pattern: &str) {
    let command = format!(r#"(assert_return (invoke "{export}" {value}) {pattern})"#);
    assert_fails(&command, &[&format!("expected {pattern}, got {value}")]);
}

#[test]
fn a_wrong_value_fails() {
    assert_echo_fails("i32", "(i32.const 1)", "(i32.const 2)");
    assert_echo_fails("i32", "(i32.const 1)", "(i64.const 1)");
    assert_echo_fails("i32", "(i32.const 1)", "(i32.const 1) (i32.const 1)");
    assert_echo_fails("i32", "(i32.const 1)", "(either (i32.const 0) (i32.const 2))");
    assert_echo_fails("f64", "(f64.const 0.0)", "(f64.const -0.0)");
    assert_echo_fails("v128", "(v128.const i64x2 1 -2)", "(v128.const i64x2 1 2)");
    assert_echo_fails("extern", "(ref.extern 1)", "(ref.extern 2)");
    assert_echo_fails("extern", "(ref.null extern)", "(ref.null func)");
    assert_fails(r#"(assert_return (invoke "struct") (ref.array))"#, &["got (ref.struct)"]);
    assert_fails(r#"(assert_return (invoke "i32" (i32.const 1)))"#, &["expected no result"]);
}

#[test]
fn a_wrong_kind_of_nan_fails() {
    assert_echo_fails("f32", "(f32.const nan:0x400001)", "(f32.const nan:canonical)");
    assert_echo_fails("f32", "(f32.const nan:0x1)", "(f32.const nan:arithmetic)");
    assert_echo_fails("f32", "(f32.const inf)", "(f32.const nan:arithmetic)");
    assert_echo_fails("f64", "(f64.const -nan:0x8000000000001)", "(f64.const nan:canonical)");
    assert_echo_fails("f64", "(f64.const nan:0x1)", "(f64.const nan:0x2)");
    assert_echo_fails("v128", "(v128.const f64x2 1.0 nan:0x1)", "(v128.const f64x2 1.0 nan:arithmetic)");
}

#[test]
fn a_wrong_trap_reason_fails() {
    assert_fails(
        r#"(assert_trap (invoke "trap") "integer overflow")"#,
        &["integer overflow", r#"got trap "unreachable""#],
    );
    assert_fails(r#"(assert_exhaustion (invoke "trap") "call stack exhausted")"#, &["unreachable"]);
    assert_fails(r#"(assert_trap (invoke "i32" (i32.const 1)) "unreachable")"#, &["got (i32.const 1)"]);
    assert_fails(r#"(assert_trap (invoke "throw") "unreachable")"#, &["exception"]);
    assert_fails(r#"(assert_trap (invoke "absent") "unreachable")"#, &["absent"]);
    assert_fails(r#"(assert_exception (invoke "trap"))"#, &["expected an exception"]);
    assert_fails(r#"(invoke "trap")"#, &["unreachable"]);
}

#[test]
fn a_wrong_claim_about_a_module_fails() {
    assert_fails(r#"(assert_invalid (module (func)) "type mismatch")"#, &["got a valid one"]);
    assert_fails(r#"(assert_invalid (module (memory 1)) "multiple memories")"#, &["got a valid one"]);
    assert_fails(r#"(assert_invalid (module quote "(fnuc)") "type mismatch")"#, &["malformed text"]);
    assert_fails(r#"(assert_malformed (module quote "(func)") "unknown operator")"#, &["got a valid one"]);
    assert_fails(r#"(assert_unlinkable (module) "unknown import")"#, &["got an instance"]);
    assert_fails(r#"(assert_unlinkable (module (func unreachable) (start 0)) "unknown import")"#, &["unreachable"]);
    assert_fails("(module (func drop))", &["type mismatch"]);
    assert_fails("(assert_retrun)", &[]);
}

#[test]
fn no_assertion_reaches_past_a_module_that_failed() {
    let script = format!(r#"{MODULE} (module (func drop)) (assert_trap (invoke "trap") "unreachable")"#);
    assert!(
        Scratch::with("test.wast", script).vm("wast test.wast").stdout.ends_with("0 passed, 2 failed, 0 skipped\n")
    );
}

#[test]
fn folders_are_searched_and_a_reversed_rule_is_counted_with_its_reason() {
    let scratch = Scratch::with("suite/inner/a.wast", format!(r#"{MODULE} (assert_exception (invoke "throw"))"#))
        .and("suite/b.wast", r#"(assert_invalid (module (memory 0) (memory 0)) "multiple memories")"#)
        .and("notes/readme.txt", "");
    let skip = "suite/b.wast:1:2: skipped: WebAssembly 3.0 allows several memories";
    assert_eq!(scratch.vm("wast suite").success(), format!("{skip}\n1 passed, 0 failed, 1 skipped\n"));
    scratch.vm("wast notes").assert_fails(1, &["notes", "no .wast file"]);
    scratch.vm("wast absent.wast").assert_fails(1, &["absent.wast", "No such file"]);
}
