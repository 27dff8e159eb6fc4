//! The layout of everything in the runtime that generated code reads or writes.
//!
//! The pinned register points [`LEADING_GUARD`] bytes above an instance's context. Where the instance defines a
//! guarded memory 0, that address is the memory's first byte, so one register serves for both.
//!
//! ```text
//! tags | imported functions | globals | tables | memories | header | guard | memory 0 ...
//!                                                                          ^ pinned register
//! ```
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{MaybeUninit, offset_of};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicPtr, AtomicU32, AtomicUsize};

use super::{BoundsMode, InstanceId, LEADING_GUARD, RawVal, Ref, TagId};
use crate::module::{FuncIndex, GlobalIndex, MemoryIndex, Module, TableIndex, TagIndex};

/// The most parameters, or results, that a function can have.
pub const MAX_VALUES: usize = 1000;
/// How many supertypes a row of [`StoreContext::supertypes`] holds. Casts to deeper types call the runtime.
pub const SUPERTYPE_ROW: usize = 8;

/// A displacement from the pinned register; always negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextOffset(pub i32);

/// A displacement from the address found at [`ContextOffset::STORE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreOffset(pub i32);

/// The part of an instance's context that is the same for every module.
#[repr(C, align(16))]
pub struct ContextHeader {
    /// Tells the `Resolve` stub which type id the callee must have, or 0 for any.
    pub expected_type: u32,
    /// Tells it the offset of a tail call, whose frame is gone by then, or 0. One store writes this and the field above.
    pub tail_call: u32,
    /// Tells a stub which function is being called.
    pub callee: u32,
    /// The reference to the instance's first defined function; the others follow it.
    pub func_base: u32,
    pub instance: InstanceId,
    pub store: *const StoreContext,
    /// What managed references are offsets from. Constant if [`Module::allocates`]; otherwise a call may set it.
    pub heap_base: *mut u8,
    /// The instance's [`InstanceCode`](super::InstanceCode), for the tier that made it.
    pub code: *const (),
    /// A record for each imported function.
    pub host_imports: *const HostImport,
}

/// How generated code reaches an imported function if it is the host's. For a guest's function both fields are 0.
#[repr(C)]
pub struct HostImport {
    /// The address of code that is made for the type of the function's callback, or 0 if there is none.
    pub shortcut: usize,
    /// The [`HostFunc`](super::HostFunc), with that type erased.
    pub func: *const (),
}

// SAFETY: A host function can be sent and shared, and the store that holds the record keeps it.
unsafe impl Send for HostImport {}
// SAFETY: As above.
unsafe impl Sync for HostImport {}

const HEADER: i32 = -((LEADING_GUARD + size_of::<ContextHeader>()) as i32);

impl ContextOffset {
    pub const CALLEE: Self = Self(HEADER + offset_of!(ContextHeader, callee) as i32);
    pub const EXPECTED_TYPE: Self = Self(HEADER + offset_of!(ContextHeader, expected_type) as i32);
    pub const TAIL_CALL: Self = Self(HEADER + offset_of!(ContextHeader, tail_call) as i32);
    pub const FUNC_BASE: Self = Self(HEADER + offset_of!(ContextHeader, func_base) as i32);
    pub const STORE: Self = Self(HEADER + offset_of!(ContextHeader, store) as i32);
    pub const HEAP_BASE: Self = Self(HEADER + offset_of!(ContextHeader, heap_base) as i32);
    pub const HOST_IMPORTS: Self = Self(HEADER + offset_of!(ContextHeader, host_imports) as i32);
}

/// A memory or a table as generated code sees it. Any call may change it, except a guarded memory's base.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct View {
    pub base: *mut u8,
    /// Bytes of a memory, or elements of a table.
    pub len: u64,
}

/// Where a context keeps a [`View`].
#[derive(Clone, Copy, Debug)]
pub struct ViewOffsets {
    pub base: ContextOffset,
    pub len: ContextOffset,
}

impl ViewOffsets {
    fn at(offset: i32) -> Self {
        Self { base: ContextOffset(offset), len: ContextOffset(offset + offset_of!(View, len) as i32) }
    }
}

/// Where a global's value is.
#[derive(Clone, Copy, Debug)]
pub enum GlobalPlace {
    /// In this cell of the context.
    Inline(ContextOffset),
    /// At the constant address that this cell holds.
    Indirect(ContextOffset),
}

/// Where the contexts of one module's instances keep each thing.
#[derive(Clone, Copy, Debug)]
pub struct ContextLayout {
    imported_globals: u32,
    tables: i32,
    globals: i32,
    functions: i32,
    tags: i32,
    /// Whether the pinned register is the base of memory 0.
    pub pins_memory: bool,
}

