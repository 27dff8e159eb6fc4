//! Lists, maps, tuples, options and results as Rust values, and the pointers through which values can be given.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;

use super::check::{check_kind, check_unnamed};
use super::{ComponentNamedList, ComponentType, Cx, Lift, Lower, Place};
use crate::ResourceType;
use crate::ty::{Kind, Ty};

/// Types that are checked and lowered as what they point to.
macro_rules! pointers {
    ($([$($generics:tt)*] [$($lower:tt)*] $type:ty => $target:ty;)*) => {$(
        impl<$($generics)*> ComponentType for $type {
            fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
                <$target>::typecheck(ty, resources)
            }
        }

        impl<$($lower)*> Lower for $type {
            #[inline]
            fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
                <$target>::lower(self, cx, ty, place)
            }
        }
    )*};
}
pointers! {
    [T: ComponentType + ?Sized] [T: Lower + ?Sized] &T => T;
    [T: ComponentType + ?Sized] [T: Lower + ?Sized] Box<T> => T;
    [T: ComponentType + ?Sized] [T: Lower + ?Sized] Arc<T> => T;
    [T: ComponentType] [T: Lower] Vec<T> => [T];
    [] [] Cow<'_, str> => str;
    [] [] Bytes => [u8];
}

/// Types that are lifted as another, and then converted.
macro_rules! converted {
    ($([$($generics:tt)*] $source:ty => $type:ty;)*) => {$(
        impl<$($generics)*> Lift for $type {
            #[inline]
            fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
                <$source>::lift(cx, ty, place).map(Into::into)
            }
        }
    )*};
}
converted! {
    [T: Lift] Vec<T> => Box<[T]>;
    [T: Lift] Vec<T> => Arc<[T]>;
    [] Vec<u8> => Bytes;
    [] String => Box<str>;
    [] String => Arc<str>;
}

impl<T: ComponentType> ComponentType for [T] {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        check_kind(ty, "list").and_then(|()| T::typecheck(ty.item(), resources))
    }
}

impl<T: Lower> Lower for [T] {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        let first = cx.new_list(ty, place, self.len())?;
        T::lower_items(self, cx, ty.item(), first)
    }
}

impl<T: Lift> Lift for Vec<T> {
    #[inline]
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        let (first, len) = cx.list(ty, place)?;
        cx.charge(len, size_of::<T>())?;
        T::lift_items(cx, ty.item(), first, len)
    }
}

impl<T: ComponentType, const N: usize> ComponentType for [T; N] {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        ensure!(
            matches!(ty.kind, Kind::FixedList(_, len) if len as usize == N),
            "expected a list of length {N}, found {ty}"
        );
        T::typecheck(ty.item(), resources)
    }
}

impl<T: Lower, const N: usize> Lower for [T; N] {
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        T::lower_items(self, cx, ty.item(), place)
    }
}

impl<T: Lift, const N: usize> Lift for [T; N] {
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        T::lift_items(cx, ty.item(), place, N)
            .map(|items| items.try_into().unwrap_or_else(|_| unreachable!("there are N")))
    }
}

impl<K: ComponentType, V: ComponentType, S: Send + Sync> ComponentType for HashMap<K, V, S> {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        check_kind(ty, "map").and_then(|()| <(K, V)>::typecheck(ty.item(), resources))
    }
}

impl<K: Lower, V: Lower, S: Send + Sync> Lower for HashMap<K, V, S> {
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        let first = cx.new_list(ty, place, self.len())?;
        self.iter().enumerate().try_for_each(|(index, entry)| entry.lower(cx, ty.item(), first.item(ty.item(), index)))
    }
}

/// Of entries with one key, the last counts.
impl<K: Lift + Eq + Hash, V: Lift, S: BuildHasher + Default + Send + Sync + 'static> Lift for HashMap<K, V, S> {
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        Vec::<(K, V)>::lift(cx, ty, place).map(Self::from_iter)
    }
}

impl<T: ComponentType> ComponentType for Option<T> {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        check_unnamed(ty, resources, "option", &[<()>::typecheck, T::typecheck])
    }
}

impl<T: Lower> Lower for Option<T> {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        cx.lower_case(ty, place, self.is_some().into());
        self.as_ref().map_or(Ok(()), |value| cx.lower_member(value, ty, place, 1))
    }
}

impl<T: Lift> Lift for Option<T> {
    #[inline]
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        (cx.lift_case(ty, place)? == 1).then(|| cx.lift_member(ty, place, 1)).transpose()
    }
}

impl<T: ComponentType, E: ComponentType> ComponentType for Result<T, E> {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        check_unnamed(ty, resources, "result", &[T::typecheck, E::typecheck])
    }
}

impl<T: Lower, E: Lower> Lower for Result<T, E> {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        cx.lower_case(ty, place, self.is_err().into());
        match self {
            Ok(value) => cx.lower_member(value, ty, place, 0),
            Err(error) => cx.lower_member(error, ty, place, 1),
        }
    }
}

impl<T: Lift, E: Lift> Lift for Result<T, E> {
    #[inline]
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        if cx.lift_case(ty, place)? == 0 {
            cx.lift_member(ty, place, 0).map(Ok)
        } else {
            cx.lift_member(ty, place, 1).map(Err)
        }
    }
}

/// Implements the traits for the tuple in brackets, and for each longer one.
macro_rules! tuples {
    ([$($item:ident $index:tt)*] $($next:ident $next_index:tt $($rest:tt)*)?) => {
        impl<$($item: ComponentType),*> ComponentNamedList for ($($item,)*) {}

        impl<$($item: ComponentType),*> ComponentType for ($($item,)*) {
            fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
                check_unnamed(ty, resources, "tuple", &[$($item::typecheck),*])
            }
        }

        #[allow(unused_variables, reason = "the tuple may be empty")]
        impl<$($item: Lower),*> Lower for ($($item,)*) {
            #[inline]
            fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
                $(cx.lower_member(&self.$index, ty, place, $index)?;)*
                Ok(())
            }
        }

        #[allow(unused_variables, reason = "the tuple may be empty")]
        impl<$($item: Lift),*> Lift for ($($item,)*) {
            #[inline]
            fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
                Ok(($(cx.lift_member::<$item>(ty, place, $index)?,)*))
            }
        }

        tuples!(@next [$($item $index)*] $($next $next_index $($rest)*)?);
    };
    (@next [$($done:tt)*]) => {};
    (@next [$($done:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        tuples!([$($done)* $next $index] $($rest)*);
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15 Q 16);
