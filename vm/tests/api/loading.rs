//! Engines and modules: what is accepted, and how the rest is explained.

use std::cell::Cell;

use mimeo::*;

use crate::tiers::*;

fn refusal(source: impl AsRef<[u8]>) -> InvalidModule {
    Module::new(&Engine::default(), source).unwrap_err().downcast().unwrap()
}

#[test]
fn text_may_have_a_byte_order_mark_and_windows_line_ends() -> Result<()> {
    let module = Module::new(&Engine::default(), "\u{feff};; a comment\r\n(module $name\r\n  (func))\r\n")?;
    assert_eq!(module.name(), Some("name"));
    assert_eq!(refusal("\u{feff}(module\r\n  (fnuc))").line_and_column(), Some((2, 4)));
    Ok(())
}

#[test]
fn a_fault_in_text_has_a_line_and_a_column() {
    for (text, line_and_column, cause) in [
        (&b"(module\n  (func i32.cnst 1))"[..], (2, 9), "unknown operator"),
        ("(func (; \u{e9} ;) call $nobody)".as_bytes(), (1, 20), "$nobody"),
        (b"(import \"\" \"\" (func))\n(func)\n(func (drop\n  (i32.eqz (i64.const 1))))", (4, 4), "type mismatch"),
        (b"(func)\n(func (result i32))", (2, 2), "type mismatch"),
        (b"(global i32 (i32.const 0))\n(global i32 (i64.const 0))", (2, 2), "type mismatch"),
        (b"(memory 2 1)", (1, 2), "minimum"),
        (b"(module\n ;; caf\xe9\n)", (2, 8), "not UTF-8"),
        (b"(module", (1, 8), "expected"),
    ] {
        let error = refusal(text);
        assert_eq!(error.line_and_column(), Some(line_and_column), "{error}");
        assert!(error.cause().contains(cause), "{error}");
    }
}

#[test]
fn a_fault_in_a_binary_has_an_offset() {
    let invalid = refusal(wat::parse_str("(func (result i32))").unwrap());
    assert_eq!((invalid.offset(), invalid.line_and_column()), (0x18, None));
    assert!(refusal(b"").cause().contains("empty"));
    assert!(refusal(b"\x7fELF\xff\xff").cause().contains("not a WebAssembly module"));
    assert_fails(Module::from_binary(&Engine::default(), b"(module)"), "magic header");
}

#[test]
fn a_fault_in_a_file_names_it() -> Result<()> {
    let (engine, folder) = (Engine::default(), tempfile::tempdir()?);
    let path = folder.path().join("app.wasm");
    assert_fails(Module::from_file(&engine, &path), "app.wasm");
    std::fs::write(&path, "\n (oops)")?;
    assert_fails(Module::from_file(&engine, &path), "app.wasm:2:3: ");
    std::fs::write(&path, b"\0asm\x01")?;
    assert_fails(Module::from_file(&engine, &path), "app.wasm: unexpected end");
    Ok(())
}

#[test]
fn lazy_validation_finds_a_fault_at_the_call_or_when_asked() {
    let binary = wat::parse_str(r#"(func (export "good")) (func (export "bad") drop)"#).unwrap();
    on_every_tier_with(Config::new().validation(Validation::Lazy), |engine| {
        let (module, mut store) = (Module::new(engine, &binary)?, Store::new(engine, ()));
        let instance = Instance::new(&mut store, &module, &[])?;
        let mut call = |name| instance.get_typed_func::<(), ()>(&mut store, name)?.call(&mut store, ());
        call("good")?;
        assert!(call("bad").unwrap_err().is::<InvalidModule>());
        assert_fails(module.compile_all(|_, _| {}), "type mismatch");
        assert_fails(Module::validate(engine, &binary), "type mismatch");
        Ok(())
    });
}

#[test]
fn compiling_everything_reports_progress_to_the_end() {
    on_every_tier_with(Config::new().background_threads(2), |engine| {
        let module = Module::new(engine, "(func nop)".repeat(50))?;
        let last = Cell::new(0);
        module.compile_all(|done, total| assert!(total == 50 && last.replace(done) <= done))?;
        assert_eq!((last.get(), engine.statistics().functions), (50, 50));
        Ok(())
    });
}

#[test]
fn a_proposal_that_is_turned_off_is_refused() -> Result<()> {
    let engine = Engine::new(Config::new().wasm_threads(false).wasm_simd(true))?;
    Module::new(&engine, "(func (param v128))")?;
    assert_fails(Module::new(&engine, "(memory 1 1 shared)"), "turned off");
    Ok(())
}

#[test]
fn impossible_options_are_refused() {
    assert_fails(Engine::new(Config::new().max_wasm_stack(0)), "stack");
    assert_fails("avx,sse9".parse::<CpuFeatures>(), "`sse9` is not a feature");
    // No processor has the features of both architectures.
    assert_fails(Engine::new(Config::new().cpu_features("avx,lse".parse().unwrap())), "does not have");
}

#[test]
fn types_outlive_their_module() -> Result<()> {
    let engine = Engine::default();
    let text = r#"(type $base (sub (struct))) (type $point (sub $base (struct (field (mut i16)) (field f32))))
        (import "a" "t" (table i64 1 2 funcref)) (import "a" "m" (memory 1 2 shared))
        (global (export "g") (mut (ref null $point)) (ref.null none))"#;
    let module = Module::new(&engine, text)?;
    let imports: Vec<_> = module.imports().map(|import| import.ty()).collect();
    let global = module.get_export("g").unwrap();
    drop(module);
    assert_eq!(imports, [TableType::new64(RefType::FUNCREF, 1, Some(2)).into(), MemoryType::shared(1, 2).into()]);
    let content = global.unwrap_global().content();
    let point = content.unwrap_ref().heap_type().unwrap_concrete_struct();
    assert_eq!(point.to_string(), "(struct (field (mut i16)) (field f32))");
    assert!(point.matches(&point.supertype().unwrap()) && content.matches(&ValType::EQREF));
    assert!(!ValType::EQREF.matches(content));
    Ok(())
}
