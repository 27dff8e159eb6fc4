//! Mappings, signals, `fork` and child processes: all that the VM asks of the operating system beyond `std`.
//!
//! The files at this level are the same everywhere, and reach the system through the one list of operations in
//! [`system`]. Each system implements that list in a folder of its own. Where Mimeo generates code, which is what
//! `cfg(native)` means, the folder also has what running that code takes.
#![allow(missing_docs, reason = "this crate is internal")]

mod budget;
mod buffer;
mod density;
pub mod fork;
mod growable;
mod huge_pages;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod reservation;
mod system;
mod thread_stack;
mod threads;
mod watcher;

pub use self::budget::{Claim, Need, address_space_is_limited};
pub use self::buffer::Buffer;
pub use self::fork::{ForkSafeGuard, ForkSafeMutex};
pub use self::growable::{Growable, HugePages};
pub use self::huge_pages::HUGE_PAGE;
#[cfg(target_os = "linux")]
use self::linux::Linux as Host;
#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(not(target_os = "linux"))]
use self::portable::Portable as Host;
#[cfg(not(target_os = "linux"))]
pub use self::portable::*;
pub use self::reservation::Reservation;
pub use self::system::interrupt_thread;
pub use self::thread_stack::thread_stack;
pub use self::threads::Threads;
