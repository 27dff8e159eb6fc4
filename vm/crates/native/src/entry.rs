//! Calls from the host into generated code.
#![allow(unsafe_code)]

use std::hint::cold_path;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use anyhow::Context;
use mimeo_code::Stub;
use mimeo_code::abi::Places;
use mimeo_module::settings::Settings;
use mimeo_module::{DefinedFuncIndex, ValType};
use mimeo_runtime::context::{ContextPtr, VmStoreContext};
use mimeo_runtime::{Failure, Instance, InstanceId, RawVal, Store, Trap};
use mimeo_sys::signals;

use super::activation::Activation;
use super::dispatch::{Arguments, code_of};
use super::stack::Stack;
use super::stubs::{self, stubs};
use super::{ModuleCode, fault, thread, walk};

/// Calls that cannot share the stack of the call around them nest at most this deep.
const MAX_NESTED_STACKS: u32 = 32;

/// Makes the process ready to run generated code. Fails where executable memory is refused.
pub fn prepare(settings: &Settings) -> anyhow::Result<()> {
    stubs::generate(settings.perf_map).context("cannot make executable memory")?;
    signals::handle_faults(fault::claim).context("cannot install signal handlers")
}

/// What the entry trampoline reads and writes.
#[repr(C)]
pub(super) struct Entry {
    pub arguments: MaybeUninit<Arguments>,
    pub code: usize,
    pub context: ContextPtr,
    pub guest_sp: usize,
    /// Where stubs are to call Rust, or 0 for just below the trampoline's frame.
    pub host_sp: usize,
}

/// A guest function, with all that a call to it needs looked up. It is good for as long as its store.
#[derive(Clone, Copy)]
pub struct Callee {
    context: ContextPtr,
    slot: *const AtomicUsize,
    func: DefinedFuncIndex,
}

// SAFETY: The pointers are used only by a thread that has borrowed their store mutably.
unsafe impl Send for Callee {}
// SAFETY: As above.
unsafe impl Sync for Callee {}

impl Callee {
    /// A function of an instance, unless that is interpreted.
    #[inline]
    pub fn new(instance: &Instance, func: DefinedFuncIndex) -> Option<Self> {
        Some(Self::in_code(instance, ModuleCode::of(instance)?, func))
    }

    #[inline]
    fn in_code(instance: &Instance, code: &ModuleCode, func: DefinedFuncIndex) -> Self {
        Self { context: instance.context.pinned(), slot: code.cells().slot(func), func }
    }

    /// Calls it in its store. `cells` holds the arguments and receives the results, so it is as long as either list.
    ///
    /// It is always inlined so that, where the types are constants, each value goes straight to its place.
    ///
    /// # Safety
    /// `store` must be the one that has the function. The types must be its parameters and results, or for references
    /// any of the same hierarchies, and each argument must be a valid value of its parameter's type in that store.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "a loop over an iterator is not unrolled")]
    pub unsafe fn call(
        &self,
        store: &mut Store,
        (params, results): (&[ValType], &[ValType]),
        cells: &mut [RawVal],
    ) -> Result<(), Box<Failure>> {
        store.make_ready();
        // SAFETY: A store keeps its contexts and its code until it is dropped, and no guest code is running in it.
        let (shared, code) = unsafe {
            // The call may go to the stub that compiles the function.
            (*self.context.header()).callee = self.func.0;
            (&*Arc::as_ptr(&store.context), (*self.slot).load(Acquire))
        };
        // A slot is empty until something that calls through it has been compiled.
        let code = if code == 0 {
            cold_path();
            stubs().address(Stub::Compile).0
        } else {
            code
        };
        let mut entry =
            Entry { arguments: MaybeUninit::uninit(), code, context: self.context, guest_sp: 0, host_sp: 0 };
        let mut places = Places::PARAMS;
        for index in 0..params.len() {
            let cell = Arguments::cell(entry.arguments.as_mut_ptr(), shared, places.take(params[index]));
            // SAFETY: Each place is a cell of `entry` or of the overflow area.
            unsafe { cell.write(read_cell(&cells[index], params[index])) };
        }
        // SAFETY: The entry has the callee's code and arguments.
        unsafe { enter(store, shared, &mut entry) }?;
        let mut places = Places::RESULTS;
        for index in 0..results.len() {
            let cell = Arguments::cell(entry.arguments.as_mut_ptr(), shared, places.take(results[index]));
            // SAFETY: The callee has written each result to its place.
            cells[index] = unsafe { read_cell(cell, results[index]) };
        }
        Ok(())
    }
}

/// Calls a guest function as [`Callee::call`] does.
///
/// # Safety
/// The store must run native code, and each argument must be a valid value of its parameter's type in that store.
pub unsafe fn call(
    store: &mut Store,
    instance: InstanceId,
    func: DefinedFuncIndex,
    cells: &mut [RawVal],
) -> Result<(), Box<Failure>> {
    let instance = &store.instances[instance];
    // SAFETY: The caller's promise. A store keeps its instances' code until it is dropped.
    unsafe {
        let code = &*ptr::from_ref(code_of(instance));
        let signature = code.module().func_signature(code.module().func_index(func));
        Callee::in_code(instance, code, func).call(store, (&signature.params, &signature.results), cells)
    }
}

