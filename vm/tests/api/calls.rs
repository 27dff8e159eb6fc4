//! Calls in both directions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mimeo::*;

use crate::tiers::*;

/// More integers and floats than there are registers for.
type Many = (i32, f64, i64, f32, u32, f64, u64, f64, i32, f64, i64, f64, i32, f32, f64, f64, V128);

#[test]
fn values_of_every_type_pass_through_guest_and_host() {
    let types = "i32 f64 i64 f32 i32 f64 i64 f64 i32 f64 i64 f64 i32 f32 f64 f64 v128";
    let arguments: String = (0..17).map(|index| format!("local.get {index} ")).collect();
    let text = format!(
        r#"(type $echo (func (param {types}) (result {types})))
        (import "" "" (func $host (type $echo)))
        (func (export "echo") (type $echo) {arguments} call $host)"#
    );
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        #[rustfmt::skip]
        let typed = Func::wrap(&mut store, |a: i32, b: f64, c: i64, d: f32, e: u32, f: f64, g: u64, h: f64, i: i32,
            j: f64, k: i64, l: f64, m: i32, n: f32, o: f64, p: f64, q: V128| {
            (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
        });
        let ty = typed.ty(&store);
        let dynamic = Func::new(&mut store, ty, |_, params, results| {
            results.copy_from_slice(params);
            Ok(())
        });
        for host in [typed, dynamic] {
            let echo = instantiate(&mut store, &text, &[host.into()])?.get_func(&mut store, "echo").unwrap();
            let vector = V128::from(u128::MAX / 255 * 7 + 1);
            let given =
                (-1, 2.5, i64::MIN, 4.5, u32::MAX, 6.5, u64::MAX, 8.5, 9, 10.5, 11, 12.5, 13, 14.5, 15.5, 16.5, vector);
            let (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q) =
                echo.typed::<Many, Many>(&store)?.call(&mut store, given)?;
            assert_eq!((a, b, c, d, e, f, g, h), (-1, 2.5, i64::MIN, 4.5, u32::MAX, 6.5, u64::MAX, 8.5));
            assert_eq!((i, j, k, l, m, n, o, p, q), (9, 10.5, 11, 12.5, 13, 14.5, 15.5, 16.5, vector));

            let value = |(ty, number): (ValType, u8)| match ty {
                ValType::I32 => Val::from(i32::from(number)),
                ValType::I64 => Val::from(i64::from(number)),
                ValType::F32 => Val::from(f32::from(number)),
                ValType::F64 => Val::from(f64::from(number)),
                _ => Val::V128(vector),
            };
            let params: Vec<_> = echo.ty(&store).params().zip(1..).map(value).collect();
            let mut results = [Val::null_any_ref(); 17];
            echo.call(&mut store, &params, &mut results)?;
            assert_eq!(format!("{results:?}"), format!("{params:?}"));
        }
        Ok(())
    });
}

/// Few enough integers take a shortcut to the host, so this crosses that line in each direction.
#[test]
fn each_import_gets_its_own_integers_and_state() {
    let import = |params: usize, results: usize| {
        format!(r#"(import "" "" (func (param{}) (result{})))"#, " i64".repeat(params), " i64".repeat(results))
    };
    let arguments = |count: usize| (1..=count).map(|value| format!("i64.const {value} ")).collect::<String>();
    let shapes = [(0, 1), (5, 1), (5, 1), (6, 1), (1, 2), (1, 1)];
    let imports: String = shapes.iter().map(|&(params, results)| import(params, results)).collect();
    let calls: String =
        shapes.iter().enumerate().map(|(index, shape)| format!("{} call {index} ", arguments(shape.0))).collect();
    let text = format!(r#"{imports} (func (export "all") (result{}) {calls})"#, " i64".repeat(7));
    let digits = |values: &[i64]| values.iter().fold(0, |number, digit| number * 10 + digit);
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let five = |first: i64| move |a: i64, b: i64, c: i64, d: i64, e: i64| digits(&[first, a, b, c, d, e]);
        let guest = r#"(func (export "negate") (param i64) (result i64) (i64.sub (i64.const 0) (local.get 0)))"#;
        let funcs = [
            Func::wrap(&mut store, || i64::MIN),
            Func::wrap(&mut store, five(8)),
            Func::wrap(&mut store, five(9)),
            Func::wrap(&mut store, move |a: i64, b: i64, c: i64, d: i64, e: i64, f: i64| digits(&[a, b, c, d, e, f])),
            Func::wrap(&mut store, |a: i64| (a + 1, a + 2)),
            instantiate(&mut store, guest, &[])?.get_func(&mut store, "negate").unwrap(),
        ];
        let instance = instantiate(&mut store, &text, &funcs.map(Extern::from))?;
        let all = instance.get_typed_func::<(), (i64, i64, i64, i64, i64, i64, i64)>(&mut store, "all")?;
        assert_eq!(all.call(&mut store, ())?, (i64::MIN, 812_345, 912_345, 123_456, 2, 3, -1));
        Ok(())
    });
}

