//! Turns wasmparser's types, which hold module indices, into Mimeo's.

use wasmparser::{self as wp, AbstractHeapType, CompositeInnerType};

use super::*;

impl Module {
    /// Converts a type found in this module's valid code.
    pub fn val_type(&self, ty: wp::ValType) -> ValType {
        Converter { module: self, group: &[] }.value(ty)
    }

    /// Converts a reference type found in this module's valid code.
    pub fn ref_type(&self, ty: wp::RefType) -> RefType {
        Converter { module: self, group: &[] }.reference(ty)
    }

    /// Converts a heap type found in this module's valid code.
    pub fn heap_type(&self, ty: wp::HeapType) -> HeapType {
        Converter { module: self, group: &[] }.heap(ty)
    }

    pub(super) fn define_group(&mut self, group: wp::RecGroup) {
        let group: Vec<wp::SubType> = group.into_types().collect();
        let converter = Converter { module: self, group: &group };
        let types: Vec<SubType> = group.iter().map(|ty| converter.subtype(ty)).collect();
        self.allocates |= types.iter().any(|ty| !matches!(ty.composite, Composite::Func(_)));
        for ty in TypeHandle::register(types) {
            self.first_indices.entry(ty.id).or_insert(self.types.next_key());
            self.types.push(ty);
        }
    }

    pub(super) fn table_type(&self, ty: wp::TableType) -> TableType {
        let limits = Limits { minimum: ty.initial, maximum: ty.maximum };
        TableType { element: self.ref_type(ty.element_type), limits, is_64: ty.table64 }
    }

    pub(super) fn global_type(&self, ty: wp::GlobalType) -> GlobalType {
        GlobalType { content: self.val_type(ty.content_type), mutable: ty.mutable }
    }
}

impl From<wp::MemoryType> for MemoryType {
    fn from(ty: wp::MemoryType) -> Self {
        Self {
            limits: Limits { minimum: ty.initial, maximum: ty.maximum },
            is_64: ty.memory64,
            shared: ty.shared,
            page_size_log2: ty.page_size_log2.map_or(Self::USUAL_PAGE_SIZE_LOG2, |log2| log2 as u8),
        }
    }
}

struct Converter<'a> {
    module: &'a Module,
    /// The recursion group being defined, whose indices follow those in `module`.
    group: &'a [wp::SubType],
}

impl Converter<'_> {
    fn subtype(&self, ty: &wp::SubType) -> SubType {
        let values = |types: &[wp::ValType]| types.iter().map(|&ty| self.value(ty)).collect();
        let composite = match &ty.composite_type.inner {
            CompositeInnerType::Func(func) => {
                Composite::Func(Signature { params: values(func.params()), results: values(func.results()) })
            }
            CompositeInnerType::Struct(ty) => Composite::Struct(ty.fields.iter().map(|&f| self.field(f)).collect()),
            CompositeInnerType::Array(ty) => Composite::Array(self.field(ty.0)),
            CompositeInnerType::Cont(ty) => {
                Composite::Cont(self.concrete(ty.0.unpack()).type_id().expect("it is defined"))
            }
        };
        let supertype = ty.supertype_idxs.first().and_then(|index| self.concrete(index.unpack()).type_id());
        SubType { is_final: ty.is_final, supertype, composite }
    }

    fn field(&self, field: wp::FieldType) -> FieldType {
        let storage = match field.element_type {
            wp::StorageType::I8 => StorageType::I8,
            wp::StorageType::I16 => StorageType::I16,
            wp::StorageType::Val(ty) => StorageType::Val(self.value(ty)),
        };
        FieldType { storage, mutable: field.mutable }
    }

    #[inline]
    fn value(&self, ty: wp::ValType) -> ValType {
        match ty {
            wp::ValType::I32 => ValType::I32,
            wp::ValType::I64 => ValType::I64,
            wp::ValType::F32 => ValType::F32,
            wp::ValType::F64 => ValType::F64,
            wp::ValType::V128 => ValType::V128,
            wp::ValType::Ref(ty) => ValType::Ref(self.reference(ty)),
        }
    }

    fn reference(&self, ty: wp::RefType) -> RefType {
        RefType { nullable: ty.is_nullable(), heap: self.heap(ty.heap_type()) }
    }

    fn heap(&self, ty: wp::HeapType) -> HeapType {
        let ty = match ty {
            wp::HeapType::Concrete(index) | wp::HeapType::Exact(index) => return self.concrete(index),
            wp::HeapType::Abstract { ty, .. } => ty,
        };
        match ty {
            AbstractHeapType::Func => HeapType::Func,
            AbstractHeapType::NoFunc => HeapType::NoFunc,
            AbstractHeapType::Extern => HeapType::Extern,
            AbstractHeapType::NoExtern => HeapType::NoExtern,
            AbstractHeapType::Exn => HeapType::Exn,
            AbstractHeapType::NoExn => HeapType::NoExn,
            AbstractHeapType::Any => HeapType::Any,
            AbstractHeapType::Eq => HeapType::Eq,
            AbstractHeapType::I31 => HeapType::I31,
            AbstractHeapType::Struct => HeapType::Struct,
            AbstractHeapType::Array => HeapType::Array,
            AbstractHeapType::None => HeapType::None,
            AbstractHeapType::Cont => HeapType::Cont,
            AbstractHeapType::NoCont => HeapType::NoCont,
        }
    }

    fn concrete(&self, index: wp::UnpackedIndex) -> HeapType {
        let index = index.as_module_index().expect("the decoder yields module indices");
        let Some(position) = index.checked_sub(self.module.types.len() as u32) else {
            return self.module.types[TypeIndex(index)].heap_type();
        };
        let id = SubType::sibling(position);
        match self.group[position as usize].composite_type.inner {
            CompositeInnerType::Struct(_) => HeapType::ConcreteStruct(id),
            CompositeInnerType::Array(_) => HeapType::ConcreteArray(id),
            CompositeInnerType::Func(_) => HeapType::ConcreteFunc(id),
            CompositeInnerType::Cont(_) => HeapType::ConcreteCont(id),
        }
    }
}
