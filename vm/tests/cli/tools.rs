//! The commands that look at a module without running it.

use crate::scratch::{Scratch, assert_mentions};

const MODULE: &str = r#"(module $sample
    (import "env" "log" (func (param i32)))
    (memory (export "memory") i64 1)
    (func $double (export "double") (param v128) (result v128) (i32x4.add (local.get 0) (local.get 0)))
    (func $again (return_call $again)))"#;

#[test]
fn validate_is_silent_on_a_valid_module() {
    assert_eq!(Scratch::with("app.wat", MODULE).vm("validate app.wat").success(), "");
}

#[test]
fn compile_translates_every_function() {
    let scratch = Scratch::with("app.wat", MODULE);
    let report = scratch.vm("compile --threads 1 --stats-json stats.json app.wat").success();
    assert_mentions(&report, &["2 functions", "MB/s"]);
    assert_eq!(scratch.json("stats.json")["functions"]["baseline"], 2);
}

#[test]
fn inspect_lists_imports_exports_features_and_sizes() {
    let summary = Scratch::with("app.wat", MODULE).vm("inspect app.wat").success();
    let phrases = ["env.log (func (param i32))", "memory (memory i64 1)", "memory64, simd, tail-call\n", "  code\n"];
    assert_mentions(&summary, &phrases);
}

#[test]
fn help_has_examples_and_completions_know_the_options() {
    let scratch = Scratch::with("unused", "");
    assert_mentions(&scratch.vm("run --help").success(), &["--dir-ro", "Examples:"]);
    assert_mentions(&scratch.vm("completions zsh").success(), &["--max-open-files"]);
    assert_eq!(scratch.vm("--version").success(), concat!("vm ", env!("CARGO_PKG_VERSION"), "\n"));
}
