//! The options and diagnostics that hosts bring from Wasmtime.

use std::num::NonZero;

use mimeo::*;

use crate::tiers::{assert_fails, instantiate, on_every_tier, on_every_tier_with};

const CALLS: &str = r#"(module $calls (import "" "" (func $host))
    (memory 1) (global $count (mut i32) (i32.const 0)) (global (ref null func) (ref.func $inner))
    (func $inner (i32.store (i32.const 5000) (i32.const 42)) (global.set $count (i32.const 7)) (call $host) unreachable)
    (func $outer (export "run") (call $inner)))"#;

fn names(backtrace: &WasmBacktrace) -> Vec<String> {
    let name = |frame: &FrameInfo| format!("{}!{}", frame.module().name().unwrap(), frame.func_name().unwrap());
    backtrace.frames().iter().map(name).collect()
}

/// Runs [`CALLS`]. The store has what the host function has captured, by choice and by force.
fn fail(engine: &Engine) -> Result<(Store<[Vec<String>; 2]>, Error)> {
    let mut store = Store::new(engine, Default::default());
    let host = Func::wrap(&mut store, |mut caller: Caller<'_, [Vec<String>; 2]>| {
        *caller.data_mut() =
            [WasmBacktrace::capture(&caller), WasmBacktrace::force_capture(&caller)].each_ref().map(names);
    });
    let run = instantiate(&mut store, CALLS, &[host.into()])?.get_typed_func::<(), ()>(&mut store, "run")?;
    let error = run.call(&mut store, ()).unwrap_err();
    Ok((store, error))
}

#[test]
fn a_host_function_captures_its_callers() {
    on_every_tier(|engine| {
        let (store, _) = fail(engine)?;
        assert_eq!(store.data()[0], ["calls!inner", "calls!outer"]);
        assert!(WasmBacktrace::capture(&store).frames().is_empty());
        Ok(())
    });
}

#[test]
fn backtraces_can_be_cut_short_or_turned_off() {
    on_every_tier_with(Config::new().wasm_backtrace_max_frames(NonZero::new(1)), |engine| {
        assert_eq!(names(fail(engine)?.1.downcast_ref().unwrap()), ["calls!inner"]);
        Ok(())
    });
    on_every_tier_with(Config::new().wasm_backtrace_max_frames(None), |engine| {
        let (store, error) = fail(engine)?;
        assert!(!error.is::<WasmBacktrace>());
        assert_eq!(store.data().each_ref().map(Vec::len), [0, 2]);
        Ok(())
    });
}

#[test]
fn a_core_dump_is_a_module_with_the_state_at_the_trap() {
    on_every_tier_with(Config::new().coredump_on_trap(true), |engine| {
        let (mut store, error) = fail(engine)?;
        assert_eq!(error.downcast_ref(), Some(&Trap::UnreachableCodeReached));
        let dump = error.downcast_ref::<WasmCoreDump>().unwrap();
        assert_eq!((dump.frames().len(), dump.modules().len(), dump.instances().len()), (2, 1, 1));
        assert_eq!(dump.globals()[0].get(&mut store).unwrap_i32(), 7);

        // A second dump shows what an instance of the first holds.
        let file = Module::new(engine, dump.serialize(&mut store, "calls.wasm"))?;
        Instance::new(&mut store, &file, &[])?;
        let error = instantiate(&mut store, "(func unreachable) (start 0)", &[]).unwrap_err();
        let both = error.downcast_ref::<WasmCoreDump>().unwrap();
        assert_eq!(both.memories()[1].data(&store)[5000], 42);
        assert!(both.memories()[0].data(&store) == both.memories()[1].data(&store));
        assert_eq!(both.globals()[2].get(&mut store).unwrap_i32(), 7);
        Ok(())
    });
}

