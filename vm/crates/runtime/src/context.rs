//! An instance's context: what generated code reads and writes through the pinned register.
//!
//! The pinned register points [`LEADING_GUARD`] bytes above an instance's context. Where the instance defines a
//! guarded memory 0, that address is the memory's first byte, so one register serves for both.
//!
//! ```text
//! types | tags | imported functions | globals | tables | memories | header | guard | memory 0 ...
//!                                                                                  ^ pinned register
//! ```
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use mimeo_module::object_layout::Header;
use mimeo_module::{FuncIndex, GlobalIndex, MemoryIndex, Module, TableIndex, TagIndex, TypeIndex};

use super::global::GlobalCell;
pub use super::routes::{GROUP_BITS, ImportRoute};
pub use super::store_context::{Landing, MAX_VALUES, SUPERTYPE_ROW, StoreOffset, VmStoreContext};
use super::{BoundsMode, HostFunc, InstanceCode, InstanceId, LEADING_GUARD, RawVal, Ref, TagId};

/// A displacement from the pinned register; always negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextOffset(pub i32);

/// The part of an instance's context that is the same for every module.
#[repr(C, align(16))]
pub struct ContextHeader {
    /// Tells the `Resolve` stub which type tag the callee must have, or 0 for any.
    pub expected_type: u32,
    /// Tells it the offset of a tail call, whose frame is gone by then, or 0. One store writes this and the field above.
    pub tail_call: u32,
    /// Tells a stub which function is being called.
    pub callee: u32,
    /// The reference to the instance's first defined function; the others follow it.
    pub func_base: u32,
    pub instance: InstanceId,
    /// In suspendable code: not 0 if a poll is due, and negative while the frames are to unwind.
    pub attention: AtomicU32,
    pub store: *const VmStoreContext,
    /// What managed references are offsets from. Constant if [`Module::allocates`]; otherwise a call may set it.
    pub heap_base: *mut u8,
    /// The instance's code, for the tier that made it.
    pub code: *const dyn InstanceCode,
    /// Its [`InstanceCode::data`].
    pub code_data: *const u8,
    /// See [`CallTables`](super::CallTables).
    pub type_tags: *const u32,
    pub type_ids: *const u32,
    /// A record for each imported function.
    pub imports: *const ImportRoute,
    /// Tells a shortcut which host function is being called.
    pub host_callee: *const HostFunc<()>,
}

const HEADER: i32 = -((LEADING_GUARD + size_of::<ContextHeader>()) as i32);

impl ContextOffset {
    pub const CALLEE: Self = Self(HEADER + offset_of!(ContextHeader, callee) as i32);
    pub const EXPECTED_TYPE: Self = Self(HEADER + offset_of!(ContextHeader, expected_type) as i32);
    pub const TAIL_CALL: Self = Self(HEADER + offset_of!(ContextHeader, tail_call) as i32);
    pub const FUNC_BASE: Self = Self(HEADER + offset_of!(ContextHeader, func_base) as i32);
    pub const ATTENTION: Self = Self(HEADER + offset_of!(ContextHeader, attention) as i32);
    pub const STORE: Self = Self(HEADER + offset_of!(ContextHeader, store) as i32);
    pub const HEAP_BASE: Self = Self(HEADER + offset_of!(ContextHeader, heap_base) as i32);
    pub const CODE_DATA: Self = Self(HEADER + offset_of!(ContextHeader, code_data) as i32);
    pub const TYPE_TAGS: Self = Self(HEADER + offset_of!(ContextHeader, type_tags) as i32);
    pub const TYPE_IDS: Self = Self(HEADER + offset_of!(ContextHeader, type_ids) as i32);
    pub const IMPORTS: Self = Self(HEADER + offset_of!(ContextHeader, imports) as i32);
    pub const HOST_CALLEE: Self = Self(HEADER + offset_of!(ContextHeader, host_callee) as i32);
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
    types: i32,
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
        let types = below(tags, if module.allocates { module.types.len() } else { 0 }, size_of::<Header>());
        let pins_memory = bounds.is_guarded() && module.defines_guardable_memory_first();
        Self { imported_globals: module.imported.globals, tables, globals, functions, tags, types, pins_memory }
    }

    /// The bytes that a context takes.
    #[inline]
    pub fn size(&self) -> usize {
        self.types.unsigned_abs() as usize - LEADING_GUARD
    }

    /// Memories lie at the same offsets for every module.
    #[inline]
    pub fn memory(index: MemoryIndex) -> ViewOffsets {
        ViewOffsets::at(HEADER - (index.0 as i32 + 1) * size_of::<View>() as i32)
    }

    /// A table's elements are [`Ref`]s, and there are fewer than 2^31 of them.
    #[inline]
    pub fn table(&self, index: TableIndex) -> ViewOffsets {
        ViewOffsets::at(self.tables + index.0 as i32 * size_of::<View>() as i32)
    }

    #[inline]
    pub fn global(&self, index: GlobalIndex) -> GlobalPlace {
        let cell = ContextOffset(self.globals + index.0 as i32 * size_of::<RawVal>() as i32);
        if index.0 < self.imported_globals { GlobalPlace::Indirect(cell) } else { GlobalPlace::Inline(cell) }
    }

    /// The constant [`Ref`] to an imported function.
    #[inline]
    pub fn imported_function(&self, index: FuncIndex) -> ContextOffset {
        ContextOffset(self.functions + index.0 as i32 * size_of::<Ref>() as i32)
    }

    /// The constant [`TagId`] of a tag.
    #[inline]
    pub fn tag(&self, index: TagIndex) -> ContextOffset {
        ContextOffset(self.tags + index.0 as i32 * size_of::<TagId>() as i32)
    }

    /// The constant [`Header`] of the objects of a type, which differs between processes. Only if [`Module::allocates`].
    #[inline]
    pub fn object_header(&self, index: TypeIndex) -> ContextOffset {
        ContextOffset(self.types + index.0 as i32 * size_of::<Header>() as i32)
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
        // SAFETY: The cell goes to a global of the store that holds this context.
        unsafe { GlobalCell::at(self.address(offset)) }
    }

    pub(super) fn address<T>(&self, offset: ContextOffset) -> NonNull<T> {
        let depth = offset.0.unsigned_abs() as usize - LEADING_GUARD;
        assert!((size_of::<T>()..=self.size).contains(&depth) && depth.is_multiple_of(align_of::<T>()));
        NonNull::new(self.pinned.field(offset)).expect("contexts lie in mapped memory")
    }
}
