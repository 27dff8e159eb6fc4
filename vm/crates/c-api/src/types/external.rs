//! The types of imports and exports.

use std::mem::take;

use anyhow::{Result, anyhow, bail};
use mimeo::{Engine, ExternType, FuncType, GlobalType, MemoryType, Mutability, TableType, TagType, ValType};

use super::value::{wasm_valtype_t, wasm_valtype_vec_t};
use crate::boundary::{Own, Status};
use crate::vector::wasm_name_t;

/// It is also each of the five types that C can cast to it, so a cast only checks the kind.
#[derive(Clone)]
pub enum wasm_externtype_t {
    /// C makes one without an engine. `resolved` keeps the supertype and recursion group, which the lists lack.
    Func {
        params: wasm_valtype_vec_t,
        results: wasm_valtype_vec_t,
        resolved: Option<FuncType>,
    },
    Global(GlobalType),
    Table {
        ty: TableType,
        element: ValType,
        limits: wasm_limits_t,
    },
    Memory {
        ty: MemoryType,
        limits: wasm_limits_t,
    },
    Tag(Box<wasm_functype_t>),
}

#[derive(Clone)]
pub struct wasm_importtype_t {
    module: wasm_name_t,
    name: wasm_name_t,
    ty: wasm_externtype_t,
}

#[derive(Clone)]
pub struct wasm_exporttype_t {
    name: wasm_name_t,
    ty: wasm_externtype_t,
}

kinds! {
    wasm_mutability_t { WASM_CONST = 0, WASM_VAR = 1 }
    wasm_externkind_t {
        WASM_EXTERN_FUNC = 0,
        WASM_EXTERN_GLOBAL = 1,
        WASM_EXTERN_TABLE = 2,
        WASM_EXTERN_MEMORY = 3,
        WASM_EXTERN_TAG = 4,
    }
}

structs! {
    /// A `max` of `wasm_limits_max_default` is none. A limit of more than 32 bits reads as that too.
    #[derive(Clone, Copy)]
    struct wasm_limits_t { min: u32, max: u32 }
}

macro_rules! subtypes {
    ($($name:ident $type:ident $vector:ident $vector_prefix:ident $prefix:ident $kind:ident;)*) => {$(
        pub type $type = wasm_externtype_t;
        boxed! { $type: $prefix [_copy _delete]; }
        vectors! { _new_uninitialized; $vector: $vector_prefix of Own<$type>; }

        export! {
            fn [$prefix _as_externtype](ty: Option<&mut $type>) -> Option<&mut wasm_externtype_t> { ty }

            fn [$prefix _as_externtype_const](ty: Option<&$type>) -> Option<&wasm_externtype_t> { ty }

            fn [wasm_externtype_as_ $name](ty: Option<&mut wasm_externtype_t>) -> Option<&mut $type> {
                ty.filter(|ty| ty.kind() == $kind)
            }

            fn [wasm_externtype_as_ $name _const](ty: Option<&wasm_externtype_t>) -> Option<&$type> {
                ty.filter(|ty| ty.kind() == $kind)
            }
        }
    )*};
}
subtypes! {
    functype wasm_functype_t wasm_functype_vec_t wasm_functype_vec wasm_functype WASM_EXTERN_FUNC;
    globaltype wasm_globaltype_t wasm_globaltype_vec_t wasm_globaltype_vec wasm_globaltype WASM_EXTERN_GLOBAL;
    tabletype wasm_tabletype_t wasm_tabletype_vec_t wasm_tabletype_vec wasm_tabletype WASM_EXTERN_TABLE;
    memorytype wasm_memorytype_t wasm_memorytype_vec_t wasm_memorytype_vec wasm_memorytype WASM_EXTERN_MEMORY;
    tagtype wasm_tagtype_t wasm_tagtype_vec_t wasm_tagtype_vec wasm_tagtype WASM_EXTERN_TAG;
}

boxed! {
    wasm_externtype_t: wasm_externtype [_copy _delete];
    wasm_importtype_t: wasm_importtype [_copy _delete];
    wasm_exporttype_t: wasm_exporttype [_copy _delete];
}

vectors! {
    _new_uninitialized;
    wasm_externtype_vec_t: wasm_externtype_vec of Own<wasm_externtype_t>;
    wasm_importtype_vec_t: wasm_importtype_vec of Own<wasm_importtype_t>;
    wasm_exporttype_vec_t: wasm_exporttype_vec of Own<wasm_exporttype_t>;
}

impl wasm_limits_t {
    fn new(min: u64, max: Option<u64>) -> Self {
        let narrow = |limit: u64| limit.try_into().unwrap_or(u32::MAX);
        Self { min: narrow(min), max: max.map_or(u32::MAX, narrow) }
    }

