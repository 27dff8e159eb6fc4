//! Makes the blocks of the machine's function, and estimates how often each one runs.

use cranelift_codegen::Context;
use cranelift_codegen::ir as clif;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ir::{Block, BlockId, Edge};
use crate::backend::{Weights, filled, order};

/// How likely a way is beside an ordinary one, where no count says so.
const COLD: f32 = 1.0 / 64.0;
const LOOP_EXIT: f32 = 1.0 / 6.0;
const EXCEPTIONAL: f32 = 1.0 / 4096.0;
/// The count of a way that has never been taken.
const UNSEEN: f32 = 0.125;

const MOST_ITERATIONS: f32 = 1000.0;
/// For a loop that is too costly to look into.
const ASSUMED_ITERATIONS: f32 = 4.0;
/// How often a block is looked at, on average, for the loops around it.
const MOST_VISITS: usize = 32;
/// Products of a few frequencies stay finite and above zero.
const FREQUENCIES: (f32, f32) = (1e-12, 1e12);

pub struct Graph {
    /// With no instructions yet.
    pub blocks: PrimaryMap<BlockId, Block>,
    pub origins: PrimaryMap<BlockId, Origin>,
}

pub enum Origin {
    /// With the successor for each destination of its terminator.
    Block(clif::Block, SmallVec<[BlockId; 2]>),
    /// The way from a branch to its destination with this index.
    Edge(clif::Inst, usize),
}

/// One or more destinations of a terminator, which lead to the same place.
struct Way {
    to: clif::Block,
    /// The index of the first.
    destination: usize,
    needs_block: bool,
    weight: f32,
}

pub fn build(context: &Context, weights: &Weights) -> Graph {
    let order = order::blocks(context, weights);
    let all_ways: Vec<_> = order.iter().map(|&block| ways_out(context, weights, block)).collect();
    // The blocks of its edges follow each block.
    let (mut ids, mut count) = (filled(context.func.dfg.num_blocks()), 0);
    for (&block, (ways, _)) in order.iter().zip(&all_ways) {
        ids[block] = count;
        count += 1 + ways.iter().filter(|way| way.needs_block).count() as u32;
    }

    let (mut blocks, mut origins) =
        (PrimaryMap::<BlockId, Block>::with_capacity(count as usize), PrimaryMap::with_capacity(count as usize));
    for (&block, (ways, way_of_destination)) in order.iter().zip(all_ways) {
        let is_cold = context.func.is_effectively_cold(block);
        let (id, total) =
            (blocks.push(Block { is_cold, ..Block::default() }), ways.iter().map(|it| it.weight).sum::<f32>());
        for way in &ways {
            let mut to = BlockId(ids[way.to]);
            if way.needs_block {
                let successors = [Edge { to, probability: 1.0 }][..].into();
                let is_cold = is_cold || context.func.is_effectively_cold(way.to);
                to = blocks.push(Block { successors, is_cold, ..Block::default() });
            }
            blocks[id].successors.push(Edge { to, probability: way.weight / total });
        }
        origins
            .push(Origin::Block(block, way_of_destination.iter().map(|&way| blocks[id].successors[way].to).collect()));
        for way in ways.iter().filter(|way| way.needs_block) {
            origins.push(Origin::Edge(terminator(context, block), way.destination));
        }
    }
    for id in blocks.keys() {
        for index in 0..blocks[id].successors.len() {
            let to = blocks[id].successors[index].to;
            blocks[to].predecessors.push(id);
        }
    }
    find_frequencies(&mut blocks);
    Graph { blocks, origins }
}

fn terminator(context: &Context, block: clif::Block) -> clif::Inst {
    context.func.layout.last_inst(block).expect("a block has a terminator")
}

