//! Every call that the VM makes to the operating system.

mod budget;
mod buffer;
#[cfg(all(native, feature = "cranelift"))]
mod child;
#[cfg(native)]
mod code_memory;
#[cfg(native)]
mod code_space;
mod density;
#[cfg(target_os = "linux")]
pub mod fork;
#[cfg(not(target_os = "linux"))]
#[path = "no_fork.rs"]
pub mod fork;
mod growable;
mod huge_pages;
#[cfg(target_os = "linux")]
mod image;
#[cfg(not(target_os = "linux"))]
#[path = "no_image.rs"]
mod image;
#[cfg(target_os = "linux")]
mod memory_file;
#[cfg(native)]
pub mod interrupts;
#[cfg(native)]
pub mod perf_map;
#[cfg(native)]
pub mod registry;
mod reservation;
#[cfg(native)]
pub mod signals;
mod thread_stack;
mod threads;
#[cfg(native)]
pub mod ticker;
mod watcher;

pub use self::budget::{Claim, Need, address_space_is_limited};
pub use self::buffer::Buffer;
#[cfg(all(native, feature = "cranelift"))]
pub use self::child::confine_to_parent;
#[cfg(native)]
pub use self::code_memory::{CodeMemory, barrier_on_all_threads};
#[cfg(native)]
pub use self::code_space::CodeSpace;
pub use self::growable::{Growable, HugePages};
pub use self::huge_pages::HUGE_PAGE;
pub use self::image::Image;
pub use self::reservation::Reservation;
pub use self::thread_stack::thread_stack;
pub use self::threads::Threads;