#[test]
fn floats_and_integers_reach_the_host_in_their_order() {
    const TYPES: [ValType; 2] = [ValType::I32, ValType::F64];
    on_every_tier(|engine| {
        for (ints, floats) in [(0, 1), (2, 3), (5, 8), (6, 8), (5, 9)] {
            let mut store = Store::new(engine, ());
            // The two kinds take turns for as long as both last.
            let turns = (0..floats).flat_map(|turn| [0, 1].into_iter().filter(move |&kind| kind == 1 || turn < ints));
            let params: Vec<_> = turns.map(|kind| TYPES[kind].clone()).collect();
            let names: String = params.iter().map(|ty| format!(" {ty}")).collect();
            let arguments: String = (1..).zip(&params).map(|(n, ty)| format!("{ty}.const {n} ")).collect();
            let weighted =
                |(n, value): (i32, &Val)| f64::from(n) * value.f64().unwrap_or_else(|| value.unwrap_i32().into());
            let ty = FuncType::new(engine, params, [ValType::F64]);
            let host = Func::new(&mut store, ty, move |_, values, results| {
                results[0] = (1..).zip(values).map(weighted).sum::<f64>().into();
                Ok(())
            });
            let typed = Func::wrap(&mut store, |x: f64, n: i32, y: f32| (x as f32 - y) * n as f32);
            let text = format!(
                r#"(import "" "" (func (param{names}) (result f64))) (import "" "" (func (param f64 i32 f32) (result f32)))
                (func (export "run") (result f32) {arguments} call 0 i32.const 2 f32.const 0.5 call 1)"#
            );
            let run = instantiate(&mut store, &text, &[host.into(), typed.into()])?
                .get_typed_func::<(), f32>(&mut store, "run")?;
            let squares: i32 = (1..=ints + floats).map(|n| n * n).sum();
            assert_eq!(run.call(&mut store, ())?, (2 * squares - 1) as f32);
        }
        Ok(())
    });
}

#[test]
fn a_call_may_give_more_values_than_it_takes() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let spread = Func::wrap(&mut store, |x: i32| (x, x + 1, i64::from(x) + 2));
        let text = r#"(import "" "" (func $spread (param i32) (result i32 i32 i64)))
            (func (export "run") (result i32 i32 i64) (call $spread (i32.const 5)))"#;
        let run = instantiate(&mut store, text, &[spread.into()])?.get_typed_func(&mut store, "run")?;
        let results: (i32, i32, i64) = run.call(&mut store, ())?;
        assert_eq!(results, (5, 6, 7));
        Ok(())
    });
}

const CALLS_HOST: &str = r#"(import "" "" (func $host (param i32) (result i32)))
    (memory (export "memory") 1) (data (i32.const 3) "\2a")
    (func $run (export "run") (param i32) (result i32) (call $host (local.get 0)))"#;

fn calling<T, P, R>(store: &mut Store<T>, host: impl IntoFunc<T, P, R>) -> Result<TypedFunc<i32, i32>> {
    let host = Func::wrap(&mut *store, host);
    instantiate(store, CALLS_HOST, &[host.into()])?.get_typed_func(store, "run")
}

#[test]
fn a_host_function_reaches_the_stores_data_and_the_callers_memory() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, Vec::new());
        let run = calling(&mut store, |mut caller: Caller<'_, Vec<u8>>, address: u32| {
            let memory = caller.get_export("memory").and_then(Extern::into_memory).unwrap();
            let (bytes, seen) = memory.data_and_store_mut(&mut caller);
            seen.push(bytes[address as usize]);
            seen.len() as i32
        })?;
        assert_eq!((run.call(&mut store, 3)?, run.call(&mut store, 4)?), (1, 2));
        assert_eq!(store.into_data(), [42, 0]);
        Ok(())
    });
}

#[test]
fn a_host_function_that_the_host_calls_has_no_exports() -> Result<()> {
    let mut store = Store::<()>::default();
    let probe = Func::wrap(&mut store, |mut caller: Caller<'_, ()>| i32::from(caller.get_export("memory").is_some()));
    assert_eq!(probe.typed::<(), i32>(&store)?.call(&mut store, ())?, 0);
    Ok(())
}

#[test]
fn a_host_error_comes_out_with_its_type_and_one_backtrace() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let run = calling(&mut store, |mut caller: Caller<'_, ()>, depth: i32| {
            ensure!(depth > 0, std::fmt::Error);
            let run = caller.get_export("run").and_then(Extern::into_func).unwrap();
            run.typed::<i32, i32>(&caller)?.call(&mut caller, depth - 1)
        })?;
        let error = run.call(&mut store, 2).unwrap_err();
        assert!(error.is::<std::fmt::Error>());
        assert_eq!(error.chain().count(), 2);
        let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
        assert_eq!(frames.iter().map(FrameInfo::func_name).collect::<Vec<_>>(), [Some("run"); 3]);
        Ok(())
    });
}

