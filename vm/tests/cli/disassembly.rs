//! Snapshots of generated code, so that a change in its quality shows in review.

use crate::scratch::{Scratch, TIERS};

const MODULE: &str = r#"(module
    (type $binary (func (param i32 i32) (result i32)))
    (memory 1)
    (table (export "table") 4 funcref)

    (func $sum (param $at i32) (param $end i32) (result i32) (local $sum i32)
        (loop $next
            (local.set $sum (i32.add (local.get $sum) (i32.load offset=8 (local.get $at))))
            (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $end))))
        (local.get $sum))

    (func $calls (param $x i32) (param $method i32) (result i32)
        (call_indirect (type $binary) (call $calls (local.get $x) (i32.const 1)) (local.get $x) (local.get $method)))

    (func $floats (param $a f64) (param $b f64) (result f64)
        (select (f64.sqrt (local.get $a)) (local.get $b) (f64.lt (local.get $a) (local.get $b))))

    (func $vectors (param $at i32) (param $factor v128)
        (v128.store (local.get $at) (f32x4.mul (v128.load (local.get $at)) (local.get $factor)))))"#;

#[test]
fn generated_code_is_as_last_reviewed() {
    let scratch = Scratch::with("sample.wat", MODULE);
    for tier in &TIERS[1..] {
        // The features are named so that the listing is the same on every host.
        for (target, features) in
            [("x86_64", "ssse3,sse4.1,sse4.2,popcnt,lzcnt,bmi1,bmi2,avx,avx2"), ("aarch64", "lse")]
        {
            let line = format!("disasm --tier {tier} --target {target} --cpu-features {features} sample.wat");
            insta::assert_snapshot!(format!("{tier}-{target}"), scratch.vm(&line).success(), &line);
        }
    }
}
