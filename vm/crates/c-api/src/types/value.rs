//! The types of values, as `wasm.h` hides them and as `wasmtime.h` spells them out.

use anyhow::{Error, Result, bail};
use mimeo::{Engine, HeapType, RefType, ValType};

use super::{wasm_functype_t, wasmtime_array_type_t, wasmtime_exn_type_t, wasmtime_struct_type_t};
use crate::boundary::{Own, required};
use crate::config::wasm_engine_t;

pub type wasm_valtype_t = ValType;
type wasm_valkind_t = u8;

boxed! { wasm_valtype_t: wasm_valtype [_copy _delete]; }
vectors! { _new_uninitialized; wasm_valtype_vec_t: wasm_valtype_vec of Own<wasm_valtype_t>; }

/// The kinds that `wasm.h` has. It has none for vectors, so they get that of `wasmtime.h`.
const KINDS: [(wasm_valkind_t, ValType); 7] = [
    (0, ValType::I32),
    (1, ValType::I64),
    (2, ValType::F32),
    (3, ValType::F64),
    (4, ValType::V128),
    (128, ValType::EXTERNREF),
    (129, ValType::FUNCREF),
];

tagged! {
    enum wasmtime_heaptype_t: wasmtime_heaptype_kind_t, wasmtime_heaptype_union_t {
        WASMTIME_HEAPTYPE_KIND_EXTERN = 0 => Extern,
        WASMTIME_HEAPTYPE_KIND_NOEXTERN = 1 => NoExtern,
        WASMTIME_HEAPTYPE_KIND_FUNC = 2 => Func,
        WASMTIME_HEAPTYPE_KIND_CONCRETE_FUNC = 3 => ConcreteFunc(concrete_func: Own<wasm_functype_t>),
        WASMTIME_HEAPTYPE_KIND_NOFUNC = 4 => NoFunc,
        WASMTIME_HEAPTYPE_KIND_ANY = 5 => Any,
        WASMTIME_HEAPTYPE_KIND_NONE = 6 => None,
        WASMTIME_HEAPTYPE_KIND_EQ = 7 => Eq,
        WASMTIME_HEAPTYPE_KIND_I31 = 8 => I31,
        WASMTIME_HEAPTYPE_KIND_ARRAY = 9 => Array,
        WASMTIME_HEAPTYPE_KIND_CONCRETE_ARRAY = 10 => ConcreteArray(concrete_array: Own<wasmtime_array_type_t>),
        WASMTIME_HEAPTYPE_KIND_STRUCT = 11 => Struct,
        WASMTIME_HEAPTYPE_KIND_CONCRETE_STRUCT = 12 => ConcreteStruct(concrete_struct: Own<wasmtime_struct_type_t>),
        WASMTIME_HEAPTYPE_KIND_EXN = 13 => Exn,
        WASMTIME_HEAPTYPE_KIND_CONCRETE_EXN = 14 => ConcreteExn(concrete_exn: Own<wasmtime_exn_type_t>),
        WASMTIME_HEAPTYPE_KIND_NOEXN = 15 => NoExn,
    }
}

structs! {
    #[derive(Clone, Default)]
    struct wasmtime_reftype_t { nullable: bool, heaptype: wasmtime_heaptype_t }
}

tagged! {
    enum wasmtime_valtype_t: wasmtime_valtype_kind_t {
        WASMTIME_VALTYPE_KIND_I32 = 0 => I32,
        WASMTIME_VALTYPE_KIND_I64 = 1 => I64,
        WASMTIME_VALTYPE_KIND_F32 = 2 => F32,
        WASMTIME_VALTYPE_KIND_F64 = 3 => F64,
        WASMTIME_VALTYPE_KIND_V128 = 4 => V128,
        WASMTIME_VALTYPE_KIND_REF = 5 => Ref(reftype: wasmtime_reftype_t),
    }
}

