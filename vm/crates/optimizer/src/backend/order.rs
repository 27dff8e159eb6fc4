//! Chooses the order of blocks: each loop in one piece, and each block before its likeliest successor.
//!
//! The order decides which branches are taken, and it is all that the register allocator knows about loops. Cranelift's
//! own is a depth-first search, which often puts all that follows a loop in the middle of it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Function, InstBuilder};
use cranelift_codegen::loop_analysis::Loop;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// How often each edge is taken, beside the others that leave the same block.
#[derive(Default, Serialize, Deserialize)]
pub struct Weights(FxHashMap<(Block, Block), u32>);

impl Weights {
    pub fn add(&mut self, from: Block, to: Block, count: u32) {
        if count > 0 {
            self.0.insert((from, to), count);
        }
    }

    /// It is 0 for all edges of a branch that has not been counted.
    pub fn of(&self, from: Block, to: Block) -> u32 {
        self.0.get(&(from, to)).copied().unwrap_or(0)
    }
}

/// The blocks that can be reached.
pub fn blocks(context: &Context, weights: &Weights) -> Vec<Block> {
    Sorter::new(context, weights).sort()
}

/// The order, in the one form in which Cranelift takes any: as a dominator tree, of which it reads nothing else.
pub fn of(context: &Context, weights: &Weights) -> DominatorTree {
    let order = blocks(context, weights);
    let mut chain = Function::new();
    (0..context.func.dfg.num_blocks()).for_each(|_| _ = chain.dfg.make_block());
    let mut cursor = FuncCursor::new(&mut chain);
    for (index, &block) in order.iter().enumerate() {
        cursor.insert_block(block);
        match order.get(index + 1) {
            Some(&next) => cursor.ins().jump(next, &[]),
            None => cursor.ins().return_(&[]),
        };
    }
    DominatorTree::with_function(&chain, &ControlFlowGraph::with_function(&chain))
}

/// A topological sort of the edges that go forward, which puts every block after its dominators.
struct Sorter<'a> {
    context: &'a Context,
    weights: &'a Weights,
    /// The place of each block in the order of the source.
    places: SecondaryMap<Block, u32>,
    /// How many forward edges into each block come from blocks that have no place yet.
    waiting: SecondaryMap<Block, u32>,
    is_placed: EntitySet<Block>,
    /// The blocks that wait for nothing, by the depth of the loop that they are in. A header counts as outside its own.
    ready: Vec<BinaryHeap<Reverse<(u32, Block)>>>,
}

impl<'a> Sorter<'a> {
    fn new(context: &'a Context, weights: &'a Weights) -> Self {
        let (places, waiting) = (SecondaryMap::new(), SecondaryMap::new());
        let (is_placed, ready) = (EntitySet::new(), Vec::new());
        let mut sorter = Self { context, weights, places, waiting, is_placed, ready };
        for (place, block) in (1..).zip(context.func.layout.blocks()) {
            sorter.places[block] = place;
        }
        // Where Cranelift has folded a branch, the only way into a cycle may now lie later than its start.
        if !sorter.count_edges() {
            (1..).zip(context.domtree.cfg_rpo()).for_each(|(place, &block)| sorter.places[block] = place);
            sorter.count_edges();
        }
        sorter
    }

    /// Says whether forward edges alone reach every block.
    fn count_edges(&mut self) -> bool {
        self.waiting.clear();
        for &block in self.context.domtree.cfg_postorder() {
            for next in self.context.cfg.succ_iter(block) {
                self.waiting[next] += u32::from(self.goes_forward(block, next));
            }
        }
        self.context.domtree.cfg_rpo().skip(1).all(|&block| self.waiting[block] > 0)
    }

    fn goes_forward(&self, from: Block, to: Block) -> bool {
        self.places[from] < self.places[to]
    }

    fn depth(&self, block: Block) -> usize {
        let loops = &self.context.loop_analysis;
        let depth = |around: Loop| loops.loop_level(loops.loop_header(around)).level();
        loops.innermost_loop(block).map_or(0, depth) - usize::from(loops.is_loop_header(block).is_some())
    }

    fn sort(mut self) -> Vec<Block> {
        let (mut order, mut last_hot) = (Vec::new(), None);
        let mut next = self.context.func.layout.entry_block();
        while let Some(block) = next {
            order.push(block);
            self.place(block);
            if !self.context.func.is_effectively_cold(block) {
                last_hot = Some(block);
            }
            next = self.next_after(last_hot);
        }
        assert_eq!(order.len(), self.context.domtree.cfg_postorder().len());
        order
    }

    fn place(&mut self, block: Block) {
        self.is_placed.insert(block);
        for next in self.context.cfg.succ_iter(block) {
            if !self.goes_forward(block, next) {
                continue;
            }
            self.waiting[next] -= 1;
            if self.waiting[next] == 0 {
                let depth = self.depth(next);
                self.ready.resize_with(self.ready.len().max(depth + 1), BinaryHeap::new);
                self.ready[depth].push(Reverse((self.places[next], next)));
            }
        }
    }

    fn next_after(&mut self, last_hot: Option<Block>) -> Option<Block> {
        // No loop is left while any of its blocks is ready.
        let earliest = loop {
            match self.ready.last_mut()?.peek() {
                Some(&Reverse((_, block))) if !self.is_placed.contains(block) => break block,
                Some(_) => _ = self.ready.last_mut()?.pop(),
                None => _ = self.ready.pop(),
            }
        };
        // Cold blocks are emitted last wherever they stand, and a hot block may be waiting for them.
        if self.context.func.is_effectively_cold(earliest) {
            return Some(earliest);
        }
        let is_candidate = |&next: &Block| {
            !self.is_placed.contains(next) && self.waiting[next] == 0 && self.depth(next) == self.ready.len() - 1
        };
        let successors = last_hot.into_iter().flat_map(|block| self.context.cfg.succ_iter(block)).filter(is_candidate);
        let weight = |next| last_hot.map(|block| self.weights.of(block, next));
        Some(successors.max_by_key(|&next| (weight(next), Reverse(self.places[next]))).unwrap_or(earliest))
    }
}
