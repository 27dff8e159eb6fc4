//! Structs in the managed heap.

use anyhow::Result;

use super::Rooted;
use super::rooted::Root;
use crate::api::{AsContext, AsContextMut, StructType, Val};

/// A struct: what a `structref` points to.
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let ty = StructType::new(store.engine(), [FieldType::new(Mutability::Var, ValType::I32.into())])?;
/// let allocator = StructRefPre::new(&mut store, ty);
/// let cell = StructRef::new(&mut store, &allocator, &[Val::I32(1)])?;
/// cell.set_field(&mut store, 0, Val::I32(2))?;
/// assert_eq!(cell.field(&mut store, 0)?.unwrap_i32(), 2);
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct StructRef(pub(super) Root);

/// What [`StructRef::new`] needs to make structs of one type.
#[derive(Clone, Debug)]
pub struct StructRefPre(StructType);

impl StructRefPre {
    /// Prepares for structs of type `ty`.
    pub fn new(_store: impl AsContextMut, ty: StructType) -> Self {
        Self(ty)
    }
}

impl StructRef {
    /// Makes a struct.
    ///
    /// # Errors
    /// If the values do not fit the type, or the managed heap has no room.
    pub fn new(mut store: impl AsContextMut, allocator: &StructRefPre, fields: &[Val]) -> Result<Rooted<Self>> {
        let (core, ty) = (store.as_context_mut().core(), &allocator.0.0);
        core.heap.register_type(ty);
        let object = core.construct(ty, fields, |store| store.new_object(ty))?;
        Ok(core.root(object))
    }

    /// The type that it was made with.
    pub fn ty(&self, store: impl AsContext) -> Result<StructType> {
        let core = store.as_context().core();
        Ok(StructType(core.type_of(self.0.get(core)?).clone()))
    }

    /// Whether it is of type `ty`.
    pub fn matches_ty(&self, store: impl AsContext, ty: &StructType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }

    /// Reads a field. A packed one is zero-extended.
    pub fn field(&self, mut store: impl AsContextMut, index: usize) -> Result<Val> {
        store.as_context_mut().core().field(self.0, index)
    }

    /// Reads every field.
    pub fn fields<C: AsContextMut>(&self, mut store: C) -> Result<impl ExactSizeIterator<Item = Val> + use<C>> {
        store.as_context_mut().core().fields(self.0)
    }

    /// Writes a field.
    ///
    /// # Errors
    /// If there is no such field, it is immutable, or the value does not fit it.
    pub fn set_field(&self, mut store: impl AsContextMut, index: usize, value: Val) -> Result<()> {
        store.as_context_mut().core().set_field(self.0, index, value)
    }
}
