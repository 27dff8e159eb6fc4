//! The types that a module or the host defines: of functions, structs, arrays and exceptions.

use std::fmt::{self, Debug, Display, Formatter};
use std::hash::{Hash, Hasher};

use anyhow::{Result, ensure};
use mimeo_module::{self as module, Composite, Signature, SubType, TypeHandle};

use super::{Mutability, TagType, ValType, accessors, predicates};
use crate::api::Engine;

/// The most fields in a struct, as validation has it for a module's own.
const MAX_FIELDS: usize = 10_000;

/// Whether a type can have subtypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finality {
    /// It cannot.
    Final,
    /// It can.
    NonFinal,
}

macro_rules! defined_types {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// Types of equal structure are equal, whichever module or engine they come from.
        #[derive(Clone)]
        pub struct $name(pub(in crate::api) TypeHandle);

        impl $name {
            /// Whether it can have subtypes.
            pub fn finality(&self) -> Finality {
                if self.0.is_final { Finality::Final } else { Finality::NonFinal }
            }

            /// The type that it is declared as a subtype of.
            pub fn supertype(&self) -> Option<Self> {
                TypeHandle::find(self.0.supertypes[self.0.depth().checked_sub(1)?]).map(Self)
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.0.id == other.0.id
            }
        }

        impl Eq for $name {}

        impl Hash for $name {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.0.id.hash(state);
            }
        }

        impl Debug for $name {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                Display::fmt(self, f)
            }
        }
    )*};
}

defined_types! {
    /// The parameters and results of a function.
    FuncType;
    /// The fields of a struct.
    StructType;
    /// The elements of an array.
    ArrayType;
    /// The type of a continuation.
    ContType;
}

/// A final type, alone in its recursion group. The caller holds every type that it mentions.
fn register(composite: Composite) -> TypeHandle {
    let mut group = TypeHandle::register(vec![SubType { is_final: true, supertype: None, composite }]);
    group.next().expect("the group has one type")
}

impl FuncType {
    /// The type that `(func (param ...) (result ...))` writes.
    pub fn new(
        _engine: &Engine,
        params: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> Self {
        let (params, results): (Vec<_>, Vec<_>) = (params.into_iter().collect(), results.into_iter().collect());
        let raw = |types: &[ValType]| types.iter().map(ValType::raw).collect();
        Self(TypeHandle::of_signature(Signature { params: raw(&params), results: raw(&results) }))
    }

    /// Whether it takes all that `other` takes, and gives only what `other` may give.
    ///
    /// Imports, casts and indirect calls ask for more: the same type, or one that is declared as its subtype.
    pub fn matches(&self, other: &Self) -> bool {
        let all_fit = |from: &[module::ValType], to: &[module::ValType]| {
            from.len() == to.len() && from.iter().zip(to).all(|(from, &to)| from.is_subtype_of(to))
        };
        let (own, other) = (self.0.signature(), other.0.signature());
        all_fit(&other.params, &own.params) && all_fit(&own.results, &other.results)
    }

    /// The types of its parameters.
    pub fn params(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        self.0.signature().params.iter().copied().map(ValType::from_raw)
    }

    /// The types of its results.
    pub fn results(&self) -> impl ExactSizeIterator<Item = ValType> + '_ {
        self.0.signature().results.iter().copied().map(ValType::from_raw)
    }

    /// The type of one parameter.
    pub fn param(&self, index: usize) -> Option<ValType> {
        self.0.signature().params.get(index).copied().map(ValType::from_raw)
    }

    /// The type of one result.
    pub fn result(&self, index: usize) -> Option<ValType> {
        self.0.signature().results.get(index).copied().map(ValType::from_raw)
    }
}

impl StructType {
    /// The type that `(struct (field ...) ...)` writes.
    ///
    /// # Errors
    /// If there are more than 10,000 fields.
    pub fn new(_engine: &Engine, fields: impl IntoIterator<Item = FieldType>) -> Result<Self> {
        let fields: Vec<_> = fields.into_iter().take(MAX_FIELDS + 1).collect();
        ensure!(fields.len() <= MAX_FIELDS, "a struct can have at most {MAX_FIELDS} fields");
        Ok(Self(register(Composite::Struct(fields.iter().map(FieldType::raw).collect()))))
    }

    /// Whether it is `other` or is declared as a subtype of it.
    pub fn matches(&self, other: &Self) -> bool {
        self.0.is_subtype_of(&other.0)
    }

    /// The types of its fields.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = FieldType> + '_ {
        self.0.layout().fields.iter().map(|field| FieldType::from_raw(field.storage, field.mutable))
    }

    /// The type of one field.
    pub fn field(&self, index: usize) -> Option<FieldType> {
        self.0.layout().fields.get(index).map(|field| FieldType::from_raw(field.storage, field.mutable))
    }
}

impl ArrayType {
    /// The type that `(array ...)` writes.
    pub fn new(_engine: &Engine, field_type: FieldType) -> Self {
        Self(register(Composite::Array(field_type.raw())))
    }

