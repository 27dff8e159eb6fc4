//! The types of what components import and export. A name that a type gives out lives as long as that type.

use mimeo::component::types::{self, ComponentItem};

use super::resource::wasmtime_component_resource_type_t;
use super::types::wasmtime_component_valtype_t;
use crate::boundary::Own;
use crate::config::wasm_engine_t;
use crate::types::{wasm_exporttype_t, wasm_functype_t, wasm_importtype_t};

pub type wasmtime_component_type_t = types::Component;
pub type wasmtime_component_func_type_t = types::ComponentFunc;
type wasmtime_component_instance_type_t = types::ComponentInstance;
type wasmtime_module_type_t = types::Module;

boxed! {
    wasmtime_component_type_t: wasmtime_component_type [_clone _delete];
    wasmtime_component_func_type_t: wasmtime_component_func_type [_clone _delete];
    wasmtime_component_instance_type_t: wasmtime_component_instance_type [_clone _delete];
    wasmtime_module_type_t: wasmtime_module_type [_clone _delete];
}

tagged! {
    enum wasmtime_component_item_t: wasmtime_component_item_kind_t, wasmtime_component_item_union_t {
        WASMTIME_COMPONENT_ITEM_COMPONENT = 0 => Component(component: Own<wasmtime_component_type_t>),
        WASMTIME_COMPONENT_ITEM_COMPONENT_INSTANCE = 1
            => Instance(component_instance: Own<wasmtime_component_instance_type_t>),
        WASMTIME_COMPONENT_ITEM_MODULE = 2 => Module(module: Own<wasmtime_module_type_t>),
        WASMTIME_COMPONENT_ITEM_COMPONENT_FUNC = 3 => Func(component_func: Own<wasmtime_component_func_type_t>),
        WASMTIME_COMPONENT_ITEM_RESOURCE = 4 => Resource(resource: Own<wasmtime_component_resource_type_t>),
        WASMTIME_COMPONENT_ITEM_CORE_FUNC = 5 => CoreFunc(core_func: Own<wasm_functype_t>),
        WASMTIME_COMPONENT_ITEM_TYPE = 6 => Type(type: wasmtime_component_valtype_t),
    }
}

in_place! { wasmtime_component_item_t: wasmtime_component_item; }

impl From<ComponentItem> for wasmtime_component_item_t {
    fn from(item: ComponentItem) -> Self {
        match item {
            ComponentItem::Component(ty) => Self::Component(ty.into()),
            ComponentItem::ComponentInstance(ty) => Self::Instance(ty.into()),
            ComponentItem::Module(ty) => Self::Module(ty.into()),
            ComponentItem::ComponentFunc(ty) => Self::Func(ty.into()),
            ComponentItem::Resource(ty) => Self::Resource(ty.into()),
            ComponentItem::CoreFunc(ty) => Self::CoreFunc(wasm_functype_t::new(ty).into()),
            ComponentItem::Type(ty) => Self::Type(ty.into()),
        }
    }
}

macro_rules! listings {
    ($($prefix:ident: $type:ident $all:ident $get:ident;)*) => {$(
        export! {
            fn [$prefix _count](ty: &$type, engine: &wasm_engine_t) -> usize { ty.$all(engine).len() }

            fn [$prefix _get](
                ty: &$type,
                engine: &wasm_engine_t,
                name: &str,
                out: Out<wasmtime_component_item_t>,
            ) -> bool {
                out.set_some(ty.$get(engine, name).map(|item| item.ty))
            }

            fn [$prefix _nth](
                ty: &$type,
                engine: &wasm_engine_t,
                index: usize,
                name: OutName,
                out: Out<wasmtime_component_item_t>,
            ) -> bool {
                let Some((text, item)) = ty.$all(engine).nth(index) else { return Ok(false) };
                name.set(text);
                out.set(item.ty);
                true
            }
        }
    )*};
}
listings! {
    wasmtime_component_type_import: wasmtime_component_type_t imports get_import;
    wasmtime_component_type_export: wasmtime_component_type_t exports get_export;
    wasmtime_component_instance_type_export: wasmtime_component_instance_type_t exports get_export;
}

export!(
    fn wasmtime_component_func_type_async(ty: &wasmtime_component_func_type_t) -> bool {
        ty.async_()
    }

    fn wasmtime_component_func_type_param_count(ty: &wasmtime_component_func_type_t) -> usize {
        ty.params().len()
    }

    fn wasmtime_component_func_type_param_nth(
        ty: &wasmtime_component_func_type_t,
        index: usize,
        name: OutName,
        out: Out<wasmtime_component_valtype_t>,
    ) -> bool {
        let Some((text, param)) = ty.params().nth(index) else { return Ok(false) };
        name.set(text);
        out.set(param);
        true
    }

    fn wasmtime_component_func_type_result(
        ty: &wasmtime_component_func_type_t,
        out: Out<wasmtime_component_valtype_t>,
    ) -> bool {
        out.set_some(ty.results().next())
    }

    fn wasmtime_module_type_import_count(ty: &wasmtime_module_type_t, engine: &wasm_engine_t) -> usize {
        ty.imports(engine).len()
    }

    fn wasmtime_module_type_import_nth(
        ty: &wasmtime_module_type_t,
        engine: &wasm_engine_t,
        index: usize,
    ) -> Option<Box<wasm_importtype_t>> {
        ty.imports(engine).nth(index).map(|((module, name), ty)| wasm_importtype_t::new(module, name, ty))
    }

    fn wasmtime_module_type_export_count(ty: &wasmtime_module_type_t, engine: &wasm_engine_t) -> usize {
        ty.exports(engine).len()
    }

    fn wasmtime_module_type_export_nth(
        ty: &wasmtime_module_type_t,
        engine: &wasm_engine_t,
        index: usize,
    ) -> Option<Box<wasm_exporttype_t>> {
        ty.exports(engine).nth(index).map(|(name, ty)| wasm_exporttype_t::new(name, ty))
    }
);
