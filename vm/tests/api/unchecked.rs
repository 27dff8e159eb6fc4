//! Calls whose values carry no types.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "each call has the values of its signature")]

use mimeo::*;

use crate::tiers::{assert_fails, instantiate, on_every_tier};

#[test]
fn numbers_pass_both_ways_whatever_lies_above_them() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let ty = FuncType::new(engine, [ValType::I32, ValType::F64], [ValType::I32, ValType::I64, ValType::V128]);
        let host = unsafe {
            Func::new_unchecked(&mut store, ty, |_, values| {
                let (small, float) = (values[0].assume_init().get_i32(), values[1].assume_init().get_f64());
                values[0].write(ValRaw::i64((7 << 32) + i64::from(small)));
                values[1].write(ValRaw::i64(f64::from_bits(float) as i64));
                values[2].write(ValRaw::v128(u128::MAX - 1));
                Ok(())
            })
        };
        let text = r#"(import "" "" (func $host (param i32 f64) (result i32 i64 v128)))
            (func (export "run") (param i32 f64) (result i64 v128) (local i64 v128)
                (call $host (local.get 0) (local.get 1)) (local.set 3) (local.set 2)
                (i64.add (i64.extend_i32_u) (local.get 2)) (local.get 3))"#;
        let run = instantiate(&mut store, text, &[host.into()])?.get_func(&mut store, "run").unwrap();
        let mut values = [ValRaw::i64((9 << 32) + 40), ValRaw::f64(2f64.to_bits())];
        unsafe { run.call_unchecked(&mut store, &raw mut values[..]) }?;
        assert_eq!((values[0].get_i64(), values[1].get_v128()), (42, u128::MAX - 1));
        assert_fails(unsafe { run.call_unchecked(&mut store, &raw mut values[..1]) }, "room for 2 values");
        Ok(())
    });
}

#[test]
fn references_survive_a_hook_that_collects() {
    on_every_tier(|engine| {
        let (mut store, mut linker) = (Store::new(engine, ()), Linker::new(engine));
        let ty = FuncType::new(engine, [ValType::EXTERNREF, ValType::FUNCREF], [ValType::FUNCREF, ValType::EXTERNREF]);
        unsafe {
            linker.func_new_unchecked("host", "swap", ty, |_, values| {
                values.swap(0, 1);
                Ok(())
            })
        }?;
        let text = r#"(import "host" "swap" (func $swap (param externref funcref) (result funcref externref)))
            (func (export "run") (param externref funcref) (result funcref externref)
                (call $swap (local.get 0) (local.get 1)))"#;
        let run = linker.instantiate(&mut store, &Module::new(engine, text)?)?.get_func(&mut store, "run").unwrap();
        store.call_hook(|mut store, _| store.gc(None));
        let word = ExternRef::new(&mut store, "word")?;
        let mut values = [Val::from(word).to_raw(&mut store)?, ValRaw::funcref(run.to_raw(&mut store))];
        unsafe { run.call_unchecked(&mut store, &raw mut values[..]) }?;
        let returned = ExternRef::from_raw(&mut store, values[1].get_externref()).unwrap();
        assert!(Rooted::ref_eq(&store, &word, &returned)?);
        let func = unsafe { Func::from_raw(&mut store, values[0].get_funcref()) }.unwrap();
        assert_eq!(func.to_raw(&mut store), run.to_raw(&mut store));
        Ok(())
    });
}

#[test]
fn a_raw_reference_from_before_a_collection_is_refused() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let instance = instantiate(&mut store, r#"(func (export "take") (param externref))"#, &[])?;
        let take = instance.get_func(&mut store, "take").unwrap();
        let mut values = [ValRaw::externref(ExternRef::new(&mut store, 1)?.to_raw(&mut store)?)];
        store.gc(None)?;
        assert_fails(unsafe { take.call_unchecked(&mut store, &raw mut values[..]) }, "until the next collection");
        Ok(())
    });
}
