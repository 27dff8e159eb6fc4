//! Rust's types as a component's, against the bytes that the canonical ABI prescribes.

use std::collections::HashMap;

use mimeo::component::{ComponentType, Lift, Linker, Lower, Val, WasmList, WasmStr, flags};
use mimeo::{Engine, Result, Store, StoreContextMut, Trap};

use crate::guest::{call, code, instantiate};
use crate::tiers::{assert_fails, assert_traps, on_every_tier};

#[derive(ComponentType, Lift, Lower, Debug, PartialEq, Clone)]
#[component(record)]
struct Entry<T> {
    flag: bool,
    #[component(name = "big-number")]
    big: T,
    shape: Shape,
    access: Access,
    color: Color,
}

#[derive(ComponentType, Lift, Lower, Debug, PartialEq, Clone)]
#[component(variant)]
enum Shape {
    #[component(name = "dot")]
    Dot,
    #[component(name = "line")]
    Line(i16),
    #[component(name = "disc")]
    Disc(f32),
}

#[derive(ComponentType, Lift, Lower, Debug, PartialEq, Clone, Copy)]
#[component(enum)]
enum Color {
    #[component(name = "red")]
    Red,
    #[component(name = "green")]
    Green,
}

flags! {
    Access {
        #[component(name = "read")]
        const READ;
        #[component(name = "write")]
        const WRITE;
    }
}