/// Calls code that takes no arguments and gives the results of a function, which `cells` receives.
///
/// # Safety
/// The code must be that of the function, in a store that runs native code.
pub(super) unsafe fn call_code(
    store: &mut Store,
    instance: InstanceId,
    func: DefinedFuncIndex,
    code: super::CodeAddress,
    cells: &mut [RawVal],
) -> Result<(), Box<Failure>> {
    let (instance, slot) = (&store.instances[instance], AtomicUsize::new(code.0));
    let (context, ty) =
        (instance.context.pinned(), instance.module.func_type(instance.module.func_index(func)).clone());
    // SAFETY: The caller's promise.
    unsafe { Callee { context, slot: &slot, func }.call(store, (&[], &ty.signature().results), cells) }
}

/// Reads no more than the value: one wide load of a cell that was just stored as a word would stall.
///
/// # Safety
/// `cell` must hold a value of type `ty`.
#[inline(always)]
unsafe fn read_cell(cell: *const RawVal, ty: ValType) -> RawVal {
    // SAFETY: The caller's promise.
    unsafe { if matches!(ty, ValType::V128) { cell.read() } else { (*cell).low.into() } }
}

/// Finds a stack and runs the entry on it.
///
/// # Safety
/// `shared` must be the store's, and the entry must name valid code for its context and arguments.
#[inline(always)]
unsafe fn enter(store: &mut Store, shared: &VmStoreContext, entry: &mut Entry) -> Result<(), Box<Failure>> {
    // The store is asked first, as inlined code must not use a thread-local on a fiber.
    let is_idle = !shared.is_on_fiber.load(Relaxed) && Activation::innermost(shared).is_none();
    let is_outermost = is_idle && Stack::with_current(|_| ()).is_none();
    if is_outermost && let Some(stack) = thread::take_spare(store.settings.stack_size()) {
        thread::unblock_signals(&store.settings);
        // SAFETY: The caller's promise, and the stack was spare.
        let result = unsafe { run_from_top(store, shared, entry, &stack) };
        thread::keep(stack);
        return result;
    }
    // SAFETY: The caller's promise.
    unsafe { enter_anywhere(store, shared, entry) }
}

/// [`enter`] for a call that is inside another, is on a fiber, or is the first on its thread.
///
/// # Safety
/// As there.
#[inline(never)]
unsafe fn enter_anywhere(store: &mut Store, shared: &VmStoreContext, entry: &mut Entry) -> Result<(), Box<Failure>> {
    let _outer = Outer::save(shared);
    let (size, sp) = (store.settings.stack_size(), ptr::from_mut(entry).addr());
    thread::unblock_signals(&store.settings);
    let nested = Stack::with_current(|stack| {
        (stack.guest_size == size && stack.host_area().contains(&sp)).then(|| {
            if !stack.has_host_room(sp) {
                return Err(exhausted(store));
            }
            let in_use = Activation::with_current(|around| around.shared().exit_frame.load(Relaxed));
            entry.guest_sp = in_use.map_or(stack.guest_top, |exit_frame| exit_frame - stubs::EXIT_FRAME_SIZE);
            // SAFETY: The guest around this call is suspended in a stub, which uses no more than its frame.
            unsafe { Activation::run(store, shared, entry, stack) }
        })
    });
    if let Some(result) = nested.flatten() {
        return result;
    }
    let stacks_around = Stack::with_current(|around| around.stacks_around.get() + 1).unwrap_or(0);
    if stacks_around >= MAX_NESTED_STACKS {
        return Err(exhausted(store));
    }
    thread::with_stack(size, |stack| {
        stack.stacks_around.set(stacks_around);
        // SAFETY: The caller's promise, and nothing else uses the stack.
        let result = unsafe { run_from_top(store, shared, entry, stack) };
        stack.stacks_around.set(0);
        result
    })?
}

/// # Safety
/// As for [`enter`], and nothing else may be using the stack.
#[inline(always)]
unsafe fn run_from_top(
    store: &mut Store,
    shared: &VmStoreContext,
    entry: &mut Entry,
    stack: &Stack,
) -> Result<(), Box<Failure>> {
    (entry.guest_sp, entry.host_sp) = (stack.guest_top, stack.host_top());
    // SAFETY: The caller's promise, and the stack is borrowed.
    unsafe {
        let _current = stack.make_current();
        Activation::run(store, shared, entry, stack)
    }
}

/// Restores what a store's enclosing activation has told it, even after a panic.
struct Outer<'a> {
    shared: &'a VmStoreContext,
    store: *mut Store,
    words: [usize; 2],
}

impl<'a> Outer<'a> {
    fn fields(shared: &VmStoreContext) -> [&AtomicUsize; 2] {
        [&shared.host_stack, &shared.stack_limit]
    }

    fn save(shared: &'a VmStoreContext) -> Self {
        Self { shared, store: shared.store.load(Relaxed), words: Self::fields(shared).map(|field| field.load(Relaxed)) }
    }
}

impl Drop for Outer<'_> {
    fn drop(&mut self) {
        self.shared.store.store(self.store, Relaxed);
        Self::fields(self.shared).iter().zip(self.words).for_each(|(field, word)| field.store(word, Relaxed));
        // That activation may have moved to another thread meanwhile.
        if let Some(outer) = Activation::innermost(self.shared) {
            self.shared.thread.store(outer.stack().thread.get(), Relaxed);
        }
    }
}

#[cold]
fn exhausted(store: &mut Store) -> Box<Failure> {
    // SAFETY: Whoever has the store borrowed mutably is not generated code, so its guests are all suspended in stubs.
    Box::new(Failure { cause: Trap::StackOverflow.into(), backtrace: unsafe { walk::backtrace(store, None) } })
}
