//! Feeds a function body to wasmparser's validator, faster than wasmparser's own reader does.
//!
//! Only the short, well-formed encodings of frequent instructions are decoded here. That reader takes everything else,
//! and the validator makes every check, so the verdict and its message are the ones that wasmparser alone would give.

use wasmparser::{
    BinaryReader, BlockType, FrameStack, FuncValidator, MemArg, MemArgTarget, Result, VisitOperator,
    WasmModuleResources,
};

use super::FEATURES;
use super::opcode::*;

/// Validates `body`, which lies at `offset` in its module. `on_rare` sees the code from each infrequent instruction on.
pub fn validate(
    validator: &mut FuncValidator<impl WasmModuleResources>,
    body: &[u8],
    offset: u64,
    mut on_rare: impl FnMut(&[u8]),
) -> Result<()> {
    let end = offset + body.len() as u64;
    let position = |rest: &[u8]| end - rest.len() as u64;
    let reader_of = |rest| BinaryReader::new_features(rest, position(rest), FEATURES);
    let after = |reader: BinaryReader<'_>| &body[body.len() - reader.bytes_remaining()..];

    let mut reader = reader_of(body);
    validator.read_locals(&mut reader)?;
    let mut rest = after(reader);
    while !rest.is_empty() {
        let mut visitor = validator.visitor(position(rest));
        if let Some(&window) = rest.first_chunk()
            && visitor.current_frame().is_some()
            && let Some((len, verdict)) = visit_frequent(&mut visitor, window)
        {
            verdict?;
            rest = &rest[len as usize..];
        } else {
            on_rare(rest);
            let mut reader = reader_of(rest);
            reader.visit_operator(&mut visitor)??;
            rest = after(reader);
        }
    }
    reader_of(rest).finish_expression(&validator.visitor(end))
}

