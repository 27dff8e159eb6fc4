//! The storage of a table, in which a long stretch of nulls costs no memory.
#![allow(unsafe_code)]

use std::io;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use mimeo_sys::HugePages;

use super::pages::Pages;
use super::{Ref, sparse};

pub(super) struct Elements {
    /// The start of the storage, kept here so that an access need not ask which kind that is.
    start: NonNull<Ref>,
    len: usize,
    storage: Storage,
}

enum Storage {
    Small(Vec<Ref>),
    /// All that lies past the elements is zero, which is null.
    Large(Box<Pages>),
}

// SAFETY: `start` points into the storage, which this owns.
unsafe impl Send for Elements {}
// SAFETY: As above, and the elements change only through `&mut` of their store.
unsafe impl Sync for Elements {}

impl Elements {
    pub fn new() -> Self {
        Self { start: NonNull::dangling(), len: 0, storage: Storage::Small(Vec::new()) }
    }

    /// Adds copies of `fill` until there are `len` elements. They may all move.
    pub fn grow_to(&mut self, len: usize, fill: Ref) -> io::Result<()> {
        let (old_len, bytes) = (self.len, len * size_of::<Ref>());
        assert!(len >= old_len);
        let start = match &mut self.storage {
            Storage::Small(elements) if bytes < sparse::LARGE => {
                elements.try_reserve(len - old_len)?;
                elements.resize(len, Ref::NULL);
                elements.as_mut_ptr()
            }
            Storage::Small(elements) => {
                let pages = Box::new(Pages::movable(bytes, HugePages::Never)?);
                let start = pages.base().cast::<Ref>();
                // SAFETY: The pages are new, and have room for more than these.
                unsafe { start.copy_from_nonoverlapping(elements.as_ptr(), old_len) };
                self.storage = Storage::Large(pages);
                start
            }
            Storage::Large(pages) => pages.make_room(bytes, u64::MAX, || Ok(())).map(|()| pages.base().cast())?,
        };
        (self.start, self.len) = (NonNull::new(start).expect("storage has an address"), len);
        if !fill.is_null() {
            self[old_len..].fill(fill);
        }
        Ok(())
    }
}

impl Deref for Elements {
    type Target = [Ref];

    #[inline]
    fn deref(&self) -> &[Ref] {
        // SAFETY: The storage holds `len` elements at `start`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Elements {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Ref] {
        // SAFETY: As in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}
