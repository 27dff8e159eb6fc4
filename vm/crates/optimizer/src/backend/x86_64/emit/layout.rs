//! Orders the blocks in chains along the most frequent edges, with what is rare at the end.

use cranelift_entity::PrimaryMap;

use super::super::allocate::Allocation;
use super::super::ir::{BlockId, Function, Inst, Op};

pub struct Layout {
    /// The blocks that have code.
    pub order: Vec<BlockId>,
    /// Where a jump to each block really leads: past any blocks that would only jump on.
    pub targets: PrimaryMap<BlockId, BlockId>,
}

impl Layout {
    pub fn new(function: &Function, allocation: &Allocation) -> Self {
        let targets = skip_empty_blocks(function, allocation);
        let placed = || function.blocks.iter().filter(|&(id, _)| targets[id] == id);
        let mut edges = Vec::new();
        for (id, block) in placed() {
            let falling = match block.terminator().op {
                Op::Switch(_) => &[],
                Op::Call(_) => &block.successors[..1],
                _ => &block.successors[..],
            };
            // A jump that can be left out gains more than a branch that is not taken.
            let gain = if falling.len() == 1 { 1.01 } else { 1.0 };
            for edge in falling.iter().filter(|edge| function.blocks[targets[edge.to]].is_cold == block.is_cold) {
                edges.push((gain * block.frequency * edge.probability, id, targets[edge.to]));
            }
        }
        edges.sort_by(|left, right| right.0.total_cmp(&left.0));

        let (mut next, mut is_joined) = (function.for_each_block(None), function.for_each_block(false));
        // For the first and the last block of a chain, the other of the two.
        let mut other_end: PrimaryMap<BlockId, BlockId> = function.blocks.keys().collect();
        for (_, from, to) in edges {
            if next[from].is_none() && !is_joined[to] && other_end[from] != to && to != BlockId(0) {
                let (first, last) = (other_end[from], other_end[to]);
                (next[from], is_joined[to], other_end[first], other_end[last]) = (Some(to), true, last, first);
            }
        }
        let chain = |first| std::iter::successors(Some(first), |&block| next[block]);
        let mut firsts: Vec<_> = placed().map(|(id, _)| id).filter(|&id| !is_joined[id]).collect();
        firsts.sort_by_cached_key(|&first| (first != BlockId(0), function.blocks[first].is_cold, chain(first).min()));
        Self { order: firsts.into_iter().flat_map(chain).collect(), targets }
    }
}

fn skip_empty_blocks(function: &Function, allocation: &Allocation) -> PrimaryMap<BlockId, BlockId> {
    let is_empty = |id: BlockId| {
        let makes_no_code = |inst: &Inst| match inst.op {
            Op::Copy { narrows: false } => inst.operands[0].reg == inst.operands[1].reg,
            _ => matches!(inst.op, Op::Jump | Op::Receive),
        };
        let insts = &function.blocks[id].insts;
        allocation.steps[id].len() == insts.len() && insts.iter().all(makes_no_code)
    };
    // The header of a loop always stays, so no cycle is skipped whole.
    let is_skipped = |id| id != BlockId(0) && function.blocks[id].header != Some(id) && is_empty(id);
    let mut targets: PrimaryMap<BlockId, BlockId> = function.blocks.keys().collect();
    for id in function.blocks.keys().rev().filter(|&id| is_skipped(id)) {
        targets[id] = targets[function.blocks[id].successors[0].to];
    }
    targets
}
