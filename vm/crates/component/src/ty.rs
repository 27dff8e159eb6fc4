//! The types of values and functions, each with its layout under the canonical ABI.
#![allow(missing_docs, reason = "only the macros' output names these")]

use std::fmt::{self, Display, Formatter};
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use cranelift_entity::entity_impl;
pub use wasmparser::PrimitiveValType as Primitive;

use crate::ResourceType;
use crate::abi::LONGEST;

/// A resource type of one component, nested ones included. Each instantiation has a [`ResourceType`] for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceIndex(u32);
entity_impl!(ResourceIndex);

impl ResourceIndex {
    #[inline]
    pub fn of(self, resources: &[ResourceType]) -> ResourceType {
        resources[self.0 as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Ty(Arc<Node>);

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub size: usize,
    pub align: usize,
    /// How many core values it flattens to.
    pub flat: usize,
    /// Of a record or a tuple, the fields. Of any kind of variant, the cases. Of flags, the names.
    pub members: Box<[Member]>,
}

#[derive(Debug)]
pub enum Kind {
    Primitive(Primitive),
    List(Ty),
    /// With the tuple of a key and a value.
    Map(Ty),
    FixedList(Ty, u32),
    Record,
    Tuple,
    Variant,
    Enum,
    Option,
    Result,
    Flags,
    Own(ResourceIndex),
    Borrow(ResourceIndex),
    Future(Ty),
    Stream(Ty),
}

#[derive(Debug)]
pub struct Member {
    pub name: Box<str>,
    /// [`Ty::unit`] where there is no payload.
    pub ty: Ty,
    pub offset: usize,
    pub flat_offset: usize,
}

impl Deref for Ty {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        &self.0
    }
}

/// The bytes that hold a variant's case.
#[inline]
pub fn tag_size(cases: usize) -> usize {
    match cases {
        ..=0x100 => 1,
        0x101..=0x1_0000 => 2,
        _ => 4,
    }
}

impl Ty {
    /// The empty tuple, which no component can write.
    pub fn unit() -> Self {
        static UNIT: LazyLock<Ty> = LazyLock::new(|| Ty::tuple([]));
        UNIT.clone()
    }

    /// A type that has no members.
    pub(crate) fn simple(kind: Kind) -> Self {
        use Primitive::*;
        let (size, align, flat) = match &kind {
            Kind::Primitive(Bool | S8 | U8) => (1, 1, 1),
            Kind::Primitive(S16 | U16) => (2, 2, 1),
            Kind::Primitive(S64 | U64 | F64) => (8, 8, 1),
            Kind::Primitive(String) | Kind::List(_) | Kind::Map(_) => (8, 4, 2),
            // A type that is too large is refused, but only once it has been made.
            Kind::FixedList(item, len) => {
                let times = |count: usize| count.saturating_mul(*len as usize).min(2 * LONGEST);
                (times(item.size), item.align, times(item.flat))
            }
            _ => (4, 4, 1),
        };
        Self(Arc::new(Node { kind, size, align, flat, members: Box::default() }))
    }

    pub(crate) fn tuple(items: impl IntoIterator<Item = Ty>) -> Self {
        Self::product(Kind::Tuple, items.into_iter().map(|ty| ("", ty)))
    }

