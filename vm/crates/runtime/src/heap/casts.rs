//! Tests the types of references at run time.

use mimeo_module::object_layout::ObjectKind;
use mimeo_module::{DefinedType, HeapType, RefType, TypeHandle};

use crate::{Ref, Store};

impl Store {
    /// Whether a reference other than null, from the hierarchy of `ty`, is of that type. Takes constant time.
    #[inline]
    pub fn is_instance_of(&self, reference: Ref, ty: &DefinedType) -> bool {
        self.defined_type_of(reference, ty.heap_type()).is_some_and(|actual| actual.is_subtype_of(ty))
    }

    /// `ref.test`, for a reference from the hierarchy of `ty`.
    pub fn ref_matches(&self, reference: Ref, ty: RefType) -> bool {
        if reference.is_null() {
            return ty.nullable;
        }
        let is = |kind| reference.is_object() && self.heap.header(reference).kind() == kind;
        match ty.heap {
            HeapType::Func | HeapType::Extern | HeapType::Exn | HeapType::Any => true,
            // Nothing can be cast to a continuation type, so a continuation does not know its own.
            HeapType::Cont | HeapType::ConcreteCont(_) => true,
            HeapType::NoFunc | HeapType::NoExtern | HeapType::NoExn | HeapType::NoCont | HeapType::None => false,
            HeapType::Eq => !is(ObjectKind::Extern),
            HeapType::I31 => reference.is_i31(),
            HeapType::Struct => is(ObjectKind::Struct),
            HeapType::Array => is(ObjectKind::Array),
            HeapType::ConcreteFunc(id) | HeapType::ConcreteStruct(id) | HeapType::ConcreteArray(id) => {
                self.defined_type_of(reference, ty.heap).is_some_and(|actual| actual.supertypes.contains(&id))
            }
        }
    }

    #[inline]
    fn defined_type_of(&self, reference: Ref, hierarchy: HeapType) -> Option<&TypeHandle> {
        match hierarchy.is_managed() {
            true if reference.is_i31() => None,
            true => self.heap.type_of(reference),
            false => Some(self.func_type(self.function(reference))),
        }
    }
}