impl ContextLayout {
    pub fn new(module: &Module, bounds: BoundsMode) -> Self {
        let below = |above: i32, count: usize, size: usize| above - (count * size).next_multiple_of(16) as i32;
        let tables = below(HEADER, module.memories.len() + module.tables.len(), size_of::<View>());
        let globals = below(tables, module.globals.len(), size_of::<RawVal>());
        let functions = below(globals, module.imported.functions as usize, size_of::<Ref>());
        let tags = below(functions, module.tags.len(), size_of::<TagId>());
        let pins_memory = bounds.is_guarded() && module.defines_32_bit_memory_first();
        Self { imported_globals: module.imported.globals, tables, globals, functions, tags, pins_memory }
    }

    /// The bytes that a context takes.
    pub fn size(&self) -> usize {
        self.tags.unsigned_abs() as usize - LEADING_GUARD
    }

    /// Memories lie at the same offsets for every module.
    pub fn memory(index: MemoryIndex) -> ViewOffsets {
        ViewOffsets::at(HEADER - (index.0 as i32 + 1) * size_of::<View>() as i32)
    }

    /// A table's elements are [`Ref`]s, and there are fewer than 2^31 of them.
    pub fn table(&self, index: TableIndex) -> ViewOffsets {
        ViewOffsets::at(self.tables + index.0 as i32 * size_of::<View>() as i32)
    }

    pub fn global(&self, index: GlobalIndex) -> GlobalPlace {
        let cell = ContextOffset(self.globals + index.0 as i32 * size_of::<RawVal>() as i32);
        if index.0 < self.imported_globals { GlobalPlace::Indirect(cell) } else { GlobalPlace::Inline(cell) }
    }

    /// The constant [`Ref`] to an imported function.
    pub fn imported_function(&self, index: FuncIndex) -> ContextOffset {
        ContextOffset(self.functions + index.0 as i32 * size_of::<Ref>() as i32)
    }

    /// The constant [`TagId`] of a tag.
    pub fn tag(&self, index: TagIndex) -> ContextOffset {
        ContextOffset(self.tags + index.0 as i32 * size_of::<TagId>() as i32)
    }
}

/// The value of the pinned register for one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct ContextPtr(pub *mut u8);

impl ContextPtr {
    /// The address of the field at `offset`.
    #[inline]
    pub fn field<T>(self, offset: ContextOffset) -> *mut T {
        self.0.wrapping_offset(offset.0 as isize).cast()
    }

    #[inline]
    pub fn header(self) -> *mut ContextHeader {
        self.field(ContextOffset(HEADER))
    }
}

/// An instance's context. It lies in memory 0's reservation, or else in an allocation of its own.
pub struct Context {
    pinned: ContextPtr,
    size: usize,
    _storage: Vec<RawVal>,
}

// SAFETY: A context points only at things that its store owns, and is written only through `&mut` of that store.
unsafe impl Send for Context {}
// SAFETY: As above.
unsafe impl Sync for Context {}

impl Context {
    /// Makes a context that lies below `memory`, if one is given.
    ///
    /// The memory must have been made with room for `layout`, and must belong to the same store as the context.
    pub(super) fn new(layout: &ContextLayout, memory: Option<&super::Memory>, header: ContextHeader) -> Self {
        let size = layout.size();
        let mut storage = Vec::new();
        let pinned = match memory {
            Some(memory) => {
                assert!(memory.context_room() >= size);
                memory.view().base
            }
            None => {
                storage.resize(size / size_of::<RawVal>(), RawVal::ZERO);
                storage.as_mut_ptr().cast::<u8>().wrapping_add(size + LEADING_GUARD)
            }
        };
        let mut context = Self { pinned: ContextPtr(pinned), size, _storage: storage };
        context.write(ContextOffset(HEADER), header);
        context
    }

    #[inline]
    pub fn pinned(&self) -> ContextPtr {
        self.pinned
    }

    pub(super) fn write<T>(&mut self, offset: ContextOffset, value: T) {
        // SAFETY: `address` checks that the field lies in the context, which is writable for the life of the store.
        unsafe { self.address::<T>(offset).write(value) }
    }

    pub(super) fn cell(&self, offset: ContextOffset) -> GlobalCell {
        GlobalCell { address: self.address(offset), owned: false }
    }

    fn address<T>(&self, offset: ContextOffset) -> NonNull<T> {
        let depth = offset.0.unsigned_abs() as usize - LEADING_GUARD;
        assert!((size_of::<T>()..=self.size).contains(&depth) && depth.is_multiple_of(align_of::<T>()));
        NonNull::new(self.pinned.field(offset)).expect("contexts lie in mapped memory")
    }
}

/// The storage of one global: a cell of a context in the same store, or an allocation of its own.
pub struct GlobalCell {
    address: NonNull<RawVal>,
    owned: bool,
}

