//! Numbers, `bool` and `char` as Rust values.

use anyhow::Result;
use mimeo_core::Trap;

use super::check::check_kind;
use super::{ComponentType, Cx, Lift, Lower, Place};
use crate::ResourceType;
use crate::ty::Ty;

macro_rules! named {
    ($($type:ty: $name:literal),*) => {$(
        impl ComponentType for $type {
            fn typecheck(ty: &Ty, _: &[ResourceType]) -> Result<()> {
                check_kind(ty, $name)
            }
        }
    )*};
}
named!(bool: "bool", char: "char", str: "string", String: "string", super::WasmStr: "string");

/// Each has the unsigned type of its size, and the way to the bits of its core value.
macro_rules! numbers {
    ($($type:ident $name:literal $unsigned:ident |$value:ident| $bits:expr;)*) => {$(
        named!($type: $name);

        impl Lower for $type {
            #[inline]
            fn lower(&self, cx: &mut Cx<'_>, _: &Ty, place: Place) -> Result<()> {
                let $value = *self;
                cx.write(place, size_of::<Self>(), $bits.into());
                Ok(())
            }

            #[inline]
            fn lower_items(items: &[Self], cx: &mut Cx<'_>, ty: &Ty, first: Place) -> Result<()> {
                let Place::Memory(address) = first else {
                    return (0..).zip(items).try_for_each(|(index, item)| item.lower(cx, ty, first.item(ty, index)));
                };
                let (places, _) = cx.memory_mut()[address..][..size_of_val(items)].as_chunks_mut();
                places.iter_mut().zip(items).for_each(|(place, item)| *place = item.to_le_bytes());
                Ok(())
            }
        }

        impl Lift for $type {
            #[inline]
            fn lift(cx: &mut Cx<'_>, _: &Ty, place: Place) -> Result<Self> {
                Ok(Self::from_le_bytes((cx.read(place, size_of::<Self>()) as $unsigned).to_le_bytes()))
            }

            #[inline]
            fn lift_items(cx: &mut Cx<'_>, ty: &Ty, first: Place, len: usize) -> Result<Vec<Self>> {
                let Place::Memory(address) = first else {
                    return (0..len).map(|index| Self::lift(cx, ty, first.item(ty, index))).collect();
                };
                let (items, _) = cx.memory()[address..][..len * size_of::<Self>()].as_chunks();
                Ok(items.iter().map(|&bytes| Self::from_le_bytes(bytes)).collect())
            }
        }
    )*};
}
numbers! {
    u8 "u8" u8 |value| value;
    u16 "u16" u16 |value| value;
    u32 "u32" u32 |value| value;
    u64 "u64" u64 |value| value;
    i8 "s8" u8 |value| i32::from(value).cast_unsigned();
    i16 "s16" u16 |value| i32::from(value).cast_unsigned();
    i32 "s32" u32 |value| value.cast_unsigned();
    i64 "s64" u64 |value| value.cast_unsigned();
    f32 "f32" u32 |value| value.to_bits();
    f64 "f64" u64 |value| value.to_bits();
}

impl Lower for bool {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        u8::from(*self).lower(cx, ty, place)
    }
}

impl Lift for bool {
    #[inline]
    fn lift(cx: &mut Cx<'_>, _: &Ty, place: Place) -> Result<Self> {
        Ok(cx.read(place, if let Place::Cell(_) = place { 4 } else { 1 }) != 0)
    }
}

impl Lower for char {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        u32::from(*self).lower(cx, ty, place)
    }
}

impl Lift for char {
    #[inline]
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        Ok(Self::from_u32(u32::lift(cx, ty, place)?).ok_or(Trap::InvalidChar)?)
    }
}
