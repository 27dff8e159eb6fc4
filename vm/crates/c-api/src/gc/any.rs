//! Tests and casts between `anyref` and its subtypes. A test of null is false, and a cast that fails gives null.

use mimeo::{AnyRef, EqRef, I31, OwnedRooted, RootScope};

use super::{Root, wasmtime_anyref_t, wasmtime_arrayref_t, wasmtime_eqref_t, wasmtime_structref_t};
use crate::types::wasmtime_heaptype_t;

macro_rules! upcasts {
    ($($prefix:ident $method:ident: $from:ident => $to:ident;)*) => {$(
        export! {
            fn [$prefix _ $method](reference: Option<&$from>, out: Out<$to>) {
                out.set(reference.map(|root| root.map(|target: OwnedRooted<_>| target.$method())).unwrap_or_default())
            }
        }
    )*};
}
upcasts! {
    wasmtime_eqref to_anyref: wasmtime_eqref_t => wasmtime_anyref_t;
    wasmtime_structref to_anyref: wasmtime_structref_t => wasmtime_anyref_t;
    wasmtime_structref to_eqref: wasmtime_structref_t => wasmtime_eqref_t;
    wasmtime_arrayref to_anyref: wasmtime_arrayref_t => wasmtime_anyref_t;
    wasmtime_arrayref to_eqref: wasmtime_arrayref_t => wasmtime_eqref_t;
}

macro_rules! downcasts {
    ($($prefix:ident $is:ident $as:ident: $from:ident => $to:ident;)*) => {$(
        export! {
            fn [$prefix _ $is](context: Context, reference: Option<&$from>) -> bool {
                reference.and_then(Root::target).map_or(Ok(false), |target| target.$is(&context))?
            }

            fn [$prefix _ $as](context: Context, reference: Option<&$from>, out: Out<$to>) -> bool {
                let mut scope = RootScope::new(context);
                let target = reference.and_then(Root::target).map_or(Ok(None), |target| target.$as(&scope))?;
                out.set(Root::nullable(&mut scope, target)?);
                target.is_some()
            }
        }
    )*};
}
downcasts! {
    wasmtime_anyref is_eqref as_eqref: wasmtime_anyref_t => wasmtime_eqref_t;
    wasmtime_anyref is_struct as_struct: wasmtime_anyref_t => wasmtime_structref_t;
    wasmtime_anyref is_array as_array: wasmtime_anyref_t => wasmtime_arrayref_t;
    wasmtime_eqref is_struct as_struct: wasmtime_eqref_t => wasmtime_structref_t;
    wasmtime_eqref is_array as_array: wasmtime_eqref_t => wasmtime_arrayref_t;
}

macro_rules! inspections {
    ($($prefix:ident $type:ident;)*) => {$(
        export! {
            fn [$prefix _is_i31](context: Context, reference: Option<&$type>) -> bool {
                reference.and_then(Root::target).map_or(Ok(false), |target| target.is_i31(&context))?
            }

            fn [$prefix _i31_get_u](context: Context, reference: Option<&$type>, out: Out<u32>) -> bool {
                let value = reference.and_then(Root::target).map_or(Ok(None), |target| target.as_i31(&context))?;
                out.set_some(value.map(|value| value.get_u32()))
            }

            fn [$prefix _i31_get_s](context: Context, reference: Option<&$type>, out: Out<i32>) -> bool {
                let value = reference.and_then(Root::target).map_or(Ok(None), |target| target.as_i31(&context))?;
                out.set_some(value.map(|value| value.get_i32()))
            }

            fn [$prefix _type](context: Context, reference: Option<&$type>, out: Out<wasmtime_heaptype_t>) -> bool {
                let ty = reference.and_then(Root::target).map(|target| target.ty(&context)).transpose()?;
                out.set_some(ty.map(wasmtime_heaptype_t::try_from).transpose()?)
            }
        }
    )*};
}
inspections! {
    wasmtime_anyref wasmtime_anyref_t;
    wasmtime_eqref wasmtime_eqref_t;
}

export!(
    /// Keeps the low 31 bits.
    fn wasmtime_anyref_from_i31(context: Context, value: u32, out: Out<wasmtime_anyref_t>) {
        let mut scope = RootScope::new(context);
        let target = AnyRef::from_i31(&mut scope, I31::wrapping_u32(value));
        out.set_or_default(Root::new(&mut scope, target))?
    }

    /// Keeps the low 31 bits.
    fn wasmtime_eqref_from_i31(context: Context, value: u32, out: Out<wasmtime_eqref_t>) {
        let mut scope = RootScope::new(context);
        let target = EqRef::from_i31(&mut scope, I31::wrapping_u32(value));
        out.set_or_default(Root::new(&mut scope, target))?
    }
);
