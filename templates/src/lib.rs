//! Mimeo's opcode definitions.
