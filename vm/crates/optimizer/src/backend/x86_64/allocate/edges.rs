//! Decides where the values are at the start of a block, and makes each predecessor leave them there.

use cranelift_entity::PrimaryMap;
use mimeo_code::RegSet;
use smallvec::SmallVec;

use super::super::ir::{BlockId, Function, Op};
use super::super::liveness::Live;
use super::super::registers::allocatable;
use super::file::{Held, State, find};
use super::moves::{Move, move_at_once};
use super::{Allocator, Step};

/// A block that runs less than this share of a loop's iterations has no say in the registers of its header.
const RARE: f32 = 1.0 / 8.0;
/// Urgency is discounted, so it understates the chance that a value is read before it has to leave its register.
const CHANCE_PER_URGENCY: f32 = 2.0;
/// A loop's end knows what the loop has room for, and its entry does not.
const BACK_EDGE_BIAS: f32 = 4.0;
const WORTH_LOADING_AHEAD: f32 = 0.03;

pub fn destroyed_in_loops(function: &Function) -> PrimaryMap<BlockId, RegSet> {
    let mut destroyed = function.for_each_block(RegSet::EMPTY);
    for (id, block) in function.blocks.iter().rev() {
        let Some(header) = block.header else { continue };
        if block.frequency >= RARE * function.blocks[header].frequency {
            block.insts.iter().for_each(|inst| destroyed[header] |= inst.clobbers());
        }
        if header == id
            && let Some(outer) = function.blocks[block.predecessors[0]].header
        {
            destroyed[outer] = destroyed[outer] | destroyed[header];
        }
    }
    destroyed
}

fn kept(state: &[Held], keep: impl FnMut(&Held) -> Option<Held>) -> State {
    let mut kept = State::with_capacity(state.len());
    kept.extend(state.iter().filter_map(keep));
    kept
}

impl Allocator<'_> {
    pub(super) fn entry_state(&self, id: BlockId) -> State {
        let (blocks, predecessors) = (&self.function.blocks, &self.function.blocks[id].predecessors);
        let still_live = |held: &Held| Some(Held { urgency: self.liveness.urgency(id, held.vreg)?, ..*held });
        let weight = |from: BlockId| blocks[from].frequency * if from >= id { BACK_EDGE_BIAS } else { 1.0 };
        let known = predecessors.iter().filter_map(|&from| Some((from, weight(from), self.exits[from].as_ref()?)));
        let most_frequent = |left: &(_, f32, _), right: &(_, f32, _)| left.1.total_cmp(&right.1);
        let Some((leader, _, leading)) = known.clone().max_by(most_frequent) else { return State::new() };
        if let [from] = predecessors[..] {
            let is_handler = matches!(blocks[from].terminator().op, Op::Call(_)) && blocks[from].successors[1].to == id;
            return if is_handler { State::new() } else { kept(leading, still_live) };
        }

        let keep = |mut held: Held| {
            let (mut has, mut lacks, mut is_dirty) = (0.0, 0.0, 0.0);
            for (_, frequency, state) in known.clone() {
                let found = find(state, held.vreg);
                *(if found.is_some() { &mut has } else { &mut lacks }) += frequency;
                is_dirty += if found.is_some_and(|it| it.is_dirty) { frequency } else { 0.0 };
            }
            // In a register it costs a reload on each edge that lacks it. In its slot it costs spills, and a later reload.
            held.is_dirty = is_dirty > RARE * has;
            let spills = self.traffic[held.vreg].definitions.min(is_dirty);
            (lacks <= spills + (has + lacks) * CHANCE_PER_URGENCY * held.urgency).then_some(held)
        };
        let mut state = kept(leading, |held| still_live(held).and_then(keep));
        if leader >= id
            && let Some((.., outside)) = known.filter(|&(from, ..)| from < id).max_by(most_frequent)
        {
            self.stay_as_outside(&mut state, outside, self.destroyed_in_loops[id]);
        }
        if predecessors.iter().any(|&from| self.exits[from].is_none()) {
            self.load_ahead_of_loop(id, &mut state);
        }
        state
    }

    /// Offers the registers that are free at a header to what the loop reads. The first walk shows which can stay.
    fn load_ahead_of_loop(&self, header: BlockId, state: &mut State) {
        let is_wanted = |live: &&Live| live.urgency > WORTH_LOADING_AHEAD && find(state, live.vreg).is_none();
        let mut wanted: SmallVec<[&Live; 16]> = self.liveness.at_start(header).iter().filter(is_wanted).collect();
        wanted.sort_by(|left, right| right.urgency.total_cmp(&left.urgency));
        let mut taken = state.iter().fold(self.destroyed_in_loops[header], |taken, held| taken | held.reg);
        for &Live { vreg, urgency, .. } in wanted {
            if let Some(reg) = (self.class_of(vreg) - taken).lowest() {
                state.push(Held { vreg, reg, is_dirty: false, urgency });
                taken |= reg;
            }
        }
    }

    /// The end of a loop says which values deserve registers. Any will do that is as safe as the one that it names.
    fn stay_as_outside(&self, state: &mut [Held], outside: &[Held], destroyed: RegSet) {
        let as_safe_as = |held: &Held| {
            allocatable(held.reg.class()) - if destroyed.has(held.reg) { RegSet::EMPTY } else { destroyed }
        };
        for index in 0..state.len() {
            let own = state[index];
            let Some(wanted) = find(outside, own.vreg).map(|it| it.reg).filter(|&it| as_safe_as(&own).has(it)) else {
                continue;
            };
            match state.iter_mut().find(|other| other.reg == wanted) {
                Some(other) if as_safe_as(other).has(own.reg) => other.reg = own.reg,
                Some(_) => continue,
                None => {}
            }
            state[index].reg = wanted;
        }
    }

    /// Adds the steps before a block's jump that put each value where its successor expects it.
    pub(super) fn reconcile(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        let (Op::Jump, Some(exit)) = (&block.terminator().op, &self.exits[id]) else { return };
        let (next, steps) = (block.successors[0].to, &mut self.finished[id]);
        let (entry, jump) = (&self.entries[next], steps.pop());
        for held in exit.iter().filter(|held| held.is_dirty && self.liveness.urgency(next, held.vreg).is_some()) {
            if find(entry, held.vreg).is_none_or(|expected| !expected.is_dirty) {
                steps.push(Step::Spill(held.vreg, held.reg));
            }
        }
        let to_move =
            |held: &Held| Move { to: held.reg, from: find(exit, held.vreg).map(|it| it.reg), vreg: held.vreg };
        move_at_once(&mut entry.iter().map(to_move).collect::<SmallVec<[Move; 32]>>(), &self.function.kinds, steps);
        steps.extend(jump);
    }
}
