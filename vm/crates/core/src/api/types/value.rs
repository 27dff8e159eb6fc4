//! The types of values.

use std::fmt::{self, Display, Formatter};

use mimeo_module::{self as module, TypeHandle};

use super::{ArrayType, ContType, FuncType, StructType, accessors, predicates};
use crate::api::Val;

/// The type of a value. It prints as in the text format.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// A 128-bit vector.
    V128,
    /// A reference.
    Ref(RefType),
}

/// The type of a reference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RefType {
    nullable: bool,
    heap: HeapType,
}

/// What a reference points to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HeapType {
    /// Any function.
    Func,
    /// A function of this type or a subtype.
    ConcreteFunc(FuncType),
    /// No function, so that only null has this type.
    NoFunc,
    /// Any external object.
    Extern,
    /// No external object.
    NoExtern,
    /// Any exception.
    Exn,
    /// No exception.
    NoExn,
    /// Any internal object, or an external one that has been converted.
    Any,
    /// A struct, an array or an `i31`.
    Eq,
    /// A 31-bit integer.
    I31,
    /// Any struct.
    Struct,
    /// A struct of this type or a subtype.
    ConcreteStruct(StructType),
    /// Any array.
    Array,
    /// An array of this type or a subtype.
    ConcreteArray(ArrayType),
    /// No internal object.
    None,
    /// Any continuation.
    Cont,
    /// A continuation of this type or a subtype.
    ConcreteCont(ContType),
    /// No continuation.
    NoCont,
}

/// Defines the text format's abbreviations, as both reference types and value types.
macro_rules! abbreviations {
    ($($name:ident $text:literal => $heap:ident,)*) => {
        impl RefType {$(
            #[doc = concat!("`", $text, "`.")]
            pub const $name: Self = Self { nullable: true, heap: HeapType::$heap };
        )*}

        impl ValType {$(
            #[doc = concat!("`", $text, "`.")]
            pub const $name: Self = Self::Ref(RefType::$name);
        )*}
    };
}

abbreviations! {
    FUNCREF "funcref" => Func,
    NULLFUNCREF "nullfuncref" => NoFunc,
    EXTERNREF "externref" => Extern,
    NULLEXTERNREF "nullexternref" => NoExtern,
    EXNREF "exnref" => Exn,
    NULLEXNREF "nullexnref" => NoExn,
    ANYREF "anyref" => Any,
    EQREF "eqref" => Eq,
    I31REF "i31ref" => I31,
    STRUCTREF "structref" => Struct,
    ARRAYREF "arrayref" => Array,
    NULLREF "nullref" => None,
    CONTREF "contref" => Cont,
    NULLCONTREF "nullcontref" => NoCont,
}

impl ValType {
    predicates! {
        is_num "an integer or a float" => Self::I32 | Self::I64 | Self::F32 | Self::F64,
        is_i32 "`i32`" => Self::I32,
        is_i64 "`i64`" => Self::I64,
        is_f32 "`f32`" => Self::F32,
        is_f64 "`f64`" => Self::F64,
        is_v128 "`v128`" => Self::V128,
        is_ref "a reference type" => Self::Ref(_),
        is_funcref "`funcref`" => Self::Ref(RefType { nullable: true, heap: HeapType::Func }),
        is_externref "`externref`" => Self::Ref(RefType { nullable: true, heap: HeapType::Extern }),
        is_anyref "`anyref`" => Self::Ref(RefType { nullable: true, heap: HeapType::Any }),
    }

    accessors! {
        as_ref unwrap_ref "a reference type": Self::Ref(ty) => ty, &RefType;
    }

    /// Whether it is `other` or a subtype of it.
    pub fn matches(&self, other: &Self) -> bool {
        self.raw().is_subtype_of(other.raw())
    }

    /// Zero or null; nothing for a reference that cannot be null.
    pub fn default_value(&self) -> Option<Val> {
        Some(match self {
            Self::I32 => Val::I32(0),
            Self::I64 => Val::I64(0),
            Self::F32 => Val::F32(0),
            Self::F64 => Val::F64(0),
            Self::V128 => Val::V128(0.into()),
            Self::Ref(ty) => return ty.nullable.then(|| Val::null_ref(&ty.heap)),
        })
    }

    /// The runtime's form, which is good while `self` exists.
    pub(in crate::api) fn raw(&self) -> module::ValType {
        match self {
            Self::I32 => module::ValType::I32,
            Self::I64 => module::ValType::I64,
            Self::F32 => module::ValType::F32,
            Self::F64 => module::ValType::F64,
            Self::V128 => module::ValType::V128,
            Self::Ref(ty) => module::ValType::Ref(ty.raw()),
        }
    }

    pub(in crate::api) fn from_raw(ty: module::ValType) -> Self {
        match ty {
            module::ValType::I32 => Self::I32,
            module::ValType::I64 => Self::I64,
            module::ValType::F32 => Self::F32,
            module::ValType::F64 => Self::F64,
            module::ValType::V128 => Self::V128,
            module::ValType::Ref(ty) => Self::Ref(RefType::from_raw(ty)),
        }
    }
}

