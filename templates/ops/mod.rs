//! The opcodes, one family a file. `docs/templates.md` explains the form of a block.

families! { integer, division, bits, compare, memory, atomic, float, convert, simd }
