//! Tells the system's unwinder, and gdb, about code that is in no file.
#![allow(unsafe_code)]

use std::ptr;

use crate::ForkSafeMutex;

/// An `.eh_frame` section that the unwinder consults for as long as this exists.
pub struct UnwindTable {
    /// Words, because the unwinder expects the section to be aligned.
    section: Box<[u64]>,
    description: usize,
}

unsafe extern "C" {
    fn __register_frame(description: *const u8);
    fn __deregister_frame(description: *const u8);
}

/// The unwinder has a lock of its own, which a `fork` must not find held.
static UNWINDER_LOCK: ForkSafeMutex<()> = ForkSafeMutex::new(());

impl UnwindTable {
    /// Registers a section that holds one common entry and then one frame description.
    ///
    /// GCC's unwinder takes a list of descriptions and LLVM's takes a single one, so this form suits both.
    ///
    /// # Safety
    /// The section must be well formed, and describe code that has no other description.
    pub unsafe fn register(section: &[u8]) -> Self {
        let description = 4 + u32::from_ne_bytes(*section.first_chunk().expect("an entry starts with its length"));
        let (words, rest) = section.as_chunks();
        assert!(rest.is_empty(), "entries are padded to the size of an address");
        let terminated = words.iter().copied().map(u64::from_ne_bytes).chain([0]);
        let table = Self { section: terminated.collect(), description: description as usize };
        let _unwinder = UNWINDER_LOCK.lock();
        // SAFETY: The section is well formed and terminated, and stays in place until `drop` has withdrawn it.
        unsafe { __register_frame(table.description()) };
        table
    }

    fn description(&self) -> *const u8 {
        self.section.as_ptr().cast::<u8>().wrapping_add(self.description)
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        let _unwinder = UNWINDER_LOCK.lock();
        // SAFETY: This is the address that was registered.
        unsafe { __deregister_frame(self.description()) };
    }
}

/// `jit_code_entry` in gdb's manual.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *mut u8,
    size: u64,
}

/// `jit_descriptor` in gdb's manual.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    subject: *mut Entry,
    first: *mut Entry,
}

#[repr(u32)]
enum Action {
    None,
    Register,
    Unregister,
}

// gdb looks for these two names. They are weak so that a program can link another JIT that defines them too, and
// Rust has no stable attribute for that.
std::arch::global_asm!(
    ".pushsection .data.__jit_debug_descriptor, \"aw\"",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor, %object",
    ".p2align 3",
    "__jit_debug_descriptor: .long 1, 0",
    ".quad 0, 0",
    ".size __jit_debug_descriptor, 24",
    ".popsection",
    ".pushsection .text.__jit_debug_register_code, \"ax\"",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code, %function",
    ".p2align 2",
    "__jit_debug_register_code: ret",
    ".size __jit_debug_register_code, . - __jit_debug_register_code",
    ".popsection",
);

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    /// gdb keeps a breakpoint here.
    fn __jit_debug_register_code();
}

static DESCRIPTOR_LOCK: ForkSafeMutex<()> = ForkSafeMutex::new(());

/// An object file in memory, whose symbols gdb knows for as long as this exists.
pub struct DebuggerObject(*mut Entry);

// SAFETY: The entry is reached only under `DESCRIPTOR_LOCK`.
unsafe impl Send for DebuggerObject {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl Sync for DebuggerObject {}

impl DebuggerObject {
    pub fn register(object: Box<[u8]>) -> Self {
        let (size, object) = (object.len() as u64, Box::into_raw(object).cast());
        let _lock = DESCRIPTOR_LOCK.lock();
        // SAFETY: The lock is held, and every entry in the list is alive.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry = Box::into_raw(Box::new(Entry { next, previous: ptr::null_mut(), object, size }));
            if !next.is_null() {
                (*next).previous = entry;
            }
            __jit_debug_descriptor.first = entry;
            notify(Action::Register, entry);
            Self(entry)
        }
    }
}

impl Drop for DebuggerObject {
    fn drop(&mut self) {
        let _lock = DESCRIPTOR_LOCK.lock();
        // SAFETY: As in `register`, which made both allocations. They are freed once nothing links to them.
        unsafe {
            let Entry { next, previous, object, size } = *self.0;
            if !next.is_null() {
                (*next).previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            notify(Action::Unregister, self.0);
            drop((Box::from_raw(self.0), Box::from_raw(ptr::slice_from_raw_parts_mut(object, size as usize))));
        }
    }
}

/// # Safety
/// The caller must hold `DESCRIPTOR_LOCK`.
unsafe fn notify(action: Action, subject: *mut Entry) {
    // SAFETY: The caller's promise.
    unsafe {
        (__jit_debug_descriptor.action, __jit_debug_descriptor.subject) = (action, subject);
        __jit_debug_register_code();
        (__jit_debug_descriptor.action, __jit_debug_descriptor.subject) = (Action::None, ptr::null_mut());
    }
}
