//! `vm run` with a component.

use std::net::TcpListener;

use crate::componentize::componentize;
use crate::scratch::*;

/// Holds `app.wasm`, a command that runs `body` and returns the number that it leaves.
fn command(body: &str) -> Scratch {
    let module = format!(
        r#"(import "wasi:cli/environment@0.2.12" "get-arguments" (func $arguments (param i32)))
        (import "wasi:cli/exit@0.2.12" "exit-with-code" (func $exit (param i32)))
        (import "wasi:cli/stdout@0.2.12" "get-stdout" (func $stdout (result i32)))
        (import "wasi:clocks/monotonic-clock@0.2.12" "subscribe-duration" (func $timer (param i64) (result i32)))
        (import "wasi:io/poll@0.2.12" "[method]pollable.block" (func $block (param i32)))
        (import "wasi:io/streams@0.2.12" "[method]output-stream.blocking-write-and-flush" (func $write (param i32 i32 i32 i32)))
        (import "wasi:random/random@0.2.12" "get-random-bytes" (func $random (param i64 i32)))
        (import "wasi:sockets/instance-network@0.2.12" "instance-network" (func $network (result i32)))
        (import "wasi:sockets/ip-name-lookup@0.2.12" "resolve-addresses" (func $resolve (param i32 i32 i32 i32)))
        (import "wasi:sockets/tcp-create-socket@0.2.12" "create-tcp-socket" (func $tcp (param i32 i32)))
        (import "wasi:sockets/udp-create-socket@0.2.12" "create-udp-socket" (func $udp (param i32 i32)))
        (import "wasi:sockets/tcp@0.2.12" "[method]tcp-socket.start-connect"
            (func $connect (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)))
        (data (i32.const 100) "127.0.0.1")
        (func $main (export "wasi:cli/run@0.2.12#run") (result i32) {body})"#
    );
    Scratch::with("app.wasm", componentize("export wasi:cli/run@0.2.12;", &module))
}

