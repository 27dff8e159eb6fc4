//! What a failure says about its place in the source, and which lines have run.

use std::fs;

use crate::scratch::{Scratch, TIERS, assert_mentions};

#[test]
fn a_memory_fault_gives_the_address_and_the_size() {
    let scratch = Scratch::with(
        "app.wat",
        r#"(memory 2) (memory $small 1)
        (func (export "load") (param i32) (drop (i32.load offset=16 (local.get 0))))
        (func (export "straddle") (param i32) (i64.store (local.get 0) (i64.const 1)))
        (func (export "vector") (param i32) (v128.store $small (local.get 0) (v128.const i64x2 1 2)))
        (func (export "fill") (param i32) (memory.fill (local.get 0) (i32.const 1) (local.get 0)))"#,
    );
    for tier in TIERS {
        for (call, address, size) in [
            ("load app.wat 0x30000", 0x30010, 0x20000),
            ("straddle app.wat 0x1fffc", 0x20000, 0x20000),
            ("vector app.wat 0x10020", 0x10020, 0x10000),
            ("fill app.wat 0x40000", 0x40000, 0x20000),
        ] {
            let fault = format!("address {address:#x} in linear memory of size {size:#x}");
            scratch.vm(&format!("--tier {tier} --invoke {call}")).assert_fails(134, &[&fault]);
        }
    }
}

#[test]
fn a_timeout_names_the_line_of_the_loop_that_was_running() {
    let text = "(memory 1) (func (export \"spin\") (param i32) (result i32)
        (i32.store (i32.const 0) (local.get 0))
        (loop (br_if 0 (i32.and (local.tee 0 (i32.add (local.get 0) (i32.const 2))) (i32.const 1))))
        (i32.load (local.get 0)))";
    let scratch = Scratch::with("app.wat", text);
    for tier in TIERS {
        let outcome = scratch.vm(&format!("--tier {tier} --timeout 1s --invoke spin app.wat 1"));
        outcome.assert_fails(134, &["wasm trap: timeout", "at app.wat:3:"]);
    }
}

#[test]
fn backtraces_have_the_lines_of_a_text_however_it_was_saved() {
    let text = "\u{feff}(func $inner\r\n  nop\r\n  unreachable)\r\n(func (export \"_start\")\r\n    call $inner)";
    let scratch = Scratch::with("app.wat", text);
    for tier in TIERS {
        scratch.vm(&format!("--tier {tier} app.wat")).assert_fails(134, &["at app.wat:3:3\n", "at app.wat:5:5"]);
    }
}

#[test]
fn backtraces_use_a_source_map_beside_the_module() {
    let module = |url: &str| {
        let name = format!(r#"(@custom "sourceMappingURL" "\{:02x}{url}")"#, url.len());
        wat::parse_str(format!(r#"(func (export "_start") nop unreachable) {name}"#)).unwrap()
    };
    // The `nop` at offset 35 is at 1:1, and the next byte at 42:7.
    let map = r#"{ "version" : 3 , "file": null, "names": ["x", "y\"}"], "sourcesContent": ["a\n\u00e9", null],
        "ignoreList": [0, 1], "x_more": {"a": [{}]}, "sourceRoot": "src", "sources": ["a.ts", "b.ts"],
        "mappings": "mCAAA,CCyCM" }"#;
    let vast = (map.replace(r#""src""#, &format!("{:?}", "r".repeat(1 << 20))))
        .replace(r#""b.ts""#, &[r#""b.ts""#; 100].join(","));
    let scratch = Scratch::with("out/app.wasm", module("https://example.com/app.wasm.map"))
        .and("out/app.wasm.map", map)
        .and("out/damaged.wasm", module("damaged.map"))
        .and("out/damaged.map", &map[..60])
        .and("out/vast.wasm", module("vast.map"))
        .and("out/vast.map", vast);
    scratch.vm("out/app.wasm").assert_fails(134, &["0x24 - _start", "at src/b.ts:42:7"]);
    scratch.vm("out/damaged.wasm").assert_fails(134, &["0x24 - _start"]);
    scratch.vm("out/vast.wasm").assert_fails(134, &["0x24 - _start"]);
    assert!(!scratch.vm("out/vast.wasm").stderr.contains("b.ts"));
}

#[test]
fn coverage_counts_lines_up_to_an_exit() {
    let text = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32))) (memory (export "memory") 1)
        (func $unused
            nop)
        (func $main (export "_start") (local $i i32)
            (loop $again
                (if (i32.lt_u (local.get $i) (i32.const 3))
                    (then nop)
                    (else nop))
                (br_if $again (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 10))))
            (call $exit (i32.const 0))
            nop)"#;
    let scratch = Scratch::with("app.wat", text).and("bare.wasm", wat::parse_str(text).unwrap());
    let expected = "SF:app.wat\nFN:4,main\nFN:2,unused\nFNDA:1,main\nFNDA:0,unused\nFNF:2\nFNH:1\n\
        DA:2,0\nDA:3,0\nDA:4,1\nDA:5,1\nDA:6,10\nDA:7,3\nDA:8,7\nDA:9,10\nDA:10,1\nDA:11,0\nLF:10\nLH:7\nend_of_record\n";
    for (options, path) in
        [("--profile coverage", "lcov.info"), ("--profile coverage=out --fuel 999 --tier optimized", "out")]
    {
        scratch.vm(&format!("{options} app.wat")).success();
        assert_eq!(fs::read_to_string(scratch.path(path)).unwrap(), expected);
    }
    assert_mentions(&scratch.vm("--profile coverage bare.wasm").stderr, &["compile it with -g"]);
    scratch.vm("--profile coverage --tier interpreter app.wat").assert_fails(1, &["interprets"]);
}