/// The ways out of a block, and which of them each destination is.
fn ways_out(context: &Context, weights: &Weights, block: clif::Block) -> (SmallVec<[Way; 2]>, SmallVec<[usize; 2]>) {
    let dfg = &context.func.dfg;
    let data = &dfg.insts[terminator(context, block)];
    let (opcode, mut ways, mut shared) = (data.opcode(), SmallVec::<[Way; 2]>::new(), FxHashMap::default());
    let has_several_successors = context.cfg.succ_iter(block).nth(1).is_some();
    let destinations = data.branch_destination(&dfg.jump_tables, &dfg.exception_tables).iter().enumerate();
    let way_of_destination = destinations.map(|(destination, call)| {
        let (to, has_arguments) = (call.block(&dfg.value_lists), call.len(&dfg.value_lists) > 0);
        let is_shared = opcode == clif::Opcode::BrTable && !has_arguments;
        let way = if is_shared { *shared.entry(to).or_insert(ways.len()) } else { ways.len() };
        if way == ways.len() {
            let is_only_way_in = context.cfg.pred_iter(to).nth(1).is_none() && has_several_successors;
            let needs_block = opcode != clif::Opcode::Jump && (opcode.is_call() || has_arguments || !is_only_way_in);
            ways.push(Way { to, destination, needs_block, weight: weights.of(block, to) as f32 });
        }
        way
    });
    let way_of_destination = way_of_destination.collect();

    let is_counted = ways.iter().any(|way| way.weight > 0.0);
    for way in &mut ways {
        way.weight = if is_counted { way.weight.max(UNSEEN) } else { guess(context, block, way.to) };
    }
    // A call has its way for an exception first.
    if opcode.is_call() && ways.len() == 2 {
        ways.swap(0, 1);
        (ways[0].weight, ways[1].weight) = (1.0, EXCEPTIONAL);
    }
    (ways, way_of_destination)
}

fn guess(context: &Context, from: clif::Block, to: clif::Block) -> f32 {
    let loops = &context.loop_analysis;
    if context.func.is_effectively_cold(to) && !context.func.is_effectively_cold(from) {
        COLD
    } else if loops.innermost_loop(from).is_some_and(|around| !loops.is_in_loop(to, around)) {
        LOOP_EXIT
    } else {
        1.0
    }
}

/// A loop is what lies from the target of a jump backwards to the last such jump, so a cycle with two entries counts too.
fn find_frequencies(blocks: &mut PrimaryMap<BlockId, Block>) {
    let last_of_loop = |block: &Block, id| block.predecessors.last().copied().filter(|&last| last >= id);
    let (mut iterations, mut flow) = (vec![1.0; blocks.len()], vec![0.0; blocks.len()]);
    let mut visits_left = MOST_VISITS * blocks.len();
    for (id, block) in blocks.iter().rev() {
        let Some(last) = last_of_loop(block, id) else { continue };
        iterations[id.0 as usize] = match visits_left.checked_sub((last.0 - id.0) as usize) {
            Some(rest) => {
                visits_left = rest;
                1.0 / (1.0 - propagate(blocks, id, last, &iterations, &mut flow)).max(1.0 / MOST_ITERATIONS)
            }
            None => ASSUMED_ITERATIONS,
        };
    }
    propagate(blocks, BlockId(0), BlockId(blocks.len() as u32 - 1), &iterations, &mut flow);

    let mut open = Vec::new();
    for (id, block) in blocks.iter_mut() {
        open.extend(last_of_loop(block, id).map(|last| (id, last)));
        while open.pop_if(|&mut (_, last)| last < id).is_some() {}
        (block.frequency, block.header) = (flow[id.0 as usize], open.last().map(|&(header, _)| header));
    }
}

/// Finds how often each block up to `last` runs after one entry into `first`. Gives the share that comes back there.
fn propagate(
    blocks: &PrimaryMap<BlockId, Block>,
    first: BlockId,
    last: BlockId,
    iterations: &[f32],
    flow: &mut [f32],
) -> f32 {
    let (range, mut returning) = (first.0 as usize..=last.0 as usize, 0.0);
    flow[range.clone()].fill(0.0);
    flow[first.0 as usize] = 1.0;
    for index in range {
        flow[index] = (flow[index] * iterations[index]).clamp(FREQUENCIES.0, FREQUENCIES.1);
        for &Edge { to, probability } in &blocks[BlockId(index as u32)].successors {
            if to == first {
                returning += flow[index] * probability;
            } else if to.0 as usize > index && to <= last {
                flow[to.0 as usize] += flow[index] * probability;
            }
        }
    }
    returning
}
