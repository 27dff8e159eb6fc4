//! `br_table`, as comparisons and a jump through a table.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData, Value};
use mimeo_module::InvalidModule;
use rustc_hash::FxHashMap;
use wasmparser::BrTable;

use super::Translator;
use crate::Refusal;
use crate::plan::{Step, Switch, Test};

impl Translator<'_, '_> {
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

        // Entries share one block for each target, so that values are passed once however many entries lead there.
        let (mut by_depth, mut arms) = (FxHashMap::default(), Vec::new());
        let mut arm_of = |depth| {
            *by_depth.entry(depth).or_insert_with(|| {
                arms.push((depth, self.new_block()));
                arms.len() - 1
            })
        };
        let entries: Vec<usize> = depths.into_iter().map(&mut arm_of).collect();
        let counts: Vec<_> = (0..arms.len()).map(|arm| self.frame.body.odds.arm(self.frame.offset, arm)).collect();
        let switch = match self.frame.body.dispatches.is_bypassed(self.frame.next - 1) {
            true => Switch::mostly_first(&entries, arms.len()),
            false => Switch::plan(&entries, &counts),
        };
        switch.steps.iter().for_each(|&step| self.take_step(index, step, arms[step.arm].1));

        let left = || (0..arms.len()).filter(|&arm| switch.is_left[arm]);
        left().for_each(|arm| self.count_edge(arms[arm].1, counts[arm]));
        let default = arms[entries[entries.len() - 1]].1;
        let blocks = entries.iter().map(|&arm| if switch.is_left[arm] { arms[arm].1 } else { default });
        match left().count() {
            1 => _ = self.ins().jump(default, &[]),
            _ => self.jump_through_table(index, blocks),
        }
        let cold = self.cold;
        for (depth, block) in arms {
            self.continue_in(block, cold);
            self.jump_to(self.construct_at(depth));
            self.check_budget()?;
        }
        Ok(())
    }

    /// Branches to `arm` if the test holds.
    fn take_step(&mut self, index: Value, Step { test, taken, passed, .. }: Step, arm: Block) {
        let holds = match test {
            Test::Within { first, len: 1 } => self.ins().icmp_imm_u(IntCC::Equal, index, i64::from(first)),
            Test::Within { first, len } => {
                let first = self.i32(first);
                let offset = self.ins().isub(index, first);
                self.ins().icmp_imm_u(IntCC::UnsignedLessThan, offset, i64::from(len))
            }
            Test::AtLeast(least) => self.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, index, i64::from(least)),
            Test::Among(bits) => {
                let bits = self.i64(bits);
                let shifted = self.ins().ushr(bits, index);
                self.ins().band_imm_u(shifted, 1)
            }
        };
        let other = self.new_block();
        self.count_edge(arm, taken);
        self.count_edge(other, passed);
        self.ins().brif(holds, arm, &[], other, &[]);
        self.continue_in(other, self.cold);
    }

    /// The last block is the default.
    fn jump_through_table(&mut self, index: Value, blocks: impl Iterator<Item = Block>) {
        let dfg = &mut self.builder.func.dfg;
        let mut entries: Vec<_> = blocks.map(|block| dfg.block_call(block, &[])).collect();
        let default = entries.pop().expect("the default is the last");
        let table = self.builder.create_jump_table(JumpTableData::new(default, &entries));
        self.ins().br_table(index, table);
    }
}
