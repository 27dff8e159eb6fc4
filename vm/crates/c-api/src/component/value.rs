//! The values of components.

use anyhow::{Context, Result, bail};
use mimeo::component::Val;

use super::resource::wasmtime_component_resource_any_t;
use crate::boundary::Own;
use crate::vector::wasm_name_t;

tagged! {
    /// It owns all that it points to.
    enum wasmtime_component_val_t: wasmtime_component_valkind_t, wasmtime_component_valunion_t {
        WASMTIME_COMPONENT_BOOL = 0 => Bool(boolean: bool),
        WASMTIME_COMPONENT_S8 = 1 => S8(s8: i8),
        WASMTIME_COMPONENT_U8 = 2 => U8(u8: u8),
        WASMTIME_COMPONENT_S16 = 3 => S16(s16: i16),
        WASMTIME_COMPONENT_U16 = 4 => U16(u16: u16),
        WASMTIME_COMPONENT_S32 = 5 => S32(s32: i32),
        WASMTIME_COMPONENT_U32 = 6 => U32(u32: u32),
        WASMTIME_COMPONENT_S64 = 7 => S64(s64: i64),
        WASMTIME_COMPONENT_U64 = 8 => U64(u64: u64),
        WASMTIME_COMPONENT_F32 = 9 => Float32(f32: f32),
        WASMTIME_COMPONENT_F64 = 10 => Float64(f64: f64),
        WASMTIME_COMPONENT_CHAR = 11 => Char(character: u32),
        WASMTIME_COMPONENT_STRING = 12 => String(string: wasm_name_t),
        WASMTIME_COMPONENT_LIST = 13 => List(list: wasmtime_component_vallist_t),
        WASMTIME_COMPONENT_RECORD = 14 => Record(record: wasmtime_component_valrecord_t),
        WASMTIME_COMPONENT_TUPLE = 15 => Tuple(tuple: wasmtime_component_valtuple_t),
        WASMTIME_COMPONENT_VARIANT = 16 => Variant(variant: wasmtime_component_valvariant_t),
        WASMTIME_COMPONENT_ENUM = 17 => Enum(enumeration: wasm_name_t),
        WASMTIME_COMPONENT_OPTION = 18 => Option(option: Own<wasmtime_component_val_t>),
        WASMTIME_COMPONENT_RESULT = 19 => Result(result: wasmtime_component_valresult_t),
        WASMTIME_COMPONENT_FLAGS = 20 => Flags(flags: wasmtime_component_valflags_t),
        WASMTIME_COMPONENT_RESOURCE = 21 => Resource(resource: Own<wasmtime_component_resource_any_t>),
        WASMTIME_COMPONENT_MAP = 22 => Map(map: wasmtime_component_valmap_t),
        WASMTIME_COMPONENT_FIXED_LENGTH_LIST = 23 => FixedLengthList(fixed_length_list: wasmtime_component_vallist_t),
    }
}

structs! {
    #[derive(Clone)]
    struct wasmtime_component_valvariant_t { discriminant: wasm_name_t, val: Own<wasmtime_component_val_t> }

    #[derive(Clone)]
    struct wasmtime_component_valresult_t { is_ok: bool, val: Own<wasmtime_component_val_t> }

    #[derive(Clone, Default)]
    struct wasmtime_component_valrecord_entry_t { name: wasm_name_t, val: wasmtime_component_val_t }

    #[derive(Clone, Default)]
    struct wasmtime_component_valmap_entry_t { key: wasmtime_component_val_t, value: wasmtime_component_val_t }
}

vectors! {
    _new_uninit;
    wasmtime_component_vallist_t: wasmtime_component_vallist of wasmtime_component_val_t;
    wasmtime_component_valrecord_t: wasmtime_component_valrecord of wasmtime_component_valrecord_entry_t;
    wasmtime_component_valtuple_t: wasmtime_component_valtuple of wasmtime_component_val_t;
    wasmtime_component_valflags_t: wasmtime_component_valflags of wasm_name_t;
    wasmtime_component_valmap_t: wasmtime_component_valmap of wasmtime_component_valmap_entry_t;
}

in_place! { wasmtime_component_val_t: wasmtime_component_val; }

type CVal = wasmtime_component_val_t;

