//! The instructions of stack switching.

use mimeo_module::switching::{HandlerBranch, Translation};

use super::Translator;
use crate::instr::{Action, Instr};
use crate::switching::TransferSite;

impl Translator<'_> {
    pub(super) fn transfer(&mut self, Translation { transfer, operands, results, branches }: Translation<'_>) {
        // The paths to the handlers and past them must agree on what lies below.
        self.settle_all();
        let (first, done) = (self.pop_settled(operands.len()), self.new_label());
        let (index, height) = (self.function.transfers.len() as u32, self.operands.len());
        self.store_fuel();
        self.emit_site(Instr::new(Action::Transfer, first.0, index, 0));
        if transfer.kind.resumes() {
            self.emit(Instr::new(Action::ClosePrompt, 0, 0, 0));
            self.jump(done);
        }
        let mut handlers = Vec::new();
        for HandlerBranch { number, depth, values } in branches {
            let label = self.new_label();
            self.bind(label);
            values.iter().for_each(|&ty| _ = self.push_home(ty.into()));
            self.jump_to_block(depth);
            self.truncate(height);
            handlers.push((number, label, values));
        }
        self.bind(done);
        results.iter().for_each(|&ty| _ = self.push_home(ty.into()));
        self.function.transfers.push(TransferSite { transfer, operands, results: results.into(), handlers });
    }
}
