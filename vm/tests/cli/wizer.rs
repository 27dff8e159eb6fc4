//! `vm wizer`.

use std::fs;

use crate::componentize::componentize;
use crate::scratch::*;

const STATEFUL: &str = r#"(module
    (type $number (func (result i32)))
    (memory $first 1) (memory $second i64 1)
    (table $table 2 funcref) (table $small 1 i31ref)
    (global $runs (mut i32) (i32.const 0))
    (global $float (mut f64) (f64.const 0))
    (global $chosen (mut (ref null $number)) (ref.null $number))
    (global $constant (ref i31) (ref.i31 (i32.const 4)))
    (data (memory $first) (i32.const 0) "\01\02")
    (data $dropped "a") (data $kept "\09")
    (elem (table $table) (i32.const 0) func $one $one)
    (elem $spare func $two)
    (func $one (type $number) (i32.const 1))
    (func $two (type $number) (i32.const 2))
    (func $count (export "_initialize") (global.set $runs (i32.add (global.get $runs) (i32.const 1))))
    (start $count)
    (func (export "wizer-initialize")
        (i32.store8 $first (i32.const 0) (i32.const 0))
        (drop (memory.grow $second (i64.const 2)))
        (i32.store $second (i64.const 150000) (i32.const 77))
        (drop (table.grow $table (ref.func $two) (i32.const 1)))
        (table.set $table (i32.const 0) (ref.null func))
        (table.set $small (i32.const 0) (ref.i31 (i32.const 31)))
        (global.set $float (f64.const 2.5))
        (global.set $chosen (ref.func $two))
        (data.drop $dropped) (elem.drop $spare))
    (func (export "state") (result i32 i32 i64 i32 i32 i32 i32 f64 i32 i32)
        (global.get $runs) (i32.load16_u $first (i32.const 0))
        (memory.size $second) (i32.load $second (i64.const 150000))
        (ref.is_null (table.get $table (i32.const 0))) (call_indirect $table (type $number) (i32.const 2))
        (i31.get_u (table.get $small (i32.const 0))) (global.get $float) (call_ref $number (global.get $chosen))
        (memory.init $first $kept (i32.const 9) (i32.const 0) (i32.const 1)) (i32.load8_u $first (i32.const 9)))
    (func (export "data") (memory.init $first $dropped (i32.const 0) (i32.const 0) (i32.const 1)))
    (func (export "elements") (table.init $table $spare (i32.const 0) (i32.const 0) (i32.const 1))))"#;

#[test]
fn the_result_starts_in_the_state_that_the_initializer_left() {
    let scratch = Scratch::with("app.wat", STATEFUL);
    for tier in TIERS {
        assert_eq!(scratch.vm(&format!("wizer --tier {tier} app.wat -o ready.wasm")).success(), "");
        assert_eq!(scratch.vm("run --invoke state ready.wasm").success(), "2\n512\n3\n77\n1\n2\n31\n2.5\n2\n9\n");
    }
    scratch.vm("run --invoke data ready.wasm").assert_fails(134, &["out of bounds memory access"]);
    scratch.vm("run --invoke elements ready.wasm").assert_fails(134, &["out of bounds table access"]);
    scratch.vm("run --invoke wizer-initialize ready.wasm").assert_fails(1, &["there is no export"]);
}

#[test]
fn exports_are_kept_or_renamed() {
    let scratch = Scratch::with_command(
        r#"(data (i32.const 100) "old\n")
        (func (export "setup") (i32.store (i32.const 100) (i32.const 0x0a77656e)) (call $main))
        (func (export "_start") unreachable)
        (func $main (export "main") (drop (call $print (i32.const 1) (i32.const 100) (i32.const 4))))"#,
    );
    // What the initializer prints must not end up in the module.
    let outcome = scratch.in_shell(r#""$@" > ready.wasm"#, "wizer -f setup --keep-init-func -r _start=main app.wat");
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), "new\n"));
    assert_eq!(scratch.vm("ready.wasm").success(), "new\n");
    assert_eq!(scratch.vm("run --invoke setup ready.wasm").success(), "new\n");
    scratch.vm("run --invoke main ready.wasm").assert_fails(1, &["there is no export `main`"]);
    scratch.vm("wizer -f setup -r a=b app.wat -o x").assert_fails(1, &["no exported function `b`"]);
}

