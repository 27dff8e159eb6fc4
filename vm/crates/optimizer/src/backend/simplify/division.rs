//! Divides by a constant with a multiplication, by the method of Granlund and Montgomery.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};

use super::folding::integer;
use crate::backend::known::signed;

/// The quotient or the remainder of an `i32` or an `i64`, unless the division can trap.
pub fn by_constant(cursor: &mut FuncCursor<'_>, opcode: Opcode, dividend: Value, divisor: u64) -> Option<Value> {
    let ty = cursor.func.dfg.value_type(dividend);
    let quotient = match opcode {
        _ if divisor == 0 || ![I32, I64].contains(&ty) => return None,
        Opcode::Urem if divisor.is_power_of_two() => {
            let mask = integer(cursor, ty, divisor - 1);
            return Some(cursor.ins().band(dividend, mask));
        }
        Opcode::Udiv | Opcode::Urem => unsigned_quotient(cursor, dividend, divisor),
        _ => match signed(divisor, ty) {
            -1 => return None,
            negative @ ..0 => {
                let opposite = signed_quotient(cursor, dividend, negative.unsigned_abs());
                cursor.ins().ineg(opposite)
            }
            _ => signed_quotient(cursor, dividend, divisor),
        },
    };
    if matches!(opcode, Opcode::Udiv | Opcode::Sdiv) {
        return Some(quotient);
    }
    let divisor = integer(cursor, ty, divisor);
    let multiple = cursor.ins().imul(quotient, divisor);
    Some(cursor.ins().isub(dividend, multiple))
}

/// The least number of bits that can count up to the divisor.
fn bits_for(divisor: u64) -> u32 {
    u64::BITS - (divisor - 1).leading_zeros()
}

fn unsigned_quotient(cursor: &mut FuncCursor<'_>, dividend: Value, divisor: u64) -> Value {
    let bits = bits_for(divisor);
    if divisor == 1 {
        return dividend;
    }
    if divisor.is_power_of_two() {
        return cursor.ins().ushr_imm_u(dividend, i64::from(bits));
    }
    if cursor.func.dfg.value_type(dividend) == I32 {
        let (wide, reciprocal) = (cursor.ins().uextend(I64, dividend), integer(cursor, I64, u64::MAX / divisor + 1));
        let quotient = cursor.ins().umulhi(wide, reciprocal);
        return cursor.ins().ireduce(I32, quotient);
    }
    // The reciprocal has 65 bits. The highest stands for the dividend itself, which is added without overflow.
    let reciprocal = (((1_u128 << bits) - u128::from(divisor)) << 64) / u128::from(divisor) + 1;
    let reciprocal = integer(cursor, I64, reciprocal as u64);
    let product = cursor.ins().umulhi(dividend, reciprocal);
    let difference = cursor.ins().isub(dividend, product);
    let half = cursor.ins().ushr_imm_u(difference, 1);
    let mean = cursor.ins().iadd(half, product);
    cursor.ins().ushr_imm_u(mean, i64::from(bits - 1))
}

/// The divisor is positive.
fn signed_quotient(cursor: &mut FuncCursor<'_>, dividend: Value, divisor: u64) -> Value {
    let (ty, bits) = (cursor.func.dfg.value_type(dividend), bits_for(divisor));
    if divisor == 1 {
        return dividend;
    }
    let sign = cursor.ins().sshr_imm_u(dividend, i64::from(ty.bits() - 1));
    if divisor.is_power_of_two() {
        let towards_zero = cursor.ins().ushr_imm_u(sign, i64::from(ty.bits() - bits));
        let adjusted = cursor.ins().iadd(dividend, towards_zero);
        return cursor.ins().sshr_imm_u(adjusted, i64::from(bits));
    }
    let reciprocal = (1_u128 << (ty.bits() - 1 + bits)) / u128::from(divisor) + 1;
    let reciprocal = integer(cursor, I64, reciprocal as u64);
    let rounded_down = if ty == I32 {
        let wide = cursor.ins().sextend(I64, dividend);
        let product = cursor.ins().imul(wide, reciprocal);
        let quotient = cursor.ins().sshr_imm_u(product, i64::from(31 + bits));
        cursor.ins().ireduce(I32, quotient)
    } else {
        // The reciprocal's highest bit is set, so it has been taken for 2^64 less than it is.
        let product = cursor.ins().smulhi(dividend, reciprocal);
        let corrected = cursor.ins().iadd(product, dividend);
        cursor.ins().sshr_imm_u(corrected, i64::from(bits - 1))
    };
    cursor.ins().isub(rounded_down, sign)
}
