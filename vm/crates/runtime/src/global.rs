//! Globals.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use mimeo_module::GlobalType;

use super::RawVal;

pub struct Global {
    pub ty: GlobalType,
    pub cell: GlobalCell,
}

/// The storage of one global: a cell of a context in the same store, or an allocation of its own.
pub struct GlobalCell {
    address: NonNull<RawVal>,
    owned: bool,
}

// SAFETY: The cell is written only through `&mut` of the store that owns it.
unsafe impl Send for GlobalCell {}
// SAFETY: As above.
unsafe impl Sync for GlobalCell {}

impl GlobalCell {
    pub(super) fn new() -> Self {
        Self { address: NonNull::from(Box::leak(Box::default())), owned: true }
    }

    /// # Safety
    /// The cell must live as long as the store that this comes to belong to, and be written only through that store.
    pub(super) unsafe fn at(address: NonNull<RawVal>) -> Self {
        Self { address, owned: false }
    }

    pub(super) fn address(&self) -> *mut RawVal {
        self.address.as_ptr()
    }

    #[inline]
    pub fn get(&self) -> RawVal {
        // SAFETY: The cell lives as long as its store, and no guest code runs while the store is borrowed.
        unsafe { self.address.read() }
    }

    #[inline]
    pub fn set(&mut self, value: RawVal) {
        // SAFETY: As in `get`.
        unsafe { self.address.write(value) }
    }
}

impl Drop for GlobalCell {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: `new` leaked this box, and nothing else frees it.
            drop(unsafe { Box::from_raw(self.address.as_ptr()) });
        }
    }
}
