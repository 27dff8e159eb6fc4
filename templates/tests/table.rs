//! The generated table of opcodes, against the text format and the validator.

use mimeo_templates::{Arch, Features, Immediate, Instruction, Op, Shape};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

fn type_name(shape: Shape) -> String {
    if shape.is_vector() { "v128".into() } else { format!("{shape:?}").to_lowercase() }
}

/// A module with one function that applies `op` to its parameters, written from what the table says.
fn module_for(op: Op) -> Vec<u8> {
    let info = op.info();
    let address = info.access.map(|_| Shape::I32);
    let params: Vec<String> = address.iter().chain(info.params()).map(|&shape| type_name(shape)).collect();
    let reads: String = (0..params.len()).map(|index| format!("local.get {index} ")).collect();
    let alignment = info.access.map_or(String::new(), |access| format!("align={}", access.width));
    let immediate = match info.immediate {
        Some(Immediate::Lane(count)) => (count - 1).to_string(),
        Some(Immediate::Mask) => "31 ".repeat(16),
        None => String::new(),
    };
    let (params, result, name) = (params.join(" "), info.result.map_or(String::new(), type_name), op.name());
    let text = format!("(memory 1) (func (param {params}) (result {result}) {reads} {name} {alignment} {immediate})");
    wat::parse_str(&text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn names_signatures_and_widths_are_those_of_the_standard() {
    for op in Op::ALL {
        let module = module_for(op);
        if let Err(error) = Validator::new_with_features(WasmFeatures::WASM3).validate_all(&module) {
            panic!("{op:?}: {error}");
        }
        let body = Parser::new(0).parse_all(&module).find_map(|payload| match payload.unwrap() {
            Payload::CodeSectionEntry(body) => Some(body),
            _ => None,
        });
        let mut operators = body.unwrap().get_operators_reader().unwrap().into_iter();
        let found = operators.find_map(|operator| Instruction::from_operator(&operator.unwrap())).unwrap();
        assert_eq!(found.op, op);
        assert_eq!(found.memarg.map(|memarg| 1 << memarg.max_align), op.info().access.map(|access| access.width));
    }
}

#[test]
fn every_scalar_access_has_a_snippet_that_needs_no_feature() {
    let is_scalar = |op: &Op| !op.name().starts_with("v128") || matches!(op, Op::V128Load | Op::V128Store);
    for op in Op::ALL.into_iter().filter(|op| op.info().access.is_some()).filter(is_scalar) {
        for arch in Arch::ALL {
            assert!(op.forms(arch).iter().any(|form| form.features == Features::NONE), "{op:?} on {arch:?}");
        }
    }
}
