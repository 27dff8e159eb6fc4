//! Where a probe of a memory opcode reads and writes.

use mimeo::Trap;
use mimeo_templates::{Access, Shape};

use crate::Value;

/// The first memory has a register of its own, the second does not, and the third is always checked.
pub const MEMORIES: &str = "\n  (memory 1) (memory 1) (memory i64 1)";
const SIZE: u64 = 1 << 16;
/// How many bytes around an access are set before it and read after it.
const WINDOW: u64 = 32;

/// A memory, an address in or near it, and the bytes there.
pub struct Site {
    memory: u8,
    pub address: u64,
    offset: u64,
    /// Where the window begins.
    start: u64,
    bytes: [u8; WINDOW as usize],
}

impl Site {
    pub fn new(access: Access, choices: [u8; 4], contents: u128) -> Self {
        let [memory, region, split, small] = choices;
        let (memory, width, small) = ([0, 0, 1, 2][usize::from(memory % 4)], u64::from(access.width), u64::from(small));
        let largest = if memory == 2 { u64::MAX } else { u32::MAX.into() };
        let aligned = |place: u64| if access.atomic && region < 240 { place / width * width } else { place };
        let target = aligned(match region % 8 {
            0..=2 => small,
            3 | 4 => small * 251,
            5 => SIZE - width,
            6 => SIZE - width + 1 + small % width,
            _ => largest - small % 32,
        });
        let (address, offset) = match split % 8 {
            0..=2 => (target, 0),
            3 => (0, target),
            4..=6 => (target - aligned(small).min(target), aligned(small).min(target)),
            // A sum that would be in bounds if it wrapped.
            _ => (largest - 15, aligned(small) + 16),
        };
        let start = address.saturating_add(offset).saturating_sub(8).min(SIZE - WINDOW);
        let bytes =
            [contents.rotate_left(64), !contents].map(u128::to_le_bytes).concat().try_into().expect("two vectors");
        Self { memory, address, offset, start, bytes }
    }

    pub fn address_shape(&self) -> Shape {
        if self.memory == 2 { Shape::I64 } else { Shape::I32 }
    }

    pub fn memarg(&self) -> String {
        format!(" {} offset={}", self.memory, self.offset)
    }

    /// The bytes that the access reaches.
    pub fn accessed(&mut self, access: Access) -> Result<&mut [u8], Trap> {
        let (first, width) = (u128::from(self.address) + u128::from(self.offset), u128::from(access.width));
        if access.atomic && !first.is_multiple_of(width) {
            return Err(Trap::HeapMisaligned);
        }
        if first + width > SIZE.into() {
            return Err(Trap::MemoryOutOfBounds);
        }
        Ok(&mut self.bytes[(first as u64 - self.start) as usize..][..width as usize])
    }

    /// The window as two vectors, each with the constant for its address.
    pub fn window(&self) -> impl Iterator<Item = (Value, Value)> {
        self.bytes.as_chunks().0.iter().zip([self.start, self.start + 16]).map(|(&bytes, address)| {
            (crate::numbers::value_of(self.address_shape(), address.into()), Value::V128(u128::from_le_bytes(bytes)))
        })
    }

    pub fn memory(&self) -> u8 {
        self.memory
    }
}