fn each<T, U>(items: &[T], convert: impl Fn(&T) -> Result<U>) -> Result<Vec<U>> {
    let mut converted = Vec::with_capacity(items.len());
    for item in items {
        converted.push(convert(item)?);
    }
    Ok(converted)
}

pub fn to_c(values: &[Val]) -> Result<Vec<CVal>> {
    each(values, CVal::new)
}

pub fn from_c(values: &[CVal]) -> Result<Vec<Val>> {
    each(values, CVal::to_val)
}

fn payload_to_c(payload: Option<&Val>) -> Result<Own<CVal>> {
    Ok(Own(payload.map(CVal::new).transpose()?.map(Box::new)))
}

fn payload_from_c(payload: &Own<CVal>) -> Result<Option<Box<Val>>> {
    Ok(payload.0.as_deref().map(CVal::to_val).transpose()?.map(Box::new))
}

macro_rules! conversions {
    ([$($scalar:ident)*] [$($text:ident)*] [$($sequence:ident)*]) => {
        impl CVal {
            fn new(value: &Val) -> Result<Self> {
                Ok(match value {
                    $(&Val::$scalar(value) => Self::$scalar(value),)*
                    $(Val::$text(text) => Self::$text(text.as_str().into()),)*
                    $(Val::$sequence(items) => Self::$sequence(to_c(items)?.into()),)*
                    &Val::Char(value) => Self::Char(value.into()),
                    Val::Record(fields) => Self::Record(each(fields, |(name, value)| {
                        Ok(wasmtime_component_valrecord_entry_t { name: name.as_str().into(), val: Self::new(value)? })
                    })?.into()),
                    Val::Map(entries) => Self::Map(each(entries, |(key, value)| {
                        Ok(wasmtime_component_valmap_entry_t { key: Self::new(key)?, value: Self::new(value)? })
                    })?.into()),
                    Val::Variant(case, payload) => Self::Variant(wasmtime_component_valvariant_t {
                        discriminant: case.as_str().into(),
                        val: payload_to_c(payload.as_deref())?,
                    }),
                    Val::Option(payload) => Self::Option(payload_to_c(payload.as_deref())?),
                    Val::Result(result @ (Ok(payload) | Err(payload))) => Self::Result(wasmtime_component_valresult_t {
                        is_ok: result.is_ok(),
                        val: payload_to_c(payload.as_deref())?,
                    }),
                    Val::Flags(names) => Self::Flags(names.iter().map(|name| name.as_str().into()).collect()),
                    &Val::Resource(resource) => Self::Resource(resource.into()),
                    _ => bail!("the C API has no kind of value for a stream, a future or an error context"),
                })
            }

            fn to_val(&self) -> Result<Val> {
                Ok(match self {
                    $(&Self::$scalar(value) => Val::$scalar(value),)*
                    $(Self::$text(text) => Val::$text(text.text()?),)*
                    $(Self::$sequence(items) => Val::$sequence(from_c(items)?),)*
                    &Self::Char(code) => Val::Char(code.try_into().with_context(|| format!("{code:#x} is no char"))?),
                    Self::Record(fields) => Val::Record(each(fields, |it| Ok((it.name.text()?, it.val.to_val()?)))?),
                    Self::Map(entries) => Val::Map(each(entries, |it| Ok((it.key.to_val()?, it.value.to_val()?)))?),
                    Self::Variant(case) => Val::Variant(case.discriminant.text()?, payload_from_c(&case.val)?),
                    Self::Option(payload) => Val::Option(payload_from_c(payload)?),
                    Self::Result(it) => Val::Result(if it.is_ok { Ok } else { Err }(payload_from_c(&it.val)?)),
                    Self::Flags(names) => Val::Flags(each(names, wasm_name_t::text)?),
                    Self::Resource(resource) => Val::Resource(*resource.get()?),
                })
            }
        }
    };
}
conversions!([Bool S8 U8 S16 U16 S32 U32 S64 U64 Float32 Float64] [String Enum] [List Tuple FixedLengthList]);

export!(
    /// Moves a value to the heap, where the payload of an option, a result or a variant has to lie.
    fn wasmtime_component_val_new(value: &mut wasmtime_component_val_t) -> Own<wasmtime_component_val_t> {
        std::mem::take(value)
    }

    /// Frees a value that lies on the heap.
    fn wasmtime_component_val_free(value: Own<wasmtime_component_val_t>) {
        drop(value)
    }
);
