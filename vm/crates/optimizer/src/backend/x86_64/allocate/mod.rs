//! Gives each operand a register or its slot, in one walk over the blocks in which each value is where it was last put.
//!
//! A value that is live is in one register or else in its slot. When registers run out, the value that gives way is the one
//! whose next use is the farthest and the least likely. A block with several predecessors takes the registers as the most
//! frequent one leaves them, so the moves, spills and reloads that reconcile them land on the rarer edges.
//!
//! The most frequent way into a loop's header is from the loop's end, so a function with loops is walked twice.

mod check;
mod edges;
mod file;
mod frame;
mod instructions;
mod moves;
mod outlook;

use cranelift_entity::PrimaryMap;
use mimeo_code::RegSet;
use mimeo_templates::Reg;

use self::file::{RegisterFile, State};
pub use self::frame::Frame;
use self::outlook::{Clock, Traffic};
use super::ir::{BlockId, Function, Kind, VReg};
use super::liveness::Liveness;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The block's instruction with this index.
    Inst(u32),
    Copy {
        to: Reg,
        from: Reg,
        kind: Kind,
    },
    /// Of two integer registers.
    Swap(Reg, Reg),
    Spill(VReg, Reg),
    Reload(VReg, Reg),
}

pub struct Allocation {
    /// The last step of each block is its terminator.
    pub steps: PrimaryMap<BlockId, Vec<Step>>,
    pub frame: Frame,
}

struct Allocator<'a> {
    function: &'a mut Function,
    liveness: &'a Liveness,
    traffic: PrimaryMap<VReg, Traffic>,
    /// By header, the registers that a loop's frequent blocks destroy.
    destroyed_in_loops: PrimaryMap<BlockId, RegSet>,

    /// The registers at the start and at the end of each block. During the second walk, later blocks have those of the first.
    entries: PrimaryMap<BlockId, State>,
    exits: PrimaryMap<BlockId, Option<State>>,
    finished: PrimaryMap<BlockId, Vec<Step>>,

    file: RegisterFile,
    steps: Vec<Step>,
    frequency: f32,
    clock: Clock,
    /// The header of the loop around the current block, and the registers that hold values there.
    header: Option<BlockId>,
    anchored: RegSet,
    /// Where each value is at that header, and so should be at the end of the loop.
    anchors: PrimaryMap<VReg, Option<Reg>>,
    /// Where each value has been most recently, in a block that is not cold.
    last_places: PrimaryMap<VReg, Option<Reg>>,
    is_cold: bool,
}

/// Fills in the register of each operand.
pub fn allocate(function: &mut Function, liveness: &mut Liveness) -> Allocation {
    let traffic = outlook::survey(function, liveness);
    let has_loops = function.has_loops();
    let mut allocator = Allocator {
        destroyed_in_loops: edges::destroyed_in_loops(function),
        entries: function.for_each_block(State::new()),
        exits: function.for_each_block(None),
        finished: function.for_each_block(Vec::new()),
        file: RegisterFile::new(function),
        steps: Vec::new(),
        frequency: 0.0,
        clock: Clock::default(),
        header: None,
        anchored: RegSet::EMPTY,
        anchors: function.for_each_vreg(None),
        last_places: function.for_each_vreg(None),
        is_cold: false,
        function,
        liveness,
        traffic,
    };
    for _ in 0..=usize::from(has_loops) {
        allocator.last_places.values_mut().for_each(|place| *place = None);
        allocator.function.blocks.keys().for_each(|block| allocator.walk(block));
    }
    allocator.function.blocks.keys().for_each(|block| allocator.reconcile(block));

    let Allocator { finished: mut steps, traffic, .. } = allocator;
    frame::spill_at_definitions(function, &traffic, &mut steps);
    let allocation = Allocation { frame: Frame::new(function, liveness, &steps), steps };
    if cfg!(debug_assertions) {
        check::check(function, liveness, &allocation);
    }
    allocation
}

impl Allocator<'_> {
    fn walk(&mut self, id: BlockId) {
        self.anchor_at(None);
        self.entries[id] = self.entry_state(id);
        self.file.restore(&self.entries[id]);
        self.anchor_at(self.function.blocks[id].header);

        let block = &mut self.function.blocks[id];
        (self.frequency, self.is_cold, self.clock) = (block.frequency, block.is_cold, Clock::default());
        let mut insts = std::mem::take(&mut block.insts);
        self.steps = std::mem::take(&mut self.finished[id]);
        self.steps.clear();
        self.steps.reserve(insts.len() + insts.len() / 2);
        for (index, inst) in (0..).zip(&mut insts) {
            self.place_operands(id, inst);
            self.steps.push(Step::Inst(index));
            self.clock.pass(inst);
        }
        self.function.blocks[id].insts = insts;
        (self.exits[id], self.finished[id]) = (Some(self.file.state()), std::mem::take(&mut self.steps));
    }

    fn anchor_at(&mut self, header: Option<BlockId>) {
        if let Some(old) = std::mem::replace(&mut self.header, header) {
            self.entries[old].iter().for_each(|held| self.anchors[held.vreg] = None);
        }
        let state = header.map_or(&[][..], |header| &self.entries[header]);
        state.iter().for_each(|held| self.anchors[held.vreg] = Some(held.reg));
        self.anchored = state.iter().map(|held| held.reg).collect();
    }
}
