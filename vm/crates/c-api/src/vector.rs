//! Arrays that C sees as a size and a pointer.

use std::mem::MaybeUninit;
use std::ops::Deref;
use std::{ptr, slice};

use anyhow::Result;

use crate::boundary::utf8;

/// One that C gives away or deletes was made here. One that it only lends may lie anywhere.
#[repr(C)]
pub struct Vector<T> {
    size: usize,
    data: *mut T,
}

// SAFETY: It stands for a `Box<[T]>`.
unsafe impl<T: Send> Send for Vector<T> {}
// SAFETY: As above.
unsafe impl<T: Sync> Sync for Vector<T> {}

impl<T> Vector<T> {
    pub fn into_vec(mut self) -> Vec<T> {
        self.take()
    }

    /// Its items as places for results, which C need not have initialized.
    pub fn places(&mut self) -> &mut [MaybeUninit<T>] {
        // SAFETY: A pointer that is not null leads to `size` places.
        if self.data.is_null() { &mut [] } else { unsafe { slice::from_raw_parts_mut(self.data.cast(), self.size) } }
    }

    fn take(&mut self) -> Vec<T> {
        let items = ptr::slice_from_raw_parts_mut(std::mem::take(&mut self.data), std::mem::take(&mut self.size));
        // SAFETY: Only `from` makes a vector that has items and is owned.
        if items.is_null() || items.is_empty() { Vec::new() } else { unsafe { Box::from_raw(items) }.into_vec() }
    }
}

impl<T> Deref for Vector<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: A pointer that is not null leads to `size` items.
        if self.data.is_null() { &[] } else { unsafe { slice::from_raw_parts(self.data, self.size) } }
    }
}

/// The pointer is never null, as some bindings read it even when the size is 0.
impl<T> From<Vec<T>> for Vector<T> {
    fn from(items: Vec<T>) -> Self {
        Self { size: items.len(), data: Box::into_raw(items.into_boxed_slice()).cast() }
    }
}

impl<T> FromIterator<T> for Vector<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T> Default for Vector<T> {
    fn default() -> Self {
        Self { size: 0, data: ptr::null_mut() }
    }
}

impl<T: Clone> Clone for Vector<T> {
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl<T> Drop for Vector<T> {
    fn drop(&mut self) {
        self.take();
    }
}

impl From<&str> for wasm_name_t {
    fn from(text: &str) -> Self {
        text.as_bytes().to_vec().into()
    }
}

impl wasm_name_t {
    pub fn text(&self) -> Result<String> {
        utf8(self).map(str::to_owned)
    }
}

/// Defines types of vectors, with their functions. `$blank` ends the name of the one that gives zeroed items.
macro_rules! vectors {
    ($blank:ident; $($name:ident: $prefix:ident of $item:ty;)*) => {$(
        pub type $name = $crate::vector::Vector<$item>;
        declare!([] $name Struct(&[("size", "usize"), ("data", concat!("*mut ", stringify!($item)))]));

        export! {
            fn [$prefix _new_empty](out: Out<$name>) { out.set($name::default()) }

            fn [$prefix $blank](out: Out<$name>, size: usize) { out.set(vec![<$item>::default(); size]) }

            fn [$prefix _new](out: Out<$name>, size: usize, items: *const $item) {
                let items = c_array!(items.cast_mut(), size, items);
                // SAFETY: C gives the items away, and keeps only the array that they lay in.
                out.set(items.iter().map(|item| unsafe { std::ptr::read(item) }).collect::<$name>())
            }

            fn [$prefix _copy](out: Out<$name>, vector: &$name) { out.set(vector.clone()) }

            fn [$prefix _delete](vector: Option<&mut $name>) { drop(vector.map(std::mem::take)) }
        }
    )*};
}

pub type wasm_byte_t = u8;
pub type wasm_name_t = wasm_byte_vec_t;
declare!([] wasm_name_t Alias("wasm_byte_vec_t"));
declare!([" Text whose size includes the null byte that ends it."] wasm_message_t Alias("wasm_name_t"));

vectors! { _new_uninitialized; wasm_byte_vec_t: wasm_byte_vec of wasm_byte_t; }
