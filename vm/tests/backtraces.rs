//! Backtraces: the guest's with its DWARF, and the host's through guest frames.
#![cfg(feature = "wat")]

use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Sections};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use mimeo::{Config, Engine, Error, Instance, Module, Store, Tier, WasmBacktrace};

const TIERS: &[Tier] = &[
    Tier::Interpreter,
    #[cfg(native)]
    Tier::Baseline,
    #[cfg(all(native, feature = "cranelift"))]
    Tier::Optimized,
];

/// In the code section, `unreachable` is at address 4 and `call` at 8.
const FUNCTIONS: &str = r#"(func $_ZN4demo6lookupEi nop unreachable) (func $entry (export "run") call 0)"#;

/// DWARF for [`FUNCTIONS`]: `main` calls `demo::lookup` on line 20, where `check` is inlined on line 10 and fails on line 3.
fn dwarf() -> Vec<(&'static str, Vec<u8>)> {
    let encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 4 };
    let text = |text: &str| LineString::String(text.into());
    let mut lines = LineProgram::new(encoding, LineEncoding::default(), text("/src"), None, text("demo.cc"), None);
    let file = lines.add_file(text("demo.cc"), lines.default_directory(), None);
    lines.begin_sequence(Some(Address::Constant(2)));
    for (address_offset, line) in [(0, 9), (2, 3), (5, 20)] {
        (lines.row().address_offset, lines.row().file, lines.row().line) = (address_offset, file, line);
        lines.generate_row();
    }
    lines.end_sequence(9);

    let mut dwarf = DwarfUnit::new(encoding);
    let (unit, root) = (&mut dwarf.unit, gimli::DW_TAG_compile_unit);
    unit.line_program = lines;
    let mut add = |parent: Option<_>, tag, name: &str, start, length| {
        let id = parent.map_or(unit.root(), |parent| unit.add(parent, tag));
        let entry = unit.get_mut(id);
        entry.set(gimli::DW_AT_name, AttributeValue::String(name.into()));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(start)));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(length));
        id
    };
    let root = add(None, root, "demo.cc", 2, 9);
    let lookup = add(Some(root), gimli::DW_TAG_subprogram, "lookup", 2, 4);
    let inlined = add(Some(lookup), gimli::DW_TAG_inlined_subroutine, "check", 4, 1);
    add(Some(root), gimli::DW_TAG_subprogram, "main", 7, 4);
    unit.get_mut(root).set(gimli::DW_AT_comp_dir, AttributeValue::String("/src".into()));
    unit.get_mut(inlined).set(gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
    unit.get_mut(inlined).set(gimli::DW_AT_call_line, AttributeValue::Udata(10));

    let (mut sections, mut all) = (Sections::new(EndianVec::new(LittleEndian)), Vec::new());
    dwarf.write(&mut sections).unwrap();
    let keep = |id: gimli::SectionId, section: &EndianVec<LittleEndian>| {
        all.extend((!section.slice().is_empty()).then(|| (id.name(), section.slice().to_vec())));
        Ok::<_, ()>(())
    };
    sections.for_each(keep).unwrap();
    all
}

fn failure(tier: Tier, sections: &[(&str, Vec<u8>)]) -> Error {
    failure_with(Config::new().tier(tier), sections)
}

