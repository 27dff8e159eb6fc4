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

/// Validates `body`, which lies at `offset` in its module.
pub fn validate(validator: &mut FuncValidator<impl WasmModuleResources>, body: &[u8], offset: u64) -> Result<()> {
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
    let index = || (second < 0x80).then_some(u32::from(second));
    let number = |most: u64| short_number(word >> 8).filter(|&(value, _)| value <= most);
    let access = |max_align: u8| {
        let (offset, len) = short_number(word >> 16).filter(|_| second <= max_align)?;
        Some((2 + len, MemArg { align: second, max_align, offset, target: MemArgTarget::Memory(0), ordering: None }))
    };
    match opcode {
        LOCAL_GET => Some((2, visitor.visit_local_get(index()?))),
        LOCAL_SET => Some((2, visitor.visit_local_set(index()?))),
        LOCAL_TEE => Some((2, visitor.visit_local_tee(index()?))),
        GLOBAL_GET => Some((2, visitor.visit_global_get(index()?))),
        GLOBAL_SET => Some((2, visitor.visit_global_set(index()?))),
        I32_CONST => number(i32::MAX as u64).map(|(_, len)| (1 + len, visitor.visit_i32_const(0))),
        I64_CONST => number(u64::MAX).map(|(_, len)| (1 + len, visitor.visit_i64_const(0))),

        I32_EQZ => Some((1, visitor.visit_i32_eqz())),
        I32_EQ..=I32_GE_U | I32_ADD..=I32_ROTR => Some((1, visitor.visit_i32_add())),
        I64_ADD..=I64_ROTR => Some((1, visitor.visit_i64_add())),

        I32_LOAD | I32_LOAD8_S..=I32_LOAD16_U => {
            let max_align = if opcode == I32_LOAD { 2 } else { (opcode - I32_LOAD8_S) / 2 };
            access(max_align).map(|(len, memarg)| (len, visitor.visit_i32_load(memarg)))
        }
        I64_LOAD => access(3).map(|(len, memarg)| (len, visitor.visit_i64_load(memarg))),
        I32_STORE => access(2).map(|(len, memarg)| (len, visitor.visit_i32_store(memarg))),
        I32_STORE8 => access(0).map(|(len, memarg)| (len, visitor.visit_i32_store(memarg))),
        I64_STORE => access(3).map(|(len, memarg)| (len, visitor.visit_i64_store(memarg))),

        CALL => number(u32::MAX.into()).map(|(callee, len)| (1 + len, visitor.visit_call(callee as u32))),
        BLOCK if second == EMPTY_BLOCK => Some((2, visitor.visit_block(BlockType::Empty))),
        BR => Some((2, visitor.visit_br(index()?))),
        BR_IF => Some((2, visitor.visit_br_if(index()?))),
        END => Some((1, visitor.visit_end())),
        _ => None,
    }
}
