//! What the instruction that gives a value says about it.

use cranelift_codegen::ir::{DataFlowGraph, InstructionData, Opcode, Type, Value};

/// How many instructions are looked through for a bound.
const DEEPEST_BOUND: u32 = 4;

/// The integer type's largest value.
pub fn mask_of(ty: Type) -> u64 {
    u64::MAX >> (64 - ty.bits())
}

/// An integer of the type, with its sign extended.
pub fn signed(bits: u64, ty: Type) -> i64 {
    bits.cast_signed() << (64 - ty.bits()) >> (64 - ty.bits())
}

/// The opcode and the operands of the instruction that gives a value.
pub fn definition(dfg: &DataFlowGraph, value: Value) -> Option<(Opcode, &[Value])> {
    dfg.value_def(value).inst().map(|inst| (dfg.insts[inst].opcode(), dfg.inst_args(inst)))
}

/// The bits of a constant integer or float, with zeros above them.
pub fn constant(dfg: &DataFlowGraph, value: Value) -> Option<u64> {
    match dfg.insts[dfg.value_def(value).inst()?] {
        InstructionData::UnaryImm { imm, .. } => Some(imm.bits().cast_unsigned() & mask_of(dfg.value_type(value))),
        InstructionData::UnaryIeee32 { imm, .. } => Some(imm.bits().into()),
        InstructionData::UnaryIeee64 { imm, .. } => Some(imm.bits()),
        _ => None,
    }
}

/// A number that an integer of up to 64 bits, taken as unsigned, cannot exceed.
pub fn bound(dfg: &DataFlowGraph, value: Value) -> u64 {
    bound_within(dfg, value, DEEPEST_BOUND)
}

fn bound_within(dfg: &DataFlowGraph, value: Value, depth: u32) -> u64 {
    let (ty, bound) = (dfg.value_type(value), |value| bound_within(dfg, value, depth - 1));
    let count = |count| constant(dfg, count).map(|count| count % u64::from(ty.bits()));
    let found = match definition(dfg, value) {
        Some((Opcode::Iconst, _)) => constant(dfg, value),
        Some((Opcode::Icmp | Opcode::Fcmp, _)) => Some(1),
        _ if depth == 0 => None,
        Some((Opcode::Uextend | Opcode::Ireduce, &[source])) => Some(bound(source)),
        Some((Opcode::Band, &[left, right])) => Some(bound(left).min(bound(right))),
        Some((Opcode::Bor | Opcode::Bxor, &[left, right])) => {
            u64::MAX.checked_shr((bound(left) | bound(right)).leading_zeros())
        }
        Some((Opcode::Iadd, &[left, right])) => bound(left).checked_add(bound(right)),
        Some((Opcode::Imul, &[left, right])) => bound(left).checked_mul(bound(right)),
        Some((Opcode::Ishl, &[left, right])) => count(right).and_then(|count| bound(left).checked_mul(1 << count)),
        Some((Opcode::Ushr, &[left, right])) => Some(bound(left) >> count(right).unwrap_or(0)),
        _ => None,
    };
    found.unwrap_or(u64::MAX).min(mask_of(ty))
}
