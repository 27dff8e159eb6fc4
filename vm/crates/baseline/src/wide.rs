//! Wide arithmetic, whose instructions give two results.

use mimeo_code::RegSet;
use mimeo_templates::Reg;
use wasmparser::Operator;

use super::assembler::Assembler;
use super::backend::Backend;
use super::function::Function;
use super::value::{Ty, Value};

impl<B: Backend> Function<'_, B> {
    /// Compiles `operator` if it is one of them.
    pub fn wide_operator(&mut self, operator: &Operator) -> bool {
        match operator {
            Operator::I64Add128 => self.combine_pairs(B::add_wide),
            Operator::I64Sub128 => self.combine_pairs(B::subtract_wide),
            Operator::I64MulWideS => self.multiply_wide(true),
            Operator::I64MulWideU => self.multiply_wide(false),
            _ => return false,
        }
        true
    }

    fn combine_pairs(&mut self, emit: fn(&mut Assembler, [Reg; 2], [Reg; 2])) {
        let (by_high, by_low, high, low) = (self.pop(), self.pop(), self.pop(), self.pop());
        let result = [low, high].map(|half| self.in_temporary(half));
        let by = [by_low, by_high].map(|half| self.in_register(half));
        emit(&mut self.asm, result.map(Value::reg), by.map(Value::reg));
        by.into_iter().for_each(|half| self.release(half));
        result.into_iter().for_each(|half| self.push(half));
    }

    fn multiply_wide(&mut self, is_signed: bool) {
        let (right, left, product) = (self.pop(), self.pop(), RegSet::of(&B::WIDE_PRODUCT));
        for position in self.stack.window() {
            if !self.stack.values[position].owned().within(product).is_empty() {
                self.spill(position);
            }
        }
        for (reg, factor) in [(B::SCRATCH, right), (B::WIDE_PRODUCT[0], left)] {
            self.read(reg, factor);
            self.release(factor);
        }
        B::multiply_wide(&mut self.asm, is_signed);
        self.stack.free = self.stack.free.without(product);
        B::WIDE_PRODUCT.into_iter().for_each(|half| self.push(Value::temporary(Ty::I64, half)));
    }
}
