//! `br_table`.

use mimeo_code::Mark;
use mimeo_module::ModuleOffset;
use mimeo_templates::{Op, Reg};

use super::assembler::Label;
use super::backend::Backend;
use super::control::BlockKind;
use super::function::Function;
use super::value::{Place, Ty};

/// A table with up to this many runs of one target becomes comparisons, which are shorter and easier to predict.
const MOST_COMPARISONS: usize = 3;

/// Room for the current table.
#[derive(Default)]
pub struct Tables {
    labels: Vec<Label>,
    /// The depth of each target that needs code of its own, with the label of that code.
    detours: Vec<(u32, Label)>,
}

impl<B: Backend> Function<'_, B> {
    pub fn br_table(&mut self) {
        let index = self.pop_to_register();
        let temporary = if index.is(Place::Temporary) { index } else { self.allocate(Ty::I64) };
        self.pay_fuel();
        let mut table = std::mem::take(&mut self.control.tables.labels);
        table.clear();
        for _ in 0..=self.reader.index() {
            let depth = self.reader.index();
            table.push(self.table_entry(depth));
        }
        let default = table.pop().expect("a table has a default");
        self.jump_by_index(index.reg(), temporary.reg(), &table, default);
        self.control.tables.labels = table;

        let may = self.locals.may;
        for index in 0..self.control.tables.detours.len() {
            let (depth, detour) = self.control.tables.detours[index];
            self.asm.mark(Mark::Section("branch from a table"));
            self.asm.bind(detour);
            self.locals.may = may;
            if self.metering.profiles() {
                self.count_at(ModuleOffset(self.position.0 + 1 + index as u32));
            }
            if !self.is_too_large() {
                self.branch(depth);
            }
        }
        self.control.tables.detours.clear();
        self.skip_dead_code();
    }

    fn jump_by_index(&mut self, index: Reg, temporary: Reg, table: &[Label], default: Label) {
        let len = table.iter().rposition(|&label| label != default).map_or(0, |last| last + 1);
        let runs = table[..len].chunk_by(|a, b| a == b);
        if runs.clone().nth(MOST_COMPARISONS).is_some() {
            let outside = self.compare_with(Op::I32GeU, index, len as i32);
            B::jump_if(&mut self.asm, outside, default);
            return B::jump_table(&mut self.asm, index, temporary, &table[..len]);
        }
        let mut end = 0;
        for run in runs {
            end += run.len() as i32;
            let inside = self.compare_with(Op::I32LtU, index, end);
            B::jump_if(&mut self.asm, inside, run[0]);
        }
        B::jump(&mut self.asm, default);
    }

    /// Where the current table goes for a target: to its label, or to code that first prepares for it.
    fn table_entry(&mut self, depth: u32) -> Label {
        let (table, stale) = (ModuleOffset(self.position.0), self.locals.may.stale);
        let block = self.control.at(depth);
        let needs_reloads = block.kind == BlockKind::Loop && !stale.without(block.at_label.stale).is_empty();
        if block.arity == 0 && !needs_reloads && !self.metering.profiles() {
            return self.approach(depth);
        }
        if let Some((_, detour)) = block.table_entry.filter(|entry| entry.0 == table) {
            return detour;
        }
        let detour = self.asm.label();
        block.table_entry = Some((table, detour));
        self.control.tables.detours.push((depth, detour));
        detour
    }
}
