//! Spells Mimeo's traps as Cranelift's trap codes, and back.

use cranelift_codegen::ir::TrapCode;

use crate::runtime::Trap;

pub fn encode(trap: Trap) -> TrapCode {
    TrapCode::unwrap_user(trap as u8 + 1)
}

pub fn decode(code: TrapCode) -> Option<Trap> {
    match code {
        TrapCode::STACK_OVERFLOW => Some(Trap::StackOverflow),
        TrapCode::HEAP_OUT_OF_BOUNDS => Some(Trap::MemoryOutOfBounds),
        TrapCode::INTEGER_OVERFLOW => Some(Trap::IntegerOverflow),
        TrapCode::INTEGER_DIVISION_BY_ZERO => Some(Trap::IntegerDivisionByZero),
        TrapCode::BAD_CONVERSION_TO_INTEGER => Some(Trap::BadConversionToInteger),
        _ => Trap::ALL.get(usize::from(code.as_raw().get() - 1)).copied(),
    }
}
