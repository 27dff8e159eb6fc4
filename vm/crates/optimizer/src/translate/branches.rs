//! Branches, with what the plan says about the way that they go.

use std::collections::BTreeMap;

use cranelift_codegen::ir::{Block, InstBuilder, Value};
use wasmparser::BlockType;

use super::Translator;
use super::control::Kind;
use super::values::block_args;
use crate::plan::{Shortcut, Split, Way};

impl Translator<'_, '_> {
    /// The ways of the current instruction, which goes on if its condition is as given.
    fn split(&self, goes_on_if: bool, target: Option<usize>) -> Split {
        let at = self.frame.offset;
        let target = target.map(|construct| &self.control[construct]);
        let repeated = target.filter(|it| matches!(it.kind, Kind::Loop { .. } | Kind::PartialLoop));
        let counted = self.frame.body.odds.split(at, repeated.map(|it| self.offset_of(it.start)));
        let hinted = || self.constants.hints.is_likely_true(at).map(|is_true| Split::hinted(is_true == goes_on_if));
        counted.or_else(|| hinted().filter(|_| repeated.is_none())).unwrap_or_default()
    }

    /// A block for one way of a branch, and whether it is cold.
    fn block_for(&mut self, way: Way) -> (Block, bool) {
        let block = self.new_block();
        self.count_edge(block, way.count);
        (block, self.cold || way.is_rare)
    }

    /// Notes how often the current block's branch goes to another.
    pub(super) fn count_edge(&mut self, to: Block, count: u32) {
        self.weights.add(self.builder.current_block().expect("control can get here"), to, count);
    }

    /// Branches to a construct if `condition` is not zero, or with `when` false, if it is.
    pub(super) fn branch_when(&mut self, condition: Value, when: bool, construct: usize) {
        let Split { on, away } = self.split(!when, Some(construct));
        // The moves of a rare branch get a block of their own, which is not in the way.
        let detour = (away.is_rare && !self.cold).then(|| self.block_for(away).0);
        let (target, values) = detour.map_or_else(|| self.edge_to(construct), |detour| (detour, Default::default()));
        let ((next, cold), arguments) = (self.block_for(on), block_args(&values));
        self.count_edge(target, away.count);
        self.settle_fuel();
        match when {
            true => self.ins().brif(condition, target, &arguments, next, &[]),
            false => self.ins().brif(condition, next, &[], target, &arguments),
        };
        if let Some(detour) = detour {
            self.continue_in(detour, true);
            self.jump_to(construct);
        }
        self.continue_in(next, cold);
    }

    pub(super) fn open_if(&mut self, ty: BlockType) {
        let (condition, (params, results)) = (self.pop(), self.block_type(ty));
        let Split { on, away } = self.split(true, None);
        let ((otherwise, is_else_cold), (then, is_then_cold)) = (self.block_for(away), self.block_for(on));
        self.settle_fuel();
        self.ins().brif(condition, then, &[], otherwise, &[]);
        let otherwise = Some((otherwise, self.top(params.len()), is_else_cold));
        self.open(Kind::Then { otherwise }, &params, &results);
        self.continue_in(then, is_then_cold);
    }

    pub(super) fn br(&mut self, depth: u32) {
        let construct = self.construct_at(depth);
        let Some(Shortcut { header, block }) = self.frame.body.dispatches.shortcut(self.frame.next - 1) else {
            return self.jump_to(construct);
        };
        let place = construct + block - header;
        if self.control.get(place).is_some_and(|open| open.start == block) {
            return self.jump_to(place);
        }
        match &self.control[construct].kind {
            Kind::Loop { reentries, .. } if let Some(&reentry) = reentries.get(&block) => {
                self.forget_shared_memory();
                let Some(request) = self.poll_request_in_a_cycle() else {
                    self.ins().jump(reentry, &[]);
                    self.reachable = false;
                    return;
                };
                // The long way passes the poll at the loop's header.
                let (long_way, cold) = (self.new_block(), self.cold);
                self.ins().brif(request, long_way, &[], reentry, &[]);
                self.continue_in(long_way, true);
                self.jump_to(construct);
                self.cold = cold;
            }
            _ => self.jump_to(construct),
        }
    }

    /// The places of re-entry into a loop, if a shortcut leads back to the end of this block of it, which has just closed.
    pub(super) fn loop_that_reenters(&mut self, block: usize) -> Option<&mut BTreeMap<usize, Block>> {
        let header = self.frame.body.dispatches.reentered_from(block)?;
        let place = self.control.len().checked_sub(block - header)?;
        match &mut self.control[place].kind {
            Kind::Loop { reentries, .. } => Some(reentries),
            _ => None,
        }
    }
}
