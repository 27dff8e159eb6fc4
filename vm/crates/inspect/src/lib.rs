//! Explains guest code to people: profiles, summaries and listings of machine code.
//!
//! The text that these give is for reading, and its form may change in any release.

mod coverage;
#[cfg(feature = "disasm")]
mod disassembler;
#[cfg(feature = "disasm")]
mod embedded;
#[cfg(feature = "disasm")]
mod listing;
mod memory_use;
mod profile;
#[cfg(native)]
mod recording;
#[cfg(feature = "disasm")]
mod summary;
#[cfg(feature = "disasm")]
mod templates;

pub use mimeo_core::{FrameInfo, FrameSymbol, WasmBacktrace};

pub use self::coverage::Coverage;
#[cfg(feature = "disasm")]
pub use self::disassembler::{Disassembler, Target};
pub use self::memory_use::MemoryUse;
pub use self::profile::{Place, Profile, Profiler, Sample, TierUp};
#[cfg(feature = "disasm")]
pub use self::summary::summary;
#[cfg(feature = "disasm")]
pub use self::templates::templates;
