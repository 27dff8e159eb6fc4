//! The vector opcodes.

families! { lanes }
