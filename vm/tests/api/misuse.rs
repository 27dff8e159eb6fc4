//! Mistakes in using the API are errors or documented panics, and never reach the runtime.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mimeo::*;

use crate::tiers::*;

const EVERYTHING: &str = r#"(func (export "func") (param externref funcref)) (memory (export "memory") 1)
    (table (export "table") 1 funcref) (global (export "global") (mut i32) (i32.const 0)) (tag (export "tag"))"#;

#[test]
fn a_handle_from_another_store_is_refused() -> Result<()> {
    let engine = Engine::default();
    // The stores are alike, so every id of one is in range in the other.
    let (mut home, mut away) = (Store::new(&engine, ()), Store::new(&engine, ()));
    let (instance, local) = (instantiate(&mut home, EVERYTHING, &[])?, instantiate(&mut away, EVERYTHING, &[])?);
    let (object, _) = (ExternRef::new(&mut home, 1)?, ExternRef::new(&mut away, 1)?);
    let owned = object.to_owned_rooted(&mut home)?;
    let func = instance.get_func(&mut home, "func").unwrap();
    let memory = instance.get_memory(&mut home, "memory").unwrap();
    let table = instance.get_table(&mut home, "table").unwrap();
    let global = instance.get_global(&mut home, "global").unwrap();
    let tag = instance.get_tag(&mut home, "tag").unwrap();
    type Params = (Option<Rooted<ExternRef>>, Option<Func>);
    let (typed, local) = (func.typed::<Params, ()>(&home)?, local.get_typed_func::<Params, ()>(&mut away, "func")?);

    let mut linker = Linker::new(&engine);
    linker.instance(&mut home, "home", instance)?;
    let importer = Module::new(&engine, r#"(import "home" "memory" (memory 1))"#)?;
    for outcome in [
        typed.call(&mut away, (None, None)),
        func.call(&mut away, &[Val::null_extern_ref(), Val::null_func_ref()], &mut []),
        func.typed::<Params, ()>(&away).map(drop),
        local.call(&mut away, (Some(object), None)),
        local.call(&mut away, (None, Some(func))),
        local.func().call(&mut away, &[object.into(), Val::null_func_ref()], &mut []),
        object.data(&away).map(drop),
        owned.data(&away).map(drop),
        memory.grow(&mut away, 1).map(drop),
        table.set(&mut away, 0, Ref::Func(None)),
        global.set(&mut away, Val::I32(1)),
        instance.get_typed_func::<Params, ()>(&mut away, "func").map(drop),
        Instance::new(&mut away, &importer, &[memory.into()]).map(drop),
        linker.instantiate(&mut away, &importer).map(drop),
        linker.define(&away, "away", "tag", tag).map(drop),
    ] {
        assert_fails(outcome, "a store that it does not belong to");
    }
    assert!(memory.read(&away, 0, &mut [0]).is_err() && memory.write(&mut away, 0, &[0]).is_err());

    type Misuse<'a> = &'a dyn Fn(&mut Store<()>);
    let panics: [Misuse<'_>; 7] = [
        &|away| _ = memory.data_mut(away),
        &|away| _ = table.get(away, 0),
        &|away| _ = global.get(away),
        &|away| _ = func.ty(away),
        &|away| _ = tag.ty(away),
        &|away| _ = instance.get_export(away, "func"),
        &|away| _ = owned.to_rooted(away),
    ];
    assert!(panics.iter().all(|misuse| catch_unwind(AssertUnwindSafe(|| misuse(&mut away))).is_err()));
    Ok(())
}

#[test]
fn a_module_from_another_engine_is_refused() -> Result<()> {
    let module = Module::new(&Engine::default(), "(module)")?;
    assert_fails(Instance::new(Store::<()>::default(), &module, &[]), "different engines");
    Ok(())
}

#[test]
fn arguments_and_results_must_fit() -> Result<()> {
    let mut store = Store::<()>::default();
    let text = r#"(func (export "f") (param i32 (ref func)) (result funcref) (local.get 1))"#;
    let func = instantiate(&mut store, text, &[])?.get_func(&mut store, "f").unwrap();
    let mut call = |params: &[Val], results| func.call(&mut store, params, &mut vec![Val::I32(0); results]);
    call(&[Val::I32(0), func.into()], 1)?;
    assert_fails(call(&[Val::I32(0)], 1), "expected 2 arguments, got 1");
    assert_fails(call(&[Val::I32(0), func.into()], 0), "room for 1 results");
    assert_fails(call(&[Val::F32(0), func.into()], 1), "expected i32, found f32");
    assert_fails(call(&[Val::I32(0), Val::null_func_ref()], 1), "argument 1");
    assert_fails(call(&[Val::I32(0), Val::I32(1)], 1), "expected (ref func), found i32");

    func.typed::<(u32, Func), Option<Func>>(&store)?;
    assert_fails(func.typed::<(i64, Func), Option<Func>>(&store), "type mismatch");
    assert_fails(func.typed::<(i32, Option<Func>), Option<Func>>(&store), "type mismatch");
    assert_fails(func.typed::<(i32, Func), Func>(&store), "type mismatch");
    assert_fails(func.typed::<(i32, Func), ()>(&store), "type mismatch");
    Ok(())
}

#[test]
fn a_typed_call_checks_references_to_defined_types() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let text = r#"(type $get (func (result i32))) (func (export "f") (param (ref $get)) (result i32) (call_ref $get (local.get 0)))"#;
        let call = instantiate(&mut store, text, &[])?.get_typed_func::<Func, i32>(&mut store, "f")?;
        let (right, wrong) = (Func::wrap(&mut store, || 4), Func::wrap(&mut store, || 4.0));
        assert_eq!(call.call(&mut store, right)?, 4);
        assert_fails(call.call(&mut store, wrong), "type mismatch");
        Ok(())
    });
}