fn library() -> Scratch {
    let world = "record point { x: s32, y: s32 }
        export add: func(a: s32, b: s32) -> s32;
        export echo: func(text: string) -> string;
        export nothing: func();
        export left: interface { size: func() -> u8; }
        export right: interface { size: func() -> u8; only: func() -> u8; }
        export norm: func(p: point) -> s32;";
    let module = r#"
        (func (export "add") (export "norm") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
        (func (export "echo") (param i32 i32) (result i32)
            (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) (i32.const 0))
        (func (export "nothing"))
        (func (export "left#size") (result i32) (i32.const 1))
        (func (export "right#size") (export "right#only") (result i32) (i32.const 2))"#;
    Scratch::with("lib.wasm", componentize(world, module))
}

#[test]
fn a_command_prints_its_argument_on_every_tier() {
    let scratch = command(
        "(call $arguments (i32.const 0))
        (call $write (call $stdout) (i32.load offset=8 (i32.load (i32.const 0))) (i32.load offset=12 (i32.load (i32.const 0))) (i32.const 8))
        (i32.const 0)",
    );
    for tier in TIERS {
        assert_eq!(scratch.vm(&format!("--tier {tier} app.wasm straße")).success(), "straße");
    }
    assert_eq!(scratch.in_shell(r#""$@" < app.wasm"#, "run - piped").success(), "piped");
    assert_eq!(scratch.vm("compile app.wasm -o app.cwasm").status, Some(0));
    assert_eq!(scratch.vm("--allow-precompiled app.cwasm compiled").success(), "compiled");
    scratch.vm("app.cwasm refused").assert_fails(1, &["app.cwasm", "precompiled"]);
}

#[test]
fn the_exit_status_is_the_guests() {
    assert_eq!(command("(i32.const 1)").vm("app.wasm").status, Some(1));
    assert_eq!(command("(call $exit (i32.const 42)) (unreachable)").vm("app.wasm").status, Some(42));
    command("(unreachable)").vm("app.wasm").assert_fails(134, &["wasm trap: ", "unreachable", "main"]);
}

#[test]
fn misuse_of_an_interface_is_a_trap() {
    let scratch = command("(call $random (i64.const 100) (i32.const 0)) (i32.const 0)");
    scratch
        .vm("-S max-random-size=99 app.wasm")
        .assert_fails(134, &["wasm trap: one call gives at most 99 random bytes", "main"]);
    command("(call $block (i32.const 7)) (i32.const 0)").vm("app.wasm").assert_fails(134, &["wasm trap: "]);
}

#[test]
fn limits_hold_for_a_component() {
    let spinning = command("(loop (br 0)) (i32.const 0)");
    spinning.vm("--fuel 1000 --stats-json stats.json app.wasm").assert_fails(134, &["all fuel consumed"]);
    assert_eq!(spinning.json("stats.json")["fuel_consumed"], 1000);
    spinning.vm("--timeout 50ms app.wasm").assert_fails(134, &["timeout"]);
    spinning.vm("--max-memory 1MiB app.wasm").assert_fails(134, &["memory"]);
    let sleeping = command("(call $block (call $timer (i64.const 1_000_000_000_000_000))) (i32.const 0)");
    sleeping.vm("--timeout 50ms app.wasm").assert_fails(134, &["timeout"]);
    sleeping.vm("--deterministic app.wasm").success();
}

#[test]
fn each_part_of_the_network_needs_its_flag() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(
        "(call $tcp (i32.const 0) (i32.const 0))
        (call $connect (i32.load (i32.const 4)) (call $network) (i32.const 0) (i32.const {})
            (i32.const 127) (i32.const 0) (i32.const 0) (i32.const 1) {} (i32.const 0))",
        server.local_addr().unwrap().port(),
        "(i32.const 0)".repeat(6),
    );
    for (call, granting, denying) in [
        ("(call $tcp (i32.const 0) (i32.const 0))", "-S tcp", "-S inherit-network,tcp=n"),
        ("(call $udp (i32.const 0) (i32.const 0))", "-S inherit-network", "-S inherit-network -S udp=n"),
        (&connect, "-S inherit-network", "-S tcp"),
        (
            "(call $resolve (call $network) (i32.const 100) (i32.const 9) (i32.const 0))",
            "-S allow-ip-name-lookup",
            "-S inherit-network",
        ),
    ] {
        let scratch = command(&format!("{call} (i32.load8_u (i32.const 0))"));
        scratch.vm(&format!("{granting} app.wasm")).success();
        assert_eq!(scratch.vm(&format!("{denying} app.wasm")).status, Some(1), "{denying}");
    }
}

#[test]
fn an_export_is_invoked_in_wave() {
    let scratch = library();
    let invoke = |call: &str| Outcome::from(scratch.command("--invoke").args([call, "lib.wasm"]).output().unwrap());
    for (call, result) in [
        ("add(40, -2)", "38"),
        (r#"echo("a\n(é)")"#, r#""a\n(é)""#),
        ("norm({y: 1, x: 2})", "3"),
        ("nothing()", "()"),
        ("left.size()", "1"),
        ("only", "2"),
    ] {
        assert_eq!(invoke(call).success(), format!("{result}\n"));
    }
    assert_eq!(scratch.vm("--invoke add lib.wasm 1 2").success(), "3\n");
    invoke("ad(1, 2)").assert_fails(1, &["lib.wasm: there is no export `ad` (did you mean `add`?)", "`right.only`"]);
    invoke("size()").assert_fails(1, &["`size` could be `left.size` or `right.size`"]);
    invoke("add(1)").assert_fails(1, &["`add` takes 2 arguments (a, b)"]);
    invoke("add(1, true)").assert_fails(1, &["cannot read the call `add(1, true)`"]);
    scratch.vm("--invoke add lib.wasm 1 x").assert_fails(1, &["`x` does not fit the parameter `b`"]);
}

#[test]
fn what_cannot_be_run_is_explained() {
    let scratch = library().and("m.wat", "(module)").and("needy.wat", r#"(component (import "a:b/c" (instance (export "f" (func)))) (core module $m (func (export "g"))) (core instance $i (instantiate $m)) (func (export "g") (canon lift (core func $i "g"))))"#);
    scratch.vm("lib.wasm").assert_fails(1, &["lib.wasm: there is no `wasi:cli/run@0.2`", "--invoke"]);
    scratch.vm("--preload m=m.wat lib.wasm").assert_fails(1, &["--preload is for modules"]);
    scratch.vm("--invoke g needy.wat").assert_fails(1, &["needy.wat", "a:b/c", "-W unknown-imports-trap"]);
    assert_eq!(scratch.vm("-W unknown-imports-trap --invoke g needy.wat").success(), "()\n");
}

#[test]
fn a_trace_shows_a_components_calls() {
    let scratch = command(
        "(call $write (call $stdout) (i32.const 100) (i32.const 3) (i32.const 0)) (call $exit (i32.const 4)) unreachable",
    );
    scratch.vm("--trace wasi app.wasm").assert_fails(
        4,
        &[
            "wasi:cli/stdout@0.2.12#get-stdout() = #1\n",
            "#[method]output-stream.blocking-write-and-flush(self=#1, contents=\"127\") = ok\n",
            "wasi:cli/exit@0.2.12#exit-with-code(status-code=4)\n",
        ],
    );
}

/// Holds `app.wasm`, a command for WASI 0.3 that sleeps, and then copies its input to its output.
fn async_command(nanoseconds: u64) -> Scratch {
    let module = format!(
        r#"(import "wasi:clocks/monotonic-clock@0.3.0" "wait-for" (func $sleep (param i64)))
        (import "wasi:cli/stdin@0.3.0" "read-via-stream" (func $stdin (param i32)))
        (import "wasi:cli/stdout@0.3.0" "write-via-stream" (func $stdout (param i32) (result i32)))
        (import "wasi:cli/stdout@0.3.0" "[stream-new-0]write-via-stream" (func $new (result i64)))
        (import "wasi:cli/stdout@0.3.0" "[stream-read-0]write-via-stream" (func $read (param i32 i32 i32) (result i32)))
        (import "wasi:cli/stdout@0.3.0" "[stream-write-0]write-via-stream" (func $write (param i32 i32 i32) (result i32)))
        (func (export "wasi:cli/run@0.3.0#run") (result i32) (local $ends i64) (local $status i32) (local $at i32) (local $end i32)
            (call $sleep (i64.const {nanoseconds}))
            (call $stdin (i32.const 0))
            (drop (call $stdout (i32.wrap_i64 (local.tee $ends (call $new)))))
            (loop $more
                (local.set $status (call $read (i32.load (i32.const 0)) (local.tee $at (i32.const 8)) (i32.const 60000)))
                (local.set $end (i32.add (i32.const 8) (i32.shr_u (local.get $status) (i32.const 4))))
                (loop $rest
                    (call $write (i32.wrap_i64 (i64.shr_u (local.get $ends) (i64.const 32)))
                        (local.get $at) (i32.sub (local.get $end) (local.get $at)))
                    (local.set $at (i32.add (i32.shr_u (i32.const 4)) (local.get $at)))
                    (br_if $rest (i32.ne (local.get $at) (local.get $end))))
                (br_if $more (i32.eqz (i32.and (local.get $status) (i32.const 15)))))
            (i32.const 0))"#
    );
    Scratch::with("app.wasm", componentize("export wasi:cli/run@0.3.0;", &module))
}

#[test]
fn an_async_command_copies_between_pipes_on_every_tier() {
    let text: String = (0..100_000).map(|number| format!("{number}\n")).collect();
    let scratch = async_command(1_000_000).and("in.txt", &text);
    for tier in TIERS {
        assert!(scratch.in_shell(r#"cat in.txt | "$@""#, &format!("run --tier {tier} app.wasm")).success() == text);
    }
    assert_eq!(scratch.vm("run --invoke run() app.wasm").success(), "ok\n");
}

#[test]
fn an_async_commands_sleep_is_ended_by_a_timeout_and_skipped_in_deterministic_mode() {
    let scratch = async_command(3_600_000_000_000);
    scratch.vm("run --timeout 200ms app.wasm").assert_fails(134, &["timeout"]);
    assert_eq!(scratch.vm("run --deterministic app.wasm").success(), "");
}
