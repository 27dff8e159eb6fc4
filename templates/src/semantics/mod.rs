//! Pure functions that several `eval`s share. Every block sees them.

mod scalar;
mod vector;

pub use scalar::*;
pub use vector::*;
