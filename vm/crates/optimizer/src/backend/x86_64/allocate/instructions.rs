//! Finds the registers for one instruction.

use mimeo_code::RegSet;
use mimeo_templates::Reg;
use smallvec::SmallVec;

use super::super::ir::{BlockId, Inst, Op, Operand, Role, VReg};
use super::super::registers::{PRESERVED, allocatable};
use super::file::Held;
use super::moves::{Move, move_at_once};
use super::{Allocator, Step};

/// An operand that may stay in its slot is loaded if its next use is this urgent, beside one that is due now.
const WORTH_A_FREE_REGISTER: f32 = 0.35;
const WORTH_AN_EVICTION: f32 = 0.7;
/// What is less urgent than this after a call is not moved to a preserved register, unless that spares a spill.
const WORTH_A_MOVE: f32 = 0.05;
/// The cost of taking a preserved register from a value that is dirty: a spill, a reload and a move.
const DISPLACEMENT: f32 = 2.5;

impl Allocator<'_> {
    pub(super) fn place_operands(&mut self, block: BlockId, inst: &mut Inst) {
        let clobbers = inst.clobbers();
        let read = self.place_inputs(inst, clobbers);
        if matches!(&inst.op, Op::Call(call) if call.scope.is_some()) {
            self.spill_for_handler(self.function.blocks[block].successors[1].to);
        }
        for operand in inst.uses() {
            self.file.get_mut(operand.vreg).into_iter().for_each(|held| held.urgency = operand.urgency);
        }
        let mut moves = SmallVec::<[Move; 16]>::new();
        for operand in &mut inst.operands {
            if let Role::UseIn(to) = operand.role {
                operand.reg = Some(to);
                moves.push(Move { to, from: self.file.place_of(operand.vreg), vreg: operand.vreg });
            }
        }
        inst.uses().filter(|operand| operand.urgency == 0.0).for_each(|operand| _ = self.file.remove(operand.vreg));
        if !clobbers.is_empty() {
            self.evacuate(clobbers, read, &mut moves);
            move_at_once(&mut moves, &self.function.kinds, &mut self.steps);
        }
        self.place_results(inst, clobbers, read);
    }

    pub(super) fn class_of(&self, vreg: VReg) -> RegSet {
        allocatable(self.function.kinds[vreg].class())
    }

    /// Places the inputs that may be in any register, outside `clobbers`. Gives the registers that they are in.
    fn place_inputs(&mut self, inst: &mut Inst, clobbers: RegSet) -> RegSet {
        let is_free = |operand: &Operand| matches!(operand.role, Role::Use | Role::UseAnywhere);
        let places = inst.operands.iter().filter(|it| is_free(it)).filter_map(|it| self.file.place_of(it.vreg));
        let mut read = places.collect::<RegSet>() - clobbers;
        for role in [Role::Use, Role::UseAnywhere] {
            for operand in inst.operands.iter_mut().filter(|operand| operand.role == role) {
                let allowed = self.class_of(operand.vreg) - clobbers - read;
                operand.reg = match self.file.place_of(operand.vreg) {
                    Some(reg) if !clobbers.has(reg) => Some(reg),
                    None if role == Role::UseAnywhere && !self.is_worth_loading(operand, allowed) => None,
                    _ => Some(self.fetch(operand, allowed)),
                };
                read = operand.reg.map_or(read, |reg| read | reg);
            }
        }
        read
    }

    fn is_worth_loading(&self, operand: &Operand, allowed: RegSet) -> bool {
        let urgency = operand.urgency / self.clock.urgency();
        match (allowed - self.file.occupied()).is_empty() {
            false => urgency > WORTH_A_FREE_REGISTER,
            true => {
                urgency > WORTH_AN_EVICTION
                    && self.least_urgent(allowed).is_some_and(|it| 2.0 * it.urgency < operand.urgency)
            }
        }
    }

    /// Brings an input into one of the allowed registers.
    fn fetch(&mut self, operand: &Operand, allowed: RegSet) -> Reg {
        let (vreg, reg) = (operand.vreg, self.take_register(operand, allowed, None));
        let old = self.file.remove(vreg);
        self.steps.push(match old {
            Some(old) => Step::Copy { to: reg, from: old.reg, kind: self.function.kinds[vreg] },
            None => Step::Reload(vreg, reg),
        });
        self.hold(Held { vreg, reg, is_dirty: old.is_some_and(|old| old.is_dirty), urgency: self.clock.urgency() });
        reg
    }

    fn hold(&mut self, held: Held) {
        self.file.insert(held);
        if !self.is_cold {
            self.last_places[held.vreg] = Some(held.reg);
        }
    }

    fn place_results(&mut self, inst: &mut Inst, clobbers: RegSet, read: RegSet) {
        let mut written = RegSet::EMPTY;
        for index in 0..inst.operands.len() {
            let operand = inst.operands[index];
            let shareable = match operand.role {
                Role::Use | Role::UseAnywhere | Role::UseIn(_) => continue,
                Role::Def => read,
                Role::DefOver(input) => inst.operands[usize::from(input.0)].reg.into_iter().collect(),
                Role::DefApart | Role::DefIn(_) => RegSet::EMPTY,
            };
            // A value that nothing has read since its last definition may still be there.
            self.file.remove(operand.vreg);
            let reg = if let Role::DefIn(reg) = operand.role {
                reg
            } else {
                let allowed = self.class_of(operand.vreg) - clobbers - written - (read - shareable);
                let is_vacated = |reg: &Reg| (allowed - self.file.occupied()).has(*reg);
                let vacated = inst.uses().filter_map(|input| input.reg).find(is_vacated);
                self.take_register(&operand, allowed, vacated)
            };
            self.hold(Held { vreg: operand.vreg, reg, is_dirty: true, urgency: operand.urgency });
            inst.operands[index].reg = Some(reg);
            written |= reg;
        }
        inst.defs().filter(|operand| operand.urgency == 0.0).for_each(|operand| _ = self.file.remove(operand.vreg));
    }

    /// The best of the allowed registers for a value, which is free afterwards. An input has just `vacated` one.
    fn take_register(&mut self, operand: &Operand, allowed: RegSet, vacated: Option<Reg>) -> Reg {
        let (vreg, free) = (operand.vreg, allowed - self.file.occupied());
        if let Some(anchor) = self.anchors[vreg].filter(|&reg| free.has(reg)) {
            return anchor;
        }
        let traffic = self.traffic[vreg];
        if operand.urgency > 0.0
            && 2.0 * traffic.calls >= traffic.definitions.max(self.frequency)
            && let Some(reg) = self.take_preserved(vreg, operand.urgency, allowed)
        {
            return reg;
        }
        let wanted = [self.last_places[vreg], operand.hint, vacated].into_iter().flatten().find(|&reg| free.has(reg));
        wanted.or_else(|| self.least_wanted(free)).unwrap_or_else(|| {
            let victim = self.least_urgent(allowed).expect("no instruction needs all registers");
            self.evict(victim.vreg);
            victim.reg
        })
    }

    /// The one of these registers that other values are least likely to want.
    fn least_wanted(&self, free: RegSet) -> Option<Reg> {
        let volatile = free - PRESERVED;
        [volatile - self.anchored, free - self.anchored, volatile, free].into_iter().find_map(RegSet::lowest)
    }

    fn least_urgent(&self, allowed: RegSet) -> Option<Held> {
        // A spill costs nothing here if it can be done where the value is defined, and that is rarer.
        let spill = |held: &Held| {
            if held.is_dirty { (self.traffic[held.vreg].definitions / self.frequency).min(1.0) } else { 0.0 }
        };
        let costs = self.file.among(allowed).map(|held| (held.urgency * (1.0 + spill(&held)), held));
        costs.min_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, held)| held)
    }

    /// A preserved register for a value that outlives calls: a free one, or one whose value gains much less from it.
    fn take_preserved(&mut self, vreg: VReg, urgency: f32, allowed: RegSet) -> Option<Reg> {
        let candidates = allowed & PRESERVED;
        let free = candidates - self.file.occupied();
        let usual = [self.anchors[vreg], self.last_places[vreg]].into_iter().flatten().find(|&reg| free.has(reg));
        usual.or_else(|| self.least_wanted(free)).or_else(|| {
            let scores = self.file.among(candidates).map(|held| (self.traffic[held.vreg].gain() * held.urgency, held));
            let (score, victim) = scores.min_by(|left, right| left.0.total_cmp(&right.0))?;
            let spills = if victim.is_dirty { self.traffic[victim.vreg].definitions.min(self.frequency) } else { 0.0 };
            let gain = self.traffic[vreg].gain();
            (gain > DISPLACEMENT * spills && gain * urgency > 2.0 * score).then(|| {
                self.evict(victim.vreg);
                victim.reg
            })
        })
    }

    fn evict(&mut self, vreg: VReg) {
        if let Some(Held { reg, is_dirty: true, .. }) = self.file.remove(vreg) {
            self.steps.push(Step::Spill(vreg, reg));
        }
    }

    /// Empties the registers that an instruction destroys, into slots or by adding to its moves.
    fn evacuate(&mut self, clobbers: RegSet, read: RegSet, moves: &mut SmallVec<[Move; 16]>) {
        let mut leaving: SmallVec<[Held; 16]> = self.file.among(clobbers).collect();
        let score = |held: &Held| self.traffic[held.vreg].gain() * held.urgency;
        leaving.sort_by(|left, right| score(right).total_cmp(&score(left)));
        let mut taken = clobbers | read;
        for held in leaving {
            let allowed = self.class_of(held.vreg) - taken;
            let is_worthwhile = held.urgency > WORTH_A_MOVE * self.clock.urgency()
                || held.is_dirty && 2.0 * self.traffic[held.vreg].definitions > self.frequency;
            let refuge = match (allowed - PRESERVED).is_empty() {
                _ if !is_worthwhile => None,
                true => self.take_preserved(held.vreg, held.urgency, allowed),
                false => self.least_wanted(allowed - self.file.occupied()),
            };
            let Some(reg) = refuge else {
                self.evict(held.vreg);
                continue;
            };
            self.file.remove(held.vreg);
            self.hold(Held { reg, ..held });
            moves.push(Move { to: reg, from: Some(held.reg), vreg: held.vreg });
            taken |= reg;
        }
    }

    /// A handler finds every value in its slot.
    fn spill_for_handler(&mut self, handler: BlockId) {
        for reg in self.file.occupied() {
            let held = self.file.among(reg.into()).next().expect("it is occupied");
            if held.is_dirty && self.liveness.urgency(handler, held.vreg).is_some() {
                self.steps.push(Step::Spill(held.vreg, reg));
                self.file.get_mut(held.vreg).into_iter().for_each(|held| held.is_dirty = false);
            }
        }
    }
}
