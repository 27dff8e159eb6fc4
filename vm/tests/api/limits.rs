//! Fuel and resource limits.

use mimeo::*;

use crate::tiers::*;

const COUNTDOWN: &str = r#"(func (export "count") (param i32)
    (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))"#;

#[test]
fn fuel_runs_out_and_can_be_renewed() {
    on_every_tier_with(Config::new().consume_fuel(true), |engine| {
        let mut store = Store::new(engine, ());
        let count = instantiate(&mut store, COUNTDOWN, &[])?.get_typed_func::<i32, ()>(&mut store, "count")?;
        assert_traps(count.call(&mut store, 100), Trap::OutOfFuel);
        assert_eq!(store.get_fuel()?, 0);
        for fuel in [1000, u64::MAX] {
            store.set_fuel(fuel)?;
            count.call(&mut store, 100)?;
            // The loop, five opcodes for each round, and two ends.
            assert_eq!(fuel - store.get_fuel()?, 1 + 5 * 100 + 2);
        }
        Ok(())
    });
}

#[test]
fn a_host_function_can_charge_fuel() {
    on_every_tier_with(Config::new().consume_fuel(true), |engine| {
        let mut store = Store::new(engine, ());
        store.set_fuel(1000)?;
        let charge = Func::wrap(&mut store, |mut caller: Caller<'_, ()>| caller.set_fuel(caller.get_fuel()? - 100));
        instantiate(&mut store, r#"(import "" "" (func)) (func call 0) (start 1)"#, &[charge.into()])?;
        assert_eq!(store.get_fuel()?, 1000 - 100 - 2);
        Ok(())
    });
}

#[test]
fn fuel_must_be_configured() {
    let mut store = Store::<()>::default();
    assert_fails(store.set_fuel(1), "consume_fuel");
    assert_fails(store.get_fuel(), "consume_fuel");
}

const GROWS: &str = r#"(memory 1) (table 1 funcref)
    (func (export "memory") (param i32) (result i32) (memory.grow (local.get 0)))
    (func (export "table") (param i32) (result i32) (table.grow (ref.null func) (local.get 0)))"#;

fn limited(engine: &Engine, limits: StoreLimitsBuilder) -> Store<StoreLimits> {
    let mut store = Store::new(engine, limits.memory_size(2 << 16).table_elements(2).build());
    store.limiter(|limits| limits);
    store
}

#[test]
fn growth_past_a_limit_gives_minus_one_or_traps() {
    on_every_tier(|engine| {
        for traps in [false, true] {
            let mut store = limited(engine, StoreLimitsBuilder::new().trap_on_grow_failure(traps));
            let instance = instantiate(&mut store, GROWS, &[])?;
            for name in ["memory", "table"] {
                let grow = instance.get_typed_func::<i32, i32>(&mut store, name)?;
                assert_eq!(grow.call(&mut store, 1)?, 1);
                match traps {
                    true => assert_fails(grow.call(&mut store, 1), "forcing a trap"),
                    false => assert_eq!(grow.call(&mut store, 1)?, -1),
                }
            }
        }
        Ok(())
    });
}

#[test]
fn instantiation_past_a_limit_fails() -> Result<()> {
    let mut store = limited(&Engine::default(), StoreLimitsBuilder::new().instances(2).memories(1).tables(0));
    assert_fails(instantiate(&mut store, "(memory 3)", &[]), "exceeds memory limits");
    assert_fails(instantiate(&mut store, "(memory 1) (memory 1)", &[]), "2 memories");
    assert_fails(instantiate(&mut store, "(table 1 funcref)", &[]), "1 tables");
    instantiate(&mut store, "(module)", &[])?;
    instantiate(&mut store, "(module)", &[])?;
    assert_fails(instantiate(&mut store, "(module)", &[]), "3 instances");
    Ok(())
}

#[test]
fn the_host_cannot_allocate_past_the_heap_limit() -> Result<()> {
    let mut store = Store::new(&Engine::new(Config::new().max_heap(1 << 20))?, ());
    let ty = ArrayType::new(store.engine(), FieldType::new(Mutability::Var, StorageType::I8));
    let bytes = ArrayRefPre::new(&mut store, ty);
    assert_traps(ArrayRef::new(&mut store, &bytes, &Val::I32(0), 2 << 20), Trap::AllocationTooLarge);
    assert_eq!(ArrayRef::new(&mut store, &bytes, &Val::I32(0), 100)?.len(&store)?, 100);
    Ok(())
}

#[test]
fn the_hosts_memories_and_tables_are_not_counted() -> Result<()> {
    let mut store = limited(&Engine::default(), StoreLimitsBuilder::new().memories(1).tables(1));
    let memory = Memory::new(&mut store, MemoryType::new(1, None))?;
    let table = Table::new(&mut store, TableType::new(RefType::FUNCREF, 1, None), Ref::Func(None))?;
    let text = r#"(import "" "" (memory 1)) (import "" "" (table 1 funcref)) (memory 1) (table 1 funcref)"#;
    instantiate(&mut store, text, &[memory.into(), table.into()])?;
    assert_fails(instantiate(&mut store, "(memory 1)", &[]), "2 memories");
    assert_fails(instantiate(&mut store, "(table 1 funcref)", &[]), "2 tables");
    Ok(())
}

#[test]
fn store_limits_refuse_growth_past_a_declared_maximum() -> Result<()> {
    let mut limits = StoreLimits::default();
    assert!(limits.memory_growing(0, 2, Some(2))? && !limits.memory_growing(0, 3, Some(2))?);
    assert!(limits.table_growing(0, 2, Some(2))? && !limits.table_growing(0, 3, Some(2))?);
    Ok(())
}
