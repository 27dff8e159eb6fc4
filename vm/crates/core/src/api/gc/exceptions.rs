//! Exceptions in the managed heap.

use anyhow::{Result, ensure};

use super::Rooted;
use super::rooted::Root;
use crate::api::{AsContext, AsContextMut, ExnType, FuncType, Tag, Val};

/// An exception: what an `exnref` points to. A host function throws one with [`Caller::throw`](crate::Caller::throw).
#[derive(Clone, Copy, Debug)]
pub struct ExnRef(pub(super) Root);

/// What [`ExnRef::new`] needs to make exceptions of one type.
#[derive(Clone, Debug)]
pub struct ExnRefPre(ExnType);

impl ExnRefPre {
    /// Prepares for exceptions of type `ty`.
    pub fn new(_store: impl AsContextMut, ty: ExnType) -> Self {
        Self(ty)
    }
}

impl ExnRef {
    /// Makes an exception.
    ///
    /// # Errors
    /// If the tag or the values do not fit the type, or the managed heap has no room.
    pub fn new(mut store: impl AsContextMut, allocator: &ExnRefPre, tag: &Tag, fields: &[Val]) -> Result<Rooted<Self>> {
        let (core, wanted) = (store.as_context_mut().core(), &allocator.0.0.0);
        let tag = core.open(tag.0)?;
        let ty = core.tags[tag].clone();
        let (found, wanted) = (ty.signature(), wanted.signature());
        ensure!(found == wanted, "type mismatch: expected (tag{wanted}), found (tag{found})");
        let object = core.construct(&ty, fields, |store| store.new_exception(tag))?;
        Ok(core.root(object))
    }

    /// The tag that handlers match it by.
    pub fn tag(&self, store: impl AsContext) -> Result<Tag> {
        let core = store.as_context().core();
        Ok(Tag(core.handle(core.heap.exception_tag(self.0.get(core)?))))
    }

    /// The types of its values.
    pub fn ty(&self, store: impl AsContext) -> Result<ExnType> {
        let core = store.as_context().core();
        Ok(ExnType(FuncType(core.type_of(self.0.get(core)?).clone())))
    }

    /// Reads one of its values.
    pub fn field(&self, mut store: impl AsContextMut, index: usize) -> Result<Val> {
        store.as_context_mut().core().field(self.0, index)
    }

    /// Reads all of its values.
    pub fn fields<C: AsContextMut>(&self, mut store: C) -> Result<impl ExactSizeIterator<Item = Val> + use<C>> {
        store.as_context_mut().core().fields(self.0)
    }
}