#[test]
fn a_full_heap_gives_the_value_back() -> Result<()> {
    let mut store = Store::new(&Engine::new(Config::new().max_heap(64 << 10))?, ());
    let (count, error) = (0u32..).find_map(|count| Some((count, ExternRef::new(&mut store, count).err()?))).unwrap();
    assert_eq!(error.downcast_ref(), Some(&Trap::AllocationTooLarge));
    let (value, why) = error.downcast::<GcHeapOutOfMemory<u32>>()?.take_inner();
    assert_eq!(value, count);
    store.gc(Some(&why))
}

#[test]
fn a_pool_limits_all_stores_together() {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(1).max_memory_size(2 << 16).table_elements(3).max_tables_per_module(1);
    on_every_tier_with(Config::new().allocation_strategy(pool), |engine| {
        let text = r#"(memory (export "memory") 1) (table (export "table") 1 funcref)"#;
        let (mut first, mut second) = (Store::new(engine, ()), Store::new(engine, ()));
        let instance = instantiate(&mut first, text, &[])?;
        let (memory, table) = (instance.get_memory(&mut first, "memory"), instance.get_table(&mut first, "table"));
        assert_eq!([1, 1].map(|pages| memory.unwrap().grow(&mut first, pages).is_ok()), [true, false]);
        assert_eq!([2, 1].map(|more| table.unwrap().grow(&mut first, more, Ref::Func(None)).is_ok()), [true, false]);
        assert!(instantiate(&mut second, text, &[]).unwrap_err().is::<PoolConcurrencyLimitError>());
        assert_fails(instantiate(&mut second, "(table 1 funcref) (table 1 funcref)", &[]), "defines 2 tables");
        drop(first);
        instantiate(&mut second, text, &[]).map(drop)
    });
}

#[test]
fn a_memory_that_may_not_move_stays_in_its_reservation() {
    on_every_tier_with(Config::new().memory_reservation(1 << 16).memory_may_move(false), |engine| {
        assert_fails(instantiate(&mut Store::new(engine, ()), "(memory 2)", &[]), "limit of 65536 bytes");
        Ok(())
    });
}

#[test]
fn nans_can_be_canonical_without_a_limit_on_depth() {
    on_every_tier_with(Config::new().cranelift_nan_canonicalization(true), |engine| {
        let mut store = Store::new(engine, ());
        let text = r#"(func $add (export "add") (param f32 i32) (result f32)
            (if (result f32) (local.get 1)
                (then (call $add (local.get 0) (i32.sub (local.get 1) (i32.const 1))))
                (else (f32.add (local.get 0) (f32.const 1)))))"#;
        let add = instantiate(&mut store, text, &[])?.get_typed_func::<(f32, u32), f32>(&mut store, "add")?;
        assert_eq!(add.call(&mut store, (f32::from_bits(0xffc0_1234), 20_000))?.to_bits(), 0x7fc0_0000);
        Ok(())
    });
}

#[test]
fn a_module_says_what_it_defines() -> Result<()> {
    let module = Module::new(&Engine::default(), r#"(import "" "" (memory 9)) (memory 1) (memory 3)"#)?;
    let expected = ResourcesRequired {
        num_memories: 2,
        max_initial_memory_size: Some(3),
        num_tables: 0,
        max_initial_table_size: None,
    };
    assert_eq!(module.resources_required(), expected);
    Ok(())
}

#[test]
fn features_and_targets_are_honoured_or_refused() -> Result<()> {
    let engine = Engine::new(Config::new().wasm_features(WasmFeatures::TAIL_CALL | WasmFeatures::CM_MAP, false))?;
    assert_fails(Module::new(&engine, "(func (return_call 0))"), "turned off");
    assert!(!engine.get_wasm_features().contains(WasmFeatures::CM_MAP));
    assert_fails(Engine::new(Config::new().wasm_shared_everything_threads(true)), "not supported");
    assert!(Engine::new(Config::new().target("pulley64")?)?.is_pulley());
    assert_fails(
        Config::new().target(std::env::consts::ARCH)?.target("s390x-unknown-linux-gnu"),
        "only for the machine",
    );
    Ok(())
}
