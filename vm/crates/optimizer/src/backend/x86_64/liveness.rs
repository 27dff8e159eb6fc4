//! Finds the virtual registers that are live into each block.

use std::ops::Range;

use cranelift_entity::PrimaryMap;

use super::Unsupported;
use super::ir::{BlockId, Function, VReg};
use crate::budget::MOST_LIVE_ACROSS_EDGES;

#[derive(Clone, Copy)]
pub struct Live {
    pub vreg: VReg,
    /// Whether the block itself reads it, and how soon and how surely anything does. The allocator fills both in.
    pub is_read: bool,
    pub urgency: f32,
}

impl Live {
    fn new(vreg: VReg) -> Self {
        Self { vreg, is_read: false, urgency: 0.0 }
    }
}

/// A list for each block, in order of virtual register.
#[derive(Default)]
pub struct Liveness {
    lists: PrimaryMap<BlockId, Range<u32>>,
    all: Vec<Live>,
}

impl Liveness {
    /// Walks back from each use to the definition, of which there must be only one.
    pub fn of(function: &Function) -> Result<Self, Unsupported> {
        let (mut homes, mut far_uses) = (function.for_each_vreg(None), Vec::new());
        for (id, block) in &function.blocks {
            for operand in block.insts.iter().flat_map(|inst| &inst.operands) {
                if operand.role.is_def() {
                    homes[operand.vreg] = Some(id);
                } else if homes[operand.vreg] != Some(id) {
                    far_uses.push((operand.vreg, id));
                }
            }
        }
        far_uses.sort_unstable_by_key(|&(vreg, _)| vreg);

        // For each block, the last that has been found live there, and how many have.
        let (mut latest, mut found, mut pending) = (function.for_each_block((None, 0)), Vec::new(), Vec::new());
        let mut steps_left = MOST_LIVE_ACROSS_EDGES;
        for (vreg, user) in far_uses {
            let home = homes[vreg].expect("what is used is defined");
            pending.push(user);
            while let Some(block) = pending.pop() {
                if block != home && latest[block].0 != Some(vreg) {
                    latest[block] = (Some(vreg), latest[block].1 + 1);
                    found.push((block, vreg));
                    let predecessors = &function.blocks[block].predecessors;
                    steps_left = steps_left.checked_sub(predecessors.len()).ok_or(Unsupported)?;
                    predecessors.iter().for_each(|&predecessor| pending.push(predecessor));
                }
            }
        }
        assert!(latest[BlockId(0)].0.is_none(), "a definition dominates its uses");

        let starts = latest.values().scan(0, |end, &(_, count)| Some(std::mem::replace(end, *end + count)));
        let mut lists: PrimaryMap<BlockId, _> = starts.map(|start| start..start).collect();
        let mut all = vec![Live::new(VReg(0)); found.len()];
        for (block, vreg) in found {
            all[lists[block].end as usize].vreg = vreg;
            lists[block].end += 1;
        }
        Ok(Self { lists, all })
    }

    /// Adds the list of the next block, in any order.
    pub fn push(&mut self, live: impl Iterator<Item = VReg>) {
        let start = self.all.len();
        self.all.extend(live.map(Live::new));
        self.all[start..].sort_unstable_by_key(|live| live.vreg);
        self.lists.push(start as u32..self.all.len() as u32);
    }

    fn places(&self, block: BlockId) -> Range<usize> {
        self.lists[block].start as usize..self.lists[block].end as usize
    }

    pub fn at_start(&self, block: BlockId) -> &[Live] {
        &self.all[self.places(block)]
    }

    pub fn at_start_mut(&mut self, block: BlockId) -> &mut [Live] {
        let places = self.places(block);
        &mut self.all[places]
    }

    /// Visits what is live into each successor of a block, with the probability of the edge.
    pub fn out_of(&self, function: &Function, block: BlockId, mut visit: impl FnMut(Live, f32)) {
        for edge in &function.blocks[block].successors {
            self.at_start(edge.to).iter().for_each(|&live| visit(live, edge.probability));
        }
    }

    /// The urgency of a virtual register at the start of a block, if it is live there.
    pub fn urgency(&self, block: BlockId, vreg: VReg) -> Option<f32> {
        let live = self.at_start(block);
        live.binary_search_by_key(&vreg, |live| live.vreg).ok().map(|index| live[index].urgency)
    }
}
