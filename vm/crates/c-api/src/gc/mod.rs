//! References to objects in the managed heap.

mod any;
mod objects;

use std::mem::MaybeUninit;

use anyhow::{Context, Result, ensure};
use mimeo::{AnyRef, ArrayRef, AsContextMut, EqRef, ExnRef, ExternRef, GcRef, OwnedRooted, Rooted, StructRef};
use mimeo_core::internals::store_id;

/// A reference that C holds by value. It keeps its object alive until it is unrooted.
#[repr(C)]
pub struct Root<T: GcRef> {
    /// 0 for null, in which case C may have left the rest uninitialized.
    store_id: u64,
    padding: MaybeUninit<[u32; 2]>,
    target: MaybeUninit<Box<OwnedRooted<T>>>,
}

impl<T: GcRef> Root<T> {
    pub fn nullable(store: &mut impl AsContextMut, target: Option<Rooted<T>>) -> Result<Self> {
        target.map_or_else(|| Ok(Self::default()), |target| Self::new(store, target))
    }

    pub fn target(&self) -> Option<&OwnedRooted<T>> {
        // SAFETY: One that is not null is what `holding` has made.
        (self.store_id != 0).then(|| unsafe { &**self.target.assume_init_ref() })
    }

    /// The same reference in the store's innermost scope.
    pub fn scoped(&self, store: &mut impl AsContextMut) -> Result<Option<Rooted<T>>> {
        let Some(target) = self.target() else { return Ok(None) };
        ensure!(
            self.store_id == store_id(store.as_context()),
            "a reference was used with a store that it does not belong to"
        );
        Ok(Some(target.to_rooted(store)))
    }

    fn new(store: &mut impl AsContextMut, target: Rooted<T>) -> Result<Self> {
        Ok(Self::holding(store_id(store.as_context()), target.to_owned_rooted(store)?))
    }

    fn holding(store_id: u64, target: OwnedRooted<T>) -> Self {
        Self { store_id, padding: MaybeUninit::zeroed(), target: MaybeUninit::new(Box::new(target)) }
    }

    fn get(&self) -> Result<&OwnedRooted<T>> {
        self.target().context("the reference is null")
    }

    fn map<U: GcRef>(&self, cast: impl FnOnce(OwnedRooted<T>) -> OwnedRooted<U>) -> Root<U> {
        self.target().map(|target| Root::holding(self.store_id, cast(target.clone()))).unwrap_or_default()
    }
}

impl<T: GcRef> Default for Root<T> {
    fn default() -> Self {
        Self { store_id: 0, padding: MaybeUninit::zeroed(), target: MaybeUninit::zeroed() }
    }
}

impl<T: GcRef> Clone for Root<T> {
    fn clone(&self) -> Self {
        self.map(|target| target)
    }
}

impl<T: GcRef> Drop for Root<T> {
    fn drop(&mut self) {
        if self.store_id != 0 {
            // SAFETY: As in `target`.
            unsafe { self.target.assume_init_drop() }
        }
    }
}

macro_rules! roots {
    ($($name:ident $prefix:ident $kind:ident;)*) => {$(
        pub type $name = Root<$kind>;
        declare!([" Null if `store_id` is 0. Otherwise it keeps its object alive until it is unrooted."] $name Struct(&[
            ("store_id", "u64"),
            ("private_padding", "[u32; 2]"),
            ("private_target", "*mut c_void"),
        ]));

        export! {
            fn [$prefix _clone](reference: Option<&$name>, out: Out<$name>) {
                out.set(reference.cloned().unwrap_or_default())
            }

            fn [$prefix _unroot](reference: Option<&mut $name>) { drop(reference.map(std::mem::take)) }
        }
    )*};
}
roots! {
    wasmtime_anyref_t wasmtime_anyref AnyRef;
    wasmtime_arrayref_t wasmtime_arrayref ArrayRef;
    wasmtime_eqref_t wasmtime_eqref EqRef;
    wasmtime_exnref_t wasmtime_exnref ExnRef;
    wasmtime_externref_t wasmtime_externref ExternRef;
    wasmtime_structref_t wasmtime_structref StructRef;
}
