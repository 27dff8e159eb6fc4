//! The values of `wasmtime.h`.

use std::mem::MaybeUninit;

use anyhow::{Result, bail};
use mimeo::{AsContextMut, Ref, Val};

use crate::gc::{Root, wasmtime_anyref_t, wasmtime_exnref_t, wasmtime_externref_t};
use crate::handle::wasmtime_func_t;

pub type wasmtime_v128 = [u8; 16];
declare!([" Its bytes in little-endian order."] wasmtime_v128 Alias("[u8; 16]"));

tagged! {
    /// One that holds a reference to an object keeps that alive until it is unrooted.
    enum wasmtime_val_t: wasmtime_valkind_t, wasmtime_valunion_t {
        WASMTIME_I32 = 0 => I32(i32: i32),
        WASMTIME_I64 = 1 => I64(i64: i64),
        WASMTIME_F32 = 2 => F32(f32: f32),
        WASMTIME_F64 = 3 => F64(f64: f64),
        WASMTIME_V128 = 4 => V128(v128: wasmtime_v128),
        WASMTIME_FUNCREF = 5 => Func(funcref: wasmtime_func_t),
        WASMTIME_EXTERNREF = 6 => Extern(externref: wasmtime_externref_t),
        WASMTIME_ANYREF = 7 => Any(anyref: wasmtime_anyref_t),
        WASMTIME_EXNREF = 8 => Exn(exnref: wasmtime_exnref_t),
    }
}

impl wasmtime_val_t {
    pub fn new(store: &mut impl AsContextMut, value: Val) -> Result<Self> {
        Ok(match value {
            Val::I32(value) => Self::I32(value),
            Val::I64(value) => Self::I64(value),
            Val::F32(bits) => Self::F32(f32::from_bits(bits)),
            Val::F64(bits) => Self::F64(f64::from_bits(bits)),
            Val::V128(value) => Self::V128(value.as_u128().to_le_bytes()),
            Val::FuncRef(func) => Self::Func(func.map(Into::into).unwrap_or_default()),
            Val::ExternRef(target) => Self::Extern(Root::nullable(store, target)?),
            Val::AnyRef(target) => Self::Any(Root::nullable(store, target)?),
            Val::ExnRef(target) => Self::Exn(Root::nullable(store, target)?),
            _ => bail!("the C API has no kind of value for a continuation"),
        })
    }

    /// A reference is rooted in the store's innermost scope, so the caller needs one of its own.
    pub fn to_val(&self, store: &mut impl AsContextMut) -> Result<Val> {
        Ok(match self {
            &Self::I32(value) => Val::I32(value),
            &Self::I64(value) => Val::I64(value),
            Self::F32(value) => Val::F32(value.to_bits()),
            Self::F64(value) => Val::F64(value.to_bits()),
            &Self::V128(bytes) => Val::V128(u128::from_le_bytes(bytes).into()),
            Self::Func(func) => Val::FuncRef(func.nullable()),
            Self::Extern(root) => Val::ExternRef(root.scoped(store)?),
            Self::Any(root) => Val::AnyRef(root.scoped(store)?),
            Self::Exn(root) => Val::ExnRef(root.scoped(store)?),
        })
    }

    pub fn to_ref(&self, store: &mut impl AsContextMut) -> Result<Ref> {
        let Some(reference) = self.to_val(store)?.ref_() else { bail!("a table holds only references") };
        Ok(reference)
    }
}

export!(
    fn wasmtime_val_clone(value: &wasmtime_val_t, out: Out<wasmtime_val_t>) {
        out.set(value.clone())
    }

    /// A number or a function stays usable.
    fn wasmtime_val_unroot(value: Option<&mut wasmtime_val_t>) {
        match value {
            Some(wasmtime_val_t::Extern(root)) => *root = Root::default(),
            Some(wasmtime_val_t::Any(root)) => *root = Root::default(),
            Some(wasmtime_val_t::Exn(root)) => *root = Root::default(),
            _ => {}
        }
    }
);

/// The arguments or results of a call, which are few.
pub type Values<T> = smallvec::SmallVec<[T; 6]>;

pub fn from_c(store: &mut impl AsContextMut, values: &[wasmtime_val_t]) -> Result<Values<Val>> {
    values.iter().map(|value| value.to_val(store)).collect()
}

pub fn to_c(store: &mut impl AsContextMut, values: &[Val]) -> Result<Values<wasmtime_val_t>> {
    values.iter().map(|&value| wasmtime_val_t::new(store, value)).collect()
}

/// Hands a call's results to C.
pub fn fill<T>(places: &mut [MaybeUninit<T>], values: impl IntoIterator<Item = T>) {
    for (place, value) in places.iter_mut().zip(values) {
        place.write(value);
    }
}