impl RefType {
    /// A reference to `heap_type`.
    pub fn new(is_nullable: bool, heap_type: HeapType) -> Self {
        Self { nullable: is_nullable, heap: heap_type }
    }

    /// Whether null has this type.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// What it points to.
    pub fn heap_type(&self) -> &HeapType {
        &self.heap
    }

    /// Whether it is `other` or a subtype of it.
    pub fn matches(&self, other: &Self) -> bool {
        self.raw().is_subtype_of(other.raw())
    }

    pub(in crate::api) fn raw(&self) -> module::RefType {
        module::RefType { nullable: self.nullable, heap: self.heap.raw() }
    }

    pub(in crate::api) fn from_raw(ty: module::RefType) -> Self {
        Self::new(ty.nullable, HeapType::from_raw(ty.heap))
    }
}

/// Defines the conversions of heap types, whose variants have the same names on both sides.
macro_rules! conversions {
    (abstract $($plain:ident)*; concrete $($variant:ident($wrapper:ident))*) => {
        impl HeapType {
            pub(in crate::api) fn raw(&self) -> module::HeapType {
                match self {
                    $(Self::$plain => module::HeapType::$plain,)*
                    $(Self::$variant(ty) => module::HeapType::$variant(ty.0.id),)*
                }
            }

            pub(in crate::api) fn from_raw(ty: module::HeapType) -> Self {
                let handle = |id| TypeHandle::find(id).expect("whatever mentions a type keeps it registered");
                match ty {
                    $(module::HeapType::$plain => Self::$plain,)*
                    $(module::HeapType::$variant(id) => Self::$variant($wrapper(handle(id))),)*
                }
            }
        }

        $(impl From<$wrapper> for HeapType {
            fn from(ty: $wrapper) -> Self {
                Self::$variant(ty)
            }
        })*
    };
}

conversions! {
    abstract Func NoFunc Extern NoExtern Exn NoExn Any Eq I31 Struct Array None Cont NoCont;
    concrete ConcreteFunc(FuncType) ConcreteStruct(StructType) ConcreteArray(ArrayType) ConcreteCont(ContType)
}

impl HeapType {
    predicates! {
        is_func "`func`" => Self::Func,
        is_extern "`extern`" => Self::Extern,
        is_exn "`exn`" => Self::Exn,
        is_any "`any`" => Self::Any,
        is_i31 "`i31`" => Self::I31,
        is_cont "`cont`" => Self::Cont,
        is_no_func "`nofunc`" => Self::NoFunc,
        is_no_exn "`noexn`" => Self::NoExn,
        is_concrete_func "a function type" => Self::ConcreteFunc(_),
        is_concrete_struct "a struct type" => Self::ConcreteStruct(_),
        is_concrete_array "an array type" => Self::ConcreteArray(_),
        is_concrete_cont "a continuation type" => Self::ConcreteCont(_),
        is_concrete "a defined type" => Self::ConcreteFunc(_) | Self::ConcreteStruct(_) | Self::ConcreteArray(_) | Self::ConcreteCont(_),
        is_top "the root of its hierarchy" => Self::Func | Self::Extern | Self::Exn | Self::Any | Self::Cont,
        is_bottom "below every other type of its hierarchy" => Self::NoFunc | Self::NoExtern | Self::NoExn | Self::None | Self::NoCont,
    }

    accessors! {
        as_concrete_func unwrap_concrete_func "a function type": Self::ConcreteFunc(ty) => ty, &FuncType;
        as_concrete_struct unwrap_concrete_struct "a struct type": Self::ConcreteStruct(ty) => ty, &StructType;
        as_concrete_array unwrap_concrete_array "an array type": Self::ConcreteArray(ty) => ty, &ArrayType;
        as_concrete_cont unwrap_concrete_cont "a continuation type": Self::ConcreteCont(ty) => ty, &ContType;
    }

    /// Whether it is no defined type.
    pub fn is_abstract(&self) -> bool {
        !self.is_concrete()
    }

    /// The type below every other of its hierarchy.
    pub fn bottom(&self) -> Self {
        match self.top() {
            Self::Func => Self::NoFunc,
            Self::Extern => Self::NoExtern,
            Self::Exn => Self::NoExn,
            Self::Cont => Self::NoCont,
            _ => Self::None,
        }
    }

    /// The root of its hierarchy.
    pub fn top(&self) -> Self {
        Self::from_raw(self.raw().top())
    }

    /// Whether it is `other` or a subtype of it.
    pub fn matches(&self, other: &Self) -> bool {
        self.raw().is_subtype_of(other.raw())
    }
}

impl From<RefType> for ValType {
    fn from(ty: RefType) -> Self {
        Self::Ref(ty)
    }
}

impl Display for ValType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}

impl Display for RefType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}

impl Display for HeapType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}
