//! Spells Mimeo's traps as Cranelift's trap codes, and back.

use cranelift_codegen::ir::TrapCode;
use mimeo_runtime::Trap;

/// Marks the code of an access that faults, as one instruction may hold both that and a test with the same outcome.
const FAULT: u8 = 0x80;

/// The code of a trap that is tested for.
pub fn encode(trap: Trap) -> TrapCode {
    TrapCode::unwrap_user(trap as u8 + 1)
}

/// The code of a load or a store whose fault means `trap`.
pub fn encode_fault(trap: Trap) -> TrapCode {
    TrapCode::unwrap_user(encode(trap).as_raw().get() | FAULT)
}

pub fn is_fault(code: TrapCode) -> bool {
    decode(code).is_some_and(|trap| code == encode_fault(trap))
}

/// The meaning of a code in a function that Mimeo has translated.
pub fn known(code: TrapCode) -> Trap {
    decode(code).expect("the translator has made the code")
}

pub fn decode(code: TrapCode) -> Option<Trap> {
    match code {
        TrapCode::STACK_OVERFLOW => Some(Trap::StackOverflow),
        TrapCode::HEAP_OUT_OF_BOUNDS => Some(Trap::MemoryOutOfBounds),
        TrapCode::INTEGER_OVERFLOW => Some(Trap::IntegerOverflow),
        TrapCode::INTEGER_DIVISION_BY_ZERO => Some(Trap::IntegerDivisionByZero),
        TrapCode::BAD_CONVERSION_TO_INTEGER => Some(Trap::BadConversionToInteger),
        _ => Trap::ALL.get(usize::from(code.as_raw().get() & !FAULT).checked_sub(1)?).copied(),
    }
}
