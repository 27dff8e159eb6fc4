//! Managed references as plain numbers, for unchecked calls.

use anyhow::{Result, ensure};
use mimeo_module::HeapType;
use mimeo_runtime::Ref;
use rustc_hash::FxHashMap;

use super::{AnyRef, ExnRef, ExternRef, Kind, Rooted};
use crate::api::AsContextMut;
use crate::api::store::Core;

/// The objects whose addresses the host has been told since the last collection. It may name no others.
#[derive(Default)]
pub(in crate::api) struct Exposed {
    collections: u64,
    /// Whether each is an exception.
    objects: FxHashMap<Ref, bool>,
}

impl Core {
    fn exposed(&mut self) -> &mut FxHashMap<Ref, bool> {
        self.heap.finish_collection();
        let collections = self.heap.collections;
        let exposed = &mut self.state_mut().exposed;
        if exposed.collections != collections {
            *exposed = Exposed { collections, ..Exposed::default() };
        }
        &mut exposed.objects
    }

    /// The number for a reference of the hierarchy `top`, which `find` gives once no object is on the move.
    pub(in crate::api) fn expose(&mut self, top: HeapType, find: impl FnOnce(&Self) -> Result<Ref>) -> Result<u32> {
        self.exposed();
        let target = find(self)?;
        if target.is_object() {
            self.exposed().insert(target, top == HeapType::Exn);
        }
        Ok(target.0)
    }

    /// The reference of the hierarchy `top` that a number of the host's stands for.
    pub(in crate::api) fn recover(&mut self, top: HeapType, raw: u32) -> Result<Ref> {
        let target = Ref(raw);
        let is_valid = target.is_null()
            || match top {
                HeapType::Func => self.is_function(target),
                HeapType::Cont => false,
                _ if target.is_i31() => top != HeapType::Exn,
                _ => self.exposed().get(&target) == Some(&(top == HeapType::Exn)),
            };
        ensure!(is_valid, "{raw:#x} is no {top}ref of this store; a raw reference lasts until the next collection");
        Ok(target)
    }
}

macro_rules! raw_references {
    ($($kind:ident)*) => {$(
        impl $kind {
            /// The number that stands for it in a [`ValRaw`](crate::ValRaw), until something allocates or collects.
            pub fn to_raw(&self, mut store: impl AsContextMut) -> Result<u32> {
                store.as_context_mut().core().expose(Self::HEAP_TYPE, |core| self.0.get(core))
            }

            /// The reference that such a number stands for; 0 is null.
            ///
            /// # Panics
            /// Unless the store has given out that number since its last collection.
            pub fn from_raw(mut store: impl AsContextMut, raw: u32) -> Option<Rooted<Self>> {
                let core = store.as_context_mut().core();
                let target = core.recover(Self::HEAP_TYPE, raw).unwrap_or_else(|error| panic!("{error}"));
                core.root_nullable(target)
            }
        }
    )*};
}
raw_references!(AnyRef ExnRef ExternRef);
