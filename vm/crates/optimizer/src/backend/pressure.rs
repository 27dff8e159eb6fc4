//! Measures how many values a function keeps live, which is what the register allocator's time and memory grow with.
//!
//! The translator cannot see this: hoisting, value numbering and load elimination each turn short-lived values into
//! long-lived ones. So it is measured on what the mid-end leaves.

use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Function, Value, ValueDef};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

/// What the allocator may be given.
pub struct Limits {
    /// Values that are live at one instruction.
    pub at_once: usize,
    /// Values that are live into a block, summed over the edges to all blocks.
    pub across_edges: usize,
}

/// An instruction's place in the layout.
type Point = u32;

#[derive(Clone, Copy, Default)]
struct Extent {
    first: Point,
    last: Point,
    /// The value that was last found to be live here, and the point at which it stops being so.
    live: Option<(Value, Point)>,
}

/// Whether the function is within the limits. The answer costs no more steps than they allow, and one for each use.
pub fn is_within(function: &Function, cfg: &ControlFlowGraph, limits: &Limits) -> bool {
    let Function { stencil, .. } = function;
    let (dfg, layout) = (&stencil.dfg, &stencil.layout);
    let (mut extents, mut points) = (SecondaryMap::<Block, Extent>::new(), SecondaryMap::<_, Point>::new());
    // The uses of each value form a chain through `uses`.
    let (mut last_use, mut uses) = (SecondaryMap::<Value, Option<u32>>::new(), Vec::new());
    let mut point = 0;
    for block in layout.blocks() {
        let first = point;
        for inst in layout.block_insts(block) {
            point += 1;
            points[inst] = point;
            for value in dfg.inst_values(inst) {
                let earlier = last_use[value].replace(uses.len() as u32);
                uses.push((block, point, earlier));
            }
        }
        extents[block] = Extent { first, last: point, live: None };
    }

    // How the number of live values changes at each point.
    let mut changes = vec![0i32; point as usize + 1];
    let (mut edges, mut pending) = (0, Vec::new());
    for (value, &last_use) in last_use.iter() {
        let (home, defined): (PackedOption<Block>, _) = match last_use.map(|_| dfg.value_def(value)) {
            Some(ValueDef::Result(inst, _)) => (layout.inst_block(inst).into(), points[inst]),
            Some(ValueDef::Param(block, _)) => (block.into(), extents[block].first),
            Some(ValueDef::Union(..)) | None => continue,
        };
        let chain = std::iter::successors(last_use, |&index| uses[index as usize].2);
        pending.extend(chain.map(|index| (uses[index as usize].0, uses[index as usize].1)));
        while let Some((block, until)) = pending.pop() {
            let (extent, is_home) = (extents[block], home == block.into());
            let known = extent.live.filter(|&(live, _)| live == value).map(|(_, end)| end);
            let from = known.unwrap_or(if is_home { defined } else { extent.first });
            extents[block].live = Some((value, until.max(from)));
            changes[from as usize] += 1;
            changes[until.max(from) as usize] -= 1;
            if known.is_none() && !is_home {
                let before = pending.len();
                pending.extend(cfg.pred_iter(block).map(|edge| (edge.block, extents[edge.block].last)));
                edges += pending.len() - before;
                if edges > limits.across_edges {
                    return false;
                }
            }
        }
    }
    let mut live = 0;
    changes.into_iter().all(|change| {
        live += change;
        live as usize <= limits.at_once
    })
}
