//! Linux, which has every operation, and on which generated code runs.

#[cfg(native)]
pub mod child;
#[cfg(native)]
mod code_memory;
#[cfg(native)]
mod code_space;
pub mod files;
mod image;
#[cfg(native)]
pub mod interrupts;
#[cfg(native)]
mod machine;
mod memory_file;
mod operations;
mod pagemap;
#[cfg(native)]
pub mod perf_map;
#[cfg(native)]
pub mod registry;
#[cfg(native)]
mod signal_stack;
#[cfg(native)]
pub mod signals;
#[cfg(native)]
pub mod ticker;

#[cfg(native)]
pub use self::code_memory::{CodeMemory, barrier_on_all_threads};
#[cfg(native)]
pub use self::code_space::CodeSpace;
pub use self::image::Image;
pub(crate) use self::operations::Linux;
