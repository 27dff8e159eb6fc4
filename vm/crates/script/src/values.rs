//! A script's values: making arguments, and matching results against patterns.

use anyhow::bail;
use mimeo_core::{AnyRef, ExternRef, Result, Rooted, Store, Val, ValType};
use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};

pub(super) fn argument<T: 'static>(store: &mut Store<T>, given: &WastArgCore<'_>, ty: &ValType) -> Result<Val> {
    Ok(match given {
        WastArgCore::I32(value) => Val::I32(*value),
        WastArgCore::I64(value) => Val::I64(*value),
        WastArgCore::F32(value) => Val::F32(value.bits),
        WastArgCore::F64(value) => Val::F64(value.bits),
        WastArgCore::V128(value) => Val::V128(u128::from_le_bytes(value.to_le_bytes()).into()),
        WastArgCore::RefNull(heap) => match (Hierarchy::of(heap), ty.as_ref()) {
            (Some(hierarchy), _) => hierarchy.null(),
            (None, Some(ty)) => Val::null_ref(ty.heap_type()),
            (None, None) => bail!("a null reference is passed for a parameter of type {ty}"),
        },
        WastArgCore::RefExtern(number) => Val::ExternRef(Some(ExternRef::new(store, *number)?)),
        WastArgCore::RefHost(number) => {
            let external = ExternRef::new(&mut *store, *number)?;
            Val::AnyRef(Some(AnyRef::convert_extern(store, external)?))
        }
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hierarchy {
    Func,
    Extern,
    Any,
    Exn,
    Cont,
}

impl Hierarchy {
    /// `None` for a type index, which means nothing outside its module.
    fn of(heap: &HeapType<'_>) -> Option<Self> {
        use AbstractHeapType::*;
        match heap {
            HeapType::Abstract { ty: Func | NoFunc, .. } => Some(Self::Func),
            HeapType::Abstract { ty: Extern | NoExtern, .. } => Some(Self::Extern),
            HeapType::Abstract { ty: Exn | NoExn, .. } => Some(Self::Exn),
            HeapType::Abstract { ty: Cont | NoCont, .. } => Some(Self::Cont),
            HeapType::Abstract { .. } => Some(Self::Any),
            HeapType::Concrete(_) | HeapType::Exact(_) => Option::None,
        }
    }

    fn null(self) -> Val {
        match self {
            Self::Func => Val::FuncRef(None),
            Self::Extern => Val::ExternRef(None),
            Self::Any => Val::AnyRef(None),
            Self::Exn => Val::ExnRef(None),
            Self::Cont => Val::ContRef(None),
        }
    }

    fn null_text(self) -> &'static str {
        match self {
            Self::Func => "ref.null func",
            Self::Extern => "ref.null extern",
            Self::Any => "ref.null any",
            Self::Exn => "ref.null exn",
            Self::Cont => "ref.null cont",
        }
    }
}

/// A result, reduced to what a pattern can ask about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Observed {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    Null(Hierarchy),
    Func,
    Exn,
    Cont,
    /// With the script's number for it, if the script made it.
    Extern(Option<u32>),
    Host(Option<u32>),
    I31,
    Struct,
    Array,
}

impl Observed {
    pub fn new<T: 'static>(store: &mut Store<T>, value: &Val) -> Result<Self> {
        Ok(match *value {
            Val::I32(value) => Self::I32(value),
            Val::I64(value) => Self::I64(value),
            Val::F32(bits) => Self::F32(bits),
            Val::F64(bits) => Self::F64(bits),
            Val::V128(bits) => Self::V128(bits.as_u128()),
            Val::FuncRef(func) => func.map_or(Self::Null(Hierarchy::Func), |_| Self::Func),
            Val::ExnRef(exception) => exception.map_or(Self::Null(Hierarchy::Exn), |_| Self::Exn),
            Val::ContRef(continuation) => continuation.map_or(Self::Null(Hierarchy::Cont), |_| Self::Cont),
            Val::ExternRef(None) => Self::Null(Hierarchy::Extern),
            Val::ExternRef(Some(external)) => Self::Extern(number_of(store, external)?),
            Val::AnyRef(None) => Self::Null(Hierarchy::Any),
            Val::AnyRef(Some(any)) if any.is_i31(&*store)? => Self::I31,
            Val::AnyRef(Some(any)) if any.is_struct(&*store)? => Self::Struct,
            Val::AnyRef(Some(any)) if any.is_array(&*store)? => Self::Array,
            Val::AnyRef(Some(any)) => {
                let external = ExternRef::convert_any(&mut *store, any)?;
                Self::Host(number_of(store, external)?)
            }
            _ => anyhow::bail!("scripts cannot name the value {value:?}"),
        })
    }

    pub fn matches(self, pattern: &WastRetCore<'_>) -> bool {
        use WastRetCore as Pattern;
        match (pattern, self) {
            (Pattern::Either(choices), _) => choices.iter().any(|choice| self.matches(choice)),
            (Pattern::I32(expected), Self::I32(value)) => *expected == value,
            (Pattern::I64(expected), Self::I64(value)) => *expected == value,
            (Pattern::F32(expected), Self::F32(bits)) => Lane::f32(expected).matches(bits.into()),
            (Pattern::F64(expected), Self::F64(bits)) => Lane::f64(expected).matches(bits),
            (Pattern::V128(expected), Self::V128(bits)) => {
                let lanes = lanes(expected);
                lanes.iter().enumerate().all(|(index, lane)| lane.matches(lane.shape.extract(bits, index)))
            }
            (Pattern::RefNull(heap), Self::Null(hierarchy)) => {
                heap.as_ref().and_then(Hierarchy::of).is_none_or(|expected| expected == hierarchy)
            }
            (Pattern::RefExtern(expected), Self::Extern(number)) => expected.is_none() || *expected == number,
            (Pattern::RefHost(expected), Self::Host(number)) => Some(*expected) == number,
            (Pattern::RefFunc(_), Self::Func)
            | (Pattern::RefAny, Self::Host(_))
            | (Pattern::RefAny | Pattern::RefEq | Pattern::RefI31, Self::I31)
            | (Pattern::RefAny | Pattern::RefEq | Pattern::RefStruct, Self::Struct)
            | (Pattern::RefAny | Pattern::RefEq | Pattern::RefArray, Self::Array) => true,
            _ => false,
        }
    }

    /// The value as a script would write it. A vector takes the shape of the pattern that it is set against.
    pub fn text(self, pattern: Option<&WastRetCore<'_>>) -> String {
        let numbered = |name: &str, number: Option<u32>| number.map_or(name.to_owned(), |n| format!("{name} {n}"));
        let inner = match self {
            Self::I32(value) => format!("i32.const {value}"),
            Self::I64(value) => format!("i64.const {value}"),
            Self::F32(bits) => format!("f32.const {}", Shape::F32.text(bits.into())),
            Self::F64(bits) => format!("f64.const {}", Shape::F64.text(bits)),
            Self::V128(bits) => {
                let shape = match pattern {
                    Some(WastRetCore::V128(expected)) => lanes(expected)[0].shape,
                    Some(WastRetCore::Either(choices)) => return self.text(choices.first()),
                    _ => Shape::Integer(32),
                };
                shape.vector_text((0..128 / shape.width() as usize).map(|lane| shape.text(shape.extract(bits, lane))))
            }
            Self::Null(hierarchy) => hierarchy.null_text().to_owned(),
            Self::Func => "ref.func".to_owned(),
            Self::Exn => "ref.exn".to_owned(),
            Self::Cont => "ref.cont".to_owned(),
            Self::Extern(number) => numbered("ref.extern", number),
            Self::Host(number) => numbered("ref.host", number),
            Self::I31 => "ref.i31".to_owned(),
            Self::Struct => "ref.struct".to_owned(),
            Self::Array => "ref.array".to_owned(),
        };
        format!("({inner})")
    }
}

