//! WebAssembly's types, in a form that means the same in every module.

use serde::{Deserialize, Serialize};

use crate::indices;

indices! {
    /// Names a defined type. Two types are equal exactly when their ids are, and no id is 0.
    ///
    /// An id is reused once every [`TypeHandle`](super::TypeHandle) to its type is gone.
    TypeId;
}

/// The size of a page of linear memory.
pub const PAGE_SIZE: u64 = 1 << 16;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValType {
    I32,
    I64,
    F32,
    F64,
    V128,
    Ref(RefType),
}

impl ValType {
    /// Bytes that a value takes. Every reference takes four.
    #[inline]
    pub fn size(self) -> u32 {
        match self {
            Self::I32 | Self::F32 | Self::Ref(_) => 4,
            Self::I64 | Self::F64 => 8,
            Self::V128 => 16,
        }
    }

    /// Whether a value may point into the managed heap, so that the collector must find it.
    #[inline]
    pub fn is_managed(self) -> bool {
        matches!(self, Self::Ref(ty) if ty.heap.is_managed())
    }

    /// Whether a value travels in a floating-point or vector register.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::V128)
    }

    /// Whether every value of this type is also one of `other`.
    pub fn is_subtype_of(self, other: Self) -> bool {
        match (self, other) {
            (Self::Ref(a), Self::Ref(b)) => a.is_subtype_of(b),
            _ => self == other,
        }
    }

    /// The defined type that this one mentions.
    #[inline]
    pub fn type_id(self) -> Option<TypeId> {
        match self {
            Self::Ref(ty) => ty.heap.type_id(),
            _ => None,
        }
    }
}

/// The type of a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RefType {
    pub nullable: bool,
    pub heap: HeapType,
}

impl RefType {
    /// Whether every reference of this type is also one of `other`.
    #[inline]
    pub fn is_subtype_of(self, other: Self) -> bool {
        (other.nullable || !self.nullable) && self.heap.is_subtype_of(other.heap)
    }
}

/// What a reference points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HeapType {
    Func,
    ConcreteFunc(TypeId),
    NoFunc,
    Extern,
    NoExtern,
    Exn,
    NoExn,
    Cont,
    ConcreteCont(TypeId),
    NoCont,
    Any,
    Eq,
    I31,
    Struct,
    ConcreteStruct(TypeId),
    Array,
    ConcreteArray(TypeId),
    None,
}

impl HeapType {
    /// The root of this type's hierarchy.
    #[inline]
    pub fn top(self) -> Self {
        match self {
            Self::Func | Self::ConcreteFunc(_) | Self::NoFunc => Self::Func,
            Self::Extern | Self::NoExtern => Self::Extern,
            Self::Exn | Self::NoExn => Self::Exn,
            Self::Cont | Self::ConcreteCont(_) | Self::NoCont => Self::Cont,
            _ => Self::Any,
        }
    }

    /// Whether null is the only reference of this type.
    #[inline]
    pub fn is_bottom(self) -> bool {
        matches!(self, Self::NoFunc | Self::NoExtern | Self::NoExn | Self::NoCont | Self::None)
    }

    /// Whether this type's hierarchy lives in the managed heap.
    #[inline]
    pub fn is_managed(self) -> bool {
        self.top() != Self::Func
    }

    /// The id of a defined type.
    #[inline]
    pub fn type_id(self) -> Option<TypeId> {
        match self {
            Self::ConcreteFunc(id) | Self::ConcreteStruct(id) | Self::ConcreteArray(id) | Self::ConcreteCont(id) => {
                Some(id)
            }
            _ => None,
        }
    }

    /// Whether this type is `other` or lies below it.
    #[inline]
    pub fn is_subtype_of(self, other: Self) -> bool {
        self.is_subtype_given(other, super::TypeHandle::find)
    }

    /// [`HeapType::is_subtype_of`], for a caller that can `find` a defined type faster than the registry.
    pub fn is_subtype_given<T>(self, other: Self, find: impl FnOnce(TypeId) -> Option<T>) -> bool
    where
        T: std::ops::Deref<Target = super::DefinedType>,
    {
        if self == other {
            return true;
        }
        if self.top() != other.top() {
            return false;
        }
        match (self, other) {
            _ if self.is_bottom() || other == other.top() => true,
            (Self::Any, _) => false,
            (_, Self::Eq) | (Self::ConcreteStruct(_), Self::Struct) | (Self::ConcreteArray(_), Self::Array) => true,
            _ => match (self.type_id().and_then(find), other.type_id()) {
                (Some(ty), Some(id)) => ty.supertypes.contains(&id),
                _ => false,
            },
        }
    }
}

/// What a field or an array element holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StorageType {
    I8,
    I16,
    Val(ValType),
}

