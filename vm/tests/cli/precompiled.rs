//! `vm compile -o`, and running what it writes.

use std::fs;

use crate::scratch::Scratch;

const APP: &str = r#"(func $half (param i32) (result i32) (i32.div_u (i32.const 84) (local.get 0)))
    (func (export "run") (param i32) (result i32) (call $half (local.get 0)))"#;

fn compiled() -> Scratch {
    let scratch = Scratch::with("app.wat", APP);
    scratch.vm("compile app.wat -o app.cwasm").success();
    scratch
}

#[test]
fn a_precompiled_file_runs_only_when_allowed() {
    let scratch = compiled();
    scratch.vm("run --invoke run app.cwasm 2").assert_fails(1, &["app.cwasm", "--allow-precompiled"]);
    assert_eq!(scratch.vm("run --allow-precompiled --stats-json stats --invoke run app.cwasm 2").success(), "42\n");
    let functions = &scratch.json("stats")["functions"];
    assert_eq!((&functions["baseline"], &functions["optimized"]), (&0.into(), &0.into()));
    scratch.vm("run --allow-precompiled --invoke run app.cwasm 0").assert_fails(134, &["divide by zero", "half"]);
    assert_eq!(scratch.vm("run --allow-precompiled --invoke run app.wat 2").success(), "42\n");
    let piped = scratch.in_shell(r#"cat app.cwasm | "$@""#, "run --allow-precompiled --invoke run - 2");
    assert_eq!(piped.success(), "42\n");
}

#[test]
fn options_that_its_code_lacks_still_hold() {
    let scratch = compiled();
    scratch.vm("run --allow-precompiled --fuel 0 --invoke run app.cwasm 2").assert_fails(134, &["all fuel consumed"]);
    assert_eq!(scratch.vm("run --allow-precompiled --tier interpreter --invoke run app.cwasm 2").success(), "42\n");
}

#[test]
fn a_file_that_is_cut_short_is_named() {
    let scratch = compiled();
    let bytes = fs::read(scratch.path("app.cwasm")).unwrap();
    let scratch = scratch.and("cut.cwasm", &bytes[..100]);
    scratch.vm("run --allow-precompiled cut.cwasm").assert_fails(1, &["cut.cwasm", "cut short"]);
}

#[test]
fn a_failed_compile_leaves_the_old_file() {
    let scratch = compiled().and("bad.wat", "(func i32.add)");
    scratch.vm("compile bad.wat -o app.cwasm").assert_fails(1, &["bad.wat"]);
    assert_eq!(scratch.vm("run --allow-precompiled --invoke run app.cwasm 2").success(), "42\n");
    scratch.vm("compile app.wat -o missing/app.cwasm").assert_fails(1, &["cannot write missing/app.cwasm"]);
}
