//! Calls from the host into generated code.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, compiler_fence};

use anyhow::Context;

use super::dispatch::{Arguments, code_of};
use super::exit::resume_guest;
use super::stack::Stack;
use super::stubs::{self, Stub, stubs};
use super::{abi, fault, walk};
use crate::module::{DefinedFuncIndex, ValType};
use crate::runtime::context::{ContextPtr, StoreContext};
use crate::runtime::{Failure, Instance, InstanceId, RawVal, Store, Trap};
use crate::settings::Settings;
use crate::sys::signals::{self, SignalStack};

/// Calls that cannot share the stack of the call around them nest at most this deep.
const MAX_NESTED_STACKS: u32 = 32;
/// In deterministic mode the depth limit must come first, so the stack is at least this large.
const DETERMINISTIC_STACK: usize = 256 << 20;

thread_local! {
    /// The innermost activation on this thread. It has no destructor, so a signal handler may read it.
    static CURRENT: Cell<*const Activation> = const { Cell::new(ptr::null()) };
    /// The choice of interrupt signal that this thread has last unblocked, with the fault signals.
    static UNBLOCKED: Cell<Option<Option<i32>>> = const { Cell::new(None) };
    static THREAD: ThreadState = const { ThreadState { spare: Cell::new(None), signal_stack: OnceCell::new() } };
}

struct ThreadState {
    /// The stack that the last outermost call has left.
    spare: Cell<Option<Box<Stack>>>,
    signal_stack: OnceCell<SignalStack>,
}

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

/// Why an activation was cut short.
pub(super) enum Ending {
    Failure(Box<Failure>),
    Panic(Box<dyn Any + Send>),
}

/// One call from the host that is in progress.
pub(super) struct Activation {
    shared: *const StoreContext,
    stack: *const Stack,
    /// How many stacks are in use on this thread.
    stacks: u32,
    pub interrupt_signal: Option<i32>,
    /// The store's enclosing activation, and the frames between which its guest frames lie.
    outer: *const Activation,
    pub outer_exit_frame: usize,
    pub outer_entry_frame: usize,
    ending: Cell<Option<Ending>>,
    /// The values that a replaced frame has left for its successor.
    handed_over: Cell<Option<Vec<RawVal>>>,
}

impl Activation {
    /// The innermost activation of a store, which lasts as long as the caller runs inside it.
    #[inline]
    pub fn innermost(shared: &StoreContext) -> Option<&Self> {
        // SAFETY: `run` withdraws the pointer before the activation ends.
        unsafe { shared.activation.load(Relaxed).cast::<Self>().as_ref() }
    }

    /// Runs `work` on the innermost activation of this thread. A signal handler may call this.
    pub fn with_current<R>(work: impl FnOnce(&Self) -> R) -> Option<R> {
        // SAFETY: As in `innermost`.
        unsafe { CURRENT.get().as_ref() }.map(work)
    }

    pub fn shared(&self) -> &StoreContext {
        // SAFETY: The store outlives a call into it.
        unsafe { &*self.shared }
    }

    pub fn stack(&self) -> &Stack {
        // SAFETY: A stack is kept until the outermost activation on it has ended.
        unsafe { &*self.stack }
    }

    pub fn outer(&self) -> Option<&Self> {
        // SAFETY: An enclosing activation outlasts this one.
        unsafe { self.outer.as_ref() }
    }

    /// Records how the store's innermost activation ends. Gives the landing that returns from its trampoline.
    pub fn end(&self, ending: Ending) -> [usize; 4] {
        self.ending.set(Some(ending));
        let frame = self.shared().entry_frame.load(Relaxed);
        [stubs().entry_landing, frame - stubs::ENTRY_FRAME_SIZE, frame, 0]
    }

    /// Keeps values until the next ones are handed over, and gives their address.
    pub fn hand_over(&self, values: Vec<RawVal>) -> *const RawVal {
        let address = values.as_ptr();
        self.handed_over.set(Some(values));
        address
    }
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
    #[inline]
    pub fn new(instance: &Instance, func: DefinedFuncIndex) -> Self {
        Self { context: instance.context.pinned(), slot: code_of(instance).slot_cell(func), func }
    }

    /// Calls it in its store. `cells` holds the arguments and receives the results, so it is as long as either list.
    ///
    /// It is always inlined so that, where the types are constants, each value goes straight to its place.
    #[inline(always)]
    pub fn call(
        &self,
        store: &mut Store,
        (params, results): (&[ValType], &[ValType]),
        cells: &mut [RawVal],
    ) -> Result<(), Box<Failure>> {
        store.heap.finish_collection();
        // SAFETY: A store keeps its contexts and its code until it is dropped, and no guest code is running in it.
        let (shared, code) = unsafe {
            // The call may go to the stub that compiles the function.
            (*self.context.header()).callee = self.func.0;
            (&*Arc::as_ptr(&store.context), (*self.slot).load(Acquire))
        };
        // A slot is empty until something that calls through it has been compiled.
        let code = if code == 0 { Stub::Compile.address().0 } else { code };
        let mut entry =
            Entry { arguments: MaybeUninit::uninit(), code, context: self.context, guest_sp: 0, host_sp: 0 };
        for (index, place) in abi::params(params).enumerate() {
            let cell = Arguments::cell(entry.arguments.as_mut_ptr(), shared, place);
            // SAFETY: Each place is a cell of `entry` or of the overflow area.
            unsafe { cell.write(read_cell(&cells[index], params[index])) };
        }
        enter(store, shared, &mut entry)?;
        for (index, place) in abi::results(results).enumerate() {
            let cell = Arguments::cell(entry.arguments.as_mut_ptr(), shared, place);
            // SAFETY: The callee has written each result to its place.
            cells[index] = unsafe { read_cell(cell, results[index]) };
        }
        Ok(())
    }
}

