//! Explains guest code to people and to their tools.

mod backtrace;
mod dwarf;
mod fold;
mod symbol;

pub use self::backtrace::{FrameInfo, WasmBacktrace};
pub use self::dwarf::FrameSymbol;