const ENTRY: &str = r#"
    (type $shape' (variant (case "dot") (case "line" s16) (case "disc" f32))) (export $shape "shape" (type $shape'))
    (type $access' (flags "read" "write")) (export $access "access" (type $access'))
    (type $color' (enum "red" "green")) (export $color "color" (type $color'))
    (type $entry' (record (field "flag" bool) (field "big-number" u64) (field "shape" $shape) (field "access" $access) (field "color" $color)))
    (export $entry "entry" (type $entry'))"#;

/// `bytes` gives the memory of a list as it has come in, and `items` takes such bytes for a list.
fn recaster(
    engine: &Engine,
    types: &str,
    list: &str,
    size: usize,
    encoding: &str,
) -> Result<(Store<()>, mimeo::component::Instance)> {
    let give = |name, operation| {
        format!(
            r#"(func (export "{name}") (param i32 i32) (result i32)
                (i32.store (i32.const 0) (local.get 0))
                (i32.store (i32.const 4) (i32.{operation} (i32.and (local.get 1) (i32.const 0x7fffffff)) (i32.const {size})))
                (i32.const 0))"#
        )
    };
    let definitions = format!(
        r#"{types} {}
        (func (export "bytes") (param "x" {list}) (result (list u8)) (canon lift (core func $code "bytes") OPTIONS {encoding}))
        (func (export "items") (param "x" (list u8)) (result {list}) (canon lift (core func $code "items") OPTIONS {encoding}))"#,
        code(&[], &(give("bytes", "mul") + &give("items", "div_u")))
    );
    instantiate(&Linker::new(engine), (), &definitions)
}

#[test]
fn derived_types_have_the_canonical_layout() {
    let entry = Entry {
        flag: true,
        big: 0x0102_0304_0506_0708_u64,
        shape: Shape::Line(-2),
        access: Access::WRITE,
        color: Color::Green,
    };
    let bytes =
        [[1, 0, 0, 0, 0, 0, 0, 0], [8, 7, 6, 5, 4, 3, 2, 1], [1, 0, 0, 0, 0xfe, 0xff, 0, 0], [2, 1, 0, 0, 0, 0, 0, 0]]
            .concat();
    on_every_tier(|engine| {
        let guest = &mut recaster(engine, ENTRY, "(list $entry)", 32, "")?;
        assert_eq!(call::<_, _, (Vec<u8>,)>(guest, "bytes", (&[entry.clone()][..],))?.0, bytes);
        assert_eq!(call::<_, _, (Vec<Entry<u64>>,)>(guest, "items", (&bytes,))?.0, std::slice::from_ref(&entry));
        assert_fails(
            call::<_, _, (Vec<Entry<u32>>,)>(guest, "items", (&bytes,)),
            "type mismatch for `big-number`: expected `u32`, found `u64`",
        );

        let (store, instance) = guest;
        let (items, mut results) = (instance.get_func(&mut *store, "items").unwrap(), [Val::Bool(false)]);
        items.call(&mut *store, &[Val::List(bytes.iter().map(|&byte| byte.into()).collect())], &mut results)?;
        let text = "[{flag: true, big-number: 72623859790382856, shape: line(-2), access: {write}, color: green}]";
        assert_eq!(results[0].to_wave()?, text);
        assert_eq!(Val::from_wave(&items.ty(&*store).results().next().unwrap(), text)?, results[0]);

        let unknown_case = [&bytes[..16], &[3], &bytes[17..]].concat();
        assert_traps(call::<_, _, (Vec<Entry<u64>>,)>(guest, "items", (unknown_case,)), Trap::InvalidDiscriminant);
        Ok(())
    });
}

#[test]
fn strings_are_written_in_the_guests_encoding() {
    let cases: [(&str, usize, &str, &[u8]); 4] = [
        ("utf8", 1, "aß€", b"a\xc3\x9f\xe2\x82\xac"),
        ("utf16", 2, "aß🦀", b"a\0\xdf\0\x3e\xd8\x80\xdd"),
        ("latin1+utf16", 1, "aß", b"a\xdf"),
        ("latin1+utf16", 2, "aß€", b"a\0\xdf\0\xac\x20"),
    ];
    on_every_tier(|engine| {
        for (encoding, unit, text, bytes) in cases {
            let guest = &mut recaster(engine, "", "string", unit, &format!("string-encoding={encoding}"))?;
            assert_eq!(call::<_, _, (Vec<u8>,)>(guest, "bytes", (text,))?.0, bytes);
        }
        let guest = &mut recaster(engine, "", "string", 2, "string-encoding=utf16")?;
        assert_fails(call::<_, _, (String,)>(guest, "items", (&[0x00_u8, 0xd8][..],)), "invalid utf-16");
        Ok(())
    });
}

#[test]
fn maps_and_arrays_are_rusts() {
    on_every_tier(|engine| {
        let guest = &mut recaster(engine, "", "(map u8 (list u8 2))", 3, "")?;
        let map = call::<_, _, (HashMap<u8, [u8; 2]>,)>(guest, "items", (&[1_u8, 2, 3, 1, 4, 5][..],))?.0;
        assert_eq!(map, HashMap::from([(1, [4, 5])]));
        assert_eq!(call::<_, _, (Vec<u8>,)>(guest, "bytes", (map,))?.0, [1, 4, 5]);
        Ok(())
    });
}

#[test]
fn a_host_function_can_read_in_place() {
    let definitions = format!(
        r#"(import "take" (func $take (param "text" string) (param "numbers" (list u16)) (result u32)))
        (core func $take (canon lower (func $take) OPTIONS))
        {}
        (func (export "run") (result u32) (canon lift (core func $code "run")))"#,
        code(
            &[("take", "(param i32 i32 i32 i32) (result i32)")],
            r#"(data (i32.const 0) "hi\01\00\02\01")
            (func (export "run") (result i32) (call $take (i32.const 0) (i32.const 2) (i32.const 2) (i32.const 2)))"#
        )
    );
    on_every_tier(|engine| {
        let mut linker = Linker::new(engine);
        linker.root().func_wrap(
            "take",
            |mut store: StoreContextMut<'_, ()>, (text, numbers): (WasmStr, WasmList<u16>)| {
                assert_eq!((&*text.to_str(&store)?, numbers.as_le_slice(&store)), ("hi", &[1, 0x102][..]));
                assert!(numbers.get(&mut store, 2).is_none());
                Ok((numbers.iter(&mut store)?.map(|number| number.map(u32::from)).sum::<Result<u32>>()?,))
            },
        )?;
        assert_eq!(call::<_, _, (u32,)>(&mut instantiate(&linker, (), &definitions)?, "run", ())?, (0x103,));
        Ok(())
    });
}

#[test]
fn an_argument_that_does_not_fit_leaves_the_instance_usable() -> Result<()> {
    let (mut store, instance) = recaster(&Engine::default(), ENTRY, "(list $shape)", 8, "")?;
    let (func, results) = (instance.get_func(&mut store, "bytes").unwrap(), &mut [Val::Bool(false)]);
    let mut try_with = |case: &str, payload: Option<Val>| {
        func.call(&mut store, &[Val::List(vec![Val::Variant(case.into(), payload.map(Box::new))])], results)
    };
    assert_fails(try_with("ring", None), "the `variant` has no `ring`");
    assert_fails(try_with("line", None), "the case `line` needs a payload");
    assert_fails(try_with("line", Some(Val::U16(1))), "expected `s16`, found `u16`");
    try_with("dot", None)?;
    assert_fails(func.call(&mut store, &[], results), "expected 1 arguments, got 0");
    assert_fails(func.call(&mut Store::<()>::default(), &[], results), "does not belong");
    Ok(())
}
