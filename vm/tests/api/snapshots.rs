//! Stores that are saved between calls, and new ones that are made from them.

use mimeo::{
    Engine, ExternRef, Func, Global, GlobalType, Instance, Linker, Memory, MemoryType, Module, Mutability, Result,
    SharedMemory, Snapshot, Store, StoreLimitsBuilder, Trap, Val, ValType,
};

use crate::tiers::{assert_fails, assert_traps, instantiate, on_every_tier};

/// `prepare` changes all that an instance has, and `sum` reads it.
const STATEFUL: &str = r#"
    (type $get (func (result i32)))
    (memory (export "memory") 1) (memory $wide i64 1) (memory $second 1)
    (table $table 1 funcref)
    (global $starts (mut i32) (i32.const 0))
    (data (i32.const 0) "\05") (data $passive "\09")
    (elem $spare func $seven)
    (start $start)
    (func $start (global.set $starts (i32.add (global.get $starts) (i32.const 1))))
    (func $seven (type $get) (i32.const 7))
    (func (export "prepare")
        (drop (memory.grow (i32.const 3)))
        (memory.fill (i32.const 0) (i32.const 0) (i32.const 1))
        (memory.fill (i32.const 0x20000) (i32.const 1) (i32.const 0x10000))
        (memory.fill $second (i32.const 0) (i32.const 2) (i32.const 0x10000))
        (memory.init $wide $passive (i64.const 8) (i32.const 0) (i32.const 1))
        (drop (table.grow $table (ref.null func) (i32.const 2)))
        (table.init $table $spare (i32.const 2) (i32.const 0) (i32.const 1))
        (data.drop $passive) (elem.drop $spare))
    (func (export "sum") (result i32)
        (i32.add (i32.load8_u (i32.const 0)) (i32.load8_u (i32.const 0x2ffff)))
        (i32.add (i32.load8_u $wide (i64.const 8))) (i32.add (i32.load8_u $second (i32.const 9)))
        (i32.add (call_indirect $table (type $get) (i32.const 2)))
        (i32.add (memory.size)) (i32.add (i32.mul (global.get $starts) (i32.const 100))))
    (func (export "scribble")
        (drop (memory.grow (i32.const 1)))
        (memory.fill (i32.const 0) (i32.const 3) (i32.const 0x50000))
        (memory.fill $second (i32.const 0) (i32.const 3) (i32.const 16)))
    (func (export "reuse data") (memory.init $passive (i32.const 0) (i32.const 0) (i32.const 1)))
    (func (export "reuse elements") (table.init $table $spare (i32.const 0) (i32.const 0) (i32.const 1)))"#;
const SUM: i32 = 1 + 9 + 2 + 7 + 4 + 100;

fn call<R: mimeo::WasmResults, T>(store: &mut Store<T>, instance: Instance, name: &str) -> Result<R> {
    instance.get_typed_func(&mut *store, name)?.call(store, ())
}

fn prepared(module: &Module) -> Result<Snapshot> {
    let mut store = Store::new(module.engine(), ());
    let instance = Instance::new(&mut store, module, &[])?;
    call::<(), _>(&mut store, instance, "prepare")?;
    Snapshot::take(&mut store)
}

fn fork(snapshot: &Snapshot, module: &Module) -> Result<(Store<()>, Instance)> {
    let mut store = Store::new(module.engine(), ());
    snapshot.restore(&mut store, |store| Instance::new(store, module, &[])).map(|instance| (store, instance))
}

fn bytes_of(snapshot: &Snapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).unwrap();
    bytes
}

#[test]
fn each_new_store_starts_from_the_snapshot_whatever_the_others_do() {
    on_every_tier(|engine| {
        let module = Module::new(engine, STATEFUL)?;
        let (snapshot, mut kept) = (prepared(&module)?, Vec::new());
        // They copy the memory, map it, and take over the pages of one that has been dropped.
        for round in 0..6 {
            let (mut store, instance) = fork(&snapshot, &module)?;
            assert_eq!(call::<i32, _>(&mut store, instance, "sum")?, SUM);
            assert_traps(call::<(), _>(&mut store, instance, "reuse data"), Trap::MemoryOutOfBounds);
            assert_traps(call::<(), _>(&mut store, instance, "reuse elements"), Trap::TableOutOfBounds);
            call::<(), _>(&mut store, instance, "scribble")?;
            kept.extend((round % 3 == 1).then_some(store));
        }
        let (mut plain, module) = (Store::new(engine, ()), &module);
        let memory = Instance::new(&mut plain, module, &[])?.get_memory(&mut plain, "memory").unwrap();
        assert_eq!((memory.size(&plain), memory.data(&plain)[0]), (1, 5));
        Ok(())
    });
}

