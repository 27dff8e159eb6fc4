//! Looks ahead for the allocator: how soon each value is needed again, in which register, and how often in all.
//!
//! A value's *urgency* is the probability that it is read again, discounted by the time until then.

use cranelift_entity::PrimaryMap;
use mimeo_templates::Reg;

use super::super::ir::{BlockId, Function, Inst, Role, VReg};
use super::super::liveness::Liveness;

/// After this many instructions, a use counts half.
const HALF_TIME: f32 = 48.0;
/// A call counts as this many, since most registers do not outlast it.
const CALL_TIME: f32 = 96.0;
/// Tells a value that is live from one that is not.
const LEAST_URGENCY: f32 = 1e-12;
/// Each carries urgencies around one more level of loops. What lies further out is far away anyway.
const PASSES: usize = 3;

/// The time since the start of a block.
#[derive(Clone, Copy, Default)]
pub struct Clock(f32);

impl Clock {
    fn time_of(inst: &Inst) -> f32 {
        if inst.op.is_call() { CALL_TIME } else { 1.0 }
    }

    pub fn pass(&mut self, inst: &Inst) {
        self.0 += Self::time_of(inst);
    }

    /// The urgency of a use at this time, seen from the start of the block.
    pub fn urgency(self) -> f32 {
        HALF_TIME / (HALF_TIME + self.0)
    }
}

/// How often things happen to a value, for each call of the function.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub definitions: f32,
    uses: f32,
    /// Those during which it is live.
    pub calls: f32,
}

impl Traffic {
    /// The spills and reloads that a preserved register spares it.
    pub fn gain(self) -> f32 {
        self.calls.min(self.uses) + self.calls.min(self.definitions)
    }
}

/// What lies ahead of a value, while a block is read backwards.
#[derive(Clone, Copy, Default)]
struct Ahead {
    urgency: f32,
    hint: Option<Reg>,
    /// How many of the block's calls lie after the end of its life.
    later_calls: u32,
}

/// Fills in the urgency of each live value and of each operand, and the hints.
pub fn survey(function: &mut Function, liveness: &mut Liveness) -> PrimaryMap<VReg, Traffic> {
    let lengths = find_urgencies(function, liveness);
    let (mut traffic, mut ahead) =
        (function.for_each_vreg(Traffic::default()), function.for_each_vreg(Ahead::default()));
    for id in function.blocks.keys() {
        let (mut clock, mut calls) = (lengths[id], 0);
        let discount = clock.urgency();
        liveness.out_of(function, id, |live, probability| {
            ahead[live.vreg].urgency += (live.urgency * probability * discount).max(LEAST_URGENCY);
        });
        let block = &mut function.blocks[id];
        let frequency = block.frequency;
        for inst in block.insts.iter_mut().rev() {
            clock.0 -= Clock::time_of(inst);
            let mut wanted = None;
            for operand in inst.operands.iter_mut().filter(|operand| operand.role.is_def()) {
                let Ahead { urgency, hint, later_calls } = std::mem::take(&mut ahead[operand.vreg]);
                let crossed = if urgency > 0.0 { calls - later_calls } else { 0 };
                (operand.urgency, operand.hint, wanted) = (urgency, hint, hint);
                traffic[operand.vreg].definitions += frequency;
                traffic[operand.vreg].calls += frequency * crossed as f32;
            }
            calls += u32::from(inst.op.is_call());
            for operand in inst.operands.iter_mut().filter(|operand| !operand.role.is_def()) {
                (operand.urgency, operand.hint) = (ahead[operand.vreg].urgency, ahead[operand.vreg].hint);
            }
            for operand in inst.uses() {
                let ahead = &mut ahead[operand.vreg];
                // An input that ends here may well pass its register on to the result.
                if operand.urgency == 0.0 {
                    (ahead.later_calls, ahead.hint) = (calls, wanted.take());
                }
                if let Role::UseIn(reg) = operand.role {
                    ahead.hint = Some(reg);
                }
                ahead.urgency = clock.urgency();
                traffic[operand.vreg].uses += frequency;
            }
        }
        for live in liveness.at_start(id) {
            let Ahead { urgency, later_calls, .. } = std::mem::take(&mut ahead[live.vreg]);
            traffic[live.vreg].calls += if urgency > 0.0 { frequency * (calls - later_calls) as f32 } else { 0.0 };
        }
    }
    traffic
}

/// Gives the time at the end of each block.
fn find_urgencies(function: &Function, liveness: &mut Liveness) -> PrimaryMap<BlockId, Clock> {
    let (mut lengths, mut first_uses) = (function.for_each_block(Clock::default()), function.for_each_vreg(None));
    for (id, block) in &function.blocks {
        for inst in &block.insts {
            for operand in inst.uses() {
                if !matches!(first_uses[operand.vreg], Some((user, _)) if user == id) {
                    first_uses[operand.vreg] = Some((id, lengths[id].urgency()));
                }
            }
            lengths[id].pass(inst);
        }
        for live in liveness.at_start_mut(id) {
            let first_use = first_uses[live.vreg].filter(|&(user, _)| user == id);
            (live.is_read, live.urgency) = first_use.map_or((false, 0.0), |(_, urgency)| (true, urgency));
        }
    }

    let mut at_end = function.for_each_vreg(0.0);
    for pass in 0..if function.has_loops() { PASSES } else { 1 } {
        for (id, _) in function.blocks.iter().rev().filter(|(_, block)| pass == 0 || block.header.is_some()) {
            liveness.at_start(id).iter().for_each(|live| at_end[live.vreg] = 0.0);
            liveness.out_of(function, id, |live, probability| at_end[live.vreg] += live.urgency * probability);
            let discount = lengths[id].urgency();
            for live in liveness.at_start_mut(id).iter_mut().filter(|live| !live.is_read) {
                live.urgency = (at_end[live.vreg] * discount).max(LEAST_URGENCY);
            }
        }
    }
    lengths
}
