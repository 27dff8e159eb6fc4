//! The data that all of a module's code shares, and reaches relative to the program counter.
//!
//! ```text
//! stub cells | slots | type tags | counters | helper cells | block counts | profiles ...
//! ```
//!
//! It starts as zeros, and untouched pages cost nothing, so a function needs no set-up until something calls it.

use mimeo_module::{DefinedFuncIndex, Module, ModuleOffset};
use mimeo_templates::Op;

use crate::{CallProfile, HelperId, Stub};

/// The bytes of a cell that holds an address, on both architectures.
const CELL: usize = 8;

/// Positions in the data, in bytes. Generated code finds its start at `ContextOffset::CODE_DATA`.
#[derive(Clone, Copy, Debug)]
pub struct DataLayout {
    /// By defined index, the address of each function's best code. An indirect call may use a slot only if the
    /// function's type tag is set.
    pub slots: usize,
    /// By defined index, each function's [`TypeTag`](crate::TypeTag), which is set once it has code.
    pub type_tags: usize,
    counters: usize,
    helpers: usize,
    /// Empty unless code counts its blocks. It has a cell for each byte from `code_start` on.
    blocks: usize,
    code_start: u32,
    profiles: usize,
    /// How many call profiles there is room for. [`Counts`](crate::Counts) take their room in the same units.
    pub most_profiles: u32,
}

impl DataLayout {
    /// The slots lie at the same position for every module.
    pub const SLOTS: usize = Stub::COUNT * CELL;

    pub fn new(module: &Module, coverage: bool) -> Self {
        let functions = module.bodies.len();
        let slots = Self::SLOTS;
        let type_tags = slots + functions * CELL;
        // Counters are written all the time, so they share no cache line with what calls read.
        let counters = (type_tags + functions * size_of::<u32>()).next_multiple_of(128);
        let helpers = (counters + functions * size_of::<i32>()).next_multiple_of(128);
        let blocks = helpers + Op::ALL.len() * CELL;
        let code_start = module.bodies.values().next().map_or(0, |body| body.start.0);
        let profiles = (blocks + if coverage { module.code_size() * CELL } else { 0 }).next_multiple_of(128);
        let most_profiles = (module.code_size().min(64 << 20) / 16 + 2) as u32;
        Self { slots, type_tags, counters, helpers, blocks, code_start, profiles, most_profiles }
    }

    #[inline]
    pub fn stub_cell(&self, stub: Stub) -> usize {
        stub.index() * CELL
    }

    #[inline]
    pub fn slot(&self, func: DefinedFuncIndex) -> usize {
        self.slots + func.0 as usize * CELL
    }

    #[inline]
    pub fn type_tag(&self, func: DefinedFuncIndex) -> usize {
        self.type_tags + func.0 as usize * size_of::<u32>()
    }

    #[inline]
    pub fn counter(&self, func: DefinedFuncIndex) -> usize {
        self.counters + func.0 as usize * size_of::<i32>()
    }

    pub fn helper_cell(&self, helper: HelperId) -> usize {
        self.helpers + helper.op() as usize * CELL
    }

    /// The count of the block that starts at `offset`, if blocks are counted.
    pub fn block_count(&self, offset: ModuleOffset) -> usize {
        self.blocks + (offset.0 - self.code_start) as usize * CELL
    }

    /// The call profile with this number among all of the module's.
    pub fn profile(&self, number: u32) -> usize {
        self.profiles + number as usize * size_of::<CallProfile>()
    }

    pub fn size(&self) -> usize {
        self.profile(self.most_profiles)
    }
}