#[test]
fn a_file_holds_the_module_and_no_zeros() -> Result<()> {
    let (folder, snapshot) = (tempfile::tempdir()?, prepared(&Module::new(&Engine::default(), STATEFUL)?)?);
    let path = folder.path().join("state");
    for padding in [0, 2 << 20] {
        snapshot.clone().attach("padding", vec![1; padding]).to_file(&path)?;
        assert!(std::fs::metadata(&path)?.len() < padding as u64 + (2 << 16) + 8192);
        let read = Snapshot::from_file(&path)?;
        assert_eq!(read.attachment("padding").map(<[u8]>::len), Some(padding));
        on_every_tier(|engine| {
            let (mut store, instance) = fork(&read, &read.modules(engine)?[0])?;
            assert_eq!(call::<i32, _>(&mut store, instance, "sum")?, SUM);
            Ok(())
        });
        assert_eq!(bytes_of(&read), std::fs::read(&path)?);
    }
    assert_fails(snapshot.to_file(folder.path()), "not a regular file");
    assert_eq!(folder.path().read_dir()?.count(), 1);
    Ok(())
}

#[test]
fn what_cannot_be_read_says_why() -> Result<()> {
    let engine = Engine::default();
    let good = bytes_of(&prepared(&Module::new(&engine, STATEFUL)?)?);
    let changed = |at: usize| Snapshot::from_bytes([&good[..at], &[good[at] + 1], &good[at + 1..]].concat());
    assert_fails(changed(0), "not a snapshot");
    assert_fails(changed(8), "version 2");
    assert_fails(changed(12), "not as long as its header says");
    assert_fails(changed(5000), "checksum");
    assert_fails(changed(good.len() - 1)?.modules(&engine), "does not match its hash");
    (0..60).for_each(|len| assert!(Snapshot::from_bytes(&good[..len]).is_err()));
    assert_fails(Module::new(&engine, &good), "this is a snapshot");
    Ok(())
}

#[test]
fn the_instances_must_be_the_same_and_within_the_limits() -> Result<()> {
    let engine = Engine::default();
    let module = Module::new(&engine, STATEFUL)?;
    let snapshot = prepared(&module)?;
    assert_fails(fork(&snapshot, &Module::new(&engine, "(memory 1)")?), "is of another module");
    assert_fails(snapshot.restore(&mut Store::new(&engine, ()), |_| Ok(())), "has 1 instances, and the store has 0");
    let twice =
        |store: &mut Store<()>| Instance::new(&mut *store, &module, &[]).and(Instance::new(store, &module, &[]));
    assert_fails(snapshot.restore(&mut Store::new(&engine, ()), twice), "has only 1 instances");
    assert_fails(snapshot.restore(&mut fork(&snapshot, &module)?.0, |_| Ok(())), "has instances already");

    let mut store = Store::new(&engine, StoreLimitsBuilder::new().memory_size(1 << 17).build());
    store.limiter(|limits| limits);
    assert_fails(snapshot.restore(&mut store, |store| Instance::new(store, &module, &[])), "exceeds memory limits");
    Ok(())
}

