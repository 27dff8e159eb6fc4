//! A small component, or a small call, cannot make the host work or allocate without bound.

use std::time::Duration;

use mimeo::component::{Component, Linker, Resource, ResourceType, Val};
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
    let definitions = giver_and_taker("aliased", side);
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

/// `run` starts `count` calls of `keep` and waits for none. Each has a list of `len` items, whose words are all `it`.
fn hoarder(item: &str) -> String {
    let body = r#"(func (export "run") (param $it i32) (param $len i32) (param $count i32) (local $at i32)
        (loop
            (i32.store (local.get $at) (local.get $it))
            (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 0x100000))))
        (loop
            (drop (call $keep (i32.const 0) (local.get $len)))
            (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))"#;
    format!(
        r#"(import "thing" (type $thing (sub resource))) (import "keep" (func $keep async (param "all" (list {item}))))
        (core func $keep (canon lower (func $keep) async OPTIONS))
        {}
        (func (export "run") (param "it" (own $thing)) (param "len" u32) (param "count" u32) (canon lift (core func $code "run")))"#,
        code(&[("keep", "(param i32 i32) (result i32)")], body)
    )
}

/// Runs a [`hoarder`] whose calls end at once, or else never.
fn hoard<Item: mimeo::component::Lift>(item: &str, fuel: usize, (len, count): (u32, u32), ends: bool) -> Result<()> {
    let mut linker = Linker::<()>::new(&Engine::default());
    linker.root().resource("thing", ResourceType::host::<u8>(), |_, _| Ok(()))?;
    linker.root().func_wrap_concurrent("keep", move |_, (_all,): (Vec<Item>,)| {
        Box::pin(async move { if ends { Ok(()) } else { std::future::pending().await } })
    })?;
    let guest = &mut instantiate(&linker, (), &hoarder(item))?;
    guest.0.set_hostcall_fuel(fuel);
    call(guest, "run", (Resource::<u8>::new_own(0), len, count))
}

#[test]
fn borrows_are_limited_in_all_the_calls_under_way() -> Result<()> {
    let lend = |ends| hoard::<Resource<u8>>("(borrow $thing)", 128 << 20, (250_001, 4), ends);
    assert_fails(lend(false), "borrow more handles than the limit of 1000000");
    lend(true)
}

#[test]
fn so_are_the_arguments_that_the_host_holds() -> Result<()> {
    let pass = |count, ends| hoard::<u8>("u8", 1000, (1000, count), ends);
    assert_fails(pass(5, false), "calls under way need more than the limit of 4000 bytes");
    pass(4, false).and_then(|()| pass(100, true))
}

#[test]
fn a_timeout_ends_a_long_copy_between_two_components() -> Result<()> {
    // Only the last of the 4 Mi items is no character, so a copy that gets so far fails in another way.
    let item = (0..40).fold("char".to_owned(), |inner, _| format!("(tuple {inner})"));
    let side = |rest: &str| {
        format!(
            r#"(core module $m (memory (export "m") 257) (data (i32.const 0xfffffc) "\ff\ff\ff\ff" "\00\00\00\00" "\00\00\40\00")
                (func (export "give") (result i32) i32.const 0x1000000)
                (func (export "r") (param i32 i32 i32 i32) (result i32) i32.const 0))
            (core instance $m (instantiate $m)) (type $t (list {item})) {rest}"#
        )
    };
    let definitions = giver_and_taker("give", side);
    let guest = &mut instantiate(&Linker::new(&Engine::default()), (), &definitions)?;
    guest.0.set_timeout(Duration::from_millis(50))?;
    assert_traps(call::<_, _, ()>(guest, "run", (0x100_0000_u32,)), Trap::Interrupt);
    Ok(())
}

/// Two components, whose `run` copies what the core function `source` gives. `side` puts their memory and `$t` first.
fn giver_and_taker(source: &str, side: impl Fn(&str) -> String) -> String {
    let giver = side(&format!(
        r#"(func (export "f") (result $t) (canon lift (core func $m "{source}") (memory (core memory $m "m"))))"#
    ));
    let taker = side(
        r#"(import "f" (func $f (result $t)))
        (core func $f (canon lower (func $f) (memory (core memory $m "m")) (realloc (core func $m "r"))))
        (func (export "run") (param "at" u32) (canon lift (core func $f)))"#,
    );
    format!(
        r#"(component $giver {giver}) (component $taker {taker}) (instance $giver (instantiate $giver))
        (instance $taker (instantiate $taker (with "f" (func $giver "f")))) (export "run" (func $taker "run"))"#
    )
}
