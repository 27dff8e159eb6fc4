//! What all objects have in common: identity, host info and casts.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Error, Result, anyhow, bail};
use mimeo::{Extern, Instance, Module};

use super::wasm_store_t;
use crate::boundary::{Env, Own};
use crate::error::duplicate;

/// It is also each of the types that C can cast to it, so a cast only checks the kind.
#[derive(Clone)]
pub struct wasm_ref_t {
    object: Arc<Object>,
    /// Outside the object, as the store itself keeps objects.
    store: Option<wasm_store_t>,
}

/// What copies of a reference share.
pub struct Object {
    referent: Referent,
    host_info: Mutex<Env>,
}

pub enum Referent {
    Extern(Extern),
    Instance(Instance),
    Module(Module),
    Trap(Error),
    Foreign,
}

impl Object {
    pub fn new(referent: Referent) -> Arc<Self> {
        Arc::new(Self { referent, host_info: Mutex::default() })
    }

    fn host_info(&self) -> MutexGuard<'_, Env> {
        self.host_info.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_host_info(&self, info: Env) {
        let old = std::mem::replace(&mut *self.host_info(), info);
        // Its finalizer may use this object, so it runs after the lock is released.
        drop(old);
    }
}

impl wasm_ref_t {
    pub fn new(object: Arc<Object>, store: Option<wasm_store_t>) -> Self {
        Self { object, store }
    }

    pub fn without_store(referent: Referent) -> Self {
        Self::new(Object::new(referent), None)
    }

    pub fn trap(error: Error) -> Self {
        Self::without_store(Referent::Trap(error))
    }

    pub fn object(&self) -> &Arc<Object> {
        &self.object
    }

    pub fn referent(&self) -> &Referent {
        &self.object.referent
    }

    pub fn store(&self) -> Result<&wasm_store_t> {
        self.store.as_ref().context("the object belongs to no store")
    }

    pub fn item(&self) -> Result<Extern> {
        if let &Referent::Extern(item) = self.referent() { Ok(item) } else { bail!("the object cannot be imported") }
    }

    pub fn module(&self) -> Result<&Module> {
        if let Referent::Module(module) = self.referent() { Ok(module) } else { bail!("the object is no module") }
    }

    pub fn error(&self) -> Result<&Error> {
        if let Referent::Trap(error) = self.referent() { Ok(error) } else { bail!("the object is no trap") }
    }

    pub fn into_error(self) -> Error {
        match Arc::try_unwrap(self.object) {
            Ok(Object { referent: Referent::Trap(error), .. }) => error,
            Ok(_) => anyhow!("the object is no trap"),
            Err(shared) => Self::new(shared, None).error().map_or_else(|mistake| mistake, duplicate),
        }
    }
}

macro_rules! references {
    ($($type:ident $prefix:ident;)*) => {$(
        boxed! { $type: $prefix [_copy _delete]; }

        export! {
            fn [$prefix _same](a: Option<&$type>, b: Option<&$type>) -> bool {
                a.map(|a| Arc::as_ptr(&a.object)) == b.map(|b| Arc::as_ptr(&b.object))
            }

            fn [$prefix _get_host_info](reference: Option<&$type>) -> *mut c_void {
                reference.map(|reference| reference.object.host_info().data()).unwrap_or_default()
            }

            fn [$prefix _set_host_info](reference: &$type, info: *mut c_void) {
                reference.object.set_host_info(Env::new(info, None))
            }

            fn [$prefix _set_host_info_with_finalizer](reference: &$type, info: Env) {
                reference.object.set_host_info(info)
            }
        }
    )*};
}
references! { wasm_ref_t wasm_ref; }

macro_rules! casts {
    ($base:ident $base_type:ident; $($name:ident $type:ident $pattern:pat,)*) => {$(
        export! {
            fn [wasm_ $name _as_ $base](object: Option<&mut $type>) -> Option<&mut $base_type> { object }

            fn [wasm_ $name _as_ $base _const](object: Option<&$type>) -> Option<&$base_type> { object }

            fn [wasm_ $base _as_ $name](object: Option<&mut $base_type>) -> Option<&mut $type> {
                object.filter(|object| matches!(object.referent(), $pattern))
            }

            fn [wasm_ $base _as_ $name _const](object: Option<&$base_type>) -> Option<&$type> {
                object.filter(|object| matches!(object.referent(), $pattern))
            }
        }
    )*};
}

macro_rules! subtypes {
    ($($name:ident $type:ident $prefix:ident $pattern:pat,)*) => {
        $(pub type $type = wasm_ref_t;)*
        references! { $($type $prefix;)* }
        casts! { ref wasm_ref_t; $($name $type $pattern,)* }
    };
}
subtypes! {
    trap wasm_trap_t wasm_trap Referent::Trap(_),
    foreign wasm_foreign_t wasm_foreign Referent::Foreign,
    module wasm_module_t wasm_module Referent::Module(_),
    instance wasm_instance_t wasm_instance Referent::Instance(_),
    extern wasm_extern_t wasm_extern Referent::Extern(_),
    func wasm_func_t wasm_func Referent::Extern(Extern::Func(_)),
    global wasm_global_t wasm_global Referent::Extern(Extern::Global(_)),
    table wasm_table_t wasm_table Referent::Extern(Extern::Table(_)),
    memory wasm_memory_t wasm_memory Referent::Extern(Extern::Memory(_)),
}
casts! {
    extern wasm_extern_t;
    func wasm_func_t Referent::Extern(Extern::Func(_)),
    global wasm_global_t Referent::Extern(Extern::Global(_)),
    table wasm_table_t Referent::Extern(Extern::Table(_)),
    memory wasm_memory_t Referent::Extern(Extern::Memory(_)),
}

vectors! { _new_uninitialized; wasm_extern_vec_t: wasm_extern_vec of Own<wasm_extern_t>; }

export!(
    /// An object that is nothing but its identity and its host info.
    fn wasm_foreign_new(_store: Option<&wasm_store_t>) -> Own<wasm_foreign_t> {
        wasm_foreign_t::without_store(Referent::Foreign)
    }
);
