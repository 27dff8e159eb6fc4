//! Explains guest code to people: profiles, summaries and listings of machine code.
//!
//! The text that these give is for reading, and its form may change in any release.

mod backtrace;
#[cfg(feature = "disasm")]
mod disassembler;
mod dwarf;
mod fold;
#[cfg(feature = "disasm")]
mod inspect;
#[cfg(all(feature = "disasm", native))]
mod instructions;
#[cfg(native)]
pub(crate) mod native;
#[cfg(any(feature = "disasm", native))]
mod opcode;
mod profile;
mod symbol;
#[cfg(feature = "disasm")]
mod templates;

pub use self::backtrace::{FrameInfo, WasmBacktrace};
#[cfg(feature = "disasm")]
pub use self::disassembler::{Disassembler, Target};
pub use self::dwarf::FrameSymbol;
#[cfg(feature = "disasm")]
pub use self::inspect::summary;
pub use self::profile::{Place, Profile, Profiler, Sample, TierUp};
#[cfg(feature = "disasm")]
pub use self::templates::templates;
