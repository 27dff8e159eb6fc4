//! Wide arithmetic, whose instructions give two results.

use super::Translator;
use crate::instr::{Action, Instr};
use crate::slots::Kind;

impl Translator<'_> {
    /// Replaces `operands` words by the two that `action` makes of them.
    pub(super) fn wide(&mut self, action: Action, operands: usize) {
        let first = self.pop_settled(operands);
        self.emit(Instr::new(action, first.0, 0, 0));
        self.push_home(Kind::Scalar);
        self.push_home(Kind::Scalar);
    }
}