/// Visits the instruction with which `window` begins, if it is a frequent one. Gives its length too.
///
/// Only types matter, so constants are given as 0, and one opcode stands for others of the same type.
#[inline(always)]
fn visit_frequent<'a, V: VisitOperator<'a>>(visitor: &mut V, window: [u8; 8]) -> Option<(u32, V::Output)> {
    let ([opcode, second, ..], word) = (window, u64::from_le_bytes(window));
    let number = |most: u64| short_number(word >> 8).filter(|&(value, _)| value <= most);
    let long_index = || number(u32::MAX.into()).map(|(index, len)| (1 + len, index as u32));
    let index = || if second < 0x80 { Some((2, u32::from(second))) } else { long_index() };
    let access = |max_align: u8| {
        let (offset, len) = short_number(word >> 16).filter(|_| second <= max_align)?;
        Some((2 + len, MemArg { align: second, max_align, offset, target: MemArgTarget::Memory(0), ordering: None }))
    };
    match opcode {
        LOCAL_GET => index().map(|(len, local)| (len, visitor.visit_local_get(local))),
        LOCAL_SET => index().map(|(len, local)| (len, visitor.visit_local_set(local))),
        LOCAL_TEE => index().map(|(len, local)| (len, visitor.visit_local_tee(local))),
        GLOBAL_GET => index().map(|(len, global)| (len, visitor.visit_global_get(global))),
        GLOBAL_SET => index().map(|(len, global)| (len, visitor.visit_global_set(global))),
        I32_CONST => number(i32::MAX as u64).map(|(_, len)| (1 + len, visitor.visit_i32_const(0))),
        I64_CONST => number(u64::MAX).map(|(_, len)| (1 + len, visitor.visit_i64_const(0))),
        DROP => Some((1, visitor.visit_drop())),
        SELECT => Some((1, visitor.visit_select())),

        I32_EQZ => Some((1, visitor.visit_i32_eqz())),
        I32_EQ..=I32_GE_U | I32_ADD..=I32_ROTR => Some((1, visitor.visit_i32_add())),
        I64_EQZ | I32_WRAP_I64 => Some((1, visitor.visit_i64_eqz())),
        I64_EQ..=I64_GE_U => Some((1, visitor.visit_i64_eq())),
        I64_ADD..=I64_ROTR => Some((1, visitor.visit_i64_add())),
        I64_EXTEND_I32_S | I64_EXTEND_I32_U => Some((1, visitor.visit_i64_extend_i32_u())),

        I32_LOAD | I32_LOAD8_S..=I32_LOAD16_U => {
            let max_align = if opcode == I32_LOAD { 2 } else { (opcode - I32_LOAD8_S) / 2 };
            access(max_align).map(|(len, memarg)| (len, visitor.visit_i32_load(memarg)))
        }
        I64_LOAD | I64_LOAD8_S..=I64_LOAD32_U => {
            let max_align = if opcode == I64_LOAD { 3 } else { (opcode - I64_LOAD8_S) / 2 };
            access(max_align).map(|(len, memarg)| (len, visitor.visit_i64_load(memarg)))
        }
        I32_STORE | I32_STORE8 | I32_STORE16 => {
            let max_align = if opcode == I32_STORE { 2 } else { opcode - I32_STORE8 };
            access(max_align).map(|(len, memarg)| (len, visitor.visit_i32_store(memarg)))
        }
        I64_STORE | I64_STORE8..=I64_STORE32 => {
            let max_align = if opcode == I64_STORE { 3 } else { opcode - I64_STORE8 };
            access(max_align).map(|(len, memarg)| (len, visitor.visit_i64_store(memarg)))
        }

        CALL => long_index().map(|(len, callee)| (len, visitor.visit_call(callee))),
        BLOCK if second == EMPTY_BLOCK => Some((2, visitor.visit_block(BlockType::Empty))),
        LOOP if second == EMPTY_BLOCK => Some((2, visitor.visit_loop(BlockType::Empty))),
        IF if second == EMPTY_BLOCK => Some((2, visitor.visit_if(BlockType::Empty))),
        BR => index().map(|(len, depth)| (len, visitor.visit_br(depth))),
        BR_IF => index().map(|(len, depth)| (len, visitor.visit_br_if(depth))),
        RETURN => Some((1, visitor.visit_return())),
        END => Some((1, visitor.visit_end())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use wasmparser::{FuncToValidate, FunctionBody};

    use super::*;
    use crate::Module;

    /// Every length of number, the limits of each range, and each alignment and flag of an access.
    const IMMEDIATES: [&[u8]; 22] = [
        &[],
        &[0],
        &[1],
        &[0x40, 0x0b],
        &[0x7f],
        &[0x80, 0],
        &[0x81, 0x80, 0x80, 0x80, 0],
        &[0xff, 0xff, 0xff, 0xff, 0x07],
        &[0x80, 0x80, 0x80, 0x80, 0x08],
        &[0x80, 0x80, 0x80, 0x80, 0x10],
        &[0x80, 0x80, 0x80, 0x80, 0x78],
        &[0x80, 0x80, 0x80, 0x80, 0x80, 0],
        &[0, 0],
        &[1, 0x80, 1],
        &[2, 0],
        &[3, 0],
        &[4, 0],
        &[0, 0xff, 0xff, 0xff, 0xff, 0x0f],
        &[0, 0x80, 0x80, 0x80, 0x80, 0x10],
        &[0, 0x80, 0x80, 0x80, 0x80, 0x80, 0],
        &[0x40, 0, 0],
        &[0x40, 1, 0],
    ];
    /// Local 0 is an `i32`, and local 1 an `i64`.
    const OPERANDS: [&[u8]; 9] = [&[], &[0], &[1], &[0, 0], &[0, 1], &[1, 0], &[1, 1], &[1, 1, 0], &[0, 1, 0]];

    #[test]
    fn every_first_byte_gets_the_verdict_of_wasmparser_alone() {
        let mut valid = 0;
        for memory in ["", "(memory 1)", "(memory i64 1)"] {
            let text = format!("{memory} (global (mut i32) (i32.const 0)) (func (param i32 i64)) (func (param i64))");
            let module = Module::decode(wat::parse_str(text).unwrap().into()).unwrap();
            let resources = &module.checks.as_ref().unwrap().resources;
            let validator =
                || FuncToValidate { resources, index: 0, ty: 0, features: FEATURES }.into_validator(Default::default());
            for body in (0..=u8::MAX).flat_map(bodies) {
                let describe = |verdict: Result<()>| verdict.map_err(|error| error.to_string());
                let alone = describe(validator().validate(&FunctionBody::new(BinaryReader::new(&body, 100))));
                assert_eq!(describe(validate(&mut validator(), &body, 100, |_| {})), alone, "{memory} {body:02x?}");
                valid += usize::from(alone.is_ok());
            }
        }
        assert!(valid > 2000, "only {valid} bodies are valid");
    }

    /// Bodies with no locals of their own, which store the instruction's result, if any, in one of the parameters.
    fn bodies(opcode: u8) -> impl Iterator<Item = Vec<u8>> {
        let starts = OPERANDS.iter().flat_map(move |locals| {
            let operands: Vec<u8> = locals.iter().flat_map(|&local| [LOCAL_GET, local]).collect();
            IMMEDIATES.map(|immediates| [&[0], &operands[..], &[opcode], immediates].concat())
        });
        let uses: [&[u8]; 3] = [&[], &[LOCAL_SET, 0], &[LOCAL_SET, 1]];
        starts.flat_map(move |start| uses.map(|usage| [&start, usage, &[NOP; 7], &[END]].concat()))
    }
}
