//! A module whose imports have been looked up.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use mimeo_module::{Entity, ExternType};
use mimeo_runtime as runtime;

use super::Definition;
use crate::api::{AsContextMut, Instance, Module};

/// A module with its imports, from [`Linker::instantiate_pre`](crate::Linker::instantiate_pre). This is the fastest way
/// to make many instances. It is cheap to clone, and threads may share it.
pub struct InstancePre<T> {
    module: Module,
    imports: Arc<[Definition<T>]>,
}

impl<T: 'static> InstancePre<T> {
    pub(super) fn new(module: &Module, imports: Arc<[Definition<T>]>) -> Result<Self> {
        let decoded = module.decoded();
        for (import, definition) in decoded.imports.iter().zip(&*imports) {
            if let Definition::Host(func) = definition
                && !matches!(import.entity, Entity::Func(index) if func.ty().is_subtype_of(decoded.func_type(index)))
            {
                decoded.check_import(import, &ExternType::Func(func.ty().clone()))?;
            }
        }
        Ok(Self { module: module.clone(), imports })
    }

    /// The module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Makes an instance, and runs its start function.
    ///
    /// # Errors
    /// As for [`Instance::new`].
    pub fn instantiate(&self, mut store: impl AsContextMut<Data = T>) -> Result<Instance> {
        let mut store = store.as_context_mut();
        store.as_context_mut().core().host_funcs.reserve(self.imports.len());
        let mut imports = Vec::with_capacity(self.imports.len());
        for definition in &*self.imports {
            imports.push(match definition {
                Definition::Host(func) => runtime::Extern::Func(func.add_to(&mut store)),
                Definition::Stored(item) => item.raw(store.as_context_mut().core())?,
                Definition::Shared(memory) => runtime::Extern::Memory(memory.add_to(store.as_context_mut().core())?),
            });
        }
        store.core().new_instance(&self.module, &imports)
    }
}

impl<T> Clone for InstancePre<T> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), imports: self.imports.clone() }
    }
}

impl<T> fmt::Debug for InstancePre<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InstancePre").field("module", &self.module).finish_non_exhaustive()
    }
}
