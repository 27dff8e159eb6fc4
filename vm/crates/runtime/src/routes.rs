//! The tables through which generated code reaches the functions of other instances and of the host.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::store_context::List;
use super::{Function, Ref, Store};

/// Each instance's function references start at a multiple of `1 << GROUP_BITS`, so such a group has one owner.
pub const GROUP_BITS: u32 = 10;

/// How generated code reaches an imported function.
#[repr(C)]
pub struct ImportRoute {
    /// The address of a guest function's slot, or of a [`HostFunc`](super::HostFunc).
    pub target: usize,
    /// The pinned register of a guest function, or 0.
    pub context: usize,
}

/// Owns the lists that the store's context points to. They stay empty until an indirect call leaves its instance.
#[derive(Default)]
pub(super) struct Routes {
    owners: Vec<usize>,
    host_funcs: Vec<usize>,
    /// How many instances `owners` covers.
    instances: usize,
}

impl Store {
    pub(super) fn import_route(&self, reference: Ref) -> ImportRoute {
        match self.function(reference) {
            Function::Host(id) => {
                ImportRoute { target: Arc::as_ptr(&self.host_funcs[id]).expose_provenance(), context: 0 }
            }
            Function::Guest { instance, func } => {
                let instance = &self.instances[instance];
                let slot = instance.code.call_tables().slots.wrapping_add(func.0 as usize);
                ImportRoute { target: slot.addr(), context: instance.context.pinned().0.addr() }
            }
        }
    }

    /// Lets indirect calls find every function that the store has now, without the runtime's help.
    #[inline]
    pub fn extend_routes(&mut self) {
        let Routes { owners, host_funcs, instances } = &mut self.routes;
        for instance in &self.instances.as_values_slice()[*instances..] {
            let (start, functions) = (instance.func_base as usize, instance.module.bodies.len());
            owners.resize(start >> GROUP_BITS, 0);
            owners.resize((start + functions).div_ceil(1 << GROUP_BITS), instance.context.pinned().0.addr());
        }
        *instances = self.instances.len();
        let added = &self.host_funcs.as_values_slice()[host_funcs.len()..];
        host_funcs.extend(added.iter().map(|func| Arc::as_ptr(func).expose_provenance()));
        self.context.owners.point_to(owners);
        self.context.host_funcs.point_to(host_funcs);
    }
}

impl List {
    fn point_to(&self, words: &mut [usize]) {
        self.base.store(words.as_mut_ptr(), Relaxed);
        self.len.store(words.len(), Relaxed);
    }
}
