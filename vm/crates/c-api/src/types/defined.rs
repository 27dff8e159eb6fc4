//! The types of structs, arrays and exceptions.

use anyhow::Result;
use mimeo::{ArrayType, ExnType, FieldType, Mutability, StorageType, StructType};

use super::external::val_types;
use super::value::{wasm_valtype_t, wasm_valtype_vec_t};
use super::wasm_tagtype_t;
use crate::boundary::{Own, Status};
use crate::config::wasm_engine_t;

pub type wasmtime_struct_type_t = StructType;
pub type wasmtime_array_type_t = ArrayType;
pub type wasmtime_exn_type_t = ExnType;

tagged! {
    enum wasmtime_storage_type_t: wasmtime_storage_type_kind_t {
        WASMTIME_STORAGE_TYPE_KIND_I8 = 0 => I8,
        WASMTIME_STORAGE_TYPE_KIND_I16 = 1 => I16,
        WASMTIME_STORAGE_TYPE_KIND_VALTYPE = 2 => Value(valtype: Own<wasm_valtype_t>),
    }
}

structs! {
    #[derive(Clone, Default)]
    struct wasmtime_field_type_t { mutable_: bool, storage: wasmtime_storage_type_t }
}

boxed! {
    wasmtime_struct_type_t: wasmtime_struct_type [_copy _delete];
    wasmtime_array_type_t: wasmtime_array_type [_copy _delete];
    wasmtime_exn_type_t: wasmtime_exn_type [_copy _delete];
}

in_place! {
    wasmtime_storage_type_t: wasmtime_storage_type;
    wasmtime_field_type_t: wasmtime_field_type;
}

impl From<FieldType> for wasmtime_field_type_t {
    fn from(field: FieldType) -> Self {
        let storage = match field.element_type() {
            StorageType::I8 => wasmtime_storage_type_t::I8,
            StorageType::I16 => wasmtime_storage_type_t::I16,
            StorageType::ValType(ty) => wasmtime_storage_type_t::Value(ty.clone().into()),
            other => unreachable!("the C API has no kind for a field of {other}"),
        };
        Self { mutable_: field.mutability() == Mutability::Var, storage }
    }
}

impl wasmtime_field_type_t {
    fn resolve(&self) -> Result<FieldType> {
        let storage = match &self.storage {
            wasmtime_storage_type_t::I8 => StorageType::I8,
            wasmtime_storage_type_t::I16 => StorageType::I16,
            wasmtime_storage_type_t::Value(ty) => StorageType::ValType(ty.get()?.clone()),
        };
        Ok(FieldType::new(if self.mutable_ { Mutability::Var } else { Mutability::Const }, storage))
    }
}

export!(
    fn wasmtime_struct_type_new(
        engine: &wasm_engine_t,
        fields: &[wasmtime_field_type_t],
    ) -> Own<wasmtime_struct_type_t> {
        StructType::new(engine, fields.iter().map(wasmtime_field_type_t::resolve).collect::<Result<Vec<_>>>()?)?
    }

    fn wasmtime_struct_type_num_fields(ty: &wasmtime_struct_type_t) -> usize {
        ty.fields().len()
    }

    fn wasmtime_struct_type_field(ty: &wasmtime_struct_type_t, index: usize, out: Out<wasmtime_field_type_t>) -> bool {
        out.set_some(ty.field(index))
    }

    fn wasmtime_array_type_new(engine: &wasm_engine_t, field: &wasmtime_field_type_t) -> Own<wasmtime_array_type_t> {
        ArrayType::new(engine, field.resolve()?)
    }

    fn wasmtime_array_type_element(ty: &wasmtime_array_type_t, out: Out<wasmtime_field_type_t>) {
        out.set(ty.field_type())
    }

    fn wasmtime_exn_type_new(
        engine: &wasm_engine_t,
        params: &wasm_valtype_vec_t,
        out: Out<Own<wasmtime_exn_type_t>>,
    ) -> Status {
        out.set(ExnType::new(engine, val_types(params)?)?)
    }

    fn wasmtime_exn_type_tag_type(ty: &wasmtime_exn_type_t) -> Own<wasm_tagtype_t> {
        wasm_tagtype_t::new(ty.tag_type())
    }
);
