//! Command lines that people bring from Wasmtime, and the messages for those that cannot work.

use crate::scratch::{Scratch, assert_mentions};

const EMPTY: &str = r#"(memory 1) (table 1 funcref) (func (export "_start"))"#;

#[test]
fn command_lines_work_unchanged() {
    let initialized = r#"(global $ready (mut i32) (i32.const 0))
        (func (export "_initialize") (global.set $ready (i32.const 1)))
        (func (export "_start") (if (i32.eqz (global.get $ready)) (then unreachable)))"#;
    let wants = r#"(import "env" "f" (func (result i32))) (func (export "_start") (if (call 0) (then unreachable)))"#;
    let scratch = Scratch::with_command(r#"(func (export "_start") (call $exit (i32.const 0)))"#)
        .and("initialized.wat", initialized)
        .and("reactor.wat", r#"(func (export "_initialize"))"#)
        .and("unnamed.wat", r#"(func (export "")) (func (export "_start") unreachable)"#)
        .and("wants.wat", wants)
        .and("options.toml", "[wasm]\nmax-wasm-stack = 1000000\n");
    for line in [
        "run --wasm max-wasm-stack=16777216 --wasi preview2 --dir .::/ app.wat",
        "run -C cache=n -O opt-level=2 -D debug-info app.wat",
        "run -W nan-canonicalization=y,max-instances=10,max-memory-size=0x1000000 app.wat",
        "run -W unknown-imports-default wants.wat",
        "run --argv0 other --allow-precompiled --config options.toml app.wat",
        "run --invoke _start app.wat a b",
        "-Wall-proposals -Ccranelift-has_avx=false,collector=drc -Opooling-allocator -Snn=n -Wtimeout=9000000μs app.wat",
        "run initialized.wat",
        "run reactor.wat",
        "run unnamed.wat",
        "compile -Ccompiler=winch -Scli --target pulley64 -o app.cwasm app.wat",
        "completion bash",
    ] {
        scratch.vm(line).success();
    }
}

#[test]
fn keys_that_limit_are_honoured() {
    let scratch = Scratch::with("app.wat", EMPTY).and("simd.wat", r#"(func (export "_start") (local v128))"#);
    for (options, phrase) in [
        ("-W max-instances=0", "instances"),
        ("-W max-memories=0", "memories"),
        ("-W max-tables=0", "tables"),
        ("-O pooling-allocator,pooling-max-memory-size=0x100", "256 bytes"),
        ("-O pooling-table-elements=0", "limit of 0"),
        ("-O pooling-total-core-instances=0", "0 for core instances"),
        ("-O pooling-total-memories=0", "0 for memories"),
        ("-O pooling-total-tables=0", "0 for tables"),
        ("-O memory-may-move=n,memory-reservation=1024", "1024 bytes"),
    ] {
        scratch.vm(&format!("{options} app.wat")).assert_fails(134, &[phrase]);
    }
    scratch.vm("-W simd=n simd.wat").assert_fails(1, &["turned off"]);
    scratch.vm("-W all-proposals=n simd.wat").assert_fails(1, &["turned off"]);
    scratch.vm("-W simd,all-proposals=n simd.wat").success();
}

#[test]
fn wasi_can_be_withheld_in_whole_or_in_part() {
    let scratch = Scratch::with_command(
        r#"(func (export "_start") (drop (call $args_get (i32.const 32) (i32.const 64)))
            (call $exit (call $print (i32.const 1) (i32.const 64) (i32.const 5))))"#,
    );
    assert_eq!(scratch.vm("--argv0 other app.wat").success(), "other");
    assert_eq!(scratch.vm("-S inherit-stdout=n app.wat").success(), "");
    scratch.vm("-S cli=n app.wat").assert_fails(1, &["wasi_snapshot_preview1", "-S cli=n"]);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let scratch = Scratch::with("app.wat", EMPTY);
    for (options, phrase) in [
        ("run -S nn", "`nn`: Mimeo lacks"),
        ("run -S tcplisten=127.0.0.1:0", "`tcplisten`"),
        ("run -S max-component-handles=5", "fixed"),
        ("run -W wmemcheck", "`wmemcheck`"),
        ("run -R path=trace", "`path`"),
        ("run -g 1234", "--debug-jit"),
        ("run --profile vtune", "lacks this profiler"),
        ("run -W fule=1", "did you mean `fuel`"),
        ("run -O fuel=1", "a key of -W"),
        ("run -O memory-guard-size=wide", "expected a size"),
        ("compile --emit-clif out", "vm disasm"),
        ("wast --wasmtime-builtins", "--wasmtime-builtins"),
    ] {
        scratch.vm(&format!("{options} app.wat")).assert_fails(2, &[phrase]);
    }
    scratch.vm("--target s390x-unknown-linux-gnu app.wat").assert_fails(1, &["s390x"]);
}

#[test]
fn a_file_of_options_comes_before_the_command_line() {
    let scratch = Scratch::with("app.wat", r#"(func (export "_start") nop (loop))"#)
        .and(
            "limits.toml",
            "\u{feff}[wasm]\r\nfuel = 0\r\ntimeout = { secs = 60, nanos = 0 }\r\n[optimize]\r\nopt-level = 's'\r\n",
        )
        .and("wrong.toml", "[wasm]\n\nfuel = 'plenty'\n")
        .and("broken.toml", "[wasm]\nfuel =\n");
    scratch.vm("--config limits.toml app.wat").assert_fails(134, &["all fuel consumed"]);
    scratch.vm("-W fuel=100 --config limits.toml app.wat").success();
    scratch.vm("--config wrong.toml app.wat").assert_fails(2, &["wrong.toml", "line 3", "`fuel`"]);
    scratch.vm("--config broken.toml app.wat").assert_fails(2, &["broken.toml", "line 2"]);
}

#[test]
fn the_manual_quotes_the_help_of_every_group() {
    let (scratch, manual) = (Scratch::with("unused", ""), include_str!("../../../docs/wasmtime.md"));
    for group in ["-W", "-S", "-O", "-C", "-D", "-R"] {
        let help = scratch.vm(&format!("{group} help")).success();
        assert!(manual.contains(&help), "docs/wasmtime.md should quote:\n{help}");
    }
}

#[test]
fn a_trap_leaves_a_core_dump_on_request() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(memory 1) (data (i32.const 9) "last words") (func (export "_start") unreachable)"#,
    );
    scratch.vm("-D coredump=app.core app.wat").assert_fails(134, &["core dumped at app.core"]);
    assert_mentions(
        &String::from_utf8_lossy(&std::fs::read(scratch.path("app.core")).unwrap()),
        &["last words", "corestack"],
    );
    scratch.vm("validate app.core").success();
}

#[test]
fn scripts_import_from_named_modules_and_may_ignore_messages() {
    let scratch = Scratch::with(
        "named.wast",
        r#"(module $library (func (export "fail") unreachable))
        (module (func (export "fail") (import "library" "fail")))
        (assert_trap (invoke "fail") "in other words")"#,
    );
    assert_mentions(&scratch.vm("wast named.wast").stdout, &["0 passed, 1 failed"]);
    assert_mentions(
        &scratch.vm("wast --ignore-error-messages --async=false --generate-dwarf named.wast").success(),
        &["1 passed"],
    );
}

#[test]
fn messages_say_what_to_do() {
    let scratch = Scratch::with("lib.wat", r#"(func (export "add"))"#)
        .and("needy.wat", r#"(import "env" "a" (func)) (import "env" "b" (global i32))"#)
        .and("greedy.wat", r#"(memory 1) (func (export "_start") (drop (memory.grow (i32.const 31))) unreachable)"#);
    scratch.vm("lib.wat --invoke add").assert_fails(1, &["`--invoke` comes after the module"]);
    scratch.vm("serv lib.wat").assert_fails(2, &["did you mean `vm serve`"]);
    scratch.vm("objdump lib.wat").assert_fails(2, &["vm disasm"]);
    scratch.vm("needy.wat").assert_fails(1, &["\n  env.a (func)\n  env.b (global i32)\n", "-W unknown-imports-trap"]);
    scratch.vm("--max-memory 1MiB greedy.wat").assert_fails(134, &["grow to 2.0 MiB", "--max-memory is 1.0 MiB"]);
}
