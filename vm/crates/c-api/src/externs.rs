//! The globals, tables, memories and tags that instances import and export.

use anyhow::{Result, bail};
use mimeo::{AsContextMut, Extern, Global, Memory, RootScope, SharedMemory, Table, Tag};

use crate::boundary::{Own, Status};
use crate::config::wasm_engine_t;
use crate::handle::{wasmtime_func_t, wasmtime_global_t, wasmtime_memory_t, wasmtime_table_t, wasmtime_tag_t};
use crate::types::{wasm_externtype_t, wasm_globaltype_t, wasm_memorytype_t, wasm_tabletype_t, wasm_tagtype_t};
use crate::value::wasmtime_val_t;

type wasmtime_sharedmemory_t = SharedMemory;

tagged! {
    /// Only one that is a shared memory owns anything.
    enum wasmtime_extern_t: wasmtime_extern_kind_t, wasmtime_extern_union_t {
        WASMTIME_EXTERN_FUNC = 0 => Func(func: wasmtime_func_t),
        WASMTIME_EXTERN_GLOBAL = 1 => Global(global: wasmtime_global_t),
        WASMTIME_EXTERN_TABLE = 2 => Table(table: wasmtime_table_t),
        WASMTIME_EXTERN_MEMORY = 3 => Memory(memory: wasmtime_memory_t),
        WASMTIME_EXTERN_SHAREDMEMORY = 4 => SharedMemory(sharedmemory: Own<wasmtime_sharedmemory_t>),
        WASMTIME_EXTERN_TAG = 5 => Tag(tag: wasmtime_tag_t),
    }
}

boxed! { wasmtime_sharedmemory_t: wasmtime_sharedmemory [_clone _delete]; }

impl wasmtime_extern_t {
    pub fn new(store: impl AsContextMut, item: Extern) -> Result<Self> {
        Ok(match item {
            Extern::Func(func) => Self::Func(func.into()),
            Extern::Global(global) => Self::Global(global.into()),
            Extern::Table(table) => Self::Table(table.into()),
            // The ABI tells the two by their type, and has no function that shares a memory later.
            Extern::Memory(memory) if memory.ty(&store).is_shared() => Self::SharedMemory(memory.share(store)?.into()),
            Extern::Memory(memory) => Self::Memory(memory.into()),
            Extern::Tag(tag) => Self::Tag(tag.into()),
            _ => bail!("the C API has no kind for this item"),
        })
    }

    pub fn get(&self) -> Result<Extern> {
        Ok(match self {
            Self::Func(func) => func.get()?.into(),
            Self::Global(global) => global.get()?.into(),
            Self::Table(table) => table.get()?.into(),
            Self::Memory(memory) => memory.get()?.into(),
            Self::SharedMemory(shared) => shared.get()?.clone().into(),
            Self::Tag(tag) => tag.get()?.into(),
        })
    }
}

export!(
    fn wasmtime_extern_delete(item: Option<&mut wasmtime_extern_t>) {
        if let Some(wasmtime_extern_t::SharedMemory(memory)) = item {
            *memory = Own(None);
        }
    }

    fn wasmtime_extern_type(context: Context, item: &wasmtime_extern_t) -> Own<wasm_externtype_t> {
        match item {
            // As an `Extern` that is never imported, it would stay with its engine.
            wasmtime_extern_t::SharedMemory(memory) => wasm_externtype_t::new(memory.get()?.ty()),
            item => wasm_externtype_t::new(item.get()?.ty(&context)),
        }
    }
);

export!(
    fn wasmtime_global_new(
        context: Context,
        ty: &wasm_globaltype_t,
        value: &wasmtime_val_t,
        out: Out<wasmtime_global_t>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let value = value.to_val(&mut scope)?;
        out.set(Global::new(&mut scope, ty.global()?.clone(), value)?)
    }

    fn wasmtime_global_type(context: &Context, global: &wasmtime_global_t) -> Own<wasm_globaltype_t> {
        wasm_globaltype_t::new(global.get()?.ty(context))
    }

    fn wasmtime_global_get(context: Context, global: &wasmtime_global_t, out: Out<wasmtime_val_t>) {
        let mut scope = RootScope::new(context);
        out.set_or_default(crate::boundary::catch(|| {
            let value = global.get()?.get(&mut scope);
            wasmtime_val_t::new(&mut scope, value)
        }))?
    }

    fn wasmtime_global_set(context: Context, global: &wasmtime_global_t, value: &wasmtime_val_t) -> Status {
        let mut scope = RootScope::new(context);
        let value = value.to_val(&mut scope)?;
        global.get()?.set(&mut scope, value)?
    }
);

