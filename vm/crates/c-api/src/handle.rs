//! The items of a store as the small structs that C copies about.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::NonZeroU64;

use anyhow::{Context, Result};
use mimeo_core::internals::RawHandle;

/// A `T`, followed by `PADDING` words that give it the size that the ABI fixes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Handle<T, const PADDING: usize> {
    /// 0 for null, in which case C may have left the rest uninitialized.
    store_id: u64,
    id: MaybeUninit<u32>,
    padding: MaybeUninit<[u32; PADDING]>,
    item: PhantomData<T>,
}

impl<T: RawHandle, const PADDING: usize> Handle<T, PADDING> {
    pub fn nullable(&self) -> Option<T> {
        let store = NonZeroU64::new(self.store_id)?;
        // SAFETY: One that is not null is a copy of what `from` has made.
        Some(unsafe { T::from_parts(store, self.id.assume_init()) })
    }

    pub fn get(&self) -> Result<T> {
        self.nullable().context("a handle is null")
    }

    fn new(store_id: u64, id: u32) -> Self {
        // Bindings compare whole handles, so the padding is fixed. Go takes a function's id and padding for a pointer,
        // and with these bits it is none that its collector looks at.
        let padding = MaybeUninit::new([u32::MAX; PADDING]);
        Self { store_id, id: MaybeUninit::new(id), padding, item: PhantomData }
    }
}

impl<T: RawHandle, const PADDING: usize> From<T> for Handle<T, PADDING> {
    fn from(item: T) -> Self {
        let (store, id) = item.into_parts();
        Self::new(store.get(), id)
    }
}

impl<T: RawHandle, const PADDING: usize> Default for Handle<T, PADDING> {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

macro_rules! handles {
    ($($name:ident: $type:ty, $padding:literal;)*) => {$(
        pub type $name = $crate::handle::Handle<$type, $padding>;
        declare!([" Belongs to a store, and needs no deleting."] $name Struct(&[
            ("store_id", "u64"),
            ("private_id", "u32"),
            ("private_padding", concat!("[u32; ", $padding, "]")),
        ]));
    )*};
}

handles! {
    wasmtime_func_t: mimeo::Func, 1;
    wasmtime_instance_t: mimeo::Instance, 1;
    wasmtime_global_t: mimeo::Global, 3;
    wasmtime_memory_t: mimeo::Memory, 3;
    wasmtime_table_t: mimeo::Table, 3;
    wasmtime_tag_t: mimeo::Tag, 3;
    wasmtime_component_func_t: mimeo::component::Func, 3;
    wasmtime_component_instance_t: mimeo::component::Instance, 1;
}
