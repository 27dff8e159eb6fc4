//! The encoding of the instructions that are frequent enough to be decoded without wasmparser.

pub const UNREACHABLE: u8 = 0x00;
pub const NOP: u8 = 0x01;
pub const BLOCK: u8 = 0x02;
pub const LOOP: u8 = 0x03;
pub const IF: u8 = 0x04;
pub const ELSE: u8 = 0x05;
pub const TRY: u8 = 0x06;
pub const CATCH: u8 = 0x07;
pub const END: u8 = 0x0b;
pub const BR: u8 = 0x0c;
pub const BR_IF: u8 = 0x0d;
pub const BR_TABLE: u8 = 0x0e;
pub const RETURN: u8 = 0x0f;
pub const CALL: u8 = 0x10;
pub const CALL_INDIRECT: u8 = 0x11;
pub const RETURN_CALL: u8 = 0x12;
pub const CALL_REF: u8 = 0x14;
pub const DELEGATE: u8 = 0x18;
pub const CATCH_ALL: u8 = 0x19;
pub const DROP: u8 = 0x1a;
pub const SELECT: u8 = 0x1b;
pub const TRY_TABLE: u8 = 0x1f;
pub const LOCAL_GET: u8 = 0x20;
pub const LOCAL_SET: u8 = 0x21;
pub const LOCAL_TEE: u8 = 0x22;
pub const GLOBAL_GET: u8 = 0x23;
pub const GLOBAL_SET: u8 = 0x24;
pub const I32_LOAD: u8 = 0x28;
pub const FIRST_LOAD: u8 = I32_LOAD;
pub const I64_LOAD: u8 = 0x29;
pub const I32_LOAD8_S: u8 = 0x2c;
pub const I32_LOAD16_U: u8 = 0x2f;
pub const I64_LOAD8_S: u8 = 0x30;
pub const I64_LOAD32_U: u8 = 0x35;
pub const LAST_LOAD: u8 = I64_LOAD32_U;
pub const I32_STORE: u8 = 0x36;
pub const FIRST_STORE: u8 = I32_STORE;
pub const I64_STORE: u8 = 0x37;
pub const I32_STORE8: u8 = 0x3a;
pub const I32_STORE16: u8 = 0x3b;
pub const I64_STORE8: u8 = 0x3c;
pub const I64_STORE32: u8 = 0x3e;
pub const LAST_STORE: u8 = I64_STORE32;
pub const I32_CONST: u8 = 0x41;
pub const I64_CONST: u8 = 0x42;
pub const F32_CONST: u8 = 0x43;
pub const F64_CONST: u8 = 0x44;
/// Also the first of the value opcodes, which have no immediates.
pub const I32_EQZ: u8 = 0x45;
pub const I32_EQ: u8 = 0x46;
pub const I32_GE_U: u8 = 0x4f;
pub const I64_EQZ: u8 = 0x50;
pub const I64_EQ: u8 = 0x51;
pub const I64_GE_U: u8 = 0x5a;
pub const I32_ADD: u8 = 0x6a;
pub const I32_ROTR: u8 = 0x78;
pub const I64_ADD: u8 = 0x7c;
pub const I64_ROTR: u8 = 0x8a;
pub const I32_WRAP_I64: u8 = 0xa7;
pub const I64_EXTEND_I32_S: u8 = 0xac;
pub const I64_EXTEND_I32_U: u8 = 0xad;
pub const LAST_VALUE: u8 = 0xc4;

/// The block type with no parameters or results.
pub const EMPTY_BLOCK: u8 = 0x40;
/// The bit of an access's alignment that says that a memory index follows.
pub const HAS_MEMORY_INDEX: u8 = 0x40;

/// The LEB128 number in the low bytes of `word`, and how many bytes it takes, unless that is more than five.
#[inline(always)]
pub fn short_number(word: u64) -> Option<(u64, u32)> {
    let last_bytes = !word & 0x80_8080_8080;
    if last_bytes == 0 {
        return None;
    }
    let word = word & (last_bytes ^ (last_bytes - 1));
    Some(((0..5).fold(0, |value, byte| value | word >> byte & 0x7f << (7 * byte)), last_bytes.trailing_zeros() / 8 + 1))
}
