//! Branches, with what the plan says about the way that they go.

use std::collections::{BTreeMap, HashMap};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData, Value};
use mimeo_module::InvalidModule;
use wasmparser::{BlockType, BrTable};

use super::Translator;
use super::control::Kind;
use super::values::block_args;
use crate::Refusal;
use crate::plan::{FEWEST_SAMPLES, Shortcut, Split, Way};

/// The percentage of a `br_table`'s jumps that an arm needs to be tested ahead of the table.
const LIKELY_ARM: u64 = 60;

/// One of the different targets of a `br_table`.
struct Arm {
    depth: u32,
    block: Block,
    way: Way,
    /// The index that leads there, if only one does.
    only_index: Option<usize>,
}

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
        self.weights[block] = way.count;
        (block, self.cold || way.is_rare)
    }

    /// Branches to a construct if `condition` is not zero, or with `when` false, if it is.
    pub(super) fn branch_when(&mut self, condition: Value, when: bool, construct: usize) {
        let Split { on, away } = self.split(!when, Some(construct));
        // The moves of a rare branch get a block of their own, which is not in the way.
        let detour = (away.is_rare && !self.cold).then(|| self.block_for(away).0);
        let (target, values) = detour.map_or_else(|| self.edge_to(construct), |detour| (detour, Default::default()));
        let ((next, cold), arguments) = (self.block_for(on), block_args(&values));
        if away.count > on.count {
            self.weights[target] = self.weights[target].max(away.count);
        }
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

    pub(super) fn br_table(&mut self, table: &BrTable<'_>) -> Result<(), Refusal> {
        let mut depths: Vec<u32> = table.targets().collect::<Result<_, _>>().map_err(InvalidModule::from)?;
        let index = self.pop();
        if let Some(index) = self.as_constant(index) {
            let depth = depths.get(index as usize).copied().unwrap_or(table.default());
            self.jump_to(self.construct_at(depth));
            return Ok(());
        }
        self.settle_fuel();
        self.budget.table_edges += depths.len();
        depths.push(table.default());
        let (arms, entries) = self.arms(&depths);
        self.test_likeliest_first(index, &arms);

        let dfg = &mut self.builder.func.dfg;
        let mut entries: Vec<_> = entries.into_iter().map(|block| dfg.block_call(block, &[])).collect();
        let default = entries.pop().expect("the default is the last");
        let jump_table = self.builder.create_jump_table(JumpTableData::new(default, &entries));
        self.ins().br_table(index, jump_table);
        let cold = self.cold;
        for Arm { depth, block, way, .. } in arms {
            self.weights[block] = way.count;
            self.continue_in(block, cold);
            self.jump_to(self.construct_at(depth));
            self.check_budget()?;
        }
        Ok(())
    }

    /// Entries share one block for each target, so that values are passed once however many entries lead there.
    fn arms(&mut self, depths: &[u32]) -> (Vec<Arm>, Vec<Block>) {
        let (mut by_depth, mut arms) = (HashMap::new(), Vec::<Arm>::new());
        let entries = depths.iter().enumerate().map(|(index, &depth)| {
            let place = *by_depth.entry(depth).or_insert(arms.len());
            match arms.get_mut(place) {
                Some(arm) => arm.only_index = None,
                None => {
                    let way = Way { count: self.frame.body.odds.arm(self.frame.offset, place), is_rare: false };
                    let only_index = Some(index).filter(|_| index + 1 < depths.len());
                    arms.push(Arm { depth, block: self.new_block(), way, only_index });
                }
            }
            arms[place].block
        });
        let entries = entries.collect();
        (arms, entries)
    }

    /// A comparison is cheaper than a jump through a table, and is easier to predict.
    fn test_likeliest_first(&mut self, index: Value, arms: &[Arm]) {
        let total: u64 = arms.iter().map(|arm| u64::from(arm.way.count)).sum();
        let is_likely =
            |arm: &&Arm| total >= FEWEST_SAMPLES.into() && u64::from(arm.way.count) * 100 >= total * LIKELY_ARM;
        let likeliest = match self.frame.body.dispatches.is_bypassed(self.frame.next - 1) {
            // What is left of such a table's work is mostly to start, and states are numbered from there.
            true => arms.first().map(|arm| (0, arm)),
            false => arms.iter().find(is_likely).and_then(|arm| Some((arm.only_index?, arm))),
        };
        if let Some((value, arm)) = likeliest {
            let (is_likeliest, other) = (self.ins().icmp_imm_u(IntCC::Equal, index, value as i64), self.new_block());
            self.ins().brif(is_likeliest, arm.block, &[], other, &[]);
            self.continue_in(other, self.cold);
        }
    }
}