#[test]
fn a_host_function_cannot_return_what_its_type_forbids() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let ty = FuncType::new(engine, [], [ValType::ANYREF]);
        let forgetful = Func::new(&mut store, ty.clone(), |_, _, _| Ok(()));
        let forger = Func::new(&mut store, ty, |_, _, results| {
            results[0] = Val::I32(8);
            Ok(())
        });
        for host in [forgetful, forger] {
            let text = r#"(import "" "" (func (result anyref))) (func (drop (call 0))) (start 1)"#;
            assert_fails(instantiate(&mut store, text, &[host.into()]), "result 0 of a host function");
        }
        Ok(())
    });
}

#[test]
fn what_is_stored_must_fit_and_be_mutable() -> Result<()> {
    let mut store = Store::<()>::default();
    let constant = Global::new(&mut store, GlobalType::new(ValType::I32, Mutability::Const), Val::I32(1))?;
    assert_fails(constant.set(&mut store, Val::I32(2)), "immutable");
    assert_fails(
        Global::new(&mut store, GlobalType::new(ValType::EXTERNREF, Mutability::Var), Val::I32(8)),
        "mismatch",
    );

    let object = ExternRef::new(&mut store, ())?;
    let converted = AnyRef::convert_extern(&mut store, object)?;
    let eqs = Table::new(&mut store, TableType::new(RefType::EQREF, 1, None), Ref::Any(None))?;
    let anys = Table::new(&mut store, TableType::new(RefType::ANYREF, 1, None), converted.into())?;
    assert_fails(eqs.set(&mut store, 0, object.into()), "expected eqref, found (ref extern)");
    assert_fails(eqs.grow(&mut store, 1, converted.into()), "expected eqref, found (ref any)");
    assert_fails(Table::copy(&mut store, &eqs, 0, &anys, 0, 1), "mismatch");

    let field = FieldType::new(Mutability::Const, ValType::ANYREF.into());
    let (structs, arrays) = (StructType::new(store.engine(), [field.clone()])?, ArrayType::new(store.engine(), field));
    let (structs, arrays) = (StructRefPre::new(&mut store, structs), ArrayRefPre::new(&mut store, arrays));
    assert_fails(StructRef::new(&mut store, &structs, &[]), "expected 1 fields");
    assert_fails(StructRef::new(&mut store, &structs, &[Val::I32(8)]), "field 0");
    assert_fails(ArrayRef::new_fixed(&mut store, &arrays, &[converted.into(), Val::I32(8)]), "element 1");
    let cell = StructRef::new(&mut store, &structs, &[converted.into()])?;
    let array = ArrayRef::new(&mut store, &arrays, &converted.into(), 1)?;
    assert_fails(cell.set_field(&mut store, 0, Val::null_any_ref()), "immutable");
    assert_fails(cell.field(&mut store, 1), "no field 1");
    assert_fails(array.set(&mut store, 0, Val::null_any_ref()), "immutable");
    assert_traps(array.get(&mut store, 1), Trap::ArrayOutOfBounds);
    store.gc(None)
}