#[test]
fn functions_stay_declared_when_their_exports_and_initializers_go() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(global $chosen (mut funcref) (ref.func $first))
        (func $first)
        (func $setup (export "wizer-initialize") (global.set $chosen (ref.null func)))
        (func (export "nulls") (result i32 i32 i32)
            (ref.is_null (global.get $chosen)) (ref.is_null (ref.func $first)) (ref.is_null (ref.func $setup)))"#,
    );
    scratch.vm("wizer app.wat -o ready.wasm").success();
    assert_eq!(scratch.vm("run --invoke nulls ready.wasm").success(), "1\n0\n0\n");
}

#[test]
fn a_scattered_memory_needs_few_segments() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(memory 64)
        (func (export "wizer-initialize") (local $at i32)
            (loop (i32.store8 (local.get $at) (i32.const 1))
                (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 256))) (i32.const 0x400000)))))
        (func (export "sum") (result i64) (local $at i32) (local $sum i64)
            (loop (local.set $sum (i64.add (local.get $sum) (i64.load (local.get $at))))
                (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 0x400000))))
            (local.get $sum))"#,
    );
    scratch.vm("wizer app.wat -o ready.wasm").success();
    assert_eq!(scratch.vm("run --invoke sum ready.wasm").success(), "16384\n");
}

#[test]
fn a_module_with_as_many_segments_as_are_allowed_gets_no_more() {
    // Go's linker writes so many for a large program.
    let segments: String = (0..100_000).map(|at| format!(r#"(data (i32.const {at}) "a")"#)).collect();
    let functions = r#"(func (export "wizer-initialize") (i32.store8 (i32.const 120000) (i32.const 3)))
        (func (export "get") (result i32 i32) (i32.load8_u (i32.const 99999)) (i32.load8_u (i32.const 120000)))"#;
    let scratch = Scratch::with("app.wasm", wat::parse_str(format!("(memory 2) {segments} {functions}")).unwrap());
    scratch.vm("wizer app.wasm -o ready.wasm").success();
    assert_eq!(scratch.vm("run --invoke get ready.wasm").success(), "97\n3\n");
}

#[test]
fn what_no_module_can_express_is_refused_and_nothing_is_overwritten() {
    let object = "(type $box (struct (field (mut i32)))) (global $box (mut (ref $box)) (struct.new_default $box))";
    let exit = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32))) (memory (export "memory") 1)"#;
    for (definitions, body, status, phrase) in [
        (object, "(struct.set $box 0 (global.get $box) (i32.const 1))", 1, "a new or changed object"),
        (r#"(import "env" "memory" (memory 1))"#, "", 1, "env.memory"),
        (exit, "(call $exit (i32.const 0))", 1, "has exited with status 0"),
        ("", "(result i32) (i32.const 1)", 1, "must have no results"),
        ("", "unreachable", 134, "unreachable"),
    ] {
        let module = format!(r#"(module {definitions} (func (export "wizer-initialize") {body}))"#);
        let scratch = Scratch::with("app.wat", module).and("ready.wasm", "precious");
        scratch.vm("wizer app.wat -o ready.wasm").assert_fails(status, &[phrase]);
        assert_eq!(fs::read(scratch.path("ready.wasm")).unwrap(), b"precious");
    }
    let untouched = Scratch::with("app.wat", format!(r#"(module {object} (func (export "wizer-initialize")))"#));
    untouched.vm("wizer app.wat -o ready.wasm").success();
}

#[test]
fn a_component_is_initialized() {
    let world = "export setup: func(n: u32); export leak: func(); export get: func() -> u32;";
    let module = r#"(import "wasi:cli/stdout@0.2.12" "get-stdout" (func $stdout (result i32)))
        (func (export "setup") (param i32) (i32.store (i32.const 64) (local.get 0)))
        (func (export "leak") (drop (call $stdout)))
        (func (export "get") (result i32) (i32.load (i32.const 64)))"#;
    let scratch = Scratch::with("app.wasm", componentize(world, module));
    scratch.vm("wizer -f setup(42) app.wasm -o ready.wasm").success();
    assert_eq!(scratch.vm("run --invoke get() ready.wasm").success(), "42\n");
    scratch.vm("wizer -f leak app.wasm -o ready.wasm").assert_fails(1, &["has left a resource open"]);
}
