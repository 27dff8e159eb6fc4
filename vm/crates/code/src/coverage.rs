//! Where code counts for coverage: at the start of each block, which is a run of instructions that all execute or none.
//!
//! Only a trap can end a block early. A call ends one, as it may never return.

/// The most code that can be counted, as each byte of it has room for a counter.
pub const MOST_CODE: usize = 96 << 20;

/// Whether the instruction after the one that begins with these two bytes may run more or less often than that.
#[inline]
pub fn ends_block(opcode: u8, second: u8) -> bool {
    match opcode {
        // Control, calls and exceptions, but for `nop` and `block`; branches on null; continuations.
        0x00 | 0x03..=0x19 | 0xd5 | 0xd6 | 0xe0..=0xe6 => true,
        // `br_on_cast` and `br_on_cast_fail`.
        0xfb => matches!(second, 24 | 25),
        _ => false,
    }
}

/// Whether the opcode only separates others, as `else` and `end` do, and so belongs to no block.
#[inline]
pub fn is_separator(opcode: u8) -> bool {
    use mimeo_module::effects::{FLOW_BY_BYTE, Flow};
    matches!(FLOW_BY_BYTE[usize::from(opcode)], Flow::Closes | Flow::NextArm)
}