    fn maximum(self) -> Option<u32> {
        (self.max != u32::MAX).then_some(self.max)
    }
}

impl wasm_externtype_t {
    pub fn new(ty: impl Into<ExternType>) -> Self {
        match ty.into() {
            ExternType::Func(ty) => {
                let (params, results) = (ty.params().map(Own::from).collect(), ty.results().map(Own::from).collect());
                Self::Func { params, results, resolved: Some(ty) }
            }
            ExternType::Global(ty) => Self::Global(ty),
            ExternType::Table(ty) => {
                let limits = wasm_limits_t::new(ty.minimum(), ty.maximum());
                Self::Table { element: ty.element().clone().into(), limits, ty }
            }
            ExternType::Memory(ty) => Self::Memory { limits: wasm_limits_t::new(ty.minimum(), ty.maximum()), ty },
            ExternType::Tag(ty) => Self::Tag(Box::new(Self::new(ty.ty().clone()))),
            other => unreachable!("the C API has no kind for {other}"),
        }
    }

    pub fn kind(&self) -> wasm_externkind_t {
        match self {
            Self::Func { .. } => WASM_EXTERN_FUNC,
            Self::Global(_) => WASM_EXTERN_GLOBAL,
            Self::Table { .. } => WASM_EXTERN_TABLE,
            Self::Memory { .. } => WASM_EXTERN_MEMORY,
            Self::Tag(_) => WASM_EXTERN_TAG,
        }
    }

    pub fn func(&self, engine: &Engine) -> Result<FuncType> {
        match self {
            Self::Func { resolved: Some(ty), .. } => Ok(ty.clone()),
            Self::Func { params, results, .. } => Ok(FuncType::new(engine, val_types(params)?, val_types(results)?)),
            _ => Err(not_of("function")),
        }
    }

    pub fn global(&self) -> Result<&GlobalType> {
        if let Self::Global(ty) = self { Ok(ty) } else { Err(not_of("global")) }
    }

    pub fn table(&self) -> Result<&TableType> {
        if let Self::Table { ty, .. } = self { Ok(ty) } else { Err(not_of("table")) }
    }

    pub fn memory(&self) -> Result<&MemoryType> {
        if let Self::Memory { ty, .. } = self { Ok(ty) } else { Err(not_of("memory")) }
    }

    pub fn tag(&self, engine: &Engine) -> Result<TagType> {
        if let Self::Tag(ty) = self { ty.func(engine).map(TagType::new) } else { Err(not_of("tag")) }
    }
}

impl wasm_importtype_t {
    pub fn new(module: &str, name: &str, ty: ExternType) -> Self {
        Self { module: module.into(), name: name.into(), ty: wasm_externtype_t::new(ty) }
    }
}

impl wasm_exporttype_t {
    pub fn new(name: &str, ty: ExternType) -> Self {
        Self { name: name.into(), ty: wasm_externtype_t::new(ty) }
    }
}

pub fn val_types(types: &wasm_valtype_vec_t) -> Result<Vec<ValType>> {
    types.iter().map(|ty| ty.get().cloned()).collect()
}

fn not_of(kind: &str) -> anyhow::Error {
    anyhow!("the type is not that of a {kind}")
}

