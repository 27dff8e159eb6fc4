//! Arrays in the managed heap.

use anyhow::{Context, Result, ensure};
use mimeo_module::{StorageType, TypeHandle};
use mimeo_runtime::Ref;

use super::Rooted;
use super::rooted::Root;
use crate::api::store::Core;
use crate::api::{ArrayType, AsContext, AsContextMut, Val};

/// An array: what an `arrayref` points to.
#[derive(Clone, Copy, Debug)]
pub struct ArrayRef(pub(super) Root);

/// What [`ArrayRef::new`] needs to make arrays of one type.
#[derive(Clone, Debug)]
pub struct ArrayRefPre(ArrayType);

impl ArrayRefPre {
    /// Prepares for arrays of type `ty`.
    pub fn new(_store: impl AsContextMut, ty: ArrayType) -> Self {
        Self(ty)
    }
}

impl ArrayRef {
    /// Makes an array of `len` copies of `elem`.
    ///
    /// # Errors
    /// If the value does not fit the type, or the managed heap has no room.
    pub fn new(mut store: impl AsContextMut, allocator: &ArrayRefPre, elem: &Val, len: u32) -> Result<Rooted<Self>> {
        let (core, ty) = (store.as_context_mut().core(), &allocator.0.0);
        let cell = elem.lower(core, ty.element().storage.unpacked())?;
        core.heap.register_type(ty);
        let array = core.allocate_for_host(|store| store.new_filled_array(ty, len, cell))?;
        Ok(core.root(array))
    }

    /// Makes an array of these elements. Fails as [`ArrayRef::new`] does.
    pub fn new_fixed(mut store: impl AsContextMut, allocator: &ArrayRefPre, elems: &[Val]) -> Result<Rooted<Self>> {
        store.as_context_mut().core().array_of(&allocator.0.0, elems.iter().copied())
    }

    /// Makes an array of `i8` from bytes. Fails as [`ArrayRef::new`] does.
    pub fn new_from_i8_slice(
        mut store: impl AsContextMut,
        allocator: &ArrayRefPre,
        elems: &[u8],
    ) -> Result<Rooted<Self>> {
        let ty = &allocator.0;
        ensure!(ty.element_type().is_i8(), "type mismatch: expected an array of i8, found {ty}");
        store.as_context_mut().core().array_of(&ty.0, elems.iter().map(|&byte| Val::I32(byte.into())))
    }

    /// Copies an array of `i8` to bytes.
    ///
    /// # Errors
    /// If it has other elements, or another length than `dst`.
    pub fn copy_to_i8_slice(&self, mut store: impl AsContextMut, dst: &mut [u8]) -> Result<()> {
        let core = store.as_context_mut().core();
        let array = core.settled(self.0)?;
        let (len, storage) = (core.heap.array_len(array)?, core.type_of(array).element().storage);
        ensure!(storage == StorageType::I8, "type mismatch: the array's elements are not i8");
        ensure!(len as usize == dst.len(), "the array has {len} elements, and the slice {}", dst.len());
        for (index, byte) in (0..).zip(dst) {
            *byte = core.heap.array_get(array, storage, index)?.u32() as u8;
        }
        Ok(())
    }

    /// The type that it was made with.
    pub fn ty(&self, store: impl AsContext) -> Result<ArrayType> {
        let core = store.as_context().core();
        Ok(ArrayType(core.type_of(self.0.get(core)?).clone()))
    }

    /// Whether it is of type `ty`.
    pub fn matches_ty(&self, store: impl AsContext, ty: &ArrayType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }

    /// The number of its elements.
    pub fn len(&self, store: impl AsContext) -> Result<u32> {
        let core = store.as_context().core();
        Ok(core.heap.array_len(self.0.get(core)?)?)
    }

    /// Reads an element. A packed one is zero-extended.
    pub fn get(&self, mut store: impl AsContextMut, index: u32) -> Result<Val> {
        let core = store.as_context_mut().core();
        let array = core.settled(self.0)?;
        core.element(array, index)
    }

    /// Reads every element.
    pub fn elems<C: AsContextMut>(&self, mut store: C) -> Result<impl ExactSizeIterator<Item = Val> + use<C>> {
        let core = store.as_context_mut().core();
        let array = core.settled(self.0)?;
        let elements = (0..core.heap.array_len(array)?).map(|index| core.element(array, index));
        elements.collect::<Result<Vec<_>>>().map(Vec::into_iter)
    }

    /// Writes an element.
    ///
    /// # Errors
    /// If there is no such element, the array is immutable, or the value does not fit it.
    pub fn set(&self, mut store: impl AsContextMut, index: u32, value: Val) -> Result<()> {
        let core = store.as_context_mut().core();
        let array = core.settled(self.0)?;
        let element = core.type_of(array).element();
        ensure!(element.mutable, "the array is immutable");
        core.set_element(array, element.storage, index, value)
    }
}

impl Core {
    fn array_of(&mut self, ty: &TypeHandle, values: impl ExactSizeIterator<Item = Val>) -> Result<Rooted<ArrayRef>> {
        let len = u32::try_from(values.len()).context("an array can have at most 2^32 - 1 elements")?;
        self.heap.register_type(ty);
        let array = self.allocate_for_host(|store| store.new_array(ty, len))?;
        // An array that an error leaves half written is unreachable, so the collector never reads it.
        for (index, value) in (0..).zip(values) {
            let written = self.set_element(array, ty.element().storage, index, value);
            written.with_context(|| format!("element {index} does not fit"))?;
        }
        Ok(self.root(array))
    }

    fn element(&mut self, array: Ref, index: u32) -> Result<Val> {
        let storage = self.type_of(array).element().storage;
        let cell = self.heap.array_get(array, storage, index)?;
        Ok(Val::lift(self, cell, storage.unpacked()))
    }

    fn set_element(&mut self, array: Ref, storage: StorageType, index: u32, value: Val) -> Result<()> {
        let cell = value.lower(self, storage.unpacked())?;
        Ok(self.heap.array_set(array, storage, index, cell)?)
    }
}
