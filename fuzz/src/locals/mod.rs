//! Checks the analyses by which locals share their places, which only functions with many locals get.
//!
//! One check generates a function that does little but move values through locals, and evaluates it directly. The other
//! gives the functions of any generated program so many unused locals that their own are analysed.

mod evaluate;
mod statement;

use arbitrary::Unstructured;
use mimeo::Tier;
use wasmparser::{CodeSectionReader, Parser, Payload};

use self::statement::DECLARED;
use crate::case::Source;
use crate::programs::Program;
use crate::{Call, Case, Finding, Mode, Outcome, Rules, Trace, Value, hold_to, observe};

/// Holds every mode to the direct evaluation of the function that `input` stands for. Tells whether a loop was entered.
pub fn check_function(input: &[u8]) -> Result<bool, Finding> {
    let mut input = Unstructured::new(input);
    let (variety, seed, counts_fuel): (u32, u32, bool) = input.arbitrary().unwrap_or_default();
    let body = statement::generate(input);
    let seeds = (0..12).map(|call| seed.wrapping_add(call));
    let calls = seeds.clone().map(|seed| Call { name: "run".to_owned(), arguments: vec![Value::I32(seed)] }).collect();
    let mut case = Case { module: Source::from_text(statement::module(&body)), calls, ..Case::default() };

    let results = std::iter::once(Vec::new()).chain(seeds.map(|seed| vec![Value::I32(evaluate::run(&body, seed))]));
    let mut expected =
        Trace { steps: results.map(|values| Outcome::Returned(values).into()).collect(), ..Trace::default() };
    let interpreter = Mode::of(Tier::Interpreter);
    hold_to(&expected, &case, interpreter)?;
    if counts_fuel {
        case.rules = Rules { fuel: Some(1 << 40), ..case.rules };
        expected = observe(&case, interpreter);
    }
    let mut entered_a_loop = false;
    for mode in Mode::all(variety) {
        entered_a_loop |= hold_to(&expected, &case, mode)?.loop_entries > 0;
    }
    Ok(entered_a_loop)
}

/// Holds each of a program's modes, with unused locals in every function, to the interpreter without them.
pub fn check_padded(program: &Program) -> Result<(), Finding> {
    let mut expected = observe(&program.case, Mode::of(Tier::Interpreter));
    let padded = Case { module: Source::from_binary(pad(&program.case.module.binary)), ..program.case.clone() };
    // The declarations move every instruction.
    expected.backtraces = observe(&padded, Mode::of(Tier::Interpreter)).backtraces;
    program.modes.iter().try_for_each(|&mode| hold_to(&expected, &padded, mode).map(drop))
}

fn pad(module: &[u8]) -> Vec<u8> {
    let mut padded = module[..8].to_vec();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload.expect("the module is well formed");
        let Some((id, range)) = payload.as_section() else { continue };
        let contents = &module[range.start as usize..range.end as usize];
        padded.push(id);
        match payload {
            Payload::CodeSectionStart { .. } => {
                append_sized(&mut padded, &pad_code(contents).expect("it is well formed"))
            }
            _ => append_sized(&mut padded, contents),
        }
    }
    padded
}

fn pad_code(section: &[u8]) -> wasmparser::Result<Vec<u8>> {
    const I64: u8 = 0x7e;
    let bodies = CodeSectionReader::new(wasmparser::BinaryReader::new(section, 0))?;
    let mut padded = number(bodies.count()).to_vec();
    for body in bodies {
        let body = body?;
        let groups = body.get_locals_reader()?;
        let groups_start = groups.original_position() as usize;
        let code_start = body.get_operators_reader()?.original_position() as usize;
        let parts: [&[u8]; 5] = [
            &number(groups.get_count() + 1),
            &section[groups_start..code_start],
            &number(DECLARED),
            &[I64],
            &section[code_start..body.range().end as usize],
        ];
        append_sized(&mut padded, &parts.concat());
    }
    Ok(padded)
}

fn append_sized(output: &mut Vec<u8>, contents: &[u8]) {
    output.extend(number(contents.len() as u32));
    output.extend(contents);
}

/// The longest LEB128 encoding of a number.
fn number(value: u32) -> [u8; 5] {
    std::array::from_fn(|index| (value >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 })
}