#[test]
fn instances_go_on_sharing_what_they_import() {
    let library = r#"(import "host" "memory" (memory 1)) (import "host" "base" (global i32))
        (table (export "table") 1 funcref) (global (export "count") (mut i32) (global.get 0))"#;
    let user = r#"(import "host" "memory" (memory 1)) (import "library" "table" (table 1 funcref))
        (import "library" "count" (global (mut i32)))
        (data (i32.const 0) "\01") (elem (i32.const 0) $bump)
        (func $bump (export "bump") (result i32)
            (drop (memory.grow (i32.const 1)))
            (i32.store (i32.const 0) (i32.shl (i32.load (i32.const 0)) (i32.const 1)))
            (global.set 0 (i32.add (global.get 0) (i32.load (i32.const 0))))
            (i32.add (global.get 0) (memory.size)))
        (func (export "again") (result i32) (call_indirect (result i32) (i32.const 0)))"#;
    on_every_tier(|engine| {
        let (library, user) = (Module::new(engine, library)?, Module::new(engine, user)?);
        let link = |store: &mut Store<()>, base: i32| {
            let (mut linker, memory) = (Linker::new(engine), Memory::new(&mut *store, MemoryType::new(1, None))?);
            let base = Global::new(&mut *store, GlobalType::new(ValType::I32, Mutability::Const), base.into())?;
            linker.define(&*store, "host", "memory", memory)?.define(&*store, "host", "base", base)?;
            let library = linker.instantiate(&mut *store, &library)?;
            linker.instance(&mut *store, "library", library)?.instantiate(store, &user)
        };
        let mut store = Store::new(engine, ());
        let instance = link(&mut store, 100)?;
        assert_eq!(call::<i32, _>(&mut store, instance, "bump")?, 104);
        let (snapshot, mut store) = (Snapshot::take(&mut store)?, Store::new(engine, ()));
        let instance = snapshot.restore(&mut store, |store| link(store, 100))?;
        assert_eq!(call::<i32, _>(&mut store, instance, "again")?, 109);
        assert_fails(snapshot.restore(&mut Store::new(engine, ()), |store| link(store, 5)), "it is immutable");
        Ok(())
    });
}

#[test]
fn the_hosts_objects_go_through_its_hooks() {
    on_every_tier(|engine| {
        let module = Module::new(engine, r#"(global (export "kept") (mut externref) (ref.null extern))"#)?;
        let mut store = Store::new(engine, ());
        let kept = Instance::new(&mut store, &module, &[])?.get_global(&mut store, "kept").unwrap();
        let object = ExternRef::new(&mut store, "hello".to_owned())?;
        kept.set(&mut store, Some(object).into())?;
        assert_fails(Snapshot::take(&mut store), "an object of the host's");
        let snapshot =
            Snapshot::take_with(&mut store, |data| Ok(data.downcast_ref::<String>().unwrap().clone().into()))?;
        assert_fails(fork(&snapshot, &module), "without a hook");

        let mut store = Store::new(engine, ());
        let instantiate = |store: &mut Store<()>| Instance::new(store, &module, &[]);
        let instance = snapshot.restore_with(&mut store, |bytes| Ok(Box::new(bytes.to_vec())), instantiate)?;
        store.gc(None)?;
        let kept = instance.get_global(&mut store, "kept").unwrap().get(&mut store);
        let Val::ExternRef(Some(object)) = kept else { panic!("it has been restored") };
        assert_eq!(object.data(&store)?.unwrap().downcast_ref(), Some(&b"hello".to_vec()));
        Ok(())
    });
}

#[test]
fn what_cannot_be_saved_is_named() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let shared = SharedMemory::new(engine, MemoryType::shared(1, 1))?;
        instantiate(&mut store, r#"(import "" "" (memory 1 1 shared))"#, &[shared.into()])?;
        assert_fails(Snapshot::take(&mut store), "in instance 0: in memory 0: a memory that is shared between threads");

        let mut store = Store::new(engine, ());
        let text = r#"(type $f (func)) (type $k (cont $f)) (global (mut (ref null $k)) (ref.null $k))
            (elem declare func 0) (start 0) (func (global.set 0 (cont.new $k (ref.func 0))))"#;
        instantiate(&mut store, text, &[])?;
        assert_fails(Snapshot::take(&mut store), "in global 0: a continuation");

        let mut store = Store::new(engine, ());
        let inside = Func::wrap(&mut store, |caller: mimeo::Caller<'_, ()>| Snapshot::take(caller).map(drop));
        let text = r#"(import "" "" (func)) (table (export "t") 1 funcref) (func (export "run") (call 0))"#;
        let (instance, stray) = (instantiate(&mut store, text, &[inside.into()])?, Func::wrap(&mut store, || {}));
        assert_fails(call::<(), _>(&mut store, instance, "run"), "a guest is running");
        instance.get_table(&mut store, "t").unwrap().set(&mut store, 0, stray.into())?;
        assert_fails(Snapshot::take(&mut store), "in table 0: a host function that no instance imports");
        Ok(())
    });
}
