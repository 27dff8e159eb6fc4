//! Every call that the VM makes to the operating system.

mod buffer;
#[cfg(all(native, feature = "cranelift"))]
mod child;
#[cfg(native)]
mod code_memory;
#[cfg(native)]
pub mod fork;
#[cfg(not(native))]
#[path = "no_fork.rs"]
pub mod fork;
mod huge_pages;
mod image;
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

pub use self::buffer::Buffer;
#[cfg(all(native, feature = "cranelift"))]
pub use self::child::confine_to_parent;
#[cfg(native)]
pub use self::code_memory::{CodeMemory, barrier_on_all_threads};
pub use self::huge_pages::HUGE_PAGE;
pub use self::image::Image;
pub use self::reservation::Reservation;
pub use self::thread_stack::thread_stack;
pub use self::threads::Threads;

/// Whether reservations of several gigabytes would use up a noticeable part of the process's address space.
pub fn address_space_is_limited() -> bool {
    #[cfg(target_os = "linux")]
    return usize::BITS < 64
        || rustix::process::getrlimit(rustix::process::Resource::As).current.is_some_and(|bytes| bytes < 1 << 40);
    // Elsewhere a reservation may count as committed memory, and only the interpreter runs, which needs no guards.
    #[cfg(not(target_os = "linux"))]
    true
}
