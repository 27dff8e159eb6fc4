//! The cold paths on which suspendable code hands over its frames: from its polls, and after its calls.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use cranelift_entity::PrimaryMap;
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

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// That of the call at which the frame has been inlined.
    outer: Option<StateId>,
    /// The overflow cell of the first value, which follows those of `outer`.
    first_cell: usize,
    values: Vec<Value>,
}

impl State {
    fn end(&self) -> usize {
        self.first_cell + self.values.len()
    }
}

/// What may have to be handed over. Places with the same values share the code that stores them.
#[derive(Default)]
pub struct States {
    /// Each with the block that stores its own values, if anything leads there.
    all: PrimaryMap<StateId, (State, Option<Block>)>,
    ids: HashMap<State, StateId>,
}

impl Translator<'_, '_> {
    /// The values here, in the order of [`RuntimeCall::SaveFrame`], if the code is suspendable.
    pub(super) fn frame_state(&mut self) -> Option<StateId> {
        let body = self.frame.body.clone();
        let live = &body.live_locals.as_ref()?[&self.frame.offset];
        let mut values: Vec<_> = live.iter().map(|&index| self.local_get(index)).collect();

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
        let (States { all, ids }, outer) = (&mut self.states, self.frame.outer_state);
        let first_cell = outer.map_or(0, |outer| all[outer].0.end());
        let state = State { outer, first_cell, values };
        self.budget.waiting_operands += state.end() + if body.has_legacy_catch { constructs.len() } else { 0 };
        Some(*ids.entry(state).or_insert_with_key(|state| all.push((state.clone(), None))))
    }

    /// The word that tells suspendable code to poll or to unwind.
    pub(super) fn attention(&mut self) -> Value {
        self.load(I32, Region::Limits, self.pinned, ContextOffset::ATTENTION.0)
    }

    /// Follows a poll or a call, whose results are not valid yet.
    pub(super) fn unwind_if_asked(&mut self, state: Option<StateId>) {
        let Some(state) = state else { return };
        let (attention, save) = (self.attention(), self.block_that_saves(state));
        let goes_on = self.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, attention, 0);
        self.continue_if(goes_on, save);
    }

    fn block_that_saves(&mut self, state: StateId) -> Block {
        *self.states.all[state].1.get_or_insert_with(|| self.builder.create_block())
    }

    /// Stores each state and hands it over, and returns with results that nobody reads.
    pub(super) fn finish_unwinding(&mut self) -> Result<(), Refusal> {
        if self.states.all.values().all(|(_, block)| block.is_none()) {
            return Ok(());
        }
        let unwind = self.new_block();
        // A state comes after its outer one.
        for id in self.states.all.keys().rev() {
            let (state, Some(block)) = self.states.all[id].clone() else { continue };
            if state.end() > MAX_VALUES {
                return Err(Refusal::OverBudget);
            }
            self.continue_in(block, true);
            let store = self.store_context();
            for (cell, value) in (state.first_cell as u32..).zip(state.values) {
                self.store(Region::Call, value, store, StoreOffset::overflow(cell).0);
            }
            let next = state.outer.map_or(unwind, |outer| self.block_that_saves(outer));
            self.ins().jump(next, &[]);
            self.check_budget()?;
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
