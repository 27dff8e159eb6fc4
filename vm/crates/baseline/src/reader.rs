//! Decoding valid code. The common instructions are read here, and the rest by wasmparser.

use mimeo_module::{FEATURES, ModuleOffset, opcode};
use wasmparser::{BinaryReader, FromReader, Operator, OperatorsReader};

/// A place in a module's bytes, so that its position is a module offset, or else in a renamed copy of one body.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], position: ModuleOffset) -> Self {
        Self { bytes, position: position.0 as usize }
    }

    #[inline(always)]
    pub fn offset(&self) -> ModuleOffset {
        ModuleOffset(self.position as u32)
    }

    /// A reader of the same bytes at another place.
    pub fn at(&self, position: ModuleOffset) -> Self {
        Self::new(self.bytes, position)
    }

    /// The bytes from here to `end`.
    #[inline(always)]
    pub fn until(&self, end: ModuleOffset) -> &'a [u8] {
        &self.bytes[self.position..end.0 as usize]
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.bytes[self.position]
    }

    /// The byte after the next.
    #[inline(always)]
    pub fn peek_second(&self) -> u8 {
        self.bytes[self.position + 1]
    }

    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.position += bytes;
    }

    pub fn step_back(&mut self) {
        self.position -= 1;
    }

    #[inline(always)]
    pub fn byte(&mut self) -> u8 {
        let byte = self.peek();
        self.position += 1;
        byte
    }

    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        std::array::from_fn(|_| self.byte())
    }

    /// A number that nearly always takes one byte.
    #[inline(always)]
    pub fn index(&mut self) -> u32 {
        if self.peek() < 0x80 { self.byte().into() } else { self.long().0 as u32 }
    }

    /// A number of any length, with no branch on that length.
    #[inline(always)]
    pub fn unsigned(&mut self) -> u64 {
        self.number().0
    }

    #[inline(always)]
    pub fn signed(&mut self) -> i64 {
        let (value, bits) = self.number();
        let unused = 64_u32.saturating_sub(bits);
        (value << unused).cast_signed() >> unused
    }

    /// A LEB128 number, and how many bits it has.
    #[inline(always)]
    fn number(&mut self) -> (u64, u32) {
        let Some(&window) = self.bytes.get(self.position..self.position + 8).and_then(|bytes| bytes.first_chunk())
        else {
            return self.long();
        };
        let Some((value, len)) = opcode::short_number(u64::from_le_bytes(window)) else { return self.long() };
        self.position += len as usize;
        (value, 7 * len)
    }

    #[inline(never)]
    fn long(&mut self) -> (u64, u32) {
        let (mut value, mut bits) = (0, 0);
        loop {
            let byte = self.byte();
            value |= u64::from(byte & 0x7f) << bits;
            bits += 7;
            if byte < 0x80 {
                return (value, bits);
            }
        }
    }

    /// Reads an item through wasmparser.
    pub fn parse<T: FromReader<'a>>(&mut self) -> T {
        let mut reader = self.parser();
        let item = reader.read().expect("the code is valid");
        self.position = reader.original_position() as usize;
        item
    }

    /// Reads any instruction but those that continue a block, which wasmparser reads only after its start.
    pub fn operator(&mut self) -> Operator<'a> {
        let mut reader = OperatorsReader::new(self.parser());
        let operator = reader.read().expect("the code is valid");
        self.position = reader.original_position() as usize;
        operator
    }

    /// Passes over any instruction.
    pub fn skip_operator(&mut self) {
        match self.byte() {
            opcode::ELSE | opcode::CATCH_ALL | opcode::END => {}
            opcode::CATCH | opcode::DELEGATE => _ = self.index(),
            opcode::CALL_INDIRECT => _ = (self.index(), self.index()),
            opcode::F32_CONST => self.advance(4),
            opcode::F64_CONST => self.advance(8),
            opcode::LOOP if self.peek() == opcode::EMPTY_BLOCK => self.advance(1),
            _ => {
                self.step_back();
                self.operator();
            }
        }
    }

    fn parser(&self) -> BinaryReader<'a> {
        BinaryReader::new_features(&self.bytes[self.position..], self.position as u64, FEATURES)
    }
}
