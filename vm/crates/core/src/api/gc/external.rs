//! The host's own objects, as guests hold them.

use std::any::Any;

use anyhow::Result;

use super::rooted::Root;
use super::{AnyRef, GcHeapOutOfMemory, Rooted};
use crate::api::{AsContextMut, StoreContext, StoreContextMut};

/// A Rust value that a guest can hold but not look into: what an `externref` points to.
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let greeting = ExternRef::new(&mut store, String::from("hello"))?;
/// let text = greeting.data(&store)?.and_then(|data| data.downcast_ref::<String>());
/// assert_eq!(text.unwrap(), "hello");
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ExternRef(pub(super) Root);

impl ExternRef {
    /// Moves a value into the store. It is dropped by a collection that finds it unreachable, or with the store.
    ///
    /// # Errors
    /// [`GcHeapOutOfMemory<V>`], or a limiter's error.
    pub fn new<V: Any + Send + Sync>(mut store: impl AsContextMut, value: V) -> Result<Rooted<Self>> {
        let core = store.as_context_mut().core();
        let mut value = Some(value);
        let object = core.uninterrupted(|store| store.new_extern(|| Box::new(value.take().expect("it is taken once"))));
        let object = object.map_err(|cause| GcHeapOutOfMemory::explain(core.error(cause), value))?;
        Ok(core.root(object))
    }

    /// `extern.convert_any`.
    pub fn convert_any(mut store: impl AsContextMut, anyref: Rooted<AnyRef>) -> Result<Rooted<Self>> {
        let core = store.as_context_mut().core();
        Ok(core.root(anyref.get(core)?))
    }

    /// The host's value. There is none if the reference was converted from a struct, an array or an `i31`.
    pub fn data<'a, T: 'static>(
        &self,
        store: impl Into<StoreContext<'a, T>>,
    ) -> Result<Option<&'a (dyn Any + Send + Sync)>> {
        let core = store.into().core();
        Ok(core.heap.extern_data(self.0.get(core)?))
    }

    /// Like [`ExternRef::data`], for changing the value.
    pub fn data_mut<'a, T: 'static>(
        &self,
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> Result<Option<&'a mut (dyn Any + Send + Sync)>> {
        let core = store.into().core();
        let target = self.0.get(core)?;
        Ok(core.heap.extern_data_mut(target))
    }
}