fn failure_with(config: &Config, sections: &[(&str, Vec<u8>)]) -> Error {
    let escape = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
    let custom: String =
        sections.iter().map(|(name, bytes)| format!(r#"(@custom "{name}" "{}")"#, escape(bytes))).collect();
    let engine = Engine::new(config).unwrap();
    let module = Module::new(&engine, format!("(module $demo {FUNCTIONS} {custom})")).unwrap();
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &module, &[]).unwrap();
    instance.get_typed_func::<(), ()>(&mut store, "run").unwrap().call(&mut store, ()).unwrap_err()
}

#[test]
fn every_tier_gives_the_same_names_lines_and_inlined_callers() {
    let expected = "wasm backtrace:
    0:     0x22 - demo!check (inlined)
                    at /src/demo.cc:3
                - demo!demo::lookup(int)
                    at /src/demo.cc:10
    1:     0x26 - demo!main
                    at /src/demo.cc:20";
    for &tier in TIERS {
        assert_eq!(failure(tier, &dwarf()).downcast_ref::<WasmBacktrace>().unwrap().to_string(), expected, "{tier:?}");
    }
}

#[test]
fn frames_are_available_as_data() {
    let error = failure(Tier::Auto, &dwarf());
    let [inner, outer] = error.downcast_ref::<WasmBacktrace>().unwrap().frames() else { panic!("{error:?}") };
    assert_eq!(
        (inner.func_index(), inner.func_name(), inner.module_name()),
        (0, Some("_ZN4demo6lookupEi"), Some("demo"))
    );
    assert_eq!((outer.func_index(), outer.module_offset(), outer.func_offset()), (1, Some(0x26), Some(1)));
    let places: Vec<_> = inner.symbols().iter().map(|symbol| (symbol.name(), symbol.file(), symbol.line())).collect();
    assert_eq!(
        places,
        [(Some("check"), Some("/src/demo.cc"), Some(3)), (Some("lookup"), Some("/src/demo.cc"), Some(10))]
    );
}

#[test]
fn damage_to_any_byte_of_the_dwarf_costs_no_frame() {
    let intact = dwarf();
    for (section, (_, bytes)) in intact.iter().enumerate() {
        for (at, replacement) in (0..bytes.len()).flat_map(|at| [(at, 0), (at, 0x7f), (at, 0xff)]) {
            let mut damaged = intact.clone();
            damaged[section].1[at] = replacement;
            // That also translates it for a debugger.
            let text = failure_with(Config::new().debug_jit(true), &damaged).to_string();
            assert!(text.contains("demo!demo::lookup(int)") && text.contains("1:     0x26 - demo!"), "{text}");
        }
    }
}

#[test]
fn dwarf_that_would_exhaust_the_hosts_stack_or_memory_is_left_out() {
    // A unit and a function with their addresses, an inlined call with children, and one with a list of ranges.
    const ABBREVIATIONS: [&[u8]; 4] = [
        &[1, 0x11, 1, 0x11, 1, 0x12, 6, 0, 0],
        &[2, 0x2e, 1, 0x11, 1, 0x12, 6, 0, 0],
        &[3, 0x1d, 1, 0, 0],
        &[4, 0x1d, 0, 0x55, 0x17, 0, 0, 0],
    ];
    let symbols = |calls: Vec<u8>, ranges: usize| {
        let (header, addresses) = ([4, 0, 0, 0, 0, 0, 4], [2, 0, 0, 0, 9, 0, 0, 0]);
        let unit = [&header[..], &[1], &addresses, &[2], &addresses, &calls, &[0, 0]].concat();
        let sections = [
            (".debug_abbrev", ABBREVIATIONS.concat()),
            (".debug_info", [&(unit.len() as u32).to_le_bytes()[..], &unit].concat()),
            (".debug_ranges", [[0, 0, 0, 0, 9, 0, 0, 0].repeat(ranges), vec![0; 8]].concat()),
        ];
        let error = failure(Tier::Interpreter, &sections);
        error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].symbols().len()
    };
    let nested = |depth| symbols([vec![3; depth], vec![0; depth]].concat(), 0);
    assert_eq!([nested(100), nested(100_000)], [1, 0]);
    let sharing_one_list = |count| symbols([4, 0, 0, 0, 0].repeat(count), count);
    assert_eq!([sharing_one_list(100), sharing_one_list(2000)], [2, 0]);
}