fn number_of<T: 'static>(store: &Store<T>, external: Rooted<ExternRef>) -> Result<Option<u32>> {
    Ok(external.data(store)?.and_then(|data| data.downcast_ref().copied()))
}

pub(super) fn pattern_text(pattern: &WastRetCore<'_>) -> String {
    let like = |value: Observed| value.text(None);
    match pattern {
        WastRetCore::I32(value) => like(Observed::I32(*value)),
        WastRetCore::I64(value) => like(Observed::I64(*value)),
        WastRetCore::F32(value) => format!("(f32.const {})", Lane::f32(value).text()),
        WastRetCore::F64(value) => format!("(f64.const {})", Lane::f64(value).text()),
        WastRetCore::V128(value) => {
            let lanes = lanes(value);
            format!("({})", lanes[0].shape.vector_text(lanes.iter().map(Lane::text)))
        }
        WastRetCore::RefNull(heap) => {
            format!("({})", heap.as_ref().and_then(Hierarchy::of).map_or("ref.null", Hierarchy::null_text))
        }
        WastRetCore::RefExtern(number) => like(Observed::Extern(*number)),
        WastRetCore::RefHost(number) => like(Observed::Host(Some(*number))),
        WastRetCore::RefFunc(_) => like(Observed::Func),
        WastRetCore::RefArray => like(Observed::Array),
        WastRetCore::RefStruct => like(Observed::Struct),
        WastRetCore::RefI31 => like(Observed::I31),
        WastRetCore::RefI31Shared => "(ref.i31_shared)".to_owned(),
        WastRetCore::RefAny => "(ref.any)".to_owned(),
        WastRetCore::RefEq => "(ref.eq)".to_owned(),
        WastRetCore::Either(choices) => {
            format!("(either {})", choices.iter().map(pattern_text).collect::<Vec<_>>().join(" "))
        }
    }
}

