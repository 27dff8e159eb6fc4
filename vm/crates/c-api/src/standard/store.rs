//! A store that its objects share.

use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Weak};

use anyhow::{Result, bail};
use mimeo::{AsContextMut, Extern, Store, StoreContextMut};
use mimeo_core::internals::RawHandle;

use super::object::{Object, Referent, wasm_ref_t};
use crate::boundary::Own;
use crate::config::wasm_engine_t;

pub type Context<'a> = StoreContextMut<'a, Objects>;

/// It lives until C has deleted it and all its objects, in any order.
#[derive(Clone)]
pub struct wasm_store_t(pub(super) Arc<Shared>);

pub struct Shared(UnsafeCell<Store<Objects>>);

// SAFETY: `wasm.h` lets only one thread at a time use a store and its objects.
unsafe impl Sync for Shared {}

pub struct Objects {
    store: Weak<Shared>,
    /// The one object for each item that C has seen, which gives the item its identity and keeps its host info.
    items: HashMap<(Discriminant<Extern>, u32), Arc<Object>>,
}

boxed! { wasm_store_t: wasm_store [_delete]; }

impl wasm_store_t {
    /// Each C function takes one, and nothing here keeps it.
    pub fn context(&self) -> Context<'_> {
        // SAFETY: One thread uses the store. An outer function that has a context is then waiting for a host function,
        // which may use the store in any way.
        unsafe { &mut *self.0.0.get() }.as_context_mut()
    }
}

impl Objects {
    pub fn wrap(&self, object: Arc<Object>) -> wasm_ref_t {
        wasm_ref_t::new(object, self.store.upgrade().map(wasm_store_t))
    }

    pub fn item(&mut self, item: impl Into<Extern>) -> Result<wasm_ref_t> {
        let item = item.into();
        let (_, id) = match item {
            Extern::Func(func) => func.into_parts(),
            Extern::Global(global) => global.into_parts(),
            Extern::Table(table) => table.into_parts(),
            Extern::Memory(memory) => memory.into_parts(),
            Extern::Tag(tag) => tag.into_parts(),
            _ => bail!("wasm.h has no kind for this item"),
        };
        let object = self.items.entry((discriminant(&item), id)).or_insert_with(|| Object::new(Referent::Extern(item)));
        let object = object.clone();
        Ok(self.wrap(object))
    }
}

export!(
    fn wasm_store_new(engine: &wasm_engine_t) -> Own<wasm_store_t> {
        wasm_store_t(Arc::new_cyclic(|store| {
            Shared(Store::new(engine, Objects { store: store.clone(), items: HashMap::new() }).into())
        }))
    }
);