in_place! {
    wasmtime_heaptype_t: wasmtime_heaptype;
    wasmtime_reftype_t: wasmtime_reftype;
    wasmtime_valtype_t: wasmtime_valtype;
}

macro_rules! conversions {
    ([$($number:ident)*] [$($heap:ident)*]) => {
        impl TryFrom<HeapType> for wasmtime_heaptype_t {
            type Error = Error;

            fn try_from(ty: HeapType) -> Result<Self> {
                Ok(match ty {
                    $(HeapType::$heap => Self::$heap,)*
                    HeapType::ConcreteFunc(ty) => Self::ConcreteFunc(wasm_functype_t::new(ty).into()),
                    HeapType::ConcreteArray(ty) => Self::ConcreteArray(ty.into()),
                    HeapType::ConcreteStruct(ty) => Self::ConcreteStruct(ty.into()),
                    other => bail!("the C API has no kind for the heap type {other}"),
                })
            }
        }

        impl wasmtime_heaptype_t {
            fn resolve(&self, engine: Option<&Engine>) -> Result<HeapType> {
                Ok(match self {
                    $(Self::$heap => HeapType::$heap,)*
                    Self::ConcreteFunc(ty) => HeapType::ConcreteFunc(ty.get()?.func(required(engine, "`engine`")?)?),
                    Self::ConcreteArray(ty) => HeapType::ConcreteArray(ty.get()?.clone()),
                    Self::ConcreteStruct(ty) => HeapType::ConcreteStruct(ty.get()?.clone()),
                    Self::ConcreteExn(_) => bail!("WebAssembly has no references to exceptions of one type"),
                })
            }
        }

        impl wasmtime_valtype_t {
            fn new(ty: &ValType) -> Result<Self> {
                Ok(match ty {
                    $(ValType::$number => Self::$number,)*
                    ValType::Ref(ty) => Self::Ref(wasmtime_reftype_t {
                        nullable: ty.is_nullable(),
                        heaptype: ty.heap_type().clone().try_into()?,
                    }),
                    other => bail!("the C API has no kind for the type {other}"),
                })
            }

            fn resolve(&self, engine: Option<&Engine>) -> Result<ValType> {
                Ok(match self {
                    $(Self::$number => ValType::$number,)*
                    Self::Ref(ty) => RefType::new(ty.nullable, ty.heaptype.resolve(engine)?).into(),
                })
            }
        }
    };
}
conversions!([I32 I64 F32 F64 V128] [Extern NoExtern Func NoFunc Any None Eq I31 Array Struct Exn NoExn]);

export!(
    fn wasm_valtype_new(kind: wasm_valkind_t) -> Own<wasm_valtype_t> {
        let Some((_, ty)) = KINDS.into_iter().find(|row| row.0 == kind) else { bail!("{kind} is no kind of value") };
        ty
    }

    /// Every reference to a function is a `WASM_FUNCREF`, every other a `WASM_EXTERNREF`, and a vector is 4.
    fn wasm_valtype_kind(ty: &wasm_valtype_t) -> wasm_valkind_t {
        KINDS.into_iter().find(|row| ty.matches(&row.1)).map_or(128, |row| row.0)
    }

    fn wasmtime_wasm_valtype_v128() -> Own<wasm_valtype_t> {
        ValType::V128
    }

    fn wasmtime_wasm_valtype_equal(a: &wasm_valtype_t, b: &wasm_valtype_t) -> bool {
        a == b
    }

    fn wasmtime_valtype_new(ty: &wasm_valtype_t, out: Out<wasmtime_valtype_t>) {
        out.set_or_default(wasmtime_valtype_t::new(ty))?
    }

    /// Only a reference to a concrete type of function needs the engine.
    fn wasmtime_valtype_to_wasm(engine: Option<&wasm_engine_t>, ty: &wasmtime_valtype_t) -> Own<wasm_valtype_t> {
        ty.resolve(engine)?
    }
);
