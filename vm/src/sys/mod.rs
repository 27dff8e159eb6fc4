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
#[cfg(native)]
pub mod ticker;

use std::sync::OnceLock;

pub use self::buffer::Buffer;
#[cfg(all(native, feature = "cranelift"))]
pub use self::child::confine_to_parent;
#[cfg(native)]
pub use self::code_memory::{CodeMemory, barrier_on_all_threads};
pub use self::huge_pages::HUGE_PAGE;
pub use self::image::Image;
pub use self::reservation::Reservation;
pub use self::thread_stack::thread_stack;

/// How many threads can run at once.
pub fn processors() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Runs `work` on the calling thread and on up to `threads - 1` others, and gives each run's result.
///
/// A thread that cannot start is left out, so the runs must take their tasks from a common supply.
pub fn on_threads<R: Send>(threads: usize, name: &str, work: impl Fn() -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().name(name.into()).spawn_scoped(scope, &work).ok();
        let others: Vec<_> = (1..threads).map_while(spawn).collect();
        let own = work();
        let others =
            others.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        others.chain([own]).collect()
    })
}

/// Whether reservations of several gigabytes would use up a noticeable part of the process's address space.
pub fn address_space_is_limited() -> bool {
    #[cfg(target_os = "linux")]
    return usize::BITS < 64
        || rustix::process::getrlimit(rustix::process::Resource::As).current.is_some_and(|bytes| bytes < 1 << 40);
    // Elsewhere a reservation may count as committed memory, and only the interpreter runs, which needs no guards.
    #[cfg(not(target_os = "linux"))]
    true
}
