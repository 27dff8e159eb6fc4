//! Finds the reversal of a value's bytes, for which WebAssembly has no instruction, in shifts and masks.

use cranelift_codegen::ir::{DataFlowGraph, Opcode, Value};

use crate::backend::known;

/// Enough for eight bytes, each with two shifts, a mask, a look at the source and its part in the whole.
const MOST_INSTRUCTIONS: u32 = 40;

/// A value whose bytes are those of one other, or zero. Each byte of `pattern` is 0, or 1 plus an index into `source`.
#[derive(Clone, Copy)]
struct Shuffle {
    source: Value,
    pattern: u64,
}

const UNCHANGED: u64 = 0x0807_0605_0403_0201;

/// What has been reversed to give an `i32` or an `i64`.
pub fn swapped(dfg: &DataFlowGraph, value: Value) -> Option<Value> {
    let (bits, mut budget) = (dfg.value_type(value).bits(), MOST_INSTRUCTIONS);
    let Shuffle { source, pattern } = parts(dfg, value, &mut budget).filter(|_| bits >= 32)?;
    (pattern == (UNCHANGED << (64 - bits)).swap_bytes()).then_some(source)
}

fn shuffle(dfg: &DataFlowGraph, value: Value, budget: &mut u32) -> Shuffle {
    parts(dfg, value, budget)
        .unwrap_or(Shuffle { source: value, pattern: UNCHANGED & known::mask_of(dfg.value_type(value)) })
}

fn parts(dfg: &DataFlowGraph, value: Value, budget: &mut u32) -> Option<Shuffle> {
    *budget = budget.checked_sub(1)?;
    let (ty, (opcode, &[left, right])) = (dfg.value_type(value), known::definition(dfg, value)?) else { return None };
    if opcode == Opcode::Bor {
        let [left, right] = [left, right].map(|value| shuffle(dfg, value, budget));
        let are_apart = left
            .pattern
            .to_le_bytes()
            .iter()
            .zip(right.pattern.to_le_bytes())
            .all(|(&left, right)| left == 0 || right == 0);
        return (left.source == right.source && are_apart)
            .then_some(Shuffle { pattern: left.pattern | right.pattern, ..left });
    }
    let (constant, bits) = (known::constant(dfg, right)?, u64::from(ty.bits()));
    let change: fn(u64, u64, u64) -> u64 = match opcode {
        Opcode::Band if constant.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)) => {
            |pattern, mask, _| pattern & mask
        }
        _ if constant % 8 != 0 || !(1..bits).contains(&constant) => return None,
        Opcode::Ishl => |pattern, count, _| pattern << count,
        Opcode::Ushr => |pattern, count, _| pattern >> count,
        Opcode::Rotl => |pattern, count, bits| pattern << count | pattern >> (bits - count),
        Opcode::Rotr => |pattern, count, bits| pattern >> count | pattern << (bits - count),
        _ => return None,
    };
    let inner = shuffle(dfg, left, budget);
    Some(Shuffle { pattern: change(inner.pattern, constant, bits) & known::mask_of(ty), ..inner })
}
