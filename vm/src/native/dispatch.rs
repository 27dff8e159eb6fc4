//! Calls whose target generated code cannot reach by itself: uncompiled, imported, foreign or in doubt.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::ModuleCode;
use super::abi::{self, Place};
use super::activation::Activation;
use super::exit::{Exit, Outcome, leave_guest, overflow_cell};
use crate::module::{DefinedFuncIndex, FuncIndex, ModuleOffset, TypeId};
use crate::runtime::context::{ContextPtr, StoreContext};
use crate::runtime::{Cause, Frame, Function, HostFuncId, Instance, RawVal, Ref, Store, Trap};

/// The argument registers as a stub has saved them. Results go in the first cells of each kind.
#[repr(C)]
pub(super) struct Arguments {
    pub ints: [RawVal; abi::INT_PARAMS as usize],
    pub floats: [RawVal; abi::FLOAT_PARAMS as usize],
}

impl Arguments {
    /// The cell for a value of a call that is in progress in `shared`.
    #[inline]
    pub fn cell(this: *mut Self, shared: &StoreContext, place: Place) -> *mut RawVal {
        match place {
            Place::Int(index) => this.cast::<RawVal>().wrapping_add(index.into()),
            Place::Float(index) => this.cast::<RawVal>().wrapping_add((abi::INT_PARAMS + index).into()),
            Place::Overflow(cell) => overflow_cell(shared, cell),
        }
    }
}

/// What a dispatching stub calls. Its value is 0 to return the results in the arguments' place; otherwise it is the
/// code to jump to, and the last word of [`StoreContext::landing`] is that code's pinned register.
pub(super) type Dispatcher = extern "C" fn(&StoreContext, *mut Arguments) -> Outcome;

pub(super) extern "C" fn compile(shared: &StoreContext, arguments: *mut Arguments) -> Outcome {
    leave_guest(shared, |exit| {
        let target = Function::Guest { instance: exit.instance, func: DefinedFuncIndex(callee(exit.context)) };
        go_to(exit, target, arguments)
    })
}

pub(super) extern "C" fn import(shared: &StoreContext, arguments: *mut Arguments) -> Outcome {
    leave_guest(shared, |exit| {
        let reference = exit.store.instances[exit.instance].imported_functions[FuncIndex(callee(exit.context))];
        let target = exit.store.function(reference);
        go_to(exit, target, arguments)
    })
}

pub(super) extern "C" fn resolve(shared: &StoreContext, arguments: *mut Arguments) -> Outcome {
    leave_guest(shared, |exit| {
        // SAFETY: The pinned register is that of a live instance.
        let (expected, tail_call) =
            unsafe { ((*exit.context.header()).expected_type, (*exit.context.header()).tail_call) };
        match checked_target(exit.store, Ref(callee(exit.context)), (expected != 0).then_some(TypeId(expected))) {
            Ok(target) => go_to(exit, target, arguments),
            Err(trap) => {
                if tail_call != 0 {
                    let frame = Frame::at(&exit.code.module, ModuleOffset(tail_call));
                    Activation::innermost(shared)
                        .expect("a guest is running")
                        .failed_tail_call
                        .set(Some(Box::new(frame)));
                }
                Err(trap.into())
            }
        }
    })
}

/// The function that an indirect call reaches. `call_ref` expects no type, as validation has checked it.
#[inline(always)]
fn checked_target(store: &Store, reference: Ref, expected: Option<TypeId>) -> Result<Function, Trap> {
    if reference.is_null() {
        return Err(if expected.is_none() { Trap::NullFunction } else { Trap::IndirectCallToNull });
    }
    let target = store.function(reference);
    let fits = expected.is_none_or(|expected| store.func_type(target).supertypes.contains(&expected));
    if fits { Ok(target) } else { Err(Trap::BadSignature) }
}

#[inline(always)]
fn callee(context: ContextPtr) -> u32 {
    // SAFETY: The pinned register is that of a live instance.
    unsafe { (*context.header()).callee }
}

#[inline(always)]
fn go_to(exit: Exit<'_>, target: Function, arguments: *mut Arguments) -> Result<u64, Box<Cause>> {
    match target {
        Function::Host(id) => call_host(exit, id, arguments).map(|()| 0),
        Function::Guest { instance, func } => {
            let instance = &exit.store.instances[instance];
            let code = match code_of(instance).best_code(func) {
                Some(code) => code,
                None => compile_now(instance, func)?,
            };
            exit.shared.landing[3].store(instance.context.pinned().0.addr(), Relaxed);
            Ok(code.0 as u64)
        }
    }
}

#[cold]
fn compile_now(instance: &Instance, func: DefinedFuncIndex) -> anyhow::Result<super::CodeAddress> {
    let code = shared_code_of(instance);
    code.compiler.compile(&code, func)?;
    Ok(code.best_code(func).expect("the compiler has installed the function"))
}

#[inline(never)]
fn call_host(exit: Exit<'_>, id: HostFuncId, arguments: *mut Arguments) -> Result<(), Box<Cause>> {
    let func = &exit.store.host_funcs[id];
    let cell = |place| Arguments::cell(arguments, exit.shared, place);
    // SAFETY: The caller has written each argument to its place.
    let params = abi::params(&func.ty.signature().params).map(|place| unsafe { cell(place).read() });
    let mut cells: SmallVec<[RawVal; 16]> = params.collect();
    cells.resize(func.cells, RawVal::ZERO);
    exit.store.call_host(id, Some(exit.instance), &mut cells)?;
    for (place, value) in abi::results(&exit.store.host_funcs[id].ty.signature().results).zip(&cells) {
        // SAFETY: Each place is a cell of the stub's frame or of the overflow area.
        unsafe { cell(place).write(*value) };
    }
    Ok(())
}

/// The code of an instance in a store that runs native code.
#[inline]
pub(super) fn code_of(instance: &Instance) -> &ModuleCode {
    debug_assert!(instance.code.is::<ModuleCode>());
    // SAFETY: All instances of a store have one engine's code, and this module only sees stores that run native code.
    unsafe { &*Arc::as_ptr(&instance.code).cast() }
}

pub(super) fn shared_code_of(instance: &Instance) -> Arc<ModuleCode> {
    instance.code.clone().downcast().expect("the store runs native code")
}
