//! Goes through the contents of an object of any kind.

use mimeo_module::object_layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, Field};
use mimeo_module::{Composite, FieldType, ValType};

use super::Heap;
use crate::Ref;

impl Heap {
    /// The fields of a struct, the payload of an exception, or the elements of an array.
    pub(crate) fn fields(&self, object: Ref) -> impl Iterator<Item = Field> + use<> {
        let ty = self.type_of(object).cloned();
        let count = ty.as_ref().map_or(0, |ty| match ty.composite {
            Composite::Array(_) => self.word(object, ARRAY_LENGTH_OFFSET),
            _ => ty.layout().fields.len() as u32,
        });
        (0..count).filter_map(move |index| {
            Some(match ty.as_ref()?.composite {
                Composite::Array(FieldType { storage, mutable }) => {
                    Field { offset: ARRAY_ELEMENTS_OFFSET + index * storage.size(), storage, mutable }
                }
                _ => ty.as_ref()?.layout().fields[index as usize],
            })
        })
    }

    /// How many bytes the elements take, if the object is an array of numbers or vectors.
    pub(crate) fn number_array(&self, object: Ref) -> Option<u32> {
        let Composite::Array(FieldType { storage, .. }) = self.type_of(object)?.composite else { return None };
        (!matches!(storage.unpacked(), ValType::Ref(_)))
            .then(|| storage.size() * self.word(object, ARRAY_LENGTH_OFFSET))
    }
}
