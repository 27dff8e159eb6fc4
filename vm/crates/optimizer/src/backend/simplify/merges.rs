//! Joins what is known at the ends of a block's predecessors.

use cranelift_codegen::ir::{Block, BlockArg, BlockCall, Inst, Opcode, Type, Value};
use mimeo_module::indices;
use smallvec::SmallVec;

use super::Simplifier;
use super::memory::{Content, Contents};

indices! {
    /// A place whose content depends on the way into a block.
    MergeId;
}

/// A load is replaced by a parameter of a block with up to this many ways in, and by no longer a chain of those.
const MOST_ARRIVALS: usize = 8;
const LONGEST_CHAIN: u8 = 4;

/// An edge that may be taken.
#[derive(Clone, Copy)]
struct Arrival {
    from: Block,
    branch: Inst,
    /// Its index among the branch's destinations. A table passes nothing and may be long, so it has none.
    destination: Option<usize>,
}

pub struct Merge {
    block: Block,
    inputs: SmallVec<[(Arrival, Content); 2]>,
    chain: u8,
    /// Made when a load asks for it.
    parameter: Option<Value>,
}

impl Simplifier<'_> {
    /// Says whether anything may lead to the block.
    pub(super) fn enter(&mut self, block: Block) -> bool {
        // A cycle with several entries would otherwise seem to lead to itself.
        if self.domtree.idom(block).is_some_and(|dominator| self.exits[dominator].is_none()) {
            return false;
        }
        let (mut arrivals, mut closes_loop, mut has_other_entry) = (SmallVec::<[Arrival; 4]>::new(), false, false);
        for edge in self.cfg.pred_iter(block) {
            let (from, branch) = (edge.block, edge.inst);
            if !self.is_visited[from] {
                *(if self.domtree.block_dominates(block, from) { &mut closes_loop } else { &mut has_other_entry }) =
                    true;
            } else if self.exits[from].is_some() && self.function.dfg.insts[branch].opcode() == Opcode::BrTable {
                arrivals.push(Arrival { from, branch, destination: None });
            } else if self.exits[from].is_some() {
                let calls = self.destinations(branch).iter().enumerate();
                let here = calls.filter(|(_, call)| call.block(&self.function.dfg.value_lists) == block);
                arrivals.extend(here.map(|(index, _)| Arrival { from, branch, destination: Some(index) }));
            }
        }
        let has_all = !(closes_loop || has_other_entry) && arrivals.iter().all(|arrival| arrival.destination.is_some());
        if has_all {
            self.replace_parameters(block, &arrivals);
        }
        self.contents = if has_other_entry { Contents::default() } else { self.join(block, &arrivals, has_all) };
        if let Some(around) = self.loops.is_loop_header(block) {
            self.contents.forget(self.summaries[around].writes);
        }
        !arrivals.is_empty() || has_other_entry || self.function.layout.entry_block() == Some(block)
    }

    fn destinations(&self, branch: Inst) -> &[BlockCall] {
        let dfg = &self.function.dfg;
        dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables)
    }

    /// A parameter that all remaining edges give one value is that value.
    fn replace_parameters(&mut self, block: Block, arrivals: &[Arrival]) {
        let dfg = &self.function.dfg;
        let mut calls = arrivals.iter().filter_map(|it| Some(self.destinations(it.branch)[it.destination?]));
        let first = calls.next().into_iter().flat_map(|call| call.args(&dfg.value_lists).collect::<SmallVec<[_; 8]>>());
        let mut common: SmallVec<[Option<BlockArg>; 8]> = first.map(Some).collect();
        for call in calls {
            for (common, argument) in common.iter_mut().zip(call.args(&dfg.value_lists)) {
                common.take_if(|common| *common != argument);
            }
        }
        for (&parameter, argument) in dfg.block_params(block).iter().zip(common) {
            if let Some(BlockArg::Value(value)) = argument {
                self.replacements[parameter] = value.into();
            }
        }
    }

    /// The places that all arrivals know. Their contents may differ only if the block `may_get_parameters`.
    fn join(&mut self, block: Block, arrivals: &[Arrival], may_get_parameters: bool) -> Contents {
        let exit = |arrival: &Arrival| self.exits[arrival.from].as_ref().expect("it has been reached");
        let Some((first, others)) = arrivals.split_first() else { return Contents::default() };
        let mut joined = exit(first).clone();
        joined.0.retain_mut(|(place, content)| {
            if others.iter().all(|other| exit(other).of(place) == Some(*content)) {
                return true;
            }
            let inputs = arrivals.iter().map(|arrival| Some((*arrival, exit(arrival).of(place)?)));
            let inputs = (may_get_parameters && arrivals.len() <= MOST_ARRIVALS).then(|| inputs.collect()).flatten();
            let Some::<SmallVec<_>>(inputs) = inputs else { return false };
            let chain_of = |&(_, input): &_| if let Content::Merged(id) = input { self.merges[id].chain } else { 0 };
            let chain = 1 + inputs.iter().map(chain_of).max().unwrap_or(0);
            *content = Content::Merged(self.merges.push(Merge { block, inputs, chain, parameter: None }));
            chain <= LONGEST_CHAIN
        });
        joined
    }

    pub(super) fn value_of(&mut self, content: Content, ty: Type) -> Value {
        let id = match content {
            Content::Value(value) => return value,
            Content::Merged(id) => id,
        };
        self.merges[id].parameter.unwrap_or_else(|| {
            for (Arrival { branch, destination, .. }, input) in std::mem::take(&mut self.merges[id].inputs) {
                let (argument, dfg) = (self.value_of(input, ty), &mut self.function.stencil.dfg);
                let calls = dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables);
                calls[destination.expect("it is no table")].append_argument(argument, &mut dfg.value_lists);
            }
            let parameter = self.function.dfg.append_block_param(self.merges[id].block, ty);
            *self.merges[id].parameter.insert(parameter)
        })
    }
}
