//! Decides when each value is written to its slot, and where that lies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::PrimaryMap;

use super::super::encoding::Size;
use super::super::ir::{BlockId, Function, VReg};
use super::super::liveness::Liveness;
use super::Step;
use super::outlook::Traffic;

type Steps = PrimaryMap<BlockId, Vec<Step>>;

/// Where a value is defined no more often than it is spilled, one spill after each definition replaces all others.
pub fn spill_at_definitions(function: &Function, traffic: &PrimaryMap<VReg, Traffic>, steps: &mut Steps) {
    let mut spills = function.for_each_vreg(0.0);
    for (id, block) in &function.blocks {
        for step in &steps[id] {
            if let Step::Spill(vreg, _) = *step {
                spills[vreg] += block.frequency;
            }
        }
    }
    let is_early = |vreg: VReg| spills[vreg] > 0.0 && traffic[vreg].definitions <= spills[vreg];
    let mut old = Vec::new();
    for (id, block) in &function.blocks {
        let new = &mut steps[id];
        old.append(new);
        for step in old.drain(..).filter(|step| !matches!(*step, Step::Spill(vreg, _) if is_early(vreg))) {
            new.push(step);
            if let Step::Inst(index) = step {
                let results = block.insts[index as usize].defs().filter(|it| it.urgency > 0.0 && is_early(it.vreg));
                new.extend(results.filter_map(|result| Some(Step::Spill(result.vreg, result.reg?))));
            }
        }
    }
}

pub struct Frame {
    /// The frame pointer minus the stack pointer.
    pub size: u32,
    /// How far below the frame pointer each slot starts.
    depths: PrimaryMap<VReg, u32>,
}

/// All that lies from the first to the last step at which a value is live, and how often its slot is used.
#[derive(Clone, Copy, Default)]
struct Life {
    span: Option<(u32, u32)>,
    accesses: f32,
}

struct Slot {
    size: Size,
    accesses: f32,
    values: Vec<VReg>,
}

impl Frame {
    /// Values whose lives do not overlap share a slot. The busiest slots are nearest, where addresses are short.
    pub fn new(function: &Function, liveness: &Liveness, steps: &Steps) -> Self {
        let lives = lives(function, liveness, steps);
        let spilled = lives.iter().filter(|(_, life)| life.accesses > 0.0);
        let mut spilled: Vec<_> = spilled.filter_map(|(vreg, life)| Some((life.span?, vreg))).collect();
        spilled.sort_unstable();
        // For each size, its slots by the end of their last value.
        let (mut slots, mut by_end) = (Vec::<Slot>::new(), <[BinaryHeap<Reverse<(u32, usize)>>; 3]>::default());
        for ((start, end), vreg) in spilled {
            let size = function.kinds[vreg].size();
            let candidates = &mut by_end[(size as usize / 8).min(2)];
            let is_free = candidates.peek().is_some_and(|&Reverse((end, _))| end < start);
            let index = is_free.then(|| candidates.pop()).flatten().map_or(slots.len(), |Reverse((_, index))| index);
            slots.resize_with(slots.len().max(index + 1), || Slot { size, accesses: 0.0, values: Vec::new() });
            slots[index].accesses += lives[vreg].accesses;
            slots[index].values.push(vreg);
            candidates.push(Reverse((end, index)));
        }

        slots.sort_by(|left, right| right.accesses.total_cmp(&left.accesses));
        let (mut depth, mut depths, mut gap) = (function.reference_area, function.for_each_vreg(0), None);
        for Slot { size, values, .. } in slots {
            let place = gap.take_if(|_| size == Size::Dword).unwrap_or_else(|| {
                gap = gap.or(Some(depth + 4).filter(|_| size != Size::Dword && depth % 8 == 4));
                depth = (depth + size as u32).next_multiple_of(size as u32);
                depth
            });
            values.into_iter().for_each(|vreg| depths[vreg] = place);
        }
        Self { size: depth.next_multiple_of(16), depths }
    }

    /// A value's slot, as a displacement from the frame pointer.
    pub fn slot(&self, vreg: VReg) -> i32 {
        assert!(self.depths[vreg] > 0, "the value has a slot");
        -self.depths[vreg].cast_signed()
    }
}

fn lives(function: &Function, liveness: &Liveness, steps: &Steps) -> PrimaryMap<VReg, Life> {
    let (mut lives, mut point) = (function.for_each_vreg(Life::default()), 0);
    let mut note = |vreg: VReg, point: u32, accesses: f32| {
        let life = &mut lives[vreg];
        *life =
            Life { span: Some((life.span.map_or(point, |span| span.0), point)), accesses: life.accesses + accesses };
    };
    for (id, block) in &function.blocks {
        liveness.at_start(id).iter().for_each(|live| note(live.vreg, point, 0.0));
        for step in &steps[id] {
            point += 1;
            match *step {
                Step::Spill(vreg, _) | Step::Reload(vreg, _) => note(vreg, point, block.frequency),
                Step::Inst(index) => {
                    let in_slots = block.insts[index as usize].uses().filter(|operand| operand.reg.is_none());
                    in_slots.for_each(|operand| note(operand.vreg, point, block.frequency));
                }
                Step::Copy { .. } | Step::Swap(..) => {}
            }
        }
        // What is live into a later block is noted there.
        for edge in block.successors.iter().filter(|edge| edge.to <= id) {
            liveness.at_start(edge.to).iter().for_each(|live| note(live.vreg, point, 0.0));
        }
    }
    lives
}
