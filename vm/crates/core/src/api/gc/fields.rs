//! Reads and writes the fields of structs and exceptions, which are laid out alike.

use anyhow::{Context, Result, ensure};
use mimeo_module::object_layout::Field;
use mimeo_module::{DefinedType, TypeHandle};
use mimeo_runtime::{self as runtime, Cause, Ref};

use super::GcHeapOutOfMemory;
use super::rooted::Root;
use crate::api::Val;
use crate::api::store::Core;

impl Core {
    /// The type of a struct or an array, or of an exception's tag.
    pub(in crate::api) fn type_of(&self, object: Ref) -> &TypeHandle {
        self.heap.type_of(object).expect("only external objects have no type")
    }

    /// The object of a root, with fields that may be read: a timeout can leave a collection half done.
    pub(super) fn settled(&mut self, root: Root) -> Result<Ref> {
        self.heap.finish_collection();
        root.get(self)
    }

    /// Makes an object with `allocate`, whether or not the store's guests have been stopped.
    pub(super) fn allocate_for_host(
        &mut self,
        allocate: impl FnOnce(&mut runtime::Store) -> Result<Ref, Cause>,
    ) -> Result<Ref> {
        self.uninterrupted(allocate).map_err(|cause| GcHeapOutOfMemory::explain(self.error(cause), Some(())))
    }

    /// Makes an object of a registered type with `allocate`, and fills it.
    pub(super) fn construct(
        &mut self,
        ty: &DefinedType,
        values: &[Val],
        allocate: impl FnOnce(&mut runtime::Store) -> Result<Ref, Cause>,
    ) -> Result<Ref> {
        let fields = &ty.layout().fields;
        ensure!(values.len() == fields.len(), "expected {} fields, got {}", fields.len(), values.len());
        let object = self.allocate_for_host(allocate)?;
        // An object that an error leaves half written is unreachable, so the collector never reads it.
        for (index, (field, value)) in fields.iter().zip(values).enumerate() {
            self.write_field(object, *field, *value).with_context(|| format!("field {index} does not fit"))?;
        }
        Ok(object)
    }

    pub(super) fn field(&mut self, root: Root, index: usize) -> Result<Val> {
        let (object, field) = self.locate(root, index)?;
        let cell = self.heap.get(object, field.offset, field.storage);
        Ok(Val::lift(self, cell, field.storage.unpacked()))
    }

    pub(super) fn fields(&mut self, root: Root) -> Result<std::vec::IntoIter<Val>> {
        let count = self.type_of(root.get(self)?).layout().fields.len();
        (0..count).map(|index| self.field(root, index)).collect::<Result<Vec<_>>>().map(Vec::into_iter)
    }

    pub(super) fn set_field(&mut self, root: Root, index: usize, value: Val) -> Result<()> {
        let (object, field) = self.locate(root, index)?;
        ensure!(field.mutable, "field {index} is immutable");
        self.write_field(object, field, value)
    }

    fn locate(&mut self, root: Root, index: usize) -> Result<(Ref, Field)> {
        let object = self.settled(root)?;
        let fields = &self.type_of(object).layout().fields;
        let field = fields.get(index).with_context(|| format!("there is no field {index} among {}", fields.len()))?;
        Ok((object, *field))
    }

    fn write_field(&mut self, object: Ref, field: Field, value: Val) -> Result<()> {
        let cell = value.lower(self, field.storage.unpacked())?;
        self.heap.set(object, field.offset, field.storage, cell);
        Ok(())
    }
}
