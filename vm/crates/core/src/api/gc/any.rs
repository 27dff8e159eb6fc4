//! References whose kind of object is not known until it is asked for.

use anyhow::{Context, Result};
use mimeo_module::RefType;
use mimeo_runtime::Ref;

use super::rooted::Root;
use super::{ArrayRef, ExternRef, GcRef, OwnedRooted, Rooted, StructRef};
use crate::api::{self, AsContext, AsContextMut, HeapType};

/// A struct, an array, an [`I31`], or an external object that has been converted: what an `anyref` points to.
#[derive(Clone, Copy, Debug)]
pub struct AnyRef(pub(super) Root);

/// A struct, an array or an [`I31`]: what an `eqref` points to.
#[derive(Clone, Copy, Debug)]
pub struct EqRef(pub(super) Root);

impl AnyRef {
    /// `any.convert_extern`.
    pub fn convert_extern(mut store: impl AsContextMut, externref: Rooted<ExternRef>) -> Result<Rooted<Self>> {
        let core = store.as_context_mut().core();
        Ok(core.root(externref.get(core)?))
    }
}

impl Root {
    /// This root as a `T`, if its object is one.
    fn downcast<T: GcRef>(self, store: impl AsContext) -> Result<Option<Rooted<T>>> {
        let core = store.as_context().core();
        let ty = RefType { nullable: false, heap: T::HEAP_TYPE };
        Ok(core.ref_matches(self.get(core)?, ty).then(|| Rooted::alias(self)))
    }
}

macro_rules! downcasts {
    ($($is:ident $get:ident $unwrap:ident $what:literal => $kind:ident;)*) => {$(
        #[doc = concat!("Whether it is ", $what, ".")]
        pub fn $is(&self, store: impl AsContext) -> Result<bool> {
            Ok(self.$get(store)?.is_some())
        }

        #[doc = concat!("The same root, if it is ", $what, ".")]
        pub fn $get(&self, store: impl AsContext) -> Result<Option<Rooted<$kind>>> {
            self.0.downcast(store)
        }

        #[doc = concat!("The same root; an error unless it is ", $what, ".")]
        pub fn $unwrap(&self, store: impl AsContext) -> Result<Rooted<$kind>> {
            self.$get(store)?.context(concat!("the reference is not ", $what))
        }
    )*};
}

impl AnyRef {
    downcasts! {
        is_eqref as_eqref unwrap_eqref "a struct, an array or an `i31`" => EqRef;
    }
}

macro_rules! inspection {
    ($($name:ident),*) => {$(
        impl $name {
            /// A reference that holds an integer, and needs no allocation.
            pub fn from_i31(mut store: impl AsContextMut, value: I31) -> Rooted<Self> {
                store.as_context_mut().core().root(value.0)
            }

            /// Its most precise type.
            pub fn ty(&self, store: impl AsContext) -> Result<HeapType> {
                Ok(api::Ref::Any(Some(Rooted::alias(self.0))).ty(store)?.heap_type().clone())
            }

            /// Whether it is of type `ty`.
            pub fn matches_ty(&self, store: impl AsContext, ty: &HeapType) -> Result<bool> {
                Ok(self.ty(store)?.matches(ty))
            }

            /// Whether it is an `i31`.
            pub fn is_i31(&self, store: impl AsContext) -> Result<bool> {
                Ok(self.as_i31(store)?.is_some())
            }

            /// The integer, if it is an `i31`.
            pub fn as_i31(&self, store: impl AsContext) -> Result<Option<I31>> {
                let target = self.0.get(store.as_context().core())?;
                Ok(target.is_i31().then_some(I31(target)))
            }

            /// The integer; an error unless it is an `i31`.
            pub fn unwrap_i31(&self, store: impl AsContext) -> Result<I31> {
                self.as_i31(store)?.context("the reference is not an `i31`")
            }

            downcasts! {
                is_struct as_struct unwrap_struct "a struct" => StructRef;
                is_array as_array unwrap_array "an array" => ArrayRef;
            }
        }
    )*};
}
inspection!(AnyRef, EqRef);

macro_rules! upcasts {
    ($($from:ident $method:ident $to:ident;)*) => {$(
        upcasts!(@in Rooted, $from $method $to);
        upcasts!(@in OwnedRooted, $from $method $to);
    )*};
    (@in $root:ident, $from:ident $method:ident $to:ident) => {
        impl $root<$from> {
            #[doc = concat!("The same root as an [`", stringify!($to), "`].")]
            pub fn $method(self) -> $root<$to> {
                self.cast()
            }
        }

        impl From<$root<$from>> for $root<$to> {
            fn from(root: $root<$from>) -> Self {
                root.cast()
            }
        }
    };
}

upcasts! {
    EqRef to_anyref AnyRef;
    StructRef to_anyref AnyRef;
    StructRef to_eqref EqRef;
    ArrayRef to_anyref AnyRef;
    ArrayRef to_eqref EqRef;
}

/// A 31-bit integer, which can serve as a reference. It is signed or unsigned according to how it is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct I31(pub(in crate::api) Ref);

impl I31 {
    /// The unsigned integer, if it fits.
    pub fn new_u32(value: u32) -> Option<Self> {
        Some(Self::wrapping_u32(value)).filter(|number| number.get_u32() == value)
    }

    /// The signed integer, if it fits.
    pub fn new_i32(value: i32) -> Option<Self> {
        Some(Self::wrapping_i32(value)).filter(|number| number.get_i32() == value)
    }

    /// The low 31 bits of an integer.
    pub fn wrapping_u32(value: u32) -> Self {
        Self(Ref::i31(value))
    }

    /// The low 31 bits of an integer.
    pub fn wrapping_i32(value: i32) -> Self {
        Self::wrapping_u32(value as u32)
    }

    /// Its value, zero-extended.
    pub fn get_u32(&self) -> u32 {
        self.0.0 >> 1
    }

    /// Its value, sign-extended.
    pub fn get_i32(&self) -> i32 {
        self.0.0 as i32 >> 1
    }
}

impl Default for I31 {
    fn default() -> Self {
        Self::wrapping_u32(0)
    }
}

impl std::fmt::Debug for I31 {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("I31").field(&self.get_i32()).finish()
    }
}
