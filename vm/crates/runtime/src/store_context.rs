//! A store's context: what generated code reads and writes for all the instances of a store.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{MaybeUninit, offset_of};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicPtr, AtomicU32, AtomicUsize};

use mimeo_sys::ForkSafeMutex;

use super::RawVal;

/// The most parameters, or results, that a function can have, and one more for the continuation of a `resume`.
pub const MAX_VALUES: usize = 1001;
/// How many supertypes a row of [`VmStoreContext::supertypes`] holds. Casts to deeper types call the runtime.
pub const SUPERTYPE_ROW: usize = 8;

/// A displacement from the address found at [`ContextOffset::STORE`](super::context::ContextOffset::STORE).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreOffset(pub i32);

/// Where a stub goes instead of returning to its caller.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Landing {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// The pinned register. A stub that goes on to another instance's function also takes it from here.
    pub context: usize,
}

/// A list of addresses.
#[derive(Default)]
#[repr(C)]
pub(super) struct List {
    pub base: AtomicPtr<usize>,
    pub len: AtomicUsize,
}

/// The part of a store that generated code uses.
///
/// Only the thread that runs the store writes it, `interrupted`, `poll_requested` and `signalling` aside; the fields
/// are atomic so that it can be shared with an [`Interrupter`](super::Interrupter).
#[repr(C)]
pub struct VmStoreContext {
    /// The fuel left in this interval, as last stored. A poll finds it negative when the interval has run out.
    pub fuel: AtomicI64,
    /// In deterministic mode, how many more calls may nest.
    pub depth_left: AtomicI32,
    /// The offset of the next object to be allocated. Adding the size of a struct never wraps.
    pub heap_next: AtomicU32,
    /// An object that would end above this offset must be allocated by the runtime.
    pub heap_limit: AtomicU32,
    /// `(header & supertypes_mask) * 4` is the byte offset of an object's row in `supertypes`.
    pub supertypes_mask: AtomicU32,
    /// For each type id, a row of [`SUPERTYPE_ROW`] `u32`s: the header of its supertype at each depth, or 0.
    /// A call may move it.
    pub supertypes: AtomicPtr<u32>,
    /// A helper may be called while the stack pointer is at least this.
    pub stack_limit: AtomicUsize,
    /// The frame of the stub through which generated code has called Rust. It is 0 only while generated code runs.
    pub exit_frame: AtomicUsize,
    /// The stack pointer on which stubs call Rust.
    pub host_stack: AtomicUsize,
    /// The frame of the innermost entry trampoline.
    pub entry_frame: AtomicUsize,
    /// The store, while generated code runs in it.
    pub store: AtomicPtr<super::Store>,
    /// The innermost call from the host, as the tier that runs it describes it.
    pub activation: AtomicPtr<()>,
    pub landing: UnsafeCell<Landing>,
    /// For each [group](super::context::GROUP_BITS) of function references, its instance's pinned register or 0.
    pub(super) owners: List,
    /// Each [`HostFunc`](super::HostFunc) by its id. Both lists may lack what was added last.
    pub(super) host_funcs: List,
    /// The [cards](mimeo_module::object_layout::CARD_BITS) of the heap, from offset 0 on. A call may move them.
    pub cards: AtomicPtr<u8>,
    /// The thread that runs generated code in this store.
    pub thread: AtomicUsize,
    /// The fuel for later intervals. It is never negative, and adding it to `fuel` never overflows.
    pub fuel_reserve: AtomicI64,
    /// Not 0 while the host wants the guest to stop at its next poll.
    pub poll_requested: AtomicU32,
    /// Tells a `resume` that has just ended which handler to take, counted from 1, or 0 if its continuation has returned.
    pub handler: AtomicU32,
    /// Whether the innermost call may be suspended, and go on in another thread.
    pub is_on_fiber: AtomicBool,
    pub interrupted: AtomicBool,
    /// Whether the runtime is doing something that the host has asked for, which no interrupt stops.
    pub(super) is_serving_host: AtomicBool,
    /// Set for good once the store has an interrupter or watches for a `fork`. Until then it is always
    /// [ready](super::Store::is_ready).
    pub is_watched: AtomicBool,
    /// Held by an interrupter while it may send a signal.
    pub signalling: ForkSafeMutex<()>,
    /// The thread, while it waits on a memory and an interrupter has to wake it.
    pub(super) sleeper: ForkSafeMutex<Option<std::thread::Thread>>,
    /// The arguments or results that do not fit in registers.
    pub overflow: UnsafeCell<[MaybeUninit<RawVal>; MAX_VALUES]>,
    /// The exposed address of each instance's [word](super::attention), in a suspendable store.
    pub(super) attention_words: ForkSafeMutex<Vec<usize>>,
}

