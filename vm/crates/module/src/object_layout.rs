//! The layout of objects in the managed heap, which every tier and the collector follow.
//!
//! A reference is 0 for null, `value << 1 | 1` for an `i31`, or else the offset of an object's header in the heap.
//! The heap is little-endian, and is not zeroed: whoever allocates writes the header and every field.
//! Its first two megabytes are inaccessible, so an access to any field of null faults.

use super::{Composite, StorageType, TypeId};

/// Every object's offset and size is a multiple of this.
pub const OBJECT_ALIGNMENT: u32 = 8;
/// Where an array keeps its length, a `u32`.
pub const ARRAY_LENGTH_OFFSET: u32 = 4;
/// Where an array's elements begin.
pub const ARRAY_ELEMENTS_OFFSET: u32 = 8;
/// Where an exception keeps its tag's store-wide id, a `u32`.
pub const EXCEPTION_TAG_OFFSET: u32 = 4;
/// Where an external object keeps the index of its host data, a `u32`.
pub const EXTERN_DATA_OFFSET: u32 = 4;

/// The heap has a card for each 2 to this power bytes. Before a reference is stored in an object that may have survived
/// an allocation, a byte other than 0 is stored in a card: for a struct that of its header, and for an array that of the
/// offset [`ARRAY_ELEMENTS_OFFSET`] below the element. The card comes first, as the guest may be stopped between the two.
pub const CARD_BITS: u32 = 9;

/// What an object is: its header's bits under [`Header::KIND_MASK`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ObjectKind {
    Struct = 0,
    Array = 2,
    Exception = 4,
    Extern = 6,
}

/// The `u32` at the start of every object: `type id << 3 | kind`. Only the collector sees bit 0 set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u32);

impl Header {
    /// The bits that hold the [`ObjectKind`].
    pub const KIND_MASK: u32 = 6;
    /// The bit that is clear in structs and arrays, the objects that `eqref` admits.
    pub const NOT_EQ_BIT: u32 = 4;
    /// How far the type id is shifted.
    pub const TYPE_SHIFT: u32 = 3;
    /// The header of every external object; it has no type.
    pub const EXTERN: Self = Self(ObjectKind::Extern as u32);

    /// The header of an object of this type. A function type stands for the exceptions of tags with that type.
    pub fn of(ty: &super::DefinedType) -> Self {
        let kind = match ty.composite {
            Composite::Struct(_) | Composite::Cont(_) => ObjectKind::Struct,
            Composite::Array(_) => ObjectKind::Array,
            Composite::Func(_) => ObjectKind::Exception,
        };
        Self::new(ty.id, kind)
    }

    #[inline]
    pub fn new(ty: TypeId, kind: ObjectKind) -> Self {
        Self(ty.0 << Self::TYPE_SHIFT | kind as u32)
    }

    #[inline]
    pub fn kind(self) -> ObjectKind {
        [ObjectKind::Struct, ObjectKind::Array, ObjectKind::Exception, ObjectKind::Extern][self.0 as usize >> 1 & 3]
    }

    #[inline]
    pub fn type_id(self) -> TypeId {
        TypeId(self.0 >> Self::TYPE_SHIFT)
    }
}

/// The bytes that an array takes, which may be more than any heap has.
#[inline]
pub fn array_size(element: StorageType, length: u32) -> u64 {
    (u64::from(ARRAY_ELEMENTS_OFFSET) + u64::from(element.size()) * u64::from(length))
        .next_multiple_of(OBJECT_ALIGNMENT.into())
}

/// One field of a struct, or one value of an exception's payload.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Bytes from the object's header. A subtype keeps its supertype's fields at the same offsets.
    pub offset: u32,
    pub storage: StorageType,
    pub mutable: bool,
}

/// The layout of an object of fixed size.
#[derive(Debug)]
pub struct FieldLayout {
    /// Bytes that the whole object takes.
    pub size: u32,
    pub fields: Box<[Field]>,
}

impl FieldLayout {
    pub(super) fn of(composite: &Composite) -> Self {
        let mut end = if matches!(composite, Composite::Struct(_)) { 4u32 } else { 8 };
        let mut place = |storage: StorageType, mutable| {
            let offset = end.next_multiple_of(storage.size().min(OBJECT_ALIGNMENT));
            end = offset + storage.size();
            Field { offset, storage, mutable }
        };
        let fields = match composite {
            Composite::Struct(fields) => fields.iter().map(|field| place(field.storage, field.mutable)).collect(),
            Composite::Func(tag) => tag.params.iter().map(|&ty| place(StorageType::Val(ty), false)).collect(),
            Composite::Array(_) | Composite::Cont(_) => Box::default(),
        };
        Self { size: end.next_multiple_of(OBJECT_ALIGNMENT), fields }
    }
}