impl StorageType {
    /// Bytes that it takes in an object.
    #[inline]
    pub fn size(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::Val(ty) => ty.size(),
        }
    }

    /// The type that it has on the operand stack.
    #[inline]
    pub fn unpacked(self) -> ValType {
        match self {
            Self::I8 | Self::I16 => ValType::I32,
            Self::Val(ty) => ty,
        }
    }
}

/// A field of a struct, or the element of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType {
    pub storage: StorageType,
    pub mutable: bool,
}

/// The parameters and results of a function, block or tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Box<[ValType]>,
    pub results: Box<[ValType]>,
}

/// The structure of a defined type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Composite {
    Func(Signature),
    Struct(Box<[FieldType]>),
    Array(FieldType),
    /// With the function type that says what it takes and gives.
    Cont(TypeId),
}

impl Composite {
    /// Rewrites the id of every defined type that this one mentions.
    pub(super) fn map_ids(&mut self, mut map: impl FnMut(TypeId) -> TypeId) {
        let mut visit = |ty: &mut ValType| {
            if let ValType::Ref(RefType {
                heap:
                    HeapType::ConcreteFunc(id)
                    | HeapType::ConcreteStruct(id)
                    | HeapType::ConcreteArray(id)
                    | HeapType::ConcreteCont(id),
                ..
            }) = ty
            {
                *id = map(*id);
            }
        };
        let fields = match self {
            Self::Func(signature) => return signature.params.iter_mut().chain(&mut signature.results).for_each(visit),
            Self::Cont(id) => return *id = map(*id),
            Self::Struct(fields) => fields,
            Self::Array(element) => std::slice::from_mut(element),
        };
        for field in fields {
            if let StorageType::Val(ty) = &mut field.storage {
                visit(ty);
            }
        }
    }
}

/// The least and greatest size of a memory, in pages, or of a table, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub minimum: u64,
    pub maximum: Option<u64>,
}

impl Limits {
    /// Whether every size that these limits allow is allowed by `other`.
    #[inline]
    pub fn fit_within(self, other: Self) -> bool {
        self.minimum >= other.minimum
            && other.maximum.is_none_or(|allowed| self.maximum.is_some_and(|maximum| maximum <= allowed))
    }
}

/// The type of a linear memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryType {
    pub limits: Limits,
    pub is_64: bool,
    pub shared: bool,
    /// 16, or 0 for pages of one byte.
    pub page_size_log2: u8,
}

impl MemoryType {
    pub const USUAL_PAGE_SIZE_LOG2: u8 = PAGE_SIZE.ilog2() as u8;

    #[inline]
    pub fn page_size(&self) -> u64 {
        1 << self.page_size_log2
    }

    /// The bytes in so many pages, saturated.
    #[inline]
    pub fn bytes_in(&self, pages: u64) -> u64 {
        pages.saturating_mul(self.page_size())
    }

    /// The most pages that its addresses reach and `memory.size` can count.
    pub fn most_pages(&self) -> u64 {
        let last_address = if self.is_64 { u64::MAX } else { u32::MAX.into() };
        (last_address >> self.page_size_log2).saturating_add(1).min(last_address)
    }

    /// Whether inaccessible pages of the system can take the place of its bounds checks.
    #[inline]
    pub fn can_be_guarded(&self) -> bool {
        !self.is_64 && self.page_size_log2 == Self::USUAL_PAGE_SIZE_LOG2
    }
}

/// The type of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableType {
    pub element: RefType,
    pub limits: Limits,
    pub is_64: bool,
}

/// The type of a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalType {
    pub content: ValType,
    pub mutable: bool,
}

/// The type of an import or export.
#[derive(Clone, Debug)]
pub enum ExternType {
    Func(super::TypeHandle),
    Table(TableType),
    Memory(MemoryType),
    Global(GlobalType),
    Tag(super::TypeHandle),
}

impl ExternType {
    /// Whether something of this type satisfies an import of type `wanted`.
    pub fn satisfies(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Func(a), Self::Func(b)) => a.is_subtype_of(b),
            (Self::Tag(a), Self::Tag(b)) => a.id == b.id,
            (Self::Table(a), Self::Table(b)) => {
                a.element == b.element && a.is_64 == b.is_64 && a.limits.fit_within(b.limits)
            }
            (Self::Memory(a), Self::Memory(b)) => {
                (a.is_64, a.shared, a.page_size_log2) == (b.is_64, b.shared, b.page_size_log2)
                    && a.limits.fit_within(b.limits)
            }
            (Self::Global(a), Self::Global(b)) if a.mutable || b.mutable => a == b,
            (Self::Global(a), Self::Global(b)) => a.content.is_subtype_of(b.content),
            _ => false,
        }
    }
}
