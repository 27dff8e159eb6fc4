//! The types of components' values. A name that a type gives out lives as long as that type.

use mimeo::component::{Type, types};

use super::resource::wasmtime_component_resource_type_t;
use crate::boundary::Own;

macro_rules! value_types {
    (
        [$($plain_constant:ident = $plain_value:literal => $plain:ident,)*]
        [$($constant:ident = $value:literal => $variant:ident($field:ident: $type:ident $prefix:ident = $rust:ident),)*]
    ) => {
        $(type $type = types::$rust;)*
        boxed! { $($type: $prefix [_clone _delete _equal];)* }

        tagged! {
            enum wasmtime_component_valtype_t: wasmtime_component_valtype_kind_t, wasmtime_component_valtype_union_t {
                $($plain_constant = $plain_value => $plain,)*
                $($constant = $value => $variant($field: Own<$type>),)*
                WASMTIME_COMPONENT_VALTYPE_OWN = 21 => Own(own: Own<wasmtime_component_resource_type_t>),
                WASMTIME_COMPONENT_VALTYPE_BORROW = 22 => Borrow(borrow: Own<wasmtime_component_resource_type_t>),
            }
        }

        impl From<Type> for wasmtime_component_valtype_t {
            fn from(ty: Type) -> Self {
                match ty {
                    $(Type::$plain => Self::$plain,)*
                    $(Type::$variant(ty) => Self::$variant(ty.into()),)*
                    Type::Own(ty) => Self::Own(ty.into()),
                    Type::Borrow(ty) => Self::Borrow(ty.into()),
                }
            }
        }

        impl PartialEq for wasmtime_component_valtype_t {
            fn eq(&self, other: &Self) -> bool {
                match (self, other) {
                    $((Self::$plain, Self::$plain) => true,)*
                    $((Self::$variant(a), Self::$variant(b)) => a.0 == b.0,)*
                    (Self::Own(a), Self::Own(b)) | (Self::Borrow(a), Self::Borrow(b)) => a.0 == b.0,
                    _ => false,
                }
            }
        }
    };
}
value_types! {
    [
        WASMTIME_COMPONENT_VALTYPE_BOOL = 0 => Bool,
        WASMTIME_COMPONENT_VALTYPE_S8 = 1 => S8,
        WASMTIME_COMPONENT_VALTYPE_S16 = 2 => S16,
        WASMTIME_COMPONENT_VALTYPE_S32 = 3 => S32,
        WASMTIME_COMPONENT_VALTYPE_S64 = 4 => S64,
        WASMTIME_COMPONENT_VALTYPE_U8 = 5 => U8,
        WASMTIME_COMPONENT_VALTYPE_U16 = 6 => U16,
        WASMTIME_COMPONENT_VALTYPE_U32 = 7 => U32,
        WASMTIME_COMPONENT_VALTYPE_U64 = 8 => U64,
        WASMTIME_COMPONENT_VALTYPE_F32 = 9 => Float32,
        WASMTIME_COMPONENT_VALTYPE_F64 = 10 => Float64,
        WASMTIME_COMPONENT_VALTYPE_CHAR = 11 => Char,
        WASMTIME_COMPONENT_VALTYPE_STRING = 12 => String,
        WASMTIME_COMPONENT_VALTYPE_ERROR_CONTEXT = 25 => ErrorContext,
    ]
    [
        WASMTIME_COMPONENT_VALTYPE_LIST = 13
            => List(list: wasmtime_component_list_type_t wasmtime_component_list_type = List),
        WASMTIME_COMPONENT_VALTYPE_RECORD = 14
            => Record(record: wasmtime_component_record_type_t wasmtime_component_record_type = Record),
        WASMTIME_COMPONENT_VALTYPE_TUPLE = 15
            => Tuple(tuple: wasmtime_component_tuple_type_t wasmtime_component_tuple_type = Tuple),
        WASMTIME_COMPONENT_VALTYPE_VARIANT = 16
            => Variant(variant: wasmtime_component_variant_type_t wasmtime_component_variant_type = Variant),
        WASMTIME_COMPONENT_VALTYPE_ENUM = 17
            => Enum(enum_: wasmtime_component_enum_type_t wasmtime_component_enum_type = Enum),
        WASMTIME_COMPONENT_VALTYPE_OPTION = 18
            => Option(option: wasmtime_component_option_type_t wasmtime_component_option_type = OptionType),
        WASMTIME_COMPONENT_VALTYPE_RESULT = 19
            => Result(result: wasmtime_component_result_type_t wasmtime_component_result_type = ResultType),
        WASMTIME_COMPONENT_VALTYPE_FLAGS = 20
            => Flags(flags: wasmtime_component_flags_type_t wasmtime_component_flags_type = Flags),
        WASMTIME_COMPONENT_VALTYPE_FUTURE = 23
            => Future(future: wasmtime_component_future_type_t wasmtime_component_future_type = FutureType),
        WASMTIME_COMPONENT_VALTYPE_STREAM = 24
            => Stream(stream: wasmtime_component_stream_type_t wasmtime_component_stream_type = StreamType),
        WASMTIME_COMPONENT_VALTYPE_MAP = 26
            => Map(map: wasmtime_component_map_type_t wasmtime_component_map_type = Map),
        WASMTIME_COMPONENT_VALTYPE_FIXED_LENGTH_LIST = 27 => FixedLengthList(fixed_length_list:
            wasmtime_component_fixed_length_list_type_t wasmtime_component_fixed_length_list_type = FixedLengthList),
    ]
}

