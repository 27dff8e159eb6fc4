//! The commands that look at a component, and run nothing.

use crate::scratch::{Scratch, assert_mentions};

fn plugin() -> Scratch {
    Scratch::with(
        "plugin.wat",
        ["\u{feff}", include_str!("../../examples/component_plugin.wat")].concat().replace('\n', "\r\n"),
    )
}

#[test]
fn a_component_is_validated_and_shown_as_wit() {
    let scratch = plugin().and("bad.wat", "(component\n  (core module (func (result i32))))");
    assert_eq!(scratch.vm("validate plugin.wat").success(), "");
    scratch.vm("validate bad.wat").assert_fails(1, &["bad.wat", "type mismatch"]);
    let world = scratch.vm("inspect plugin.wat").success();
    assert_mentions(
        &world,
        &["import example:plugin/logging;", "add: func(amount: u32) -> u32;", "constructor(topic: string);"],
    );
}

#[cfg(native)]
#[test]
fn each_of_its_modules_is_compiled_and_listed() {
    let scratch = plugin();
    assert_mentions(&scratch.vm("compile plugin.wat -o plugin.cwasm").success(), &["compiled 3 functions"]);
    scratch.vm("validate plugin.cwasm").assert_fails(1, &["--allow-precompiled"]);
    let listing = scratch.vm("disasm --func add plugin.wat").success();
    assert!(listing.starts_with("module 1, ") && !listing.contains("module 0"), "{listing}");
    scratch.vm("disasm --func subtract plugin.wat").assert_fails(1, &["plugin.wat", "subtract"]);
}

#[test]
fn a_script_mixes_modules_and_components() {
    let script = r#"
        (component $c (core module $m (func (export "f") (result i32) i32.const 1)) (core instance $i (instantiate $m))
            (func (export "f") (result bool) (canon lift (core func $i "f"))))
        (module (func (export "f") (result i32) i32.const 2))
        (assert_return (invoke "f") (i32.const 2))
        (assert_return (invoke $c "f") (bool.const true))
        (assert_return (invoke $c "f") (bool.const false))
        (assert_invalid (component) "")"#;
    let outcome = Scratch::with("mixed.wast", script).vm("wast mixed.wast");
    assert_mentions(
        &outcome.stdout,
        &["7:10: expected [Bool(false)], got [Bool(true)]", "got a valid component", "2 passed, 2 failed"],
    );
}
