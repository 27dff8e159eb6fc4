//! Wide arithmetic, as Cranelift's integers of 128 bits.

use cranelift_codegen::ir::types::I128;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};

use super::Translator;

impl Translator<'_, '_> {
    /// Adds or subtracts two pairs of halves.
    pub(super) fn combine_pairs(&mut self, opcode: Opcode) {
        let [low, high, by_low, by_high] = self.pop_array();
        let pairs = [self.ins().iconcat(low, high), self.ins().iconcat(by_low, by_high)];
        self.push_halves(opcode, pairs);
    }

    pub(super) fn multiply_wide(&mut self, is_signed: bool) {
        let factors = self.pop_array().map(|factor| match is_signed {
            true => self.ins().sextend(I128, factor),
            false => self.ins().uextend(I128, factor),
        });
        self.push_halves(Opcode::Imul, factors);
    }

    fn push_halves(&mut self, opcode: Opcode, [left, right]: [Value; 2]) {
        let (inst, dfg) = self.ins().Binary(opcode, I128, left, right);
        let whole = dfg.first_result(inst);
        let (low, high) = self.ins().isplit(whole);
        self.stack.extend([low, high]);
    }
}