// SAFETY: The cell is written only through `&mut` of the store that owns it.
unsafe impl Send for GlobalCell {}
// SAFETY: As above.
unsafe impl Sync for GlobalCell {}

impl GlobalCell {
    pub(super) fn new() -> Self {
        Self { address: NonNull::from(Box::leak(Box::default())), owned: true }
    }

    pub(super) fn address(&self) -> *mut RawVal {
        self.address.as_ptr()
    }

    #[inline]
    pub fn get(&self) -> RawVal {
        // SAFETY: The cell lives as long as its store, and no guest code runs while the store is borrowed.
        unsafe { self.address.read() }
    }

    #[inline]
    pub fn set(&mut self, value: RawVal) {
        // SAFETY: As in `get`.
        unsafe { self.address.write(value) }
    }
}

impl Drop for GlobalCell {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: `new` leaked this box, and nothing else frees it.
            drop(unsafe { Box::from_raw(self.address.as_ptr()) });
        }
    }
}

/// The part of a store that generated code uses.
///
/// Only the thread that runs the store writes it, `interrupted` and `signalling` aside; the fields are atomic so that
/// it can be shared with an [`Interrupter`](super::Interrupter).
#[repr(C)]
pub struct StoreContext {
    /// The fuel left as last stored; negative when it has run out.
    pub fuel: AtomicI64,
    /// In deterministic mode, how many more calls may nest.
    pub depth_left: AtomicI32,
    /// The offset of the next object to be allocated. Adding the size of a struct never wraps.
    pub heap_next: AtomicU32,
    /// An object that would end above this offset must be allocated by the runtime.
    pub heap_limit: AtomicU32,
    /// `(header & supertypes_mask) * 4` is the byte offset of an object's row in `supertypes`.
    pub supertypes_mask: AtomicU32,
    /// For each type id, a row of [`SUPERTYPE_ROW`] `u32`s: its supertype at each depth, or 0. A call may move it.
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
    /// Where a stub goes instead of returning: the code address, stack pointer, frame pointer and pinned register.
    pub landing: [AtomicUsize; 4],
    /// The thread that runs generated code in this store.
    pub thread: AtomicUsize,
    pub interrupted: AtomicBool,
    /// Whether the runtime is doing something that the host has asked for, which no interrupt stops.
    pub(super) is_serving_host: AtomicBool,
    /// Set for good once the store has an interrupter or watches for a `fork`. Until then it is always
    /// [ready](super::Store::is_ready).
    pub is_watched: AtomicBool,
    /// Held by an interrupter while it may send a signal.
    pub signalling: Mutex<()>,
    /// The arguments or results that do not fit in registers.
    pub overflow: UnsafeCell<[MaybeUninit<RawVal>; MAX_VALUES]>,
}

// SAFETY: `overflow` is used only by the thread that has the store borrowed mutably.
unsafe impl Sync for StoreContext {}

impl StoreContext {
    pub(super) fn new() -> Self {
        Self {
            fuel: 0.into(),
            depth_left: crate::settings::Settings::DETERMINISTIC_DEPTH.into(),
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
            thread: 0.into(),
            interrupted: false.into(),
            is_serving_host: false.into(),
            is_watched: false.into(),
            signalling: Mutex::default(),
            overflow: UnsafeCell::new([const { MaybeUninit::uninit() }; MAX_VALUES]),
        }
    }
}

impl StoreOffset {
    pub const FUEL: Self = Self(offset_of!(StoreContext, fuel) as i32);
    pub const DEPTH_LEFT: Self = Self(offset_of!(StoreContext, depth_left) as i32);
    pub const HEAP_NEXT: Self = Self(offset_of!(StoreContext, heap_next) as i32);
    pub const HEAP_LIMIT: Self = Self(offset_of!(StoreContext, heap_limit) as i32);
    pub const SUPERTYPES_MASK: Self = Self(offset_of!(StoreContext, supertypes_mask) as i32);
    pub const SUPERTYPES: Self = Self(offset_of!(StoreContext, supertypes) as i32);
    pub const STACK_LIMIT: Self = Self(offset_of!(StoreContext, stack_limit) as i32);
    pub const EXIT_FRAME: Self = Self(offset_of!(StoreContext, exit_frame) as i32);
    pub const HOST_STACK: Self = Self(offset_of!(StoreContext, host_stack) as i32);
    pub const ENTRY_FRAME: Self = Self(offset_of!(StoreContext, entry_frame) as i32);
    pub const LANDING: Self = Self(offset_of!(StoreContext, landing) as i32);

    /// A cell of the overflow area.
    pub const fn overflow(cell: u32) -> Self {
        Self((offset_of!(StoreContext, overflow) + cell as usize * size_of::<RawVal>()) as i32)
    }
}
