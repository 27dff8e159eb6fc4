//! The values of `wasm.h`.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use mimeo::{AsContextMut, ExternRef, HeapType, Ref, RefType, Val, ValType};

use super::object::{Object, wasm_ref_t};
use super::store::Objects;
use crate::boundary::Own;

tagged! {
    /// It owns its reference. Any object can be passed as an `externref`, and comes back as itself.
    enum wasm_val_t: wasm_valkind_t, wasm_val_union_t {
        WASM_I32 = 0 => I32(i32: i32),
        WASM_I64 = 1 => I64(i64: i64),
        WASM_F32 = 2 => F32(f32: f32),
        WASM_F64 = 3 => F64(f64: f64),
        WASM_EXTERNREF = 128 => Extern(ref: Own<wasm_ref_t>),
        WASM_FUNCREF = 129 => Func(ref: Own<wasm_ref_t>),
    }
}

vectors! { _new_uninitialized; wasm_val_vec_t: wasm_val_vec of wasm_val_t; }

pub trait Scope: AsContextMut<Data = Objects> {}

impl<S: AsContextMut<Data = Objects>> Scope for S {}

impl wasm_val_t {
    pub fn new(scope: &mut impl Scope, value: Val) -> Result<Self> {
        Ok(match value {
            Val::I32(value) => Self::I32(value),
            Val::I64(value) => Self::I64(value),
            Val::F32(bits) => Self::F32(f32::from_bits(bits)),
            Val::F64(bits) => Self::F64(f64::from_bits(bits)),
            Val::FuncRef(func) => Self::Func(Own(from_ref(scope, Ref::Func(func))?.map(Box::new))),
            other => {
                let reference = other.ref_().context("wasm.h has no kind of value for a vector")?;
                Self::Extern(Own(from_ref(scope, reference)?.map(Box::new)))
            }
        })
    }

    /// `wasm.h` lets either kind of reference stand for the other, so `ty` decides.
    pub fn to_val(&self, scope: &mut impl Scope, ty: &ValType) -> Result<Val> {
        Ok(match (self, ty) {
            (&Self::I32(value), _) => Val::I32(value),
            (&Self::I64(value), _) => Val::I64(value),
            (Self::F32(value), _) => Val::F32(value.to_bits()),
            (Self::F64(value), _) => Val::F64(value.to_bits()),
            (Self::Extern(target) | Self::Func(target), ValType::Ref(ty)) => {
                to_ref(scope, target.0.as_deref(), ty)?.into()
            }
            (Self::Extern(_) | Self::Func(_), _) => bail!("expected {ty}, got a reference"),
        })
    }
}

pub fn from_ref(scope: &mut impl Scope, reference: Ref) -> Result<Option<wasm_ref_t>> {
    let mut store = scope.as_context_mut();
    Ok(Some(match reference {
        Ref::Func(Some(func)) => store.data_mut().item(func)?,
        Ref::Extern(Some(target)) => {
            let object = target.data(&store)?.and_then(|data| data.downcast_ref::<Arc<Object>>());
            store.data().wrap(object.context("wasm.h has no kind of value for a guest's object")?.clone())
        }
        null if null.is_null() => return Ok(None),
        _ => bail!("wasm.h has no kind of value for a guest's object"),
    }))
}

pub fn to_ref(scope: &mut impl Scope, reference: Option<&wasm_ref_t>, ty: &RefType) -> Result<Ref> {
    let Some(reference) = reference else { return Ok(Ref::null(ty.heap_type())) };
    Ok(match ty.heap_type().top() {
        HeapType::Func => Ref::Func(Some(reference.func()?)),
        _ => Ref::Extern(Some(ExternRef::new(scope, reference.object().clone())?)),
    })
}

export!(
    fn wasm_val_copy(out: Out<wasm_val_t>, value: &wasm_val_t) {
        out.set(value.clone())
    }

    fn wasm_val_delete(value: Option<&mut wasm_val_t>) {
        drop(value.map(std::mem::take))
    }
);
