//! Orders moves that are meant to happen at once.

use cranelift_entity::PrimaryMap;
use mimeo_code::RegSet;
use mimeo_templates::{Class, Reg};

use super::super::ir::{Kind, VReg};
use super::super::registers::FLOAT_SCRATCH;
use super::Step;

/// A value goes to a register, from another or else from its slot.
#[derive(Clone, Copy)]
pub struct Move {
    pub to: Reg,
    pub from: Option<Reg>,
    pub vreg: VReg,
}

/// No two of the moves may go to one register. What is left of them means nothing.
pub fn move_at_once(moves: &mut [Move], kinds: &PrimaryMap<VReg, Kind>, steps: &mut Vec<Step>) {
    let pending = |it: &Move| it.from.filter(|&from| from != it.to);
    loop {
        let sources: RegSet = moves.iter().filter_map(pending).collect();
        let Some(blocked) = moves.iter().find(|it| pending(it).is_some()).copied() else { break };
        if let Some(ready) = moves.iter_mut().find(|it| pending(it).is_some() && !sources.has(it.to)) {
            steps.extend(ready.from.replace(ready.to).map(|from| Step::Copy {
                to: ready.to,
                from,
                kind: kinds[ready.vreg],
            }));
            continue;
        }
        // Only cycles are left, so each of their registers is read by one move.
        let (to, from) = (blocked.to, blocked.from.expect("it is pending"));
        let elsewhere = if to.class() == Class::Int { from } else { FLOAT_SCRATCH };
        moves.iter_mut().filter(|it| pending(it) == Some(to)).for_each(|it| it.from = Some(elsewhere));
        if to.class() == Class::Int {
            steps.push(Step::Swap(to, from));
            moves.iter_mut().filter(|it| it.to == to).for_each(|it| it.from = Some(to));
        } else {
            steps.push(Step::Copy { to: elsewhere, from: to, kind: Kind::Vector });
        }
    }
    steps.extend(moves.iter().filter(|it| it.from.is_none()).map(|it| Step::Reload(it.vreg, it.to)));
}
