//! Pure functions that several `eval`s share. Every block sees them.

mod scalar;

pub use scalar::*;