/// The names in the backtrace of a call to `run`, which must be the same on every tier, offsets included.
fn names_of_frames(text: &str) -> Vec<String> {
    let backtraces = TIERS.iter().map(|&tier| {
        let mut store = Store::new(&Engine::new(Config::new().tier(tier)).unwrap(), ());
        let module = Module::new(store.engine(), text).unwrap();
        let run =
            Instance::new(&mut store, &module, &[]).unwrap().get_typed_func::<i32, ()>(&mut store, "run").unwrap();
        let error = run.call(&mut store, 0).unwrap_err();
        let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames().iter();
        frames.map(|frame| (frame.func_name().unwrap().to_owned(), frame.module_offset())).collect::<Vec<_>>()
    });
    let backtraces: Vec<_> = backtraces.collect();
    assert!(backtraces.iter().all(|backtrace| *backtrace == backtraces[0]), "{backtraces:#x?}");
    backtraces[0].iter().map(|(name, _)| name.clone()).collect()
}

#[test]
fn a_failed_access_is_not_blamed_on_the_load_that_gave_its_address() {
    let accesses = [
        ("i64", "(drop (i64.load offset=70000 (call $innocent (i64.extend_i32_u (local.get 0)))))"),
        ("i64", "(drop (i64.load (call $innocent (i64.extend_i32_u (local.get 0)))))"),
        ("i32", "(drop (i32.atomic.load (call $innocent (local.get 0))))"),
        ("i32", "(drop (i32.load offset=0xf0000000 (call $innocent (local.get 0))))"),
    ];
    for (ty, access) in accesses {
        let text = format!(
            r#"(memory {ty} 1) (data ({ty}.const 0) "\00\00\ff\7f")
            (func $innocent (param {ty}) (result {ty}) ({ty}.load (local.get 0)))
            (func $guilty (export "run") (param i32) {access})"#
        );
        assert_eq!(names_of_frames(&text), ["guilty"], "{access}");
    }
}

/// Vector arithmetic and atomics send a function to Cranelift, which merges loads into the instructions that use them.
#[test]
fn a_failed_load_keeps_its_place_when_it_is_merged() {
    let uses = [
        "(global.set $sum (i64.xor (i64x2.extract_lane 0 (i8x16.splat (i32.load8_u FIRST))) (global.get $sum)))",
        "(global.set $sum (i64.add (i64.mul (i64.load FIRST) (local.get $n)) (i64.mul (i64.load SECOND) (local.get $n))))",
        "(global.set $lanes (i32x4.add (i32x4.splat (i32.load FIRST)) (i32x4.splat (i32.load SECOND))))",
        "(global.set $lanes (i32x4.extmul_low_i16x8_s (v128.load FIRST) (v128.load SECOND)))",
        "(global.set $lanes (f32x4.mul (f32x4.sqrt (v128.load FIRST)) (v128.load SECOND)))",
        "(global.set $sum (i64.extend_i32_u (i32.atomic.load FIRST)))",
        "(global.set $sum (i64.extend_i32_u (i32.atomic.load8_u FIRST)))",
    ];
    for body in uses {
        for second in ["offset=65536 (local.get 0)", "offset=16 (local.get 0)"] {
            let body = body.replace("FIRST", "offset=70000 (local.get 0)").replace("SECOND", second);
            let text = format!(
                r#"(memory 1) (global $sum (mut i64) (i64.const 0)) (global $lanes (mut v128) (v128.const i64x2 0 0))
                (func $guilty (export "run") (param i32) (local $n i64) atomic.fence (local.set $n (global.get $sum))
                    {body})"#
            );
            assert_eq!(names_of_frames(&text), ["guilty"], "{body}");
        }
    }
}

#[test]
fn a_failed_store_is_not_blamed_on_a_narrower_load_from_its_address() {
    for (load, store) in [("i64.load8_u", "i64.store"), ("i64.load8_s", "i64.store32"), ("i32.load16_u", "i32.store")] {
        for start in ["nop", "atomic.fence"] {
            let text = format!(
                r#"(memory 1) (func $guilty (export "run") (param i32) {start}
                    ({store} offset=65534 (local.get 0) ({load} offset=65534 (local.get 0))))"#
            );
            assert_eq!(names_of_frames(&text), ["guilty"], "{start} {store}");
        }
    }
}

