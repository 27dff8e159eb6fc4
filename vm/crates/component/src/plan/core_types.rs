//! The core types that occur in a component's own: those of built-in functions, and of imported modules.

use anyhow::{Context, Result, ensure};
use mimeo_core::{
    Engine, ExternType, FuncType, GlobalType, HeapType, MemoryType, Module, Mutability, RefType, TableType, TagType,
    ValType,
};
use wasmparser::types::{CoreTypeId, EntityType, Types};
use wasmparser::{self as wp, AbstractHeapType};

use super::ModuleTy;

pub fn func_type(engine: &Engine, types: &Types, id: CoreTypeId) -> Option<FuncType> {
    let ty = types[id].unwrap_func();
    let list = |types: &[wp::ValType]| types.iter().map(|&ty| val_type(ty)).collect::<Option<Vec<_>>>();
    Some(FuncType::new(engine, list(ty.params())?, list(ty.results())?))
}

pub fn extern_type(engine: &Engine, types: &Types, entity: &EntityType) -> Option<ExternType> {
    Some(match *entity {
        EntityType::Func(id) | EntityType::FuncExact(id) => ExternType::Func(func_type(engine, types, id)?),
        EntityType::Tag(id) => ExternType::Tag(TagType::new(func_type(engine, types, id)?)),
        EntityType::Global(ty) => {
            let mutability = if ty.mutable { Mutability::Var } else { Mutability::Const };
            ExternType::Global(GlobalType::new(val_type(ty.content_type)?, mutability))
        }
        EntityType::Table(ty) if ty.table64 => {
            ExternType::Table(TableType::new64(ref_type(ty.element_type)?, ty.initial, ty.maximum))
        }
        EntityType::Table(ty) => {
            let maximum = ty.maximum.map(|maximum| maximum as u32);
            ExternType::Table(TableType::new(ref_type(ty.element_type)?, ty.initial as u32, maximum))
        }
        EntityType::Memory(ty) => ExternType::Memory(
            MemoryType::builder()
                .min(ty.initial)
                .max(ty.maximum)
                .memory64(ty.memory64)
                .shared(ty.shared)
                .build()
                .ok()?,
        ),
    })
}

fn val_type(ty: wp::ValType) -> Option<ValType> {
    Some(match ty {
        wp::ValType::I32 => ValType::I32,
        wp::ValType::I64 => ValType::I64,
        wp::ValType::F32 => ValType::F32,
        wp::ValType::F64 => ValType::F64,
        wp::ValType::V128 => ValType::V128,
        wp::ValType::Ref(ty) => ValType::Ref(ref_type(ty)?),
    })
}

fn ref_type(ty: wp::RefType) -> Option<RefType> {
    let wp::HeapType::Abstract { ty: heap, .. } = ty.heap_type() else { return None };
    macro_rules! same_names {
        ($($name:ident)*) => {
            match heap {
                $(AbstractHeapType::$name => HeapType::$name,)*
                _ => return None,
            }
        };
    }
    Some(RefType::new(
        ty.is_nullable(),
        same_names!(Func NoFunc Extern NoExtern Exn NoExn Any Eq I31 Struct Array None),
    ))
}

/// Checks that a module imports no more, and exports no less, than its type says.
pub fn check_module(module: &Module, ty: &ModuleTy) -> Result<()> {
    let known = |ty: &Option<ExternType>| ty.clone().context("it has a type that the host cannot describe");
    for import in module.imports() {
        let (first, second) = (import.module(), import.name());
        let check = || {
            fits(&known(ty.imports.get(&(first.into(), second.into())).context("it is not offered")?)?, &import.ty())
        };
        check().with_context(|| format!("the module's import {first:?} {second:?} does not fit"))?;
    }
    for (name, wanted) in &ty.exports {
        let check = || fits(&module.get_export(name).context("it is missing")?, &known(wanted)?);
        check().with_context(|| format!("the module's export {name:?} does not fit"))?;
    }
    Ok(())
}

fn fits(given: &ExternType, wanted: &ExternType) -> Result<()> {
    let within = |given: (u64, Option<u64>), wanted: (u64, Option<u64>)| {
        given.0 >= wanted.0 && wanted.1.is_none_or(|most| given.1.is_some_and(|maximum| maximum <= most))
    };
    let fits = match (given, wanted) {
        (ExternType::Memory(given), ExternType::Memory(wanted)) => {
            (given.is_64(), given.is_shared(), given.page_size())
                == (wanted.is_64(), wanted.is_shared(), wanted.page_size())
                && within((given.minimum(), given.maximum()), (wanted.minimum(), wanted.maximum()))
        }
        (ExternType::Table(given), ExternType::Table(wanted)) => {
            (given.is_64(), given.element()) == (wanted.is_64(), wanted.element())
                && within((given.minimum(), given.maximum()), (wanted.minimum(), wanted.maximum()))
        }
        _ => given == wanted,
    };
    ensure!(fits, "expected {wanted}, found {given}");
    Ok(())
}