#[test]
fn a_trap_leaves_the_store_usable_and_needs_no_backtrace() {
    on_every_tier_with(Config::new().wasm_backtrace(false), |engine| {
        let mut store = Store::new(engine, ());
        let text = r#"(func (export "invert") (param i32) (result i32) (i32.div_u (i32.const 6) (local.get 0)))"#;
        let invert = instantiate(&mut store, text, &[])?.get_typed_func::<i32, i32>(&mut store, "invert")?;
        assert_eq!(invert.call(&mut store, 0).unwrap_err().to_string(), "wasm trap: integer divide by zero");
        assert_eq!(invert.call(&mut store, 2)?, 3);
        Ok(())
    });
}

#[test]
fn a_host_panic_reaches_the_embedder() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let run = calling(&mut store, |x: i32| if x == 0 { std::panic::resume_unwind(Box::new(17u8)) } else { x })?;
        let panic = catch_unwind(AssertUnwindSafe(|| run.call(&mut store, 0))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&17u8));
        assert_eq!(run.call(&mut store, 5)?, 5);
        Ok(())
    });
}

#[test]
fn a_store_moves_between_threads_and_a_module_is_shared_by_them() {
    on_every_tier(|engine| {
        let mut linker = Linker::new(engine);
        linker.func_wrap("", "", |caller: Caller<'_, i32>, x: i32| x + caller.data())?;
        let prepared = linker.instantiate_pre(&Module::new(engine, CALLS_HOST)?)?;
        let threads = (0..4).map(|number| {
            let (prepared, mut store) = (prepared.clone(), Store::new(engine, number));
            std::thread::spawn(move || -> Result<_> {
                let run = prepared.instantiate(&mut store)?.get_typed_func::<i32, i32>(&mut store, "run")?;
                Ok((run.call(&mut store, 10)?, run, store))
            })
        });
        for (number, thread) in (0..).zip(threads.collect::<Vec<_>>()) {
            let (first, run, mut store) = thread.join().unwrap()?;
            assert_eq!((first, run.call(&mut store, 20)?), (10 + number, 20 + number));
        }
        Ok(())
    });
}

#[test]
fn data_of_any_alignment_keeps_its_place() {
    #[repr(align(256))]
    struct Aligned(i32);
    on_every_tier(|engine| {
        let mut store = Store::new(engine, Aligned(7));
        let run = calling(&mut store, |caller: Caller<'_, Aligned>, x: i32| x * caller.data().0)?;
        assert_eq!(run.call(&mut store, 6)?, 42);
        Ok(())
    });
}

#[test]
fn host_functions_get_floats_and_many_values_in_order() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let wide = Func::wrap(
            &mut store,
            |a: i32, b: f32, c: i64, d: f64, e: i32, f: i32, g: i32, h: i64, i: i32, j: i64| -> Result<_> {
                mimeo::ensure!(a != 0, "refused");
                Ok((d + f64::from(b), a + 10 * e + 100 * f + 1000 * g, -b, c + 10 * h, i64::from(i) - j))
            },
        );
        let ty = wide.ty(&store);
        let relay = Func::new(&mut store, ty, move |caller, params, results| wide.call(caller, params, results));
        let text = r#"(type $wide (func (param i32 f32 i64 f64 i32 i32 i32 i64 i32 i64) (result f64 i32 f32 i64 i64)))
            (import "" "" (func $host (type $wide))) (table funcref (elem $host))
            (func (export "run") (param $first i32) (param $is_direct i32) (result f64 i32 f32 i64 i64)
                (local.get $first) (f32.const 0.5) (i64.const 2) (f64.const 8) (i32.const 3) (i32.const 4) (i32.const 5)
                (i64.const 6) (i32.const 7) (i64.const 9)
                (if (type $wide) (local.get $is_direct) (then (call $host)) (else (call_indirect (type $wide) (i32.const 0)))))"#;
        for host in [wide, relay] {
            let instance = instantiate(&mut store, text, &[host.into()])?;
            let run = instance.get_typed_func::<(i32, i32), (f64, i32, f32, i64, i64)>(&mut store, "run")?;
            for is_direct in [1, 0, 0] {
                assert_eq!(run.call(&mut store, (1, is_direct))?, (8.5, 5431, -0.5, 62, -2));
                assert_fails(run.call(&mut store, (0, is_direct)), "refused");
            }
        }
        Ok(())
    });
}
