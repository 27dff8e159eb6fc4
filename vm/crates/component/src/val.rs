//! A value of any type of the component model.

use crate::{FutureAny, ResourceAny, StreamAny};

/// A value whose type is known only at run time. Two floats are equal if both are NaN, or else if their bits are.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names are those of the types")]
pub enum Val {
    Bool(bool),
    S8(i8),
    U8(u8),
    S16(i16),
    U16(u16),
    S32(i32),
    U32(u32),
    S64(i64),
    U64(u64),
    Float32(f32),
    Float64(f64),
    Char(char),
    String(String),
    List(Vec<Val>),
    Map(Vec<(Val, Val)>),
    /// The fields, in the order of the type.
    Record(Vec<(String, Val)>),
    Tuple(Vec<Val>),
    Variant(String, Option<Box<Val>>),
    Enum(String),
    Option(Option<Box<Val>>),
    Result(Result<Option<Box<Val>>, Option<Box<Val>>>),
    /// The names of those that are set.
    Flags(Vec<String>),
    Resource(ResourceAny),
    Future(FutureAny),
    Stream(StreamAny),
    FixedLengthList(Vec<Val>),
}

macro_rules! kinds {
    ($($variant:ident $name:literal $(from $type:ty)?,)*) => {
        impl Val {
            /// The keyword of its type in WIT.
            pub(crate) fn kind(&self) -> &'static str {
                match self {
                    $(Self::$variant(..) => $name,)*
                }
            }
        }

        $($(impl From<$type> for Val {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        })?)*
    };
}
kinds! {
    Bool "bool" from bool, S8 "s8" from i8, U8 "u8" from u8, S16 "s16" from i16, U16 "u16" from u16,
    S32 "s32" from i32, U32 "u32" from u32, S64 "s64" from i64, U64 "u64" from u64,
    Float32 "f32" from f32, Float64 "f64" from f64, Char "char" from char, String "string" from String,
    List "list", Map "map", Record "record", Tuple "tuple", Variant "variant", Enum "enum", Option "option",
    Result "result", Flags "flags", Resource "resource" from ResourceAny, Future "future" from FutureAny,
    Stream "stream" from StreamAny, FixedLengthList "fixed-length list",
}

impl PartialEq for Val {
    fn eq(&self, other: &Self) -> bool {
        macro_rules! compare {
            ($($variant:ident)*) => {
                match (self, other) {
                    (Self::Float32(left), Self::Float32(right)) => left.is_nan() && right.is_nan() || left.to_bits() == right.to_bits(),
                    (Self::Float64(left), Self::Float64(right)) => left.is_nan() && right.is_nan() || left.to_bits() == right.to_bits(),
                    (Self::Variant(left, first), Self::Variant(right, second)) => (left, first) == (right, second),
                    $((Self::$variant(left), Self::$variant(right)) => left == right,)*
                    _ => false,
                }
            };
        }
        compare!(Bool S8 U8 S16 U16 S32 U32 S64 U64 Char String List Map Record Tuple Enum Option Result Flags Resource Future Stream FixedLengthList)
    }
}

impl Eq for Val {}