    pub(crate) fn product<'a>(kind: Kind, fields: impl IntoIterator<Item = (&'a str, Ty)>) -> Self {
        let (mut size, mut align, mut flat) = (0_usize, 1, 0);
        let members = fields.into_iter().map(|(name, ty)| {
            let (offset, flat_offset) = (size.next_multiple_of(ty.align), flat);
            (size, align, flat) = (offset + ty.size, ty.align.max(align), flat + ty.flat);
            Member { name: name.into(), ty, offset, flat_offset }
        });
        let members = members.collect();
        Self(Arc::new(Node { kind, size: size.next_multiple_of(align), align, flat, members }))
    }

    pub(crate) fn sum(kind: Kind, cases: Vec<(&str, Ty)>) -> Self {
        let most = |measure: fn(&Node) -> usize| cases.iter().map(|(_, ty)| measure(ty)).max().unwrap_or(0);
        let align = tag_size(cases.len()).max(most(|ty| ty.align));
        let (size, flat) = ((align + most(|ty| ty.size)).next_multiple_of(align), 1 + most(|ty| ty.flat));
        let member = |(name, ty): (&str, Ty)| Member { name: name.into(), ty, offset: align, flat_offset: 1 };
        Self(Arc::new(Node { kind, size, align, flat, members: cases.into_iter().map(member).collect() }))
    }

    pub(crate) fn flags<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let size = names.len().div_ceil(8).next_power_of_two();
        let members = names.map(|name| Member { name: name.into(), ty: Self::unit(), offset: 0, flat_offset: 0 });
        Self(Arc::new(Node { kind: Kind::Flags, size, align: size, flat: 1, members: members.collect() }))
    }

    #[inline]
    pub fn is_unit(&self) -> bool {
        self.size == 0
    }

    /// Itself, unless it stands for the lack of a type.
    pub fn present(&self) -> Option<&Self> {
        Some(self).filter(|ty| !ty.is_unit())
    }

    /// Whether every pattern of bits is a value.
    pub fn is_number(&self) -> bool {
        use Primitive::*;
        matches!(self.kind, Kind::Primitive(S8 | U8 | S16 | U16 | S32 | U32 | S64 | U64 | F32 | F64))
    }

    /// What a list, a map, a future or a stream holds.
    #[inline]
    pub fn item(&self) -> &Self {
        match &self.kind {
            Kind::List(item) | Kind::Map(item) | Kind::FixedList(item, _) | Kind::Future(item) | Kind::Stream(item) => {
                item
            }
            _ => unreachable!("types are checked before values pass"),
        }
    }

    /// Whether two types are the same, each with the resource types that it refers to.
    pub fn same(&self, ours: &[ResourceType], other: &Self, theirs: &[ResourceType]) -> bool {
        let same = |left: &Self, right| left.same(ours, right, theirs);
        let same_kind = || match (&self.kind, &other.kind) {
            (Kind::Primitive(left), Kind::Primitive(right)) => left == right,
            (Kind::List(left), Kind::List(right))
            | (Kind::Map(left), Kind::Map(right))
            | (Kind::Future(left), Kind::Future(right))
            | (Kind::Stream(left), Kind::Stream(right)) => same(left, right),
            (Kind::FixedList(left, len), Kind::FixedList(right, other_len)) => len == other_len && same(left, right),
            (Kind::Own(left), Kind::Own(right)) | (Kind::Borrow(left), Kind::Borrow(right)) => {
                left.of(ours) == right.of(theirs)
            }
            (left, right) => std::mem::discriminant(left) == std::mem::discriminant(right),
        };
        let mut members = self.members.iter().zip(&other.members);
        Arc::ptr_eq(&self.0, &other.0) && std::ptr::eq(ours, theirs)
            || self.members.len() == other.members.len()
                && same_kind()
                && members.all(|(left, right)| left.name == right.name && same(&left.ty, &right.ty))
    }
}

impl Kind {
    /// Its keyword in WIT.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Primitive(primitive) => match primitive {
                Primitive::Bool => "bool",
                Primitive::S8 => "s8",
                Primitive::U8 => "u8",
                Primitive::S16 => "s16",
                Primitive::U16 => "u16",
                Primitive::S32 => "s32",
                Primitive::U32 => "u32",
                Primitive::S64 => "s64",
                Primitive::U64 => "u64",
                Primitive::F32 => "f32",
                Primitive::F64 => "f64",
                Primitive::Char => "char",
                Primitive::String => "string",
                Primitive::ErrorContext => "error-context",
            },
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::FixedList(..) => "fixed-length list",
            Self::Record => "record",
            Self::Tuple => "tuple",
            Self::Variant => "variant",
            Self::Enum => "enum",
            Self::Option => "option",
            Self::Result => "result",
            Self::Flags => "flags",
            Self::Own(_) => "own",
            Self::Borrow(_) => "borrow",
            Self::Future(_) => "future",
            Self::Stream(_) => "stream",
        }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_unit() { f.write_str("nothing") } else { write!(f, "`{}`", self.kind.name()) }
    }
}

#[derive(Debug)]
pub struct FuncTy {
    pub is_async: bool,
    /// A tuple, whose members have names.
    pub params: Ty,
    /// A tuple of no more than one.
    pub results: Ty,
}
