//! Reads and writes the instance's context and the store's, and tells Cranelift what may alias what.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{AliasRegion, AliasRegionData, InstBuilder, MemFlagsData, Type, Value};
use cranelift_frontend::FunctionBuilder;
use mimeo_module::DefinedType;
use mimeo_runtime::context::{ContextOffset, StoreOffset};

use super::Translator;

/// A kind of memory that no access to another kind can touch. Any call may change any of them.
///
/// Cranelift's analysis costs time for each region in each block, so there are few.
#[derive(Clone, Copy, Debug)]
pub enum Region {
    /// Every linear memory, as two imports may be the same one.
    Memory,
    Table,
    Global,
    /// What only the runtime writes.
    Runtime,
    /// The cells that tell a stub about a call, and the overflow area.
    Call,
    /// Fuel and call depth.
    Limits,
    /// The allocation pointer, and the cards.
    Allocator,
    /// What is written only when an object is made. The collector may still move it or change a reference in it.
    FrozenObject,
    Field,
    Element,
    /// Stack slots.
    Frame,
}

impl Region {
    const ALL: [(Self, &str); 11] = [
        (Self::Memory, "memory"),
        (Self::Table, "table"),
        (Self::Global, "global"),
        (Self::Runtime, "runtime"),
        (Self::Call, "call"),
        (Self::Limits, "limits"),
        (Self::Allocator, "allocator"),
        (Self::FrozenObject, "frozen object"),
        (Self::Field, "field"),
        (Self::Element, "element"),
        (Self::Frame, "frame"),
    ];

    /// Whether anything reads the region once the guest has been stopped between two instructions.
    pub fn outlives_the_call(region: &AliasRegionData) -> bool {
        match Self::ALL[region.user_id as usize].0 {
            Self::Memory | Self::Table | Self::Global | Self::Runtime => true,
            Self::Allocator | Self::FrozenObject | Self::Field | Self::Element => true,
            // Fuel is stored before each of its tests, which Cranelift knows to be traps or calls.
            Self::Call | Self::Limits | Self::Frame => false,
        }
    }
}

pub struct Regions([AliasRegion; Region::ALL.len()]);

impl Regions {
    pub fn declare(builder: &mut FunctionBuilder<'_>) -> Self {
        let regions = Region::ALL.map(|(region, name)| {
            builder.func.dfg.alias_regions.insert(AliasRegionData { user_id: region as u32, description: name.into() })
        });
        let frame = regions[Region::Frame as usize];
        builder.make_stack_map_alias_region(Box::new(move |_, _, _, _| Some(frame)));
        Self(regions)
    }

    /// The flags of an access that cannot fault. It promises no alignment.
    pub fn flags(&self, region: Region) -> MemFlagsData {
        MemFlagsData::new().with_notrap().with_alias_region(Some(self.0[region as usize]))
    }
}

/// The flags of a load that gives the same value anywhere in the function. Never for a managed reference.
pub const CONSTANT: MemFlagsData = MemFlagsData::trusted().with_readonly().with_can_move();

impl Translator<'_, '_> {
    pub(super) fn load(&mut self, ty: Type, region: Region, pointer: Value, offset: i32) -> Value {
        self.builder.ins().load(ty, self.regions.flags(region), pointer, offset)
    }

    pub(super) fn store(&mut self, region: Region, value: Value, pointer: Value, offset: i32) {
        self.builder.ins().store(self.regions.flags(region), value, pointer, offset);
    }

    /// A field of the instance's context that never changes.
    pub(super) fn context_constant(&mut self, ty: Type, offset: ContextOffset) -> Value {
        self.builder.ins().load(ty, CONSTANT, self.pinned, offset.0)
    }

    /// A field of the instance's context that a call may change.
    pub(super) fn context_field(&mut self, ty: Type, offset: ContextOffset) -> Value {
        self.load(ty, Region::Runtime, self.pinned, offset.0)
    }

    /// Reading a constant field again after a call is as cheap as reloading it from a spill slot, and needs no spill.
    pub(super) fn store_context(&mut self) -> Value {
        self.context_field(I64, ContextOffset::STORE)
    }

    pub(super) fn func_base(&mut self) -> Value {
        self.context_field(I32, ContextOffset::FUNC_BASE)
    }

    pub(super) fn object_header(&mut self, ty: &DefinedType) -> Value {
        self.context_field(I32, self.env.object_header(ty))
    }

    pub(super) fn store_field(&mut self, ty: Type, region: Region, offset: StoreOffset) -> Value {
        let store = self.store_context();
        self.load(ty, region, store, offset.0)
    }

    pub(super) fn set_store_field(&mut self, region: Region, offset: StoreOffset, value: Value) {
        let store = self.store_context();
        self.store(region, value, store, offset.0);
    }

    /// The address of a managed object. The next call makes it stale.
    pub(super) fn object_address(&mut self, reference: Value) -> Value {
        let base = self.context_field(I64, ContextOffset::HEAP_BASE);
        let offset = self.widen(reference);
        self.ins().iadd(base, offset)
    }

    /// The address of element `index` in an array of `size`-byte elements.
    pub(super) fn element_address(&mut self, base: Value, index: Value, size: u32) -> Value {
        let index = self.widen(index);
        let offset = self.ins().ishl_imm_u(index, i64::from(size.ilog2()));
        self.ins().iadd(base, offset)
    }
}
