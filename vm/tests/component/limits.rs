//! A small component, or a small call, cannot make the host work or allocate without bound.

use mimeo::component::{Component, Linker, Val};
use mimeo::{Engine, Result, Trap};

use crate::guest::{call, code, instantiate};
use crate::tiers::{assert_fails, assert_traps};

/// Each of the 8,000 items of the list at 0 is that list.
const ALIASED: &str = r#"(func (export "aliased") (result i32) (local $at i32)
    (loop $next
        (i64.store (local.get $at) (i64.const 0x1f40_0000_0000))
        (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 64000))))
    (i32.const 0))"#;

#[test]
fn lists_that_alias_themselves_run_out_of_hostcall_fuel() -> Result<()> {
    let lift = r#"(func (export "run") (result (list (list (list (list u8))))) (canon lift (core func $code "aliased") OPTIONS))"#;
    let (linker, definitions) = (Linker::new(&Engine::default()), code(&[], ALIASED) + lift);
    let guest = &mut instantiate(&linker, (), &definitions)?;
    assert_fails(
        call::<_, _, (Vec<Vec<Vec<Vec<u8>>>>,)>(guest, "run", ()).map(drop),
        "more than the limit of 134217728 bytes",
    );

    let (mut store, instance) = instantiate(&linker, (), &definitions)?;
    store.set_hostcall_fuel(1 << 20);
    assert_traps(
        instance.get_func(&mut store, "run").unwrap().call(&mut store, &[], &mut [Val::Bool(false)]),
        Trap::CanonicalAbi,
    );
    Ok(())
}

#[test]
fn so_they_do_between_two_components() -> Result<()> {
    let side = |rest: &str| {
        format!(
            r#"(core module $m (memory (export "m") 2) {ALIASED} (func (export "r") (param i32 i32 i32 i32) (result i32) i32.const 0))
            (core instance $m (instantiate $m)) (type $t (list (list (list (list u8))))) {rest}"#
        )
    };
    let giver =
        side(r#"(func (export "f") (result $t) (canon lift (core func $m "aliased") (memory (core memory $m "m"))))"#);
    let taker = side(
        r#"(import "f" (func $f (result $t)))
        (core func $f (canon lower (func $f) (memory (core memory $m "m")) (realloc (core func $m "r"))))
        (func (export "run") (param "at" u32) (canon lift (core func $f)))"#,
    );
    let definitions = format!(
        r#"(component $giver {giver}) (component $taker {taker}) (instance $giver (instantiate $giver))
        (instance $taker (instantiate $taker (with "f" (func $giver "f")))) (export "run" (func $taker "run"))"#
    );
    let guest = &mut instantiate(&Linker::new(&Engine::default()), (), &definitions)?;
    assert_fails(call::<_, _, ()>(guest, "run", (0_u32,)), "hostcall fuel");
    Ok(())
}

#[test]
fn handles_are_limited() -> Result<()> {
    let definitions = format!(
        r#"(type $r (resource (rep i32))) (core func $new (canon resource.new $r)) {}
        (func (export "run") (canon lift (core func $code "run")))"#,
        code(
            &[("new", "(param i32) (result i32)")],
            r#"(func (export "run") (loop (drop (call $new (i32.const 0))) (br 0)))"#
        )
    );
    let guest = &mut instantiate(&Linker::new(&Engine::default()), (), &definitions)?;
    assert_fails(call::<_, _, ()>(guest, "run", ()), "more handles than the limit of 1000000");
    Ok(())
}

#[test]
fn nesting_that_would_explode_is_refused() {
    let (engine, level) = (Engine::default(), |n: usize, body: &str| {
        format!("(component $c{} {})", n + 1, body.replace("PREVIOUS", &format!("$c{n}")))
    });
    let chain = |first: &str, len, body: &str| {
        format!(
            "(component (component $c0 {first}) {} (instance (instantiate $c{len})))",
            (0..len).map(|n| level(n, body)).collect::<String>()
        )
    };
    let once = "(instance (instantiate PREVIOUS))";
    assert_fails(Component::new(&engine, chain("", 60, &once.repeat(2))), "larger than the limit of 128 MiB");
    assert_fails(Component::new(&engine, chain("", 200, once)), "deeper than the limit of 100");
    let module = "(core module $m) (core instance (instantiate $m))";
    assert_fails(
        Component::new(&engine, chain(module, 14, &once.repeat(2))),
        "more core instances than the limit of 10000",
    );

    let nested = (0..500).fold(Vec::new(), |inner: Vec<u8>, _| {
        let len = inner.len() + 8;
        [&[4, len as u8 | 0x80, (len >> 7) as u8][..], b"\0asm\x0d\0\x01\0", &inner].concat()
    });
    assert_fails(
        Component::new(&engine, [&b"\0asm\x0d\0\x01\0"[..], &nested].concat()),
        "nested deeper than the limit of 100",
    );
    let huge = r#"(component (import "f" (func (param "x" (list (list (list u64 1000000) 1000000) 1000000)))))"#;
    assert_fails(Component::new(&engine, huge), "larger than the limit");
}