/// The type of a number or of a vector's lane.
#[derive(Clone, Copy)]
enum Shape {
    Integer(u32),
    F32,
    F64,
}

impl Shape {
    fn width(self) -> u32 {
        match self {
            Self::Integer(width) => width,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    fn extract(self, vector: u128, lane: usize) -> u64 {
        (vector >> (lane as u32 * self.width())) as u64 & self.mask()
    }

    fn text(self, bits: u64) -> String {
        let nan = |payload_bits: u32| {
            let sign = if bits >> (self.width() - 1) == 1 { "-" } else { "" };
            format!("{sign}nan:{:#x}", bits & ((1 << payload_bits) - 1))
        };
        match self {
            Self::Integer(width) => ((bits << (64 - width)) as i64 >> (64 - width)).to_string(),
            Self::F32 if f32::from_bits(bits as u32).is_nan() => nan(f32::MANTISSA_DIGITS - 1),
            Self::F64 if f64::from_bits(bits).is_nan() => nan(f64::MANTISSA_DIGITS - 1),
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
        }
    }

    fn vector_text(self, lanes: impl Iterator<Item = String>) -> String {
        let letter = if matches!(self, Self::Integer(_)) { 'i' } else { 'f' };
        format!("v128.const {letter}{}x{} {}", self.width(), 128 / self.width(), lanes.collect::<Vec<_>>().join(" "))
    }
}

/// What is expected of one number.
struct Lane {
    shape: Shape,
    expected: NanPattern<u64>,
}

impl Lane {
    fn integer(width: u32, value: impl Into<i64>) -> Self {
        let shape = Shape::Integer(width);
        Self { shape, expected: NanPattern::Value(value.into() as u64 & shape.mask()) }
    }

    fn f32(pattern: &NanPattern<F32>) -> Self {
        Self::float(Shape::F32, pattern, |value| value.bits.into())
    }

    fn f64(pattern: &NanPattern<F64>) -> Self {
        Self::float(Shape::F64, pattern, |value| value.bits)
    }

    fn float<F>(shape: Shape, pattern: &NanPattern<F>, bits: fn(&F) -> u64) -> Self {
        let expected = match pattern {
            NanPattern::CanonicalNan => NanPattern::CanonicalNan,
            NanPattern::ArithmeticNan => NanPattern::ArithmeticNan,
            NanPattern::Value(value) => NanPattern::Value(bits(value)),
        };
        Self { shape, expected }
    }

    fn matches(&self, bits: u64) -> bool {
        // The whole exponent and the quiet bit. Either kind of NaN may have either sign.
        let quiet_nan = if self.shape.width() == 32 { 0x7fc0_0000 } else { 0x7ff8_0000_0000_0000 };
        match self.expected {
            NanPattern::Value(expected) => bits == expected,
            NanPattern::CanonicalNan => bits & self.shape.mask() >> 1 == quiet_nan,
            NanPattern::ArithmeticNan => bits & quiet_nan == quiet_nan,
        }
    }

    fn text(&self) -> String {
        match self.expected {
            NanPattern::Value(bits) => self.shape.text(bits),
            NanPattern::CanonicalNan => "nan:canonical".to_owned(),
            NanPattern::ArithmeticNan => "nan:arithmetic".to_owned(),
        }
    }
}

fn lanes(pattern: &V128Pattern) -> Vec<Lane> {
    match pattern {
        V128Pattern::I8x16(lanes) => lanes.map(|lane| Lane::integer(8, lane)).into(),
        V128Pattern::I16x8(lanes) => lanes.map(|lane| Lane::integer(16, lane)).into(),
        V128Pattern::I32x4(lanes) => lanes.map(|lane| Lane::integer(32, lane)).into(),
        V128Pattern::I64x2(lanes) => lanes.map(|lane| Lane::integer(64, lane)).into(),
        V128Pattern::F32x4(lanes) => lanes.iter().map(Lane::f32).collect(),
        V128Pattern::F64x2(lanes) => lanes.iter().map(Lane::f64).collect(),
    }
}
