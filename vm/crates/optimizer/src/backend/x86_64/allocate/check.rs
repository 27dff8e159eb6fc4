//! Checks that an allocation gives each instruction the values that it names, in builds with debug assertions.
//!
//! It follows the steps along every path, and shares nothing with the allocator but liveness, which only saves it time.
//! It takes no account of how many bytes are moved.

use std::collections::{BTreeMap, BTreeSet};

use super::super::ir::{BlockId, Function, Inst, Op, Role, VReg};
use super::super::liveness::Liveness;
use super::{Allocation, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Register(u8),
    Slot(i32),
}

/// The places that hold the current value of a virtual register, on every path that has been followed.
type Contents = BTreeMap<Place, VReg>;

pub fn check(function: &Function, liveness: &Liveness, allocation: &Allocation) {
    let mut entries = function.for_each_block(None);
    entries[BlockId(0)] = Some(Contents::new());
    let mut pending = BTreeSet::from([BlockId(0)]);
    while let Some(id) = pending.pop_first() {
        let (block, mut contents) = (&function.blocks[id], entries[id].clone().expect("it has been reached"));
        for &step in &allocation.steps[id] {
            follow(step, &block.insts, allocation, &mut contents);
        }
        for (index, edge) in block.successors.iter().enumerate() {
            let is_handler = index == 1 && matches!(block.terminator().op, Op::Call(_));
            let mut arriving = contents.clone();
            arriving.retain(|place, vreg| {
                let is_known = entries[edge.to].as_ref().is_none_or(|known: &Contents| known.get(place) == Some(vreg));
                is_known
                    && liveness.urgency(edge.to, *vreg).is_some()
                    && !(is_handler && matches!(place, Place::Register(_)))
            });
            if entries[edge.to].as_ref() != Some(&arriving) {
                entries[edge.to] = Some(arriving);
                pending.insert(edge.to);
            }
        }
    }
}

fn follow(step: Step, insts: &[Inst], allocation: &Allocation, contents: &mut Contents) {
    let slot = |vreg| Place::Slot(allocation.frame.slot(vreg));
    let mut copy = |copies: &[(Place, Place)]| {
        let values: Vec<_> = copies.iter().map(|(to, from)| (*to, contents.get(from).copied())).collect();
        for (to, value) in values {
            contents.remove(&to);
            contents.extend(value.map(|value| (to, value)));
        }
    };
    let inst = match step {
        Step::Copy { to, from, .. } => return copy(&[(Place::Register(to.0), Place::Register(from.0))]),
        Step::Swap(left, right) => {
            let (left, right) = (Place::Register(left.0), Place::Register(right.0));
            return copy(&[(left, right), (right, left)]);
        }
        Step::Spill(vreg, reg) => return copy(&[(slot(vreg), Place::Register(reg.0))]),
        Step::Reload(vreg, reg) => return copy(&[(Place::Register(reg.0), slot(vreg))]),
        Step::Inst(index) => &insts[index as usize],
    };

    let clobbers = inst.clobbers();
    for (index, operand) in inst.operands.iter().enumerate() {
        let others = inst.operands.iter().enumerate().filter(|&(other, it)| other != index && it.reg == operand.reg);
        let mut sharing = others.map(|(_, other)| other);
        let is_unharmed = operand.reg.is_some_and(|reg| !clobbers.has(reg));
        let is_allowed = match operand.role {
            Role::UseIn(reg) | Role::DefIn(reg) => operand.reg == Some(reg),
            Role::Use => is_unharmed,
            Role::UseAnywhere => is_unharmed || operand.reg.is_none(),
            Role::Def => is_unharmed && sharing.all(|other| !other.role.is_def()),
            Role::DefOver(input) => {
                let input = &inst.operands[usize::from(input.0)];
                is_unharmed && sharing.all(|other| !other.role.is_def() && other.reg == input.reg)
            }
            Role::DefApart => is_unharmed && sharing.next().is_none(),
        };
        assert!(is_allowed, "{operand:?} has a register that its role forbids");
    }
    for operand in inst.uses() {
        let place = operand.reg.map_or_else(|| slot(operand.vreg), |reg| Place::Register(reg.0));
        assert_eq!(contents.get(&place), Some(&operand.vreg), "{operand:?} is not where it is read");
    }
    clobbers.for_each(|reg| _ = contents.remove(&Place::Register(reg.0)));
    for operand in inst.defs() {
        contents.retain(|_, vreg| *vreg != operand.vreg);
        contents.extend(operand.reg.map(|reg| (Place::Register(reg.0), operand.vreg)));
    }
}
