//! A module bound to its imports and its own state.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use mimeo_module::*;

use super::context::{Context, ContextLayout};
use super::{GlobalId, MemoryId, Ref, TableId, TagId};

/// A module's code in the form that one tier runs. The runtime only keeps it alive.
pub trait InstanceCode: Any + Send + Sync {
    fn call_tables(&self) -> CallTables {
        CallTables::default()
    }

    /// The addresses that its machine code has or may come to have.
    fn code_range(&self) -> Range<usize> {
        0..0
    }

    /// The bytes of machine code that it has so far.
    fn code_size(&self) -> usize {
        0
    }
}

/// What generated code reads to call a module's functions. All are null if the module has no machine code.
#[derive(Default)]
pub struct CallTables {
    /// The data that the module's code shares.
    pub data: *const u8,
    /// By defined index, each function's code.
    pub slots: *const usize,
    /// By defined index, the tag of each function's type, once it has code.
    pub type_tags: *const u32,
    /// By tag, the id of each type.
    pub type_ids: *const u32,
}

/// Something in a store that can be imported or exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extern {
    Func(Ref),
    Table(TableId),
    Memory(MemoryId),
    Global(GlobalId),
    Tag(TagId),
}

pub struct Instance {
    pub module: Arc<Module>,
    pub code: Arc<dyn InstanceCode>,
    pub layout: ContextLayout,
    pub context: Context,
    /// The reference to the first defined function; the others follow it.
    pub func_base: u32,
    pub imported_functions: PrimaryMap<FuncIndex, Ref>,
    /// Owns what the context's `imports` points to.
    pub(super) _import_routes: Vec<super::context::ImportRoute>,
    pub memories: PrimaryMap<MemoryIndex, MemoryId>,
    pub tables: PrimaryMap<TableIndex, TableId>,
    pub globals: PrimaryMap<GlobalIndex, GlobalId>,
    pub tags: PrimaryMap<TagIndex, TagId>,
    /// The items of each element segment; empty once it has been dropped.
    pub(super) elements: PrimaryMap<ElemIndex, Vec<Ref>>,
    pub(super) dropped_data: cranelift_entity::EntitySet<DataIndex>,
    /// Whether instantiation has copied, and so dropped, the active data segments.
    pub(super) data_initialized: bool,
}

impl Instance {
    /// Whether all of its instantiation has succeeded, short of the start function.
    pub fn is_complete(&self) -> bool {
        self.data_initialized
    }

    /// The result of `ref.func`.
    #[inline]
    pub fn func_ref(&self, func: FuncIndex) -> Ref {
        match self.module.defined(func) {
            Some(defined) => Ref(self.func_base + defined.0),
            None => self.imported_functions[func],
        }
    }

    /// What one of the module's indices stands for in this instance.
    pub fn resolve(&self, entity: Entity) -> Extern {
        match entity {
            Entity::Func(index) => Extern::Func(self.func_ref(index)),
            Entity::Table(index) => Extern::Table(self.tables[index]),
            Entity::Memory(index) => Extern::Memory(self.memories[index]),
            Entity::Global(index) => Extern::Global(self.globals[index]),
            Entity::Tag(index) => Extern::Tag(self.tags[index]),
        }
    }

    /// `data.drop`.
    #[inline]
    pub fn drop_data(&mut self, segment: DataIndex) {
        self.dropped_data.insert(segment);
    }

    /// `elem.drop`.
    #[inline]
    pub fn drop_elements(&mut self, segment: ElemIndex) {
        self.elements[segment] = Vec::new();
    }

    /// The bytes of a data segment; none once it has been dropped.
    pub(super) fn data(&self, index: DataIndex) -> &[u8] {
        let segment = &self.module.data[index];
        let dropped = self.dropped_data.contains(index) || (self.data_initialized && segment.target.is_some());
        if dropped { &[] } else { self.module.slice(segment.bytes).unwrap_or_default() }
    }
}
