//! The options that limit a guest.

use std::io;

use crate::scratch::{Outcome, Scratch, TIERS};

const SPIN: &str = r#"(func (export "_start") (loop br 0))"#;

#[test]
fn fuel_and_timeouts_stop_a_loop_in_either_spelling() {
    let scratch = Scratch::with("spin.wat", SPIN);
    for (option, reason) in [
        ("--fuel 1000", "all fuel consumed"),
        ("-W fuel=1000,gc=y", "all fuel consumed"),
        ("--timeout 10ms", "timeout"),
        ("-Wtimeout=10ms", "timeout"),
    ] {
        scratch.vm(&format!("{option} spin.wat")).assert_fails(134, &[&format!("wasm trap: {reason}")]);
    }
}

#[test]
fn a_timeout_reaches_a_guest_that_waits_on_a_standard_stream() {
    let scratch = Scratch::with_command(
        r#"(data (i32.const 16) "\40\00\00\00\01\00\00\00")
        (func (export "read") (drop (call $read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 8))))
        (func (export "write") (drop (call $print (i32.const 1) (i32.const 0) (i32.const 0x400000))))"#,
    );
    for export in ["read", "write"] {
        let ((input, _silent_writer), (_idle_reader, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let mut command = scratch.command(&format!("--timeout 50ms --invoke {export} app.wat"));
        Outcome::from(command.stdin(input).stdout(output).output().unwrap()).assert_fails(134, &["wasm trap: timeout"]);
    }
}

#[test]
fn memory_grows_up_to_its_limit() {
    let scratch = Scratch::with(
        "grow.wat",
        r#"(memory 1) (func (export "grow") (param i32) (result i32) local.get 0 memory.grow)"#,
    );
    for option in ["--max-memory 1MiB", "-W max-memory-size=1048576"] {
        let grow = |pages| scratch.vm(&format!("{option} --invoke grow grow.wat {pages}")).success();
        assert_eq!([15, 16].map(grow), ["1\n", "-1\n"]);
    }
    for options in ["--max-memory 1KiB", "--max-memory 1MiB -W trap-on-grow-failure"] {
        scratch.vm(&format!("{options} --invoke grow grow.wat 16")).assert_fails(134, &["wasm trap: ", "limit"]);
    }
}

#[test]
fn all_tables_share_the_limit_on_memory() {
    let scratch = Scratch::with(
        "tables.wat",
        r#"(table $a 100 funcref) (table $b 0 funcref) (table $small 0 1 funcref)
        (func (export "grow") (param i32) (result i32 i32)
            (table.grow $small (ref.null func) (i32.const 100))
            (table.grow $b (ref.null func) (local.get 0)))"#,
    );
    let grow = |elements| scratch.vm(&format!("--max-memory 1KiB --invoke grow tables.wat {elements}")).success();
    assert_eq!([156, 157].map(grow), ["-1\n0\n", "-1\n-1\n"]);
}

#[test]
fn a_file_that_passes_the_systems_limit_is_the_guests_error() {
    let scratch = Scratch::with_command(
        r#"(func (export "_start") (call $exit (call $print (i32.const 1) (i32.const 0) (i32.const 1))))"#,
    );
    // The file is already past the limit, which is not 0 because an emulator writes small files of its own.
    std::fs::File::create(scratch.path("output")).unwrap().set_len(2 << 20).unwrap();
    const EFBIG: i32 = 22;
    assert_eq!(scratch.in_shell(r#"ulimit -f 1024 && exec "$@" >> output"#, "app.wat").status, Some(EFBIG));
}

#[test]
fn the_stack_is_as_deep_as_asked() {
    let scratch = Scratch::with(
        "dive.wat",
        r#"(func $dive (export "dive") (param i32) (if (local.get 0) (then (call $dive (i32.sub (local.get 0) (i32.const 1))))))"#,
    );
    assert_eq!(scratch.vm("--invoke dive dive.wat 50000").success(), "");
    scratch.vm("--max-stack 64KiB --invoke dive dive.wat 50000").assert_fails(134, &["call stack exhausted"]);
}

#[test]
fn statistics_are_written_after_a_trap_too() {
    let scratch = Scratch::with("spin.wat", SPIN);
    scratch.vm("--fuel 1000 --stats --stats-json stats.json spin.wat").assert_fails(134, &["instantiate", "total"]);
    let stats = scratch.json("stats.json");
    assert_eq!((&stats["fuel_consumed"], &stats["functions"]["total"]), (&1000.into(), &1.into()));
    for (group, keys) in [
        ("seconds", &["load", "validate", "instantiate", "baseline", "optimize", "total"][..]),
        ("functions", &["baseline", "optimized", "over_budget", "failed"]),
        ("baseline", &["wasm_bytes", "code_bytes", "template_ops", "helper_ops"]),
        ("devirtualization", &["direct", "guarded", "left_indirect", "inlined", "loads_forwarded"]),
    ] {
        assert!(keys.iter().all(|key| stats[group][key].is_number()), "{group}: {stats}");
    }
    assert!(stats["osr_entries"].is_number());
}

#[test]
fn a_small_function_that_asks_for_a_huge_amount_of_code_is_refused() {
    let (values, calls) = ("i64 ".repeat(1000), "call $pass ".repeat(4000));
    let module = format!(
        r#"(func $make (result {values}) {}) (func $pass (param {values}) (result {values}) call $make)
        (func (export "run") call $make {calls} return)"#,
        "i64.const 0 ".repeat(1000)
    );
    let outcome = Scratch::with("wide.wat", module).vm("--tier baseline --invoke run wide.wat");
    outcome.assert_fails(1, &["wide.wat", "function 2 is too large to compile", "32 MiB"]);
}

#[test]
fn a_timeout_covers_a_module_that_never_arrives() {
    let scratch = Scratch::with("spin.wat", SPIN);
    for (command, arguments) in
        [("run", "-"), ("run", "/dev/stdin"), ("run", "--preload a=- spin.wat"), ("compile", "-")]
    {
        let (input, _silent_writer) = io::pipe().unwrap();
        let mut command = scratch.command(&format!("{command} --timeout 10ms --stats-json stats.json {arguments}"));
        let outcome = Outcome::from(command.stdin(input).output().unwrap());
        assert_eq!((outcome.status, &*outcome.stderr), (Some(134), "wasm trap: timeout\n"));
        assert!(scratch.json("stats.json")["seconds"]["total"].is_number());
    }
}

#[test]
fn a_timeout_covers_start_functions_and_constructors() {
    let scratch = Scratch::with("start.wat", "(func (loop br 0)) (start 0)")
        .and("library.wat", r#"(func (export "_initialize") (loop br 0))"#)
        .and("app.wat", r#"(func (export "_start"))"#);
    for arguments in ["start.wat", "--preload a=start.wat app.wat", "--preload a=library.wat app.wat"] {
        scratch.vm(&format!("--timeout 10ms {arguments}")).assert_fails(134, &["wasm trap: timeout"]);
    }
    assert_eq!(scratch.vm("--timeout 1000h app.wat").success(), "");
}

#[test]
fn any_growth_that_fails_can_be_made_a_trap() {
    let scratch = Scratch::with(
        "grow.wat",
        r#"(memory $free 0) (memory $small 0 1) (memory $wide i64 0)
        (table $free 0 funcref) (table $small 0 1 funcref) (table $wide i64 0 funcref)
        (func (export "memory") (param i32) (result i32) (memory.grow $free (local.get 0)))
        (func (export "small-memory") (param i32) (result i32) (memory.grow $small (local.get 0)))
        (func (export "wide-memory") (param i64) (result i64) (memory.grow $wide (local.get 0)))
        (func (export "table") (param i32) (result i32) (table.grow $free (ref.null func) (local.get 0)))
        (func (export "small-table") (param i32) (result i32) (table.grow $small (ref.null func) (local.get 0)))
        (func (export "wide-table") (param i64) (result i64) (table.grow $wide (ref.null func) (local.get 0)))"#,
    );
    for tier in TIERS {
        for call in [
            "--invoke memory grow.wat 65537",
            "--invoke small-memory grow.wat 2",
            "--invoke wide-memory grow.wat -1",
            "--invoke table grow.wat -1",
            "--invoke small-table grow.wat 2",
            "--invoke wide-table grow.wat -1",
            "--max-memory 1KiB --invoke table grow.wat 257",
            "-W max-table-elements=1 --invoke table grow.wat 2",
        ] {
            assert_eq!(scratch.vm(&format!("--tier {tier} {call}")).success(), "-1\n");
            scratch.vm(&format!("--tier {tier} -W trap-on-grow-failure {call}")).assert_fails(134, &["wasm trap: "]);
        }
    }
}