#[test]
fn a_failed_store_is_not_blamed_on_the_one_that_would_overwrite_it() {
    let text = r#"(memory 0)
        (func $guilty (param i32) (i32.store (local.get 0) (i32.const 1)))
        (func $outer (export "run") (param i32) (call $guilty (local.get 0)) (i32.store (local.get 0) (i32.const 2)))"#;
    assert_eq!(names_of_frames(text), ["guilty", "outer"]);
}

#[test]
fn a_failed_tail_call_keeps_the_frame_that_made_it() {
    let calls = [
        "(return_call_indirect (type $t) (i32.const 0) (local.get 0))",
        "(return_call_indirect (type $t) (i32.const 0) (i32.const 1))",
        "(return_call_indirect (type $t) (i32.const 0) (i32.const 2))",
        "(return_call_ref $t (i32.const 0) (ref.null $t))",
    ];
    for call in calls {
        let prelude = "(type $t (func (param i32))) (table 2 funcref) (elem (i32.const 0) $other) (func $other)";
        let nested = format!(
            r#"{prelude} (func $culprit (param i32) {call}) (func $main (export "run") (param i32) (call $culprit (local.get 0)))"#
        );
        assert_eq!(names_of_frames(&nested), ["culprit", "main"], "{call}");
        let outermost = format!(r#"{prelude} (func $culprit (export "run") (param i32) {call})"#);
        assert_eq!(names_of_frames(&outermost), ["culprit"], "{call}");
    }
}

#[test]
fn a_timeout_records_only_the_innermost_frames_of_a_deep_stack() {
    let text = r#"(import "" "" (func $stop))
        (func $descend (export "run") (param i32)
            (if (local.get 0) (then (call $descend (i32.sub (local.get 0) (i32.const 1)))) (else (call $stop) (loop (br 0)))))"#;
    for &tier in TIERS {
        let mut store = Store::new(&Engine::new(Config::new().tier(tier)).unwrap(), ());
        let (module, handle) = (Module::new(store.engine(), text).unwrap(), store.interrupt_handle());
        let stop = mimeo::Func::wrap(&mut store, move || handle.interrupt());
        let instance = Instance::new(&mut store, &module, &[stop.into()]).unwrap();
        let error =
            instance.get_typed_func::<i32, ()>(&mut store, "run").unwrap().call(&mut store, 30_000).unwrap_err();
        let backtrace = error.downcast_ref::<WasmBacktrace>().unwrap();
        assert_eq!(backtrace.frames().len(), 10_000);
        assert!(backtrace.to_string().ends_with("more frames, which were not recorded"), "{backtrace}");
    }
}

#[cfg(native)]
#[test]
fn a_native_backtrace_passes_through_guest_frames() {
    use std::backtrace::Backtrace;

    use mimeo::{Caller, Func};

    /// The host calls the guest, which calls the host, which calls the guest, which calls the host.
    #[inline(never)]
    fn embedder(tier: Tier) -> String {
        let engine = Engine::new(Config::new().tier(tier)).unwrap();
        let text = r#"(import "" "" (func $host (param i32)))
            (func $inner (param i32) (call $host (local.get 0)))
            (func (export "run") (param i32) (call $inner (local.get 0)))"#;
        let mut store = Store::new(&engine, String::new());
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, String>, depth: i32| {
            if depth == 0 {
                *caller.data_mut() = Backtrace::force_capture().to_string();
                return Ok(());
            }
            let run = caller.get_export("run").unwrap().into_func().unwrap();
            run.typed::<i32, ()>(&caller)?.call(&mut caller, depth - 1)
        });
        let instance = Instance::new(&mut store, &Module::new(&engine, text).unwrap(), &[host.into()]).unwrap();
        instance.get_typed_func::<i32, ()>(&mut store, "run").unwrap().call(&mut store, 1).unwrap();
        store.into_data()
    }

    for &tier in TIERS {
        let backtrace = embedder(tier);
        assert!(backtrace.contains("embedder\n") && backtrace.contains("run_test"), "{tier:?}:\n{backtrace}");
    }
}