// SAFETY: `landing` and `overflow` are used only by the thread that has the store borrowed mutably.
unsafe impl Sync for VmStoreContext {}

impl VmStoreContext {
    pub(super) fn new() -> Arc<Self> {
        // It is written in place, as moving it would copy the overflow area.
        let mut context = Arc::new_uninit();
        Arc::get_mut(&mut context).expect("it is new").write(Self {
            fuel: 0.into(),
            depth_left: mimeo_module::settings::Settings::DETERMINISTIC_DEPTH.into(),
            heap_next: 0.into(),
            heap_limit: 0.into(),
            supertypes_mask: 0.into(),
            supertypes: AtomicPtr::default(),
            stack_limit: 0.into(),
            exit_frame: usize::MAX.into(),
            host_stack: 0.into(),
            entry_frame: 0.into(),
            store: AtomicPtr::default(),
            activation: AtomicPtr::default(),
            landing: Default::default(),
            owners: List::default(),
            host_funcs: List::default(),
            cards: AtomicPtr::default(),
            thread: 0.into(),
            fuel_reserve: 0.into(),
            poll_requested: 0.into(),
            handler: 0.into(),
            is_on_fiber: false.into(),
            interrupted: false.into(),
            is_serving_host: false.into(),
            is_watched: false.into(),
            signalling: ForkSafeMutex::default(),
            sleeper: ForkSafeMutex::default(),
            overflow: UnsafeCell::new([const { MaybeUninit::uninit() }; MAX_VALUES]),
            attention_words: ForkSafeMutex::default(),
        });
        // SAFETY: It has just been written.
        unsafe { context.assume_init() }
    }
}

impl StoreOffset {
    pub const FUEL: Self = Self(offset_of!(VmStoreContext, fuel) as i32);
    pub const FUEL_RESERVE: Self = Self(offset_of!(VmStoreContext, fuel_reserve) as i32);
    pub const POLL_REQUESTED: Self = Self(offset_of!(VmStoreContext, poll_requested) as i32);
    pub const HANDLER: Self = Self(offset_of!(VmStoreContext, handler) as i32);
    pub const DEPTH_LEFT: Self = Self(offset_of!(VmStoreContext, depth_left) as i32);
    pub const HEAP_NEXT: Self = Self(offset_of!(VmStoreContext, heap_next) as i32);
    pub const HEAP_LIMIT: Self = Self(offset_of!(VmStoreContext, heap_limit) as i32);
    pub const SUPERTYPES_MASK: Self = Self(offset_of!(VmStoreContext, supertypes_mask) as i32);
    pub const SUPERTYPES: Self = Self(offset_of!(VmStoreContext, supertypes) as i32);
    pub const CARDS: Self = Self(offset_of!(VmStoreContext, cards) as i32);
    pub const STACK_LIMIT: Self = Self(offset_of!(VmStoreContext, stack_limit) as i32);
    pub const EXIT_FRAME: Self = Self(offset_of!(VmStoreContext, exit_frame) as i32);
    pub const HOST_STACK: Self = Self(offset_of!(VmStoreContext, host_stack) as i32);
    pub const ENTRY_FRAME: Self = Self(offset_of!(VmStoreContext, entry_frame) as i32);
    pub const LANDING: Self = Self(offset_of!(VmStoreContext, landing) as i32);
    pub const OWNERS: Self = Self(offset_of!(VmStoreContext, owners.base) as i32);
    pub const OWNERS_LEN: Self = Self(offset_of!(VmStoreContext, owners.len) as i32);
    pub const HOST_FUNCS: Self = Self(offset_of!(VmStoreContext, host_funcs.base) as i32);
    pub const HOST_FUNCS_LEN: Self = Self(offset_of!(VmStoreContext, host_funcs.len) as i32);

    /// A cell of the overflow area.
    pub const fn overflow(cell: u32) -> Self {
        Self((offset_of!(VmStoreContext, overflow) + cell as usize * size_of::<RawVal>()) as i32)
    }
}
