//! Calls whose target generated code cannot reach by itself: uncompiled, in doubt, or a host function with no shortcut.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use mimeo_code::TypeTag;
use mimeo_code::abi::{self, Place};
use mimeo_module::{DefinedFuncIndex, FuncIndex, ModuleOffset};
use mimeo_runtime::context::VmStoreContext;
use mimeo_runtime::{BacktraceFrame, Cause, Function, HostFuncId, Instance, RawVal, Ref, Trap};
use smallvec::SmallVec;

use super::ModuleCode;
use super::activation::Activation;
use super::exit::{Exit, Outcome, leave_guest, overflow_cell};

/// The argument registers as a stub has saved them. Results go in the first cells of each kind.
#[repr(C)]
pub(super) struct Arguments {
    pub ints: [RawVal; abi::INT_PARAMS as usize],
    pub floats: [RawVal; abi::FLOAT_PARAMS as usize],
}

impl Arguments {
    /// The cell for a value of a call that is in progress in `shared`.
    #[inline]
    pub fn cell(this: *mut Self, shared: &VmStoreContext, place: Place) -> *mut RawVal {
        match place {
            Place::Int(index) => this.cast::<RawVal>().wrapping_add(index.into()),
            Place::Float(index) => this.cast::<RawVal>().wrapping_add((abi::INT_PARAMS + index).into()),
            Place::Overflow(cell) => overflow_cell(shared, cell),
        }
    }
}

/// What a dispatching stub calls. Its value is 0 to return the results in the arguments' place; otherwise it is the
/// code to jump to, and the `context` of [`VmStoreContext::landing`] is that code's pinned register.
pub(super) type Dispatcher = unsafe extern "C" fn(&VmStoreContext, *mut Arguments) -> Outcome;

/// Defines each function as a [`Dispatcher`], which goes to the target that its body finds.
macro_rules! dispatchers {
    ($(fn $name:ident($exit:ident) $target:block)*) => {$(
        /// # Safety
        /// Only its stub may call this.
        pub(super) unsafe extern "C" fn $name(shared: &VmStoreContext, arguments: *mut Arguments) -> Outcome {
            // SAFETY: The stub has recorded its frame, and has saved the callee's arguments.
            unsafe {
                leave_guest(shared, |$exit| {
                    let target = $target;
                    go_to($exit, target, arguments)
                })
            }
        }
    )*};
}

dispatchers! {
    fn compile(exit) {
        Function::Guest { instance: exit.instance, func: DefinedFuncIndex(exit.header().callee) }
    }

    fn import(exit) {
        exit.store.function(exit.store.instances[exit.instance].imported_functions[FuncIndex(exit.header().callee)])
    }

    fn resolve(exit) {
        let target = indirect_target(&exit).inspect_err(|_| note_failed_tail_call(&exit))?;
        if !matches!(target, Function::Guest { instance, .. } if instance == exit.instance) {
            exit.store.extend_routes();
        }
        target
    }
}

/// The function that an indirect call reaches. `call_ref` expects no type, as validation has checked it.
#[inline(always)]
fn indirect_target(exit: &Exit<'_>) -> Result<Function, Trap> {
    let reference = Ref(exit.header().callee);
    match TypeTag(exit.header().expected_type).index() {
        Some(expected) => exit.store.indirect_target(reference, exit.module.types[expected].id),
        None if reference.is_null() => Err(Trap::NullFunction),
        None => Ok(exit.store.function(reference)),
    }
}

#[cold]
fn note_failed_tail_call(exit: &Exit<'_>) {
    if let offset @ 1.. = exit.header().tail_call {
        let frame = BacktraceFrame::at(exit.code.module(), ModuleOffset(offset));
        Activation::innermost(exit.shared).expect("a guest is running").failed_tail_call.set(Some(Box::new(frame)));
    }
}

/// # Safety
/// `arguments` and the overflow area must hold the target's arguments.
#[inline(always)]
pub(super) unsafe fn go_to(exit: Exit<'_>, target: Function, arguments: *mut Arguments) -> Result<u64, Box<Cause>> {
    match target {
        // SAFETY: The caller's promise.
        Function::Host(id) => unsafe { call_host(exit, id, arguments) }.map(|()| 0),
        Function::Guest { instance, func } => {
            let instance = &exit.store.instances[instance];
            // SAFETY: The store is running native code.
            let code = match unsafe { code_of(instance) }.best_code(func) {
                Some(code) => code,
                None => compile_now(instance, func)?,
            };
            // SAFETY: Only this thread uses the landing.
            unsafe { (*exit.shared.landing.get()).context = instance.context.pinned().0.addr() };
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

/// # Safety
/// As for [`go_to`].
#[inline(never)]
unsafe fn call_host(exit: Exit<'_>, id: HostFuncId, arguments: *mut Arguments) -> Result<(), Box<Cause>> {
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

/// [`ModuleCode::of`] without its check.
///
/// # Safety
/// The instance must be of a store that runs native code.
#[inline]
pub(super) unsafe fn code_of(instance: &Instance) -> &ModuleCode {
    debug_assert!(ModuleCode::of(instance).is_some());
    // SAFETY: The caller's promise, as all instances of a store have one engine's code.
    unsafe { &*Arc::as_ptr(&instance.code).cast() }
}

pub fn shared_code_of(instance: &Instance) -> Arc<ModuleCode> {
    Arc::<dyn Any + Send + Sync>::downcast(instance.code.clone()).expect("the store runs native code")
}
