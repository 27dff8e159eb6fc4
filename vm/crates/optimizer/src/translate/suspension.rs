//! The cold paths on which suspendable code hands over its frames: from its polls, and after its calls.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Value};
use mimeo_code::{RuntimeCall, abi};
use mimeo_module::indices;
use mimeo_runtime::context::{ContextOffset, MAX_VALUES, StoreOffset};

use super::Translator;
use super::context::Region;
use super::control::Kind;
use super::values::Values;
use crate::Refusal;

indices! {
    /// The values of the current frame and of those that it is inlined into, at one place.
    StateId;
}

impl Translator<'_, '_> {
    /// The values here, in the order of [`RuntimeCall::SaveFrame`], if the code is suspendable.
    pub(super) fn frame_state(&mut self) -> Option<StateId> {
        let body = self.frame.body.clone();
        let live = &body.live_locals.as_ref()?[&self.frame.offset];
        let mut values = self.frame.outer_state.map(|outer| self.states[outer].clone()).unwrap_or_default();
        values.extend(live.iter().map(|&index| self.local_get(index)));

        let constructs = &self.control[self.frame.body_construct..];
        let mut height = constructs[0].height;
        for construct in constructs.iter().filter(|_| body.has_legacy_catch) {
            if let Kind::Catch { rest: Some((exception, _)), .. } = construct.kind {
                values.extend(&self.stack[height..construct.height]);
                values.push(exception);
                height = construct.height;
            }
        }
        values.extend(&self.stack[height..]);
        self.budget.waiting_operands += values.len() + if body.has_legacy_catch { constructs.len() } else { 0 };
        Some(self.states.push(values))
    }

    /// The word that tells suspendable code to poll or to unwind.
    pub(super) fn attention(&mut self) -> Value {
        self.load(I32, Region::Limits, self.pinned, ContextOffset::ATTENTION.0)
    }

    /// Follows a poll or a call, whose results are not valid yet.
    pub(super) fn unwind_if_asked(&mut self, state: Option<StateId>) {
        let Some(state) = state else { return };
        let (attention, save, next, cold) = (self.attention(), self.new_block(), self.new_block(), self.cold);
        let is_unwinding = self.ins().icmp_imm_s(IntCC::SignedLessThan, attention, 0);
        self.ins().brif(is_unwinding, save, &[], next, &[]);

        self.continue_in(save, true);
        let (store, values) = (self.store_context(), self.states[state].clone());
        for (cell, value) in (0..).zip(values) {
            self.store(Region::Call, value, store, StoreOffset::overflow(cell).0);
        }
        let unwind = self.unwind.unwrap_or_else(|| self.new_block());
        self.unwind = Some(unwind);
        self.ins().jump(unwind, &[]);
        self.continue_in(next, cold);
    }

    /// Hands over the values that have been stored, and returns with results that nobody reads.
    pub(super) fn finish_unwinding(&mut self) -> Result<(), Refusal> {
        let Some(unwind) = self.unwind else { return Ok(()) };
        if self.states.values().any(|values| values.len() > MAX_VALUES) {
            return Err(Refusal::OverBudget);
        }
        self.continue_in(unwind, true);
        self.call_runtime(RuntimeCall::SaveFrame, &[], &[]);
        let types = &self.own_signature().results;
        let results: Values = types.iter().map(|&ty| self.zero(ty)).collect();
        let in_registers = self.send(&results, abi::results(types));
        self.ins().return_(&in_registers);
        Ok(())
    }
}
