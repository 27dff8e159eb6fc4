//! Finding imports by name.

use mimeo::*;

use crate::tiers::*;

const NEEDY: &str = r#"(import "env" "log" (func $log (param i32))) (import "env" "now" (func $now (result i64)))
    (func (export "now") (result i64) (call $now))"#;

#[test]
fn all_missing_imports_are_listed_at_once() -> Result<()> {
    let mut store = Store::<()>::default();
    let module = Module::new(store.engine(), NEEDY)?;
    let error = Linker::new(store.engine()).instantiate(&mut store, &module).unwrap_err();
    assert_eq!(error.to_string(), "2 imports are missing: env.log (func (param i32)), env.now (func (result i64))");
    assert_eq!(error.downcast_ref::<MissingImports>().unwrap().imports().len(), 2);
    assert_eq!(error.downcast_ref::<UnknownImportError>().unwrap().name(), "log");
    Ok(())
}

#[test]
fn missing_imports_can_trap_or_give_defaults() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let others = r#"(import "a" "m" (memory 1)) (import "a" "t" (table 1 externref)) (import "a" "g" (global f32))
            (import "a" "e" (tag))"#;
        let (needy, needier) = (Module::new(engine, NEEDY)?, Module::new(engine, format!("{others} {NEEDY}"))?);
        let (mut traps, mut defaults) = (Linker::new(engine), Linker::new(engine));
        traps.define_unknown_imports_as_traps(&needy)?;
        defaults.define_unknown_imports_as_default_values(&mut store, &needier)?;
        let mut now = |linker: &Linker<()>, module| {
            linker.instantiate(&mut store, module)?.get_typed_func::<(), i64>(&mut store, "now")?.call(&mut store, ())
        };
        assert_fails(now(&traps, &needy), "unknown import: env.now");
        assert_eq!(now(&defaults, &needier)?, 0);
        Ok(())
    });
}

#[test]
fn an_import_of_the_wrong_type_is_named_with_both_types() -> Result<()> {
    let mut linker = Linker::<()>::default();
    linker.func_wrap("env", "log", |_: i64| {})?.func_wrap("env", "now", || 0i64)?;
    let message = "env.log: expected (func (param i32)), found (func (param i64))";
    assert_fails(linker.instantiate_pre(&Module::new(linker.engine(), NEEDY)?), message);
    Ok(())
}

#[test]
fn a_name_is_defined_once_unless_shadowing_is_allowed() -> Result<()> {
    let mut store = Store::<()>::default();
    let mut linker = Linker::new(store.engine());
    linker.func_wrap("a", "f", || 1)?;
    assert_fails(linker.func_wrap("a", "f", || 2), "a.f is defined twice");
    linker.alias_module("a", "b")?;
    linker.allow_shadowing(true).func_wrap("a", "f", || 3)?.alias("a", "f", "c", "g")?;
    for (module, name, expected) in [("a", "f", 3), ("b", "f", 1), ("c", "g", 3)] {
        let func = linker.get(&mut store, module, name)?.into_func().unwrap();
        assert_eq!(func.typed::<(), i32>(&store)?.call(&mut store, ())?, expected);
    }
    assert_eq!(linker.iter(&mut store).count(), 3);
    Ok(())
}

#[test]
fn a_library_keeps_its_state_and_a_command_starts_afresh() {
    let counter = |entry: &str| {
        format!(
            r#"(global (mut i32) (i32.const 0))
            (func (export "{entry}") (global.set 0 (i32.const 10)))
            (func (export "next") (result i32) (global.set 0 (i32.add (global.get 0) (i32.const 1))) (global.get 0))"#
        )
    };
    let user = r#"(import "counter" "next" (func $next (result i32)))
        (func (export "twice") (result i32) (drop (call $next)) (call $next))"#;
    on_every_tier(|engine| {
        for (entry, expected) in [("_initialize", 12), ("_start", 1)] {
            let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, ()));
            linker.module(&mut store, "counter", &Module::new(engine, counter(entry))?)?;
            linker.get_default(&mut store, "counter")?.call(&mut store, &[], &mut [])?;
            let instance = linker.instantiate(&mut store, &Module::new(engine, user)?)?;
            assert_eq!(instance.get_typed_func::<(), i32>(&mut store, "twice")?.call(&mut store, ())?, expected);
        }
        Ok(())
    });
}