export!(
    fn wasm_externtype_kind(ty: &wasm_externtype_t) -> wasm_externkind_t {
        ty.kind()
    }

    /// Takes the contents of both vectors.
    fn wasm_functype_new(params: &mut wasm_valtype_vec_t, results: &mut wasm_valtype_vec_t) -> Own<wasm_functype_t> {
        wasm_functype_t::Func { params: take(params), results: take(results), resolved: None }
    }

    fn wasm_functype_params(ty: &wasm_functype_t) -> Option<&wasm_valtype_vec_t> {
        if let wasm_functype_t::Func { params, .. } = ty { Some(params) } else { None }
    }

    fn wasm_functype_results(ty: &wasm_functype_t) -> Option<&wasm_valtype_vec_t> {
        if let wasm_functype_t::Func { results, .. } = ty { Some(results) } else { None }
    }

    fn wasm_globaltype_new(content: Own<wasm_valtype_t>, mutability: wasm_mutability_t) -> Own<wasm_globaltype_t> {
        let mutability = match mutability {
            WASM_CONST => Mutability::Const,
            WASM_VAR => Mutability::Var,
            other => bail!("{other} is no mutability"),
        };
        wasm_globaltype_t::new(GlobalType::new(content.take()?, mutability))
    }

    fn wasm_globaltype_content(ty: &wasm_globaltype_t) -> Option<&wasm_valtype_t> {
        Some(ty.global()?.content())
    }

    fn wasm_globaltype_mutability(ty: &wasm_globaltype_t) -> wasm_mutability_t {
        if ty.global()?.mutability() == Mutability::Var { WASM_VAR } else { WASM_CONST }
    }

    /// Null unless the elements are references.
    fn wasm_tabletype_new(element: Own<wasm_valtype_t>, limits: &wasm_limits_t) -> Option<Box<wasm_tabletype_t>> {
        let ValType::Ref(element) = element.take()? else { return Ok(None) };
        Some(wasm_tabletype_t::new(TableType::new(element, limits.min, limits.maximum())))
    }

    fn wasm_tabletype_element(ty: &wasm_tabletype_t) -> Option<&wasm_valtype_t> {
        if let wasm_tabletype_t::Table { element, .. } = ty { Some(element) } else { None }
    }

    fn wasm_tabletype_limits(ty: &wasm_tabletype_t) -> Option<&wasm_limits_t> {
        if let wasm_tabletype_t::Table { limits, .. } = ty { Some(limits) } else { None }
    }

    fn wasm_memorytype_new(limits: &wasm_limits_t) -> Own<wasm_memorytype_t> {
        wasm_memorytype_t::new(MemoryType::new(limits.min, limits.maximum()))
    }

    fn wasm_memorytype_limits(ty: &wasm_memorytype_t) -> Option<&wasm_limits_t> {
        if let wasm_memorytype_t::Memory { limits, .. } = ty { Some(limits) } else { None }
    }

    fn wasmtime_memorytype_new(
        min: u64,
        has_max: bool,
        max: u64,
        is_64: bool,
        is_shared: bool,
        page_size_log2: u8,
        out: Out<Own<wasm_memorytype_t>>,
    ) -> Status {
        let mut builder = MemoryType::builder();
        builder.min(min).max(has_max.then_some(max)).memory64(is_64).shared(is_shared).page_size_log2(page_size_log2);
        out.set(wasm_memorytype_t::new(builder.build()?))
    }

    fn wasmtime_memorytype_minimum(ty: &wasm_memorytype_t) -> u64 {
        ty.memory()?.minimum()
    }

    fn wasmtime_memorytype_maximum(ty: &wasm_memorytype_t, out: Out<u64>) -> bool {
        out.set_some(ty.memory()?.maximum())
    }

    fn wasmtime_memorytype_is64(ty: &wasm_memorytype_t) -> bool {
        ty.memory()?.is_64()
    }

    fn wasmtime_memorytype_isshared(ty: &wasm_memorytype_t) -> bool {
        ty.memory()?.is_shared()
    }

    fn wasmtime_memorytype_page_size(ty: &wasm_memorytype_t) -> u64 {
        ty.memory()?.page_size()
    }

    fn wasmtime_memorytype_page_size_log2(ty: &wasm_memorytype_t) -> u8 {
        ty.memory()?.page_size_log2()
    }

    fn wasm_tagtype_new(ty: Own<wasm_functype_t>) -> Own<wasm_tagtype_t> {
        wasm_tagtype_t::Tag(Box::new(ty.take()?))
    }

    fn wasm_tagtype_functype(ty: &wasm_tagtype_t) -> Option<&wasm_functype_t> {
        if let wasm_tagtype_t::Tag(ty) = ty { Some(&**ty) } else { None }
    }

    /// Takes the contents of both names.
    fn wasm_importtype_new(
        module: &mut wasm_name_t,
        name: &mut wasm_name_t,
        ty: Own<wasm_externtype_t>,
    ) -> Own<wasm_importtype_t> {
        wasm_importtype_t { module: take(module), name: take(name), ty: ty.take()? }
    }

    fn wasm_importtype_module(import: &wasm_importtype_t) -> Option<&wasm_name_t> {
        Some(&import.module)
    }

    fn wasm_importtype_name(import: &wasm_importtype_t) -> Option<&wasm_name_t> {
        Some(&import.name)
    }

    fn wasm_importtype_type(import: &wasm_importtype_t) -> Option<&wasm_externtype_t> {
        Some(&import.ty)
    }

    /// Takes the contents of the name.
    fn wasm_exporttype_new(name: &mut wasm_name_t, ty: Own<wasm_externtype_t>) -> Own<wasm_exporttype_t> {
        wasm_exporttype_t { name: take(name), ty: ty.take()? }
    }

    fn wasm_exporttype_name(item: &wasm_exporttype_t) -> Option<&wasm_name_t> {
        Some(&item.name)
    }

    fn wasm_exporttype_type(item: &wasm_exporttype_t) -> Option<&wasm_externtype_t> {
        Some(&item.ty)
    }
);
