//! The operations that each system provides.
//!
//! One that has a default is an optimization, or serves a feature that a system may lack.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;

use crate::Host;

/// What a range may be told about huge pages.
#[derive(Clone, Copy)]
pub(crate) enum Advice {
    Prefer,
    Refuse,
    /// Make it resident now.
    Populate,
    /// Move it to a huge page now.
    Collapse,
}

/// Called before a `fork`, and after it in the parent and in the child.
pub(crate) type ForkHandlers = [extern "C" fn(); 3];

pub(crate) trait System {
    /// Whether address space that is only reserved costs no memory.
    const RESERVES_FOR_FREE: bool;

    /// Owns a range of address space until it is dropped.
    type Mapping;

    /// Reserves whole pages, which are inaccessible, at `hint` if it can. Gives their address too.
    fn reserve(hint: usize, size: usize) -> io::Result<(Self::Mapping, *mut u8)>;

    /// Enlarges a mapping that is accessible as a whole without touching its pages, and gives its new address.
    ///
    /// # Safety
    /// Nothing may refer to its bytes.
    unsafe fn enlarge(_mapping: &mut Self::Mapping, _size: usize) -> io::Result<*mut u8> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Gives writable pages their first contents again, and frees them if it can.
    ///
    /// # Safety
    /// The caller must own the pages, and nothing may refer to them.
    unsafe fn discard(start: *mut u8, len: usize) -> io::Result<()>;

    /// The offsets of all the pages from `start` on that may no longer have their first contents, if that can be told.
    fn find_written(_start: *mut u8, _len: usize) -> Option<Vec<Range<usize>>> {
        None
    }

    /// Whether the administrator allows transparent huge pages.
    fn has_huge_pages() -> bool {
        false
    }

    /// # Safety
    /// The caller must own the pages. No advice changes their contents.
    unsafe fn advise(_start: *mut u8, _len: usize, _advice: Advice) {}

    /// Sets the low bit of a byte of `pages` for each small page from `start` on that is resident.
    fn find_resident(_start: *mut u8, _pages: &mut [u8]) {}

    /// A number that grows whenever the process touches a new page.
    fn page_faults() -> u64 {
        0
    }

    /// The bytes of address space that the process may have, if they are limited.
    fn address_space_limit() -> Option<u64> {
        None
    }

    /// How many mappings the process may have.
    fn most_mappings() -> Option<usize> {
        None
    }

    /// How many it has. This may be slow.
    fn count_mappings() -> Option<usize> {
        None
    }

    /// Fills `target` from a file, which several threads may be doing at once.
    fn read_at(file: &File, target: &mut [u8], offset: u64) -> io::Result<()>;

    /// The addresses of the calling thread's stack.
    fn thread_stack() -> Option<Range<usize>> {
        None
    }

    fn current_processor() -> Option<usize> {
        None
    }

    /// Moves the calling thread off each of these processors in turn, while it is allowed another. It is free to come back.
    fn leave_processors(_processors: &[usize]) {}

    /// Has the handlers called at every `fork` from now on.
    fn watch_forks(_handlers: ForkHandlers) {}

    /// See [`interrupt_thread`].
    ///
    /// # Safety
    /// As there.
    unsafe fn interrupt(_thread: impl FnOnce() -> Option<usize>, _signal: Option<i32>) -> bool {
        false
    }
}

/// Lets every thread pass a memory barrier, then sends an interrupt to the one that `thread` names, if it names one.
///
/// It says whether it has. Where no generated code runs, no thread needs an interrupt.
///
/// # Safety
/// The number must come from `interrupts::current_thread`, on a thread that stays alive during the call.
pub unsafe fn interrupt_thread(thread: impl FnOnce() -> Option<usize>, signal: Option<i32>) -> bool {
    // SAFETY: The caller's promise.
    unsafe { Host::interrupt(thread, signal) }
}
