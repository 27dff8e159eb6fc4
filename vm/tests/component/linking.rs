//! Loading components, and meeting their imports.
#![allow(unsafe_code)]

use mimeo::component::types::{ComponentItem, Type};
use mimeo::component::{Component, Linker, MissingImports, ResourceType, Val};
use mimeo::{Config, Engine, InvalidModule, Module, Precompiled, Result, Store, StoreContextMut, Trap, WasmBacktrace};

use crate::guest::{call, code, component, instantiate};
use crate::tiers::{assert_fails, assert_traps, on_every_tier, on_every_tier_with};

/// `run` gives what `get` of this interface does.
fn relay(interface: &str) -> String {
    format!(
        r#"(import "{interface}" (instance $host (export "get" (func (result u32)))))
        (core func $get (canon lower (func $host "get")))
        {}
        (func $run (result u32) (canon lift (core func $code "run")))
        (instance $api (export "run" (func $run)))
        (export "run" (func $run))
        (export "a:b/api@1.2.0" (instance $api))"#,
        code(&[("get", "(result i32)")], r#"(func $inner (export "run") (result i32) (call $get))"#)
    )
}

#[test]
fn an_import_is_met_by_its_own_version_or_the_latest_compatible_one() -> Result<()> {
    let mut linker = Linker::new(&Engine::default());
    for (number, version) in (0_u32..).zip(["0.2.3", "0.2.12", "0.2.9", "1.0.0", "1.4.0", "0.0.1", "0.3.0-rc.1"]) {
        linker.instance(&format!("a:b/c@{version}"))?.func_wrap("get", move |_, ()| Ok((number,)))?;
    }
    let get =
        |version| call::<_, _, (u32,)>(&mut instantiate(&linker, (), &relay(&format!("a:b/c@{version}")))?, "run", ());
    assert_eq!(
        [get("0.2.3")?, get("0.2.6")?, get("0.2.20")?, get("1.1.0")?, get("0.3.0-rc.1")?],
        [(0,), (1,), (1,), (4,), (6,)]
    );
    ["0.3.0", "0.0.2", "2.0.0", "0.3.0-rc.2"].into_iter().for_each(|version| assert_fails(get(version), "is missing"));

    let component = component(linker.engine(), &relay("host"))?;
    assert!(
        component.get_export_index(None, "a:b/api@1.0.0").is_some()
            && component.get_export_index(None, "a:b/api@2.0.0").is_none()
    );
    Ok(())
}

#[test]
fn missing_imports_are_all_listed_and_can_be_made_traps() -> Result<()> {
    let engine = Engine::default();
    let others = r#"(import "a:b/files" (instance (export "file" (type (sub resource))) (export "open" (func)))) (import "log" (func))"#;
    let (component, mut linker) = (component(&engine, &(relay("host") + others))?, Linker::new(&engine));
    let error = linker.instantiate_pre(&component).err().unwrap();
    assert_eq!(error.to_string(), "4 imports are missing:\n  host: get\n  a:b/files: file, open\n  log");
    assert_eq!(error.downcast_ref::<MissingImports>().unwrap().names().nth(1).unwrap(), "a:b/files#file");

    linker.define_unknown_imports_as_traps(&component)?;
    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate(&mut store, &component)?;
    assert_fails(call::<_, _, (u32,)>(&mut (store, instance), "run", ()), "`host#get` has not been defined");
    Ok(())
}

#[test]
fn a_definition_that_does_not_fit_is_named() -> Result<()> {
    let engine = Engine::default();
    let mut linker = Linker::<()>::new(&engine);
    linker.instance("host")?.func_wrap("get", |_, ()| Ok((1_u64,)))?;
    assert_fails(linker.instance("host")?.func_wrap("get", |_, ()| Ok(())), "`get` is defined twice");
    assert_fails(
        instantiate(&linker, (), &relay("host")),
        "`host#get` does not fit its definition: type mismatch with results",
    );

    linker.root().resource("a", ResourceType::host::<u8>(), |_, _| Ok(()))?;
    linker.root().resource("b", ResourceType::host::<u16>(), |_, _| Ok(()))?;
    let equal_to = |name| format!(r#"(import "a" (type $a (sub resource))) (import "{name}" (type (eq $a)))"#);
    assert_fails(instantiate(&linker, (), &equal_to("b")), "mismatched resource types");
    instantiate(&linker, (), &equal_to("undefined")).map(drop)
}

#[test]
fn the_host_can_supply_a_module() {
    let definitions = r#"
        (import "plugin" (core module $plugin
            (import "env" "unused" (func)) (import "env" "memory" (memory 1)) (export "pages" (func (result i32)))))
        (core module $unused (func (export "f")))
        (core instance $unused (instantiate $unused))
        (core instance $plugin (instantiate $plugin
            (with "env" (instance (export "unused" (func $unused "f")) (export "memory" (memory $memory))))))
        (func (export "run") (result u32) (canon lift (core func $plugin "pages")))
        (export "again" (core module $plugin))"#;
    on_every_tier(|engine| {
        let mut linker = Linker::new(engine);
        let module = Module::new(
            engine,
            r#"(import "env" "memory" (memory 0)) (func (export "pages") (result i32) memory.size)"#,
        )?;
        linker.allow_shadowing(true).root().module("plugin", &module)?;
        let guest = &mut instantiate(&linker, (), definitions)?;
        assert_eq!(call::<_, _, (u32,)>(guest, "run", ())?, (20,));
        assert!(Module::same(&guest.1.get_module(&mut guest.0, "again").unwrap(), &module));
        linker.root().module("plugin", &Module::new(engine, r#"(func (export "pages"))"#)?)?;
        assert_fails(instantiate(&linker, (), definitions), r#"the module's export "pages" does not fit"#);
        Ok(())
    });
}

#[test]
fn a_running_or_failed_instance_cannot_be_entered_but_another_can() {
    on_every_tier(|engine| {
        let mut linker = Linker::new(engine);
        linker.instance("host")?.func_new(
            "get",
            |mut store: StoreContextMut<'_, Option<mimeo::component::Func>>, ty, _, results| {
                assert_eq!(ty.results().collect::<Vec<_>>(), [Type::U32]);
                results[0] = Val::U32(7);
                store.data_mut().take().map_or(Ok(()), |next| next.call(store, &[], results))
            },
        )?;
        let (mut store, component) = (Store::new(engine, None), component(engine, &relay("host"))?);
        let [first, second] =
            [(); 2].map(|()| linker.instantiate(&mut store, &component).unwrap().get_func(&mut store, "run"));
        let mut run = |func: Option<mimeo::component::Func>, next| {
            *store.data_mut() = next;
            func.unwrap().typed::<(), (u32,)>(&store)?.call(&mut store, ())
        };
        assert_eq!(run(first, second)?, (7,));
        let error = run(first, first).unwrap_err();
        assert_eq!(error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].func_name(), Some("inner"));
        assert_traps(Err::<(), _>(error), Trap::CannotEnterComponent);
        assert_traps(run(first, None), Trap::CannotEnterComponent);
        assert_eq!(run(second, None)?, (7,));
        Ok(())
    });
}

#[test]
fn fuel_timeouts_and_exceptions_end_a_call() {
    let body = r#"(tag $tag) (func (export "spin") (loop (br 0))) (func (export "throw") (throw $tag))"#;
    let lift = |name| format!(r#"(func (export "{name}") (canon lift (core func $code "{name}")))"#);
    let definitions = code(&[], body) + &lift("spin") + &lift("throw");
    on_every_tier_with(Config::new().consume_fuel(true), |engine| {
        let run = |name, fuel, timeout| {
            let guest = &mut instantiate(&Linker::new(engine), (), &definitions)?;
            guest.0.set_fuel(fuel)?;
            guest.0.set_timeout(std::time::Duration::from_millis(timeout))?;
            call::<_, _, ()>(guest, name, ())
        };
        assert_traps(run("spin", 1000, 60_000), Trap::OutOfFuel);
        assert_traps(run("spin", u64::MAX, 5), Trap::Interrupt);
        assert_traps(run("throw", 1000, 60_000), Trap::UncaughtException);
        Ok(())
    });
}

#[test]
fn its_type_can_be_read() -> Result<()> {
    let engine = Engine::default();
    let ty = component(&engine, &relay("host"))?.component_type();
    assert_eq!(ty.exports(&engine).map(|(name, _)| name).collect::<Vec<_>>(), ["run", "a:b/api@1.2.0"]);
    let ComponentItem::ComponentInstance(host) = ty.get_import(&engine, "host").unwrap().ty else { panic!() };
    let ComponentItem::ComponentFunc(get) = host.get_export(&engine, "get").unwrap().ty else { panic!() };
    assert_eq!((get.params().len(), get.results().next(), get.async_()), (0, Some(Type::U32), false));
    Ok(())
}

#[test]
fn what_is_no_component_says_why() {
    let engine = Engine::default();
    assert_fails(Component::new(&engine, "(module)"), "this is a core module");
    assert_fails(Component::new(&engine, ""), "empty");
    assert_fails(Module::new(&engine, "(component)"), "this is a WebAssembly component");
    assert_fails(
        Component::new(&engine, "(component\n  (func $f (canon lift (core func $missing))))"),
        "line 2, column",
    );
    assert_fails(
        Component::new(&Engine::new(Config::new().wasm_component_model(false)).unwrap(), "(component)"),
        "component model",
    );

    let binary = component(&engine, "(core module (func (result i32) i64.const 77))").map(drop).unwrap_err();
    assert!(binary.downcast_ref::<InvalidModule>().unwrap().offset() > 100, "{binary}");
    let whole = component(&engine, &relay("host")).unwrap();
    for len in (9..whole.binary().len()).step_by(7) {
        assert!(
            Component::from_binary(&engine, &whole.binary()[..len])
                .map_or_else(|error| error.is::<InvalidModule>(), |_| true)
        );
    }
}

#[test]
fn a_precompiled_component_runs_on_every_tier_and_in_every_later_build() {
    on_every_tier(|engine| {
        let bytes = component(engine, &relay("host"))?.serialize()?;
        assert_eq!(Engine::detect_precompiled(&bytes), Some(Precompiled::Component));
        assert_fails(Component::new(engine, &bytes), "Component::deserialize");
        let empty = mimeo::PrecompileComponent::precompile_component(engine, b"(component)")?;
        assert_eq!(Engine::detect_precompiled(&empty), Some(Precompiled::Component));
        let damaged = [&bytes[..100], &[!bytes[100]], &bytes[101..]].concat();
        // SAFETY: All of these are Mimeo's, damage aside.
        let load = |bytes: &[u8]| unsafe { Component::deserialize(engine, bytes) };
        assert_fails(load(&damaged), "the component in it is damaged");
        // A module's code may be lost. The last file was written by an early build; never renew it.
        for bytes in [&bytes, &bytes[..bytes.len() - 1000], include_bytes!("format-1.cwasm")] {
            let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, ()));
            linker.instance("host")?.func_wrap("get", |_, ()| Ok((5_u32,)))?;
            let instance = linker.instantiate(&mut store, &load(bytes)?)?;
            assert_eq!(call::<_, _, (u32,)>(&mut (store, instance), "run", ())?, (5,));
        }
        Ok(())
    });
}
