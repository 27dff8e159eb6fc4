//! Explains guest code to people and to their tools.

mod backtrace;
mod dwarf;
mod fold;
mod inspect;
#[cfg(feature = "disasm")]
mod instructions;
#[cfg(native)]
pub(crate) mod native;
mod opcode;
mod profile;
mod symbol;
mod templates;

pub use self::backtrace::{FrameInfo, WasmBacktrace};
pub use self::dwarf::FrameSymbol;
