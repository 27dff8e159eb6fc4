//! Finds the virtual registers that are live into each block.

use cranelift_entity::SecondaryMap;

use super::Unsupported;
use super::ir::{BlockId, Function, VReg};
use crate::budget::MOST_LIVE_ACROSS_EDGES;

#[derive(Clone, Copy)]
pub struct Live {
    pub vreg: VReg,
    /// How soon and how surely it is read. The allocator fills it in.
    pub urgency: f32,
}

/// For each block, in order of virtual register.
pub struct Liveness(pub SecondaryMap<BlockId, Vec<Live>>);

impl Liveness {
    /// Walks back from each use to the definition, of which there must be only one.
    pub fn of(function: &Function) -> Result<Self, Unsupported> {
        let (mut homes, mut far_uses) = (SecondaryMap::<VReg, Option<BlockId>>::new(), Vec::new());
        for (id, block) in &function.blocks {
            for operand in block.insts.iter().flat_map(|inst| &inst.operands) {
                if operand.role.is_def() {
                    homes[operand.vreg] = Some(id);
                } else if homes[operand.vreg] != Some(id) {
                    far_uses.push((operand.vreg, id));
                }
            }
        }
        far_uses.sort_unstable();

        let (mut live_in, mut pending) = (SecondaryMap::<BlockId, Vec<Live>>::new(), Vec::new());
        let mut steps_left = MOST_LIVE_ACROSS_EDGES;
        for (vreg, user) in far_uses {
            let home = homes[vreg].expect("what is used is defined");
            pending.push(user);
            while let Some(block) = pending.pop() {
                if block != home && live_in[block].last().is_none_or(|live| live.vreg != vreg) {
                    live_in[block].push(Live { vreg, urgency: 0.0 });
                    let predecessors = &function.blocks[block].predecessors;
                    steps_left = steps_left.checked_sub(predecessors.len()).ok_or(Unsupported)?;
                    pending.extend_from_slice(predecessors);
                }
            }
        }
        assert!(live_in[BlockId(0)].is_empty(), "a definition dominates its uses");
        Ok(Self(live_in))
    }

    pub fn at_start(&self, block: BlockId) -> &[Live] {
        &self.0[block]
    }

    /// What is live into each successor of a block, with the probability of the edge.
    pub fn out_of<'a>(&'a self, function: &'a Function, block: BlockId) -> impl Iterator<Item = (Live, f32)> + 'a {
        let edges = function.blocks[block].successors.iter();
        edges.flat_map(|edge| self.0[edge.to].iter().map(|&live| (live, edge.probability)))
    }

    /// The urgency of a virtual register at the start of a block, if it is live there.
    pub fn urgency(&self, block: BlockId, vreg: VReg) -> Option<f32> {
        let live = &self.0[block];
        live.binary_search_by_key(&vreg, |live| live.vreg).ok().map(|index| live[index].urgency)
    }
}