#[test]
fn each_instance_starts_from_the_modules_own_data() {
    // Enough data to be mapped copy-on-write from the second instance on.
    let text = format!(r#"(memory (export "memory") 2) (data (i32.const 100) "{}")"#, "x".repeat(70_000));
    on_every_tier(|engine| {
        let prepared = Linker::new(engine).instantiate_pre(&Module::new(engine, &text)?)?;
        let export = prepared.module().get_export_index("memory").unwrap();
        for _ in 0..4 {
            let mut store = Store::new(engine, ());
            let instance = prepared.instantiate(&mut store)?;
            let memory = instance.get_module_export(&mut store, &export).and_then(Extern::into_memory).unwrap();
            assert_eq!(memory.grow(&mut store, 1)?, 2);
            let expected = |address| if (100..70_100).contains(&address) { b'x' } else { 0 };
            assert!(memory.data(&store).iter().enumerate().all(|(address, &byte)| byte == expected(address)));
            memory.data_mut(&mut store).fill(1);
        }
        Ok(())
    });
}

#[test]
fn an_instance_lists_its_exports_and_knows_its_module() -> Result<()> {
    let mut store = Store::<()>::default();
    let text = r#"(func (export "f")) (memory (export "m") 1)"#;
    let (module, twin) = (Module::new(store.engine(), text)?, Module::new(store.engine(), text)?);
    assert!(instantiate(&mut store, "(func unreachable) (start 0)", &[]).is_err());
    let instance = Instance::new(&mut store, &module, &[])?;
    assert!(Module::same(instance.module(&store), &module));
    assert_eq!(instance.exports(&mut store).map(|export| export.name()).collect::<Vec<_>>(), ["f", "m"]);
    assert!(instance.get_func(&mut store, "m").is_none());
    assert!(instance.get_module_export(&mut store, &twin.get_export_index("f").unwrap()).is_none());
    Ok(())
}

#[test]
fn a_command_may_export_what_toolchains_add() -> Result<()> {
    let mut store = Store::<()>::default();
    let mut define = |name: &str| {
        let module = Module::new(
            store.engine(),
            format!(r#"(func (export "_start")) (global (export "{name}") i32 i32.const 0)"#),
        )?;
        Linker::new(store.engine()).module(&mut store, "command", &module).map(drop)
    };
    ["__data_end", "__heap_base", "__dso_handle", "__rtti_base"].into_iter().try_for_each(&mut define)?;
    assert_fails(define("counter"), "`counter`, which is not a function");
    Ok(())
}

#[test]
fn an_imported_start_function_sees_the_instances_exports() {
    let text = r#"(import "" "" (func)) (start 0) (memory (export "memory") 1) (data (i32.const 0) "\07")"#;
    on_every_tier(|engine| {
        let mut store = Store::new(engine, 0);
        let start = Func::wrap(&mut store, |mut caller: Caller<'_, u8>| {
            let memory = caller.get_export("memory").and_then(Extern::into_memory).unwrap();
            *caller.data_mut() = memory.data(&caller)[0];
        });
        instantiate(&mut store, text, &[start.into()])?;
        assert_eq!(*store.data(), 7);
        Ok(())
    });
}

#[test]
fn function_types_match_by_structure_but_link_by_declaration() -> Result<()> {
    let mut store = Store::<()>::default();
    let ty = |param, result| FuncType::new(store.engine(), [param], [result]);
    let (general, special) = (ty(ValType::EQREF, ValType::ANYREF), ty(ValType::ANYREF, ValType::EQREF));
    assert!(special.matches(&general) && !general.matches(&special));
    assert!(!special.matches(&FuncType::new(store.engine(), [ValType::ANYREF], [])));
    let func = Func::new(&mut store, special, |_, _, _| Ok(()));
    assert!(func.matches_ty(&store, &general));
    assert!(instantiate(&mut store, r#"(import "" "" (func (param eqref) (result anyref)))"#, &[func.into()]).is_err());
    Ok(())
}