export!(
    fn wasmtime_table_new(
        context: Context,
        ty: &wasm_tabletype_t,
        init: &wasmtime_val_t,
        out: Out<wasmtime_table_t>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let init = init.to_ref(&mut scope)?;
        out.set(Table::new(&mut scope, ty.table()?.clone(), init)?)
    }

    fn wasmtime_table_type(context: &Context, table: &wasmtime_table_t) -> Own<wasm_tabletype_t> {
        wasm_tabletype_t::new(table.get()?.ty(context))
    }

    /// False if the index is out of bounds.
    fn wasmtime_table_get(context: Context, table: &wasmtime_table_t, index: u64, out: Out<wasmtime_val_t>) -> bool {
        let mut scope = RootScope::new(context);
        let element = table.get()?.get(&mut scope, index);
        out.set_some(element.map(|element| wasmtime_val_t::new(&mut scope, element.into())).transpose()?)
    }

    fn wasmtime_table_set(context: Context, table: &wasmtime_table_t, index: u64, value: &wasmtime_val_t) -> Status {
        let mut scope = RootScope::new(context);
        let value = value.to_ref(&mut scope)?;
        table.get()?.set(&mut scope, index, value)?
    }

    fn wasmtime_table_size(context: &Context, table: &wasmtime_table_t) -> u64 {
        table.get()?.size(context)
    }

    fn wasmtime_table_grow(
        context: Context,
        table: &wasmtime_table_t,
        delta: u64,
        init: &wasmtime_val_t,
        previous_size: Out<u64>,
    ) -> Status {
        let mut scope = RootScope::new(context);
        let init = init.to_ref(&mut scope)?;
        previous_size.set(table.get()?.grow(&mut scope, delta, init)?)
    }
);

export!(
    fn wasmtime_memory_new(context: Context, ty: &wasm_memorytype_t, out: Out<wasmtime_memory_t>) -> Status {
        out.set(Memory::new(context, ty.memory()?.clone())?)
    }

    fn wasmtime_memory_type(context: &Context, memory: &wasmtime_memory_t) -> Own<wasm_memorytype_t> {
        wasm_memorytype_t::new(memory.get()?.ty(context))
    }

    /// Valid until the memory grows.
    fn wasmtime_memory_data(context: &Context, memory: &wasmtime_memory_t) -> *mut u8 {
        memory.get()?.data_ptr(context)
    }

    /// In bytes.
    fn wasmtime_memory_data_size(context: &Context, memory: &wasmtime_memory_t) -> usize {
        memory.get()?.data_size(context)
    }

    /// In pages.
    fn wasmtime_memory_size(context: &Context, memory: &wasmtime_memory_t) -> u64 {
        memory.get()?.size(context)
    }

    fn wasmtime_memory_grow(
        context: Context,
        memory: &wasmtime_memory_t,
        delta: u64,
        previous_size: Out<u64>,
    ) -> Status {
        previous_size.set(memory.get()?.grow(context, delta)?)
    }

    fn wasmtime_memory_page_size(context: &Context, memory: &wasmtime_memory_t) -> u64 {
        memory.get()?.page_size(context)
    }

    fn wasmtime_memory_page_size_log2(context: &Context, memory: &wasmtime_memory_t) -> u8 {
        memory.get()?.page_size_log2(context)
    }
);

export!(
    fn wasmtime_sharedmemory_new(
        engine: &wasm_engine_t,
        ty: &wasm_memorytype_t,
        out: Out<Own<wasmtime_sharedmemory_t>>,
    ) -> Status {
        out.set(SharedMemory::new(engine, ty.memory()?.clone())?)
    }

    fn wasmtime_sharedmemory_type(memory: &wasmtime_sharedmemory_t) -> Own<wasm_memorytype_t> {
        wasm_memorytype_t::new(memory.ty())
    }

    /// It never moves.
    fn wasmtime_sharedmemory_data(memory: &wasmtime_sharedmemory_t) -> *mut u8 {
        std::cell::UnsafeCell::raw_get(memory.data().as_ptr())
    }

    fn wasmtime_sharedmemory_data_size(memory: &wasmtime_sharedmemory_t) -> usize {
        memory.data_size()
    }

    fn wasmtime_sharedmemory_size(memory: &wasmtime_sharedmemory_t) -> u64 {
        memory.size()
    }

    fn wasmtime_sharedmemory_grow(memory: &wasmtime_sharedmemory_t, delta: u64, previous_size: Out<u64>) -> Status {
        previous_size.set(memory.grow(delta)?)
    }
);

export!(
    fn wasmtime_tag_new(context: Context, ty: &wasm_tagtype_t, out: Out<wasmtime_tag_t>) -> Status {
        let ty = ty.tag(context.engine())?;
        out.set(Tag::new(context, &ty)?)
    }

    fn wasmtime_tag_type(context: &Context, tag: &wasmtime_tag_t) -> Own<wasm_tagtype_t> {
        wasm_tagtype_t::new(tag.get()?.ty(context))
    }

    fn wasmtime_tag_eq(context: &Context, a: &wasmtime_tag_t, b: &wasmtime_tag_t) -> bool {
        Tag::eq(&a.get()?, &b.get()?, context)
    }
);
