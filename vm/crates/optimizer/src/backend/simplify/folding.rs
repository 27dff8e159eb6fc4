//! Computes what is constant, and replaces an operation on integers by a simpler one.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{DataFlowGraph, Inst, InstBuilder, InstructionData, Opcode, Type, Value};

use super::{byte_swaps, division};
use crate::backend::known::{self, mask_of, signed};

pub fn integer(cursor: &mut FuncCursor<'_>, ty: Type, bits: u64) -> Value {
    cursor.ins().iconst(ty, (bits & mask_of(ty)).cast_signed())
}

/// Gives a value that can replace the instruction's, for which it may add others before it. Or it may change it in place.
pub fn fold(cursor: &mut FuncCursor<'_>, inst: Inst) -> Option<Value> {
    let dfg = &cursor.func.dfg;
    let (&[result], constant) = (dfg.inst_results(inst), |value| known::constant(dfg, value)) else { return None };
    let ty = dfg.value_type(result);
    match dfg.insts[inst] {
        InstructionData::Ternary { opcode: Opcode::Select, args: [condition, then, otherwise] } => {
            constant(condition).map(|it| if it == 0 { otherwise } else { then }).or((then == otherwise).then_some(then))
        }
        _ if !ty.is_int() => None,
        InstructionData::Unary { opcode, arg } if dfg.value_type(arg).is_int() => unary(cursor, opcode, ty, arg),
        InstructionData::IntCompare { cond, args: [left, right], .. } => {
            let holds = compare(cond, dfg.value_type(left), constant(left)?, constant(right)?);
            Some(integer(cursor, ty, holds.into()))
        }
        InstructionData::Binary { opcode, args: [left, right] } => match (constant(left), constant(right)) {
            (Some(left), Some(right)) if let Some(bits) = evaluate(opcode, ty, left, right) => {
                Some(integer(cursor, ty, bits))
            }
            (_, Some(right)) => with_constant(cursor, inst, left, right),
            (Some(bits), None)
                if matches!(opcode, Opcode::Iadd | Opcode::Imul | Opcode::Band | Opcode::Bor | Opcode::Bxor) =>
            {
                cursor.func.dfg.inst_args_mut(inst).swap(0, 1);
                with_constant(cursor, inst, right, bits)
            }
            _ if opcode == Opcode::Bor => byte_swaps::swapped(dfg, result).map(|source| cursor.ins().bswap(source)),
            _ => None,
        },
        _ => None,
    }
}

fn unary(cursor: &mut FuncCursor<'_>, opcode: Opcode, ty: Type, operand: Value) -> Option<Value> {
    let dfg = &cursor.func.dfg;
    let from = dfg.value_type(operand);
    match (opcode, known::constant(dfg, operand), known::definition(dfg, operand)?) {
        (Opcode::Uextend | Opcode::Ireduce, Some(bits), _) => Some(integer(cursor, ty, bits)),
        (Opcode::Sextend, Some(bits), _) => Some(integer(cursor, ty, signed(bits, from).cast_unsigned())),
        (Opcode::Ireduce, _, (Opcode::Uextend | Opcode::Sextend, &[source])) => {
            Some(source).filter(|&it| dfg.value_type(it) == ty)
        }
        (Opcode::Uextend, _, (Opcode::Ireduce, &[source])) => {
            Some(source).filter(|&it| dfg.value_type(it) == ty && known::bound(dfg, it) <= mask_of(from))
        }
        _ => None,
    }
}

fn compare(relation: IntCC, ty: Type, left: u64, right: u64) -> bool {
    match relation {
        IntCC::Equal => left == right,
        IntCC::UnsignedLessThan => left < right,
        IntCC::SignedLessThan => signed(left, ty) < signed(right, ty),
        IntCC::UnsignedGreaterThan | IntCC::SignedGreaterThan => compare(relation.swap_args(), ty, right, left),
        _ => !compare(relation.complement(), ty, left, right),
    }
}

/// The result may have any bits above the type.
fn evaluate(opcode: Opcode, ty: Type, left: u64, right: u64) -> Option<u64> {
    let count = right % u64::from(ty.bits());
    Some(match opcode {
        Opcode::Iadd => left.wrapping_add(right),
        Opcode::Isub => left.wrapping_sub(right),
        Opcode::Imul => left.wrapping_mul(right),
        Opcode::Udiv => left.checked_div(right)?,
        Opcode::Urem => left.checked_rem(right)?,
        Opcode::Band => left & right,
        Opcode::Bor => left | right,
        Opcode::Bxor => left ^ right,
        Opcode::Ishl => left << count,
        Opcode::Ushr => left >> count,
        Opcode::Sshr => (signed(left, ty) >> count).cast_unsigned(),
        _ => return None,
    })
}

/// An instruction whose right operand is a constant.
fn with_constant(cursor: &mut FuncCursor<'_>, inst: Inst, left: Value, right: u64) -> Option<Value> {
    let dfg = &cursor.func.dfg;
    let (opcode, ty) = (dfg.insts[inst].opcode(), dfg.value_type(left));
    let count = (right % u64::from(ty.bits())) as u32;
    let turn_into = |cursor: &mut FuncCursor<'_>, opcode, right| {
        let args = [left, integer(cursor, ty, right)];
        cursor.func.dfg.insts[inst] = InstructionData::Binary { opcode, args };
        None
    };
    match opcode {
        Opcode::Iadd | Opcode::Isub | Opcode::Bor | Opcode::Bxor if right == 0 => Some(left),
        Opcode::Ishl | Opcode::Ushr | Opcode::Sshr | Opcode::Rotl | Opcode::Rotr if count == 0 => Some(left),
        Opcode::Imul if right == 1 => Some(left),
        Opcode::Imul | Opcode::Band if right == 0 => Some(integer(cursor, ty, 0)),
        Opcode::Band if right & right.wrapping_add(1) == 0 && known::bound(dfg, left) <= right => Some(left),
        Opcode::Bxor if right == mask_of(ty) => Some(cursor.ins().bnot(left)),
        Opcode::Isub => turn_into(cursor, Opcode::Iadd, right.wrapping_neg()),
        Opcode::Imul if right.is_power_of_two() => turn_into(cursor, Opcode::Ishl, right.ilog2().into()),
        Opcode::Sshr => {
            let (source, part) = (shifted_left(dfg, left, count)?, Type::int(u16::try_from(ty.bits() - count).ok()?)?);
            let low = cursor.ins().ireduce(part, source);
            Some(cursor.ins().sextend(ty, low))
        }
        Opcode::Udiv | Opcode::Urem | Opcode::Sdiv | Opcode::Srem => division::by_constant(cursor, opcode, left, right),
        _ => None,
    }
}

/// What has been shifted left by `count` to give a value.
fn shifted_left(dfg: &DataFlowGraph, value: Value, count: u32) -> Option<Value> {
    let (Opcode::Ishl, &[source, by]) = known::definition(dfg, value)? else { return None };
    (known::constant(dfg, by) == Some(count.into())).then_some(source)
}
