//! Memories, tables, globals and tags that the host makes.

use mimeo::*;

use crate::tiers::*;

#[test]
fn a_guest_sees_a_host_memory_grow() {
    for guarded in [true, false] {
        on_every_tier_with(Config::new().guard_memories(guarded), |engine| {
            let mut store = Store::new(engine, ());
            let memory = Memory::new(&mut store, MemoryType::new(1, Some(2)))?;
            let text = r#"(import "" "" (memory 1)) (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0)))"#;
            let load =
                instantiate(&mut store, text, &[memory.into()])?.get_typed_func::<u32, u32>(&mut store, "load")?;
            assert_traps(load.call(&mut store, 70_000), Trap::MemoryOutOfBounds);
            assert_eq!(memory.grow(&mut store, 1)?, 1);
            memory.write(&mut store, 70_000, &[9])?;
            assert_eq!(load.call(&mut store, 70_000)?, 9);
            assert_fails(memory.grow(&mut store, 1), "failed to grow");
            assert_eq!((memory.size(&store), memory.data_size(&store), memory.ty(&store).minimum()), (2, 2 << 16, 1));
            Ok(())
        });
    }
}

#[test]
fn reads_and_writes_stop_at_the_end_of_a_memory() -> Result<()> {
    let mut store = Store::<()>::default();
    let memory = Memory::new(&mut store, MemoryType::new64(1, None))?;
    memory.write(&mut store, 65_534, &[1, 2])?;
    for offset in [65_535, usize::MAX] {
        assert!(memory.write(&mut store, offset, &[7, 7]).is_err());
        assert!(memory.read(&store, offset, &mut [0; 2]).is_err());
    }
    let mut last = [0; 2];
    memory.read(&store, 65_534, &mut last)?;
    assert_eq!(last, [1, 2]);
    Ok(())
}

#[test]
fn impossible_types_are_refused() {
    let mut store = Store::<()>::default();
    assert_fails(Memory::new(&mut store, MemoryType::new(2, Some(1))), "above its maximum");
    assert_fails(Memory::new(&mut store, MemoryType::new(1, Some(65_537))), "at most 65536 pages");
    assert_fails(Memory::new(&mut store, MemoryType::new64(1 << 48, None)), "cannot allocate");
    assert_fails(MemoryType::builder().shared(true).build(), "must have a maximum");
    assert_fails(Table::new(&mut store, TableType::new(RefType::FUNCREF, 2, Some(1)), Ref::Func(None)), "limit of 1");
    let with_result = TagType::new(FuncType::new(store.engine(), [], [ValType::I32]));
    assert_fails(Tag::new(&mut store, &with_result), "cannot have results");
}

#[test]
fn a_guest_calls_through_a_host_table_as_it_changes() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let table = Table::new(&mut store, TableType::new(RefType::FUNCREF, 1, None), Ref::Func(None))?;
        let text = r#"(import "" "" (table 1 funcref))
            (func (export "call") (param i32) (result i32) (call_indirect (result i32) (local.get 0)))"#;
        let call = instantiate(&mut store, text, &[table.into()])?.get_typed_func::<i32, i32>(&mut store, "call")?;
        assert_traps(call.call(&mut store, 0), Trap::IndirectCallToNull);
        let (seven, other) = (Func::wrap(&mut store, || 7), Func::wrap(&mut store, || 7i64));
        assert_eq!(table.grow(&mut store, 1000, seven.into())?, 1);
        assert_eq!(call.call(&mut store, 1000)?, 7);
        table.fill(&mut store, 1, other.into(), 2)?;
        Table::copy(&mut store, &table, 0, &table, 2, 2)?;
        assert_traps(call.call(&mut store, 0), Trap::BadSignature);
        assert_eq!(call.call(&mut store, 1)?, 7);
        assert!(table.get(&mut store, 1001).is_none());
        assert_traps(table.set(&mut store, 1001, seven.into()), Trap::TableOutOfBounds);
        Ok(())
    });
}

#[test]
fn host_and_guest_share_a_global() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let global = Global::new(&mut store, GlobalType::new(ValType::I64, Mutability::Var), Val::I64(3))?;
        let text = r#"(import "" "" (global (mut i64))) (func (export "square") (global.set 0 (i64.mul (global.get 0) (global.get 0))))"#;
        let square = instantiate(&mut store, text, &[global.into()])?.get_typed_func::<(), ()>(&mut store, "square")?;
        square.call(&mut store, ())?;
        assert_eq!(global.get(&mut store).unwrap_i64(), 9);
        global.set(&mut store, Val::I64(-5))?;
        square.call(&mut store, ())?;
        assert_eq!(global.get(&mut store).unwrap_i64(), 25);
        Ok(())
    });
}