#[test]
fn a_reference_whose_scope_has_ended_is_not_taken_for_its_successor() -> Result<()> {
    let mut store = Store::new(&Engine::default(), None);
    let stale = ExternRef::new(RootScope::new(&mut store), "first")?;
    assert_fails(stale.data(&store), "unrooted");
    let fresh = ExternRef::new(&mut store, "second")?;
    assert_fails(stale.data(&store), "unrooted");

    let keep = Func::wrap(&mut store, |mut caller: Caller<'_, _>, object: Rooted<ExternRef>| {
        *caller.data_mut() = Some(object)
    });
    keep.call(&mut store, &[fresh.into()], &mut [])?;
    assert_fails(store.data().unwrap().data(&store), "unrooted");

    let copy = *fresh.to_owned_rooted(&mut store)?;
    assert_fails(copy.data(&store), "unrooted");
    Ok(())
}

#[test]
fn a_reference_whose_scope_has_ended_is_not_taken_for_a_root_that_a_panic_has_left() -> Result<()> {
    /// Panics when the heap grows past its first size.
    struct Panicky;
    impl ResourceLimiter for Panicky {
        fn memory_growing(&mut self, current: usize, _: usize, _: Option<usize>) -> Result<bool> {
            if current == 0 { Ok(true) } else { std::panic::resume_unwind(Box::new(())) }
        }

        fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
            Ok(true)
        }
    }
    let mut store = Store::new(&Engine::default(), Panicky);
    store.limiter(|limiter| limiter);
    let stale = ExternRef::new(RootScope::new(&mut store), ())?;
    let ty = ArrayType::new(store.engine(), FieldType::new(Mutability::Var, ValType::ANYREF.into()));
    let arrays = ArrayRefPre::new(&mut store, ty);
    let allocate = || ArrayRef::new(&mut store, &arrays, &Val::null_any_ref(), 1 << 20);
    assert!(catch_unwind(AssertUnwindSafe(allocate)).is_err());
    assert_fails(stale.data(&store), "unrooted");
    Ok(())
}

#[test]
fn any_rust_type_of_the_hierarchy_can_stand_for_a_defined_type() {
    let text = r#"(type $empty (struct)) (func (export "f") (param (ref $empty)))"#;
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let func = instantiate(&mut store, text, &[])?.get_func(&mut store, "f").unwrap();
        let allocator = StructRefPre::new(&mut store, StructType::new(engine, [])?);
        let object = StructRef::new(&mut store, &allocator, &[])?;
        let nullable = func.typed::<Option<Rooted<StructRef>>, ()>(&store)?;
        nullable.call(&mut store, Some(object))?;
        assert_fails(nullable.call(&mut store, None), "type mismatch");
        assert_fails(func.typed::<I31, ()>(&store)?.call(&mut store, I31::default()), "type mismatch");
        assert_fails(func.typed::<Func, ()>(&store), "type mismatch");
        Ok(())
    });
}