    /// Whether it is `other` or is declared as a subtype of it.
    pub fn matches(&self, other: &Self) -> bool {
        self.0.is_subtype_of(&other.0)
    }

    /// What each element holds, and whether it can change.
    pub fn field_type(&self) -> FieldType {
        FieldType::from_raw(self.0.element().storage, self.0.element().mutable)
    }

    /// What each element holds.
    pub fn element_type(&self) -> StorageType {
        self.field_type().storage
    }

    /// Whether the elements can change.
    pub fn mutability(&self) -> Mutability {
        Mutability::of(self.0.element().mutable)
    }
}

/// The values that an exception carries.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExnType(pub(in crate::api) FuncType);

impl ExnType {
    /// The type of exceptions with these values.
    ///
    /// # Errors
    /// If there are more than 10,000.
    pub fn new(engine: &Engine, fields: impl IntoIterator<Item = ValType>) -> Result<Self> {
        Self::from_tag_type(&TagType::new(FuncType::new(engine, fields, [])))
    }

    /// The type of the exceptions that such a tag makes.
    ///
    /// # Errors
    /// If the tag has results, or more than 10,000 parameters.
    pub fn from_tag_type(tag: &TagType) -> Result<Self> {
        ensure!(tag.ty().results().len() == 0, "the tag of an exception cannot have results");
        ensure!(tag.ty().params().len() <= MAX_FIELDS, "an exception can have at most {MAX_FIELDS} values");
        Ok(Self(tag.ty().clone()))
    }

    /// The type of their tag.
    pub fn tag_type(&self) -> TagType {
        TagType::new(self.0.clone())
    }

    /// The types of the values.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = FieldType> + '_ {
        self.0.params().map(|ty| FieldType::new(Mutability::Const, ty.into()))
    }
}

/// A field of a struct, or the element of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldType {
    mutability: Mutability,
    storage: StorageType,
}

impl FieldType {
    /// A field that holds `element_type`.
    pub fn new(mutability: Mutability, element_type: StorageType) -> Self {
        Self { mutability, storage: element_type }
    }

    /// Whether it can change.
    pub fn mutability(&self) -> Mutability {
        self.mutability
    }

    /// What it holds.
    pub fn element_type(&self) -> &StorageType {
        &self.storage
    }

    fn raw(&self) -> module::FieldType {
        let storage = match &self.storage {
            StorageType::I8 => module::StorageType::I8,
            StorageType::I16 => module::StorageType::I16,
            StorageType::ValType(ty) => module::StorageType::Val(ty.raw()),
        };
        module::FieldType { storage, mutable: self.mutability.is_var() }
    }

    fn from_raw(storage: module::StorageType, mutable: bool) -> Self {
        let storage = match storage {
            module::StorageType::I8 => StorageType::I8,
            module::StorageType::I16 => StorageType::I16,
            module::StorageType::Val(ty) => ValType::from_raw(ty).into(),
        };
        Self::new(Mutability::of(mutable), storage)
    }
}

/// What a field or an array element holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StorageType {
    /// The low 8 bits of an `i32`.
    I8,
    /// The low 16 bits of an `i32`.
    I16,
    /// A whole value.
    ValType(ValType),
}

impl StorageType {
    predicates! {
        is_i8 "`i8`" => Self::I8,
        is_i16 "`i16`" => Self::I16,
        is_val_type "a value type" => Self::ValType(_),
    }

    accessors! {
        as_val_type unwrap_val_type "a value type": Self::ValType(ty) => ty, &ValType;
    }

    /// The type of the values that are read from it and written to it.
    pub fn unpack(&self) -> &ValType {
        self.as_val_type().unwrap_or(&ValType::I32)
    }
}

impl From<ValType> for StorageType {
    fn from(ty: ValType) -> Self {
        Self::ValType(ty)
    }
}

impl ContType {
    /// What a continuation of this type takes and gives.
    pub fn func_type(&self) -> FuncType {
        let Composite::Cont(func) = self.0.composite else { unreachable!("it is a continuation type") };
        FuncType(TypeHandle::find(func).expect("a type keeps those that it mentions"))
    }
}

impl Display for FuncType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "(func{})", self.0.signature())
    }
}

impl Display for StructType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("(struct")?;
        self.fields().try_for_each(|field| write!(f, " (field {field})"))?;
        f.write_str(")")
    }
}

impl Display for ArrayType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "(array {})", self.field_type())
    }
}

impl Display for ContType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "(cont {})", self.func_type())
    }
}

impl Display for FieldType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.mutability.is_var() { write!(f, "(mut {})", self.storage) } else { write!(f, "{}", self.storage) }
    }
}

impl Display for StorageType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::I8 => f.write_str("i8"),
            Self::I16 => f.write_str("i16"),
            Self::ValType(ty) => Display::fmt(ty, f),
        }
    }
}
