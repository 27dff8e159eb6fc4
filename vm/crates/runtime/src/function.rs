//! Function references and what they stand for.
#![allow(unsafe_code)]

use std::sync::Arc;

use mimeo_module::{DefinedFuncIndex, TypeHandle, TypeId, ValType};

use super::context::GROUP_BITS;
use super::{Cause, HostFuncId, InstanceId, RawVal, Ref, Store, Trap};

/// References to host functions begin here, and those to guest functions end.
pub(super) const FIRST_HOST_REF: u32 = 1 << 31;

/// Takes the calling instance, if there is one, and cells that hold the arguments and receive the results.
///
/// There are at least as many cells as the longer of the two lists needs. References in them are not roots. The cause
/// of a failure is boxed so that the result fits in a register.
pub trait HostCallback:
    Fn(&mut Store, Option<InstanceId>, &mut [RawVal]) -> Result<(), Box<Cause>> + Send + Sync + 'static
{
}

impl<F> HostCallback for F where
    F: Fn(&mut Store, Option<InstanceId>, &mut [RawVal]) -> Result<(), Box<Cause>> + Send + Sync + 'static
{
}

/// The types of a host function's parameters and results, if they are known when its handler is compiled.
pub trait KnownTypes {
    const TYPES: Option<(&'static [ValType], &'static [ValType])>;
}

/// The types are known only at run time.
impl KnownTypes for () {
    const TYPES: Option<(&'static [ValType], &'static [ValType])> = None;
}

/// A function written in Rust.
#[repr(C)]
pub struct HostFunc<F: ?Sized = dyn HostCallback> {
    /// The address of code that is made for the type of the callback and takes its values in registers, or 0.
    pub shortcut: usize,
    /// Likewise for one that has more values, or floats. It needs more of its stub.
    pub wide_shortcut: usize,
    /// The id of `ty`, where generated code can read it.
    pub type_id: u32,
    pub ty: TypeHandle,
    /// How many cells a call needs.
    pub cells: usize,
    /// The store may not [be ready](Store::is_ready) afterwards.
    pub callback: F,
}

impl<F: HostCallback> HostFunc<F> {
    pub fn new(ty: TypeHandle, callback: F) -> Self {
        let signature = ty.signature();
        let cells = signature.params.len().max(signature.results.len());
        Self { shortcut: 0, wide_shortcut: 0, type_id: ty.id.0, ty, cells, callback }
    }
}

/// The target of a function reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Guest { instance: InstanceId, func: DefinedFuncIndex },
    Host(HostFuncId),
}

impl Store {
    /// Adds a host function and gives the reference to it.
    pub fn new_host_func(&mut self, func: Arc<HostFunc>) -> Ref {
        Ref(FIRST_HOST_REF | self.host_funcs.push(func).0)
    }

    /// The reference that the next host function gets.
    pub fn next_host_func(&self) -> Ref {
        Ref(FIRST_HOST_REF | self.host_funcs.next_key().0)
    }

    /// What a function reference of this store, other than null, stands for.
    #[inline]
    pub fn function(&self, reference: Ref) -> Function {
        if let Some(index) = reference.0.checked_sub(FIRST_HOST_REF) {
            return Function::Host(HostFuncId(index));
        }
        let instances = self.instances.as_values_slice();
        let index = instances.partition_point(|instance| instance.func_base <= reference.0) - 1;
        let func = DefinedFuncIndex(reference.0 - instances[index].func_base);
        Function::Guest { instance: InstanceId(index as u32), func }
    }

    /// Whether [`Store::function`] may be given this reference.
    pub fn is_function(&self, reference: Ref) -> bool {
        match reference.0.checked_sub(FIRST_HOST_REF) {
            Some(index) => self.host_funcs.is_valid(HostFuncId(index)),
            None => {
                let instances = self.instances.as_values_slice();
                let owner = instances[..instances.partition_point(|it| it.func_base <= reference.0)].last();
                owner.is_some_and(|it| it.module.bodies.is_valid(DefinedFuncIndex(reference.0 - it.func_base)))
            }
        }
    }

    /// The reference that the first function of the next instance gets.
    pub(super) fn next_func_base(&self) -> u32 {
        let end =
            self.instances.values().next_back().map_or(1, |last| last.func_base + last.module.bodies.len() as u32);
        end.next_multiple_of(1 << GROUP_BITS)
    }

    /// The type that a function was defined with.
    #[inline]
    pub fn func_type(&self, function: Function) -> &TypeHandle {
        match function {
            Function::Host(id) => &self.host_funcs[id].ty,
            Function::Guest { instance, func } => {
                let module = &self.instances[instance].module;
                module.func_type(module.func_index(func))
            }
        }
    }

    /// Checks an element that `call_indirect` has found in its table.
    #[inline]
    pub fn indirect_target(&self, element: Ref, expected: TypeId) -> Result<Function, Trap> {
        if element.is_null() {
            return Err(Trap::IndirectCallToNull);
        }
        let function = self.function(element);
        if self.func_type(function).supertypes.contains(&expected) { Ok(function) } else { Err(Trap::BadSignature) }
    }

    /// Runs a host function on [`HostFunc::cells`] cells.
    #[inline]
    pub fn call_host(
        &mut self,
        id: HostFuncId,
        caller: Option<InstanceId>,
        cells: &mut [RawVal],
    ) -> Result<(), Box<Cause>> {
        let func = Arc::as_ptr(&self.host_funcs[id]);
        // SAFETY: A store keeps its functions until it is dropped, which a callback that borrows it cannot bring about.
        let result = (unsafe { &*func }.callback)(self, caller, cells);
        self.make_ready();
        result
    }
}