/// Calls a guest function as [`Callee::call`] does.
pub fn call(
    store: &mut Store,
    instance: InstanceId,
    func: DefinedFuncIndex,
    cells: &mut [RawVal],
) -> Result<(), Box<Failure>> {
    let instance = &store.instances[instance];
    // SAFETY: A store keeps its instances' code until it is dropped, and it is borrowed for the call.
    let module = unsafe { &(*ptr::from_ref(code_of(instance))).module };
    let signature = module.func_signature(module.func_index(func));
    Callee::new(instance, func).call(store, (&signature.params, &signature.results), cells)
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
fn enter(store: &mut Store, shared: &StoreContext, entry: &mut Entry) -> Result<(), Box<Failure>> {
    let signal = store.settings.interrupt_signal;
    if UNBLOCKED.get() != Some(signal) {
        signals::unblock_interrupt(signal);
        UNBLOCKED.set(Some(signal));
    }
    let size = stack_size(&store.settings);
    let sp = ptr::from_mut(entry).addr();
    // SAFETY: An activation that is current encloses this call.
    let around = unsafe { CURRENT.get().as_ref() };
    if let Some(around) = around
        && around.stack().guest_size == size
        && around.stack().host_area().contains(&sp)
    {
        if !around.stack().has_host_room(sp) {
            return Err(exhausted(store));
        }
        entry.guest_sp = around.shared().exit_frame.load(Relaxed) - stubs::EXIT_FRAME_SIZE;
        return run(store, shared, entry, around.stack(), around.stacks);
    }
    let stacks = around.map_or(0, |around| around.stacks) + 1;
    if stacks > MAX_NESTED_STACKS {
        return Err(exhausted(store));
    }
    let spare = THREAD.try_with(|thread| thread.spare.take()).ok().flatten();
    let (stack, _signal_stack) = match spare {
        Some(stack) if stack.guest_size == size => (stack, None),
        _ => prepare_thread(&store.settings)?,
    };
    (entry.guest_sp, entry.host_sp) = (stack.guest_top, stack.host_area().end);
    let result = run(store, shared, entry, &stack, stacks);
    _ = THREAD.try_with(|thread| thread.spare.set(Some(stack)));
    result
}

#[inline]
fn stack_size(settings: &Settings) -> usize {
    if settings.deterministic { settings.max_stack.max(DETERMINISTIC_STACK) } else { settings.max_stack }
}

/// Makes a stack. A thread that is ending can keep no signal stack, so then the caller gets one to hold.
#[cold]
fn prepare_thread(settings: &Settings) -> anyhow::Result<(Box<Stack>, Option<SignalStack>)> {
    let size = stack_size(settings);
    let stack = Stack::new(size).with_context(|| format!("cannot allocate a stack of {size} bytes"))?;
    let mut signal_stack = Some(SignalStack::install().context("cannot install a signal stack")?);
    _ = THREAD
        .try_with(|thread| _ = thread.signal_stack.get_or_init(|| signal_stack.take().expect("it is taken once")));
    Ok((Box::new(stack), signal_stack))
}

#[cold]
fn exhausted(store: &Store) -> Box<Failure> {
    Box::new(Failure { cause: Trap::StackOverflow.into(), frames: walk::backtrace(store) })
}

#[inline(always)]
fn run(
    store: &mut Store,
    shared: &StoreContext,
    entry: &mut Entry,
    stack: &Stack,
    stacks: u32,
) -> Result<(), Box<Failure>> {
    let activation = Activation {
        shared,
        stack,
        stacks,
        interrupt_signal: store.settings.interrupt_signal,
        outer: shared.activation.load(Relaxed).cast(),
        outer_exit_frame: shared.exit_frame.load(Relaxed),
        outer_entry_frame: shared.entry_frame.load(Relaxed),
        ending: Cell::new(None),
        handed_over: Cell::new(None),
    };
    let fields = [&shared.host_stack, &shared.stack_limit, &shared.thread];
    let (saved, depth_left) = (fields.map(|field| field.load(Relaxed)), shared.depth_left.load(Relaxed));
    let outer_store = shared.store.load(Relaxed);
    shared.stack_limit.store(stack.helper_limit(), Relaxed);
    shared.thread.store(stack.thread, Relaxed);
    shared.store.store(store, Relaxed);
    shared.activation.store(ptr::from_ref(&activation).cast_mut().cast(), Relaxed);
    let around = CURRENT.replace(&activation);
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);

    let started = resume_guest(shared);
    if started.is_ok() {
        // SAFETY: The entry names valid code for its arguments, and stacks that nothing else uses below those points.
        unsafe { (stubs().entry)(entry) };
    }

    shared.exit_frame.store(activation.outer_exit_frame, Relaxed);
    compiler_fence(SeqCst);
    // A call that has finished keeps its result, but no signal may follow it into the host.
    _ = shared.check_interrupt();
    CURRENT.set(around);
    shared.activation.store(activation.outer.cast_mut().cast(), Relaxed);
    shared.entry_frame.store(activation.outer_entry_frame, Relaxed);
    shared.store.store(outer_store, Relaxed);
    shared.depth_left.store(depth_left, Relaxed);
    fields.iter().zip(saved).for_each(|(field, value)| field.store(value, Relaxed));
    started?;
    match activation.ending.into_inner() {
        None => Ok(()),
        Some(Ending::Failure(failure)) => Err(failure),
        Some(Ending::Panic(panic)) => std::panic::resume_unwind(panic),
    }
}
