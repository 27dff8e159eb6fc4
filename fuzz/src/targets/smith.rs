//! Modules from wasm-smith, which reach corners of the language that the project's own generator leaves out.

use arbitrary::Unstructured;
use mimeo::{Engine, ExternType, HeapType, Module, Tier, ValType};
use mimeo_templates::Shape;

use crate::case::Source;
use crate::numbers::Number;
use crate::{Call, Case, Finding, Mode, Outcome, Rules, Value, hold_to, observe};

/// How many loop iterations and calls a module gets from the counter that wasm-smith adds.
const STEPS: u32 = 500;

/// Holds every tier to the interpreter on a module from wasm-smith.
pub fn smith(input: &[u8]) {
    let (&[rules, a, b, c, d], input) = input.split_first_chunk().unwrap_or((&[0; 5], &[]));
    let rules =
        Rules { deterministic: rules & 1 != 0, fuel: [None, None, Some(300), Some(1 << 40)][usize::from(rules >> 6)] };
    let Some(case) = case(input, rules) else { return };
    let interpreter = Mode::of(Tier::Interpreter);
    let expected = observe(&case, interpreter);
    if let Outcome::Failed(error) = &expected.steps[0].outcome {
        panic!("{:?}", Finding::new(&case, interpreter, &expected, error));
    }
    for mode in Mode::all(u32::from_le_bytes([a, b, c, d])) {
        hold_to(&expected, &case, mode).expect("the tiers agree");
    }
}

/// What Mimeo runs, at sizes that keep a run short.
fn configuration() -> wasm_smith::Config {
    wasm_smith::Config {
        compact_imports_enabled: false,
        wide_arithmetic_enabled: true,
        custom_page_sizes_enabled: true,
        max_types: 12,
        max_tags: 3,
        max_globals: 8,
        max_data_segments: 4,
        max_element_segments: 4,
        max_elements: 12,
        min_types: 1,
        min_funcs: 1,
        max_funcs: 6,
        max_instructions: 400,
        max_memories: 3,
        max_tables: 3,
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        limit_arrays_in_const_exprs: true,
        const_expr_fuel: 10,
        ..wasm_smith::Config::default()
    }
}

/// A valid module that is not meant to run.
pub(super) fn any_module(input: &[u8]) -> Vec<u8> {
    let config = wasm_smith::Config { max_imports: 6, generate_custom_sections: true, ..configuration() };
    wasm_smith::Module::new(config, &mut Unstructured::new(input))
        .map_or(b"\0asm\x01\0\0\0".to_vec(), |module| module.to_bytes())
}

/// A module that ends, with calls to each of its functions.
pub(super) fn case(input: &[u8], rules: Rules) -> Option<Case> {
    let mut input = Unstructured::new(input);
    let (disallow_traps, references, seed): (bool, bool, u16) = input.arbitrary().ok()?;
    let config = wasm_smith::Config {
        max_imports: 0,
        export_everything: true,
        canonicalize_nans: !rules.deterministic,
        // wasm-smith leaves the NaNs of relaxed opcodes as they come.
        relaxed_simd_enabled: rules.deterministic,
        disallow_traps,
        gc_enabled: references && !disallow_traps,
        ..configuration()
    };
    let mut module = wasm_smith::Module::new(config, &mut input).ok()?;
    module.ensure_termination(STEPS).ok()?;
    let binary = module.to_bytes();
    if waits(&binary) {
        return None;
    }
    let loaded = Module::from_binary(&Engine::default(), &binary).expect("wasm-smith makes valid modules");
    let mut seeds = (1..).map(|index: u16| seed.wrapping_mul(index));
    let mut calls = Vec::new();
    for export in loaded.exports().chain(loaded.exports()) {
        let ExternType::Func(ty) = export.ty() else { continue };
        let arguments: Option<_> = ty.params().zip(&mut seeds).map(|(ty, seed)| argument(&ty, seed)).collect();
        calls.extend(arguments.map(|arguments| Call { name: export.name().to_owned(), arguments }));
    }
    Some(Case { library: None, module: Source::from_binary(binary), calls, rules, may_exhaust: true })
}

fn argument(ty: &ValType, seed: u16) -> Option<Value> {
    let shape = match ty {
        ValType::I32 => Shape::I32,
        ValType::I64 => Shape::I64,
        ValType::F32 => Shape::F32,
        ValType::F64 => Shape::F64,
        ValType::Ref(ty) => {
            return ty.is_nullable().then(|| match ty.heap_type().top() {
                HeapType::Func => Value::Null("func"),
                HeapType::Extern => Value::Null("extern"),
                HeapType::Exn => Value::Null("exn"),
                _ => Value::Null("any"),
            });
        }
        _ => Shape::I32x4,
    };
    Some(Number::from_seed(seed).value(shape))
}

/// Whether the module has a `memory.atomic.wait`, from which nobody would wake it.
fn waits(binary: &[u8]) -> bool {
    use wasmparser::{Operator, Parser, Payload};
    Parser::new(0).parse_all(binary).flatten().any(|payload| {
        let Payload::CodeSectionEntry(body) = payload else { return false };
        let mut operators = body.get_operators_reader().into_iter().flatten().map_while(Result::ok);
        operators.any(|operator| {
            matches!(operator, Operator::MemoryAtomicWait32 { .. } | Operator::MemoryAtomicWait64 { .. })
        })
    })
}