in_place! { wasmtime_component_valtype_t: wasmtime_component_valtype; }
boxed! { wasmtime_component_valtype_t: wasmtime_component_valtype [_equal]; }

/// Defines functions that give a part of a type, a part that it may lack, the number of its parts, or its nth name.
macro_rules! parts {
    ($($shape:ident $name:ident: $type:ident.$method:ident;)*) => { $(parts!(@$shape $name $type $method);)* };
    (@part $name:ident $type:ident $method:ident) => {
        export! { fn $name(ty: &$type, out: Out<wasmtime_component_valtype_t>) { out.set(ty.$method()) } }
    };
    (@optional $name:ident $type:ident $method:ident) => {
        export! { fn $name(ty: &$type, out: Out<wasmtime_component_valtype_t>) -> bool { out.set_some(ty.$method()) } }
    };
    (@count $name:ident $type:ident $method:ident) => {
        export! { fn $name(ty: &$type) -> usize { ty.$method().len() } }
    };
    (@name $name:ident $type:ident $method:ident) => {
        export! {
            fn $name(ty: &$type, index: usize, name: OutName) -> bool {
                ty.$method().nth(index).map(|text| name.set(text)).is_some()
            }
        }
    };
}
parts! {
    part wasmtime_component_list_type_element: wasmtime_component_list_type_t.ty;
    part wasmtime_component_fixed_length_list_type_element: wasmtime_component_fixed_length_list_type_t.ty;
    part wasmtime_component_option_type_ty: wasmtime_component_option_type_t.ty;
    part wasmtime_component_map_type_key: wasmtime_component_map_type_t.key;
    part wasmtime_component_map_type_value: wasmtime_component_map_type_t.value;
    optional wasmtime_component_result_type_ok: wasmtime_component_result_type_t.ok;
    optional wasmtime_component_result_type_err: wasmtime_component_result_type_t.err;
    optional wasmtime_component_future_type_ty: wasmtime_component_future_type_t.ty;
    optional wasmtime_component_stream_type_ty: wasmtime_component_stream_type_t.ty;
    count wasmtime_component_record_type_field_count: wasmtime_component_record_type_t.fields;
    count wasmtime_component_tuple_type_types_count: wasmtime_component_tuple_type_t.types;
    count wasmtime_component_variant_type_case_count: wasmtime_component_variant_type_t.cases;
    count wasmtime_component_enum_type_names_count: wasmtime_component_enum_type_t.names;
    count wasmtime_component_flags_type_names_count: wasmtime_component_flags_type_t.names;
    name wasmtime_component_enum_type_names_nth: wasmtime_component_enum_type_t.names;
    name wasmtime_component_flags_type_names_nth: wasmtime_component_flags_type_t.names;
}

export!(
    fn wasmtime_component_record_type_field_nth(
        ty: &wasmtime_component_record_type_t,
        index: usize,
        name: OutName,
        out: Out<wasmtime_component_valtype_t>,
    ) -> bool {
        let Some(field) = ty.fields().nth(index) else { return Ok(false) };
        name.set(field.name);
        out.set(field.ty);
        true
    }

    fn wasmtime_component_tuple_type_types_nth(
        ty: &wasmtime_component_tuple_type_t,
        index: usize,
        out: Out<wasmtime_component_valtype_t>,
    ) -> bool {
        out.set_some(ty.types().nth(index))
    }

    fn wasmtime_component_variant_type_case_nth(
        ty: &wasmtime_component_variant_type_t,
        index: usize,
        name: OutName,
        has_payload: Out<bool>,
        payload: Out<wasmtime_component_valtype_t>,
    ) -> bool {
        let Some(case) = ty.cases().nth(index) else { return Ok(false) };
        name.set(case.name);
        has_payload.set(payload.set_some(case.ty));
        true
    }
);
