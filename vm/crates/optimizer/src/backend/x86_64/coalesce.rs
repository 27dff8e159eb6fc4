//! Does away with block parameters: each shares a virtual register with its arguments, or else gets copies of them.

use std::collections::BTreeMap;

use cranelift_codegen::ir::SourceLoc;
use cranelift_entity::{EntitySet, PrimaryMap};

use super::ir::{BlockId, Function, Inst, Kind, Op, Operand, Role, VReg};
use super::liveness::Liveness;

/// Where a virtual register is live: the end of each range by its start. An instruction reads at an even point, and
/// writes at the next.
type Ranges = BTreeMap<u32, u32>;

/// Of ranges, in attempts that fail. After that, large groups stay apart, which costs only copies.
const MOST_COMPARISONS: usize = 1 << 22;

/// A parameter, and what one jump passes to it.
#[derive(Clone, Copy, PartialEq)]
struct Pair {
    parameter: VReg,
    argument: VReg,
}

pub fn coalesce(function: &mut Function, liveness: &mut Liveness) {
    let mut pairs = Vec::new();
    for (id, block) in &function.blocks {
        pairs.extend(pairs_of(function, id).map(|pair| (block.frequency, pair)));
    }
    if pairs.is_empty() {
        return;
    }
    pairs.sort_by(|left, right| right.0.total_cmp(&left.0));
    let mut paired = EntitySet::new();
    paired.extend(pairs.iter().flat_map(|&(_, pair)| [pair.parameter, pair.argument]));
    let mut groups = Groups {
        leaders: function.kinds.keys().collect(),
        ranges: ranges(function, liveness, &paired),
        comparisons_left: MOST_COMPARISONS,
    };
    for (_, pair) in pairs {
        groups.join(pair, &mut function.kinds);
    }

    for block in function.blocks.values_mut() {
        let operands = block.insts.iter_mut().flat_map(|inst| &mut inst.operands);
        operands.for_each(|operand| operand.vreg = groups.leader(operand.vreg));
    }
    for id in function.blocks.keys() {
        let copies: Vec<_> = pairs_of(function, id).filter(|pair| pair.parameter != pair.argument).collect();
        let insts = &mut function.blocks[id].insts;
        if let Some(mut jump) = insts.pop_if(|inst| matches!(inst.op, Op::Jump)) {
            if !copies.is_empty() {
                copy_at_once(copies, jump.position, insts, &mut function.kinds);
            }
            jump.operands.clear();
            insts.push(jump);
        }
    }
    let before = std::mem::take(liveness);
    for (id, block) in &mut function.blocks {
        let parameters = matches!(block.insts[0].op, Op::Parameters).then(|| block.insts.remove(0));
        let parameters = parameters.iter().flat_map(Inst::defs).map(|operand| operand.vreg);
        liveness.push(before.at_start(id).iter().map(|live| groups.leader(live.vreg)).chain(parameters));
    }
}

fn pairs_of(function: &Function, block: BlockId) -> impl Iterator<Item = Pair> {
    let block = &function.blocks[block];
    let jump = Some(block.terminator()).filter(|inst| matches!(inst.op, Op::Jump));
    let pairs =
        jump.into_iter().flat_map(|jump| jump.uses().zip(function.blocks[block.successors[0].to].insts[0].defs()));
    pairs.map(|(argument, parameter)| Pair { parameter: parameter.vreg, argument: argument.vreg })
}

fn ranges(function: &Function, liveness: &Liveness, wanted: &EntitySet<VReg>) -> PrimaryMap<VReg, Ranges> {
    let (mut ranges, mut ends) = (function.for_each_vreg(Ranges::new()), function.for_each_vreg(None));
    let mut add = |vreg: VReg, start: u32, end: u32| match ranges[vreg].last_entry() {
        Some(mut last) if *last.get() == start => *last.get_mut() = end,
        _ => _ = ranges[vreg].insert(start, end),
    };
    let mut start = 0;
    for (id, block) in &function.blocks {
        let end = start + 2 * block.insts.len() as u32;
        liveness.out_of(function, id, |live, _| ends[live.vreg] = Some(end));
        for (index, inst) in block.insts.iter().enumerate().rev() {
            let written = start + 2 * index as u32 + 1;
            for operand in inst.operands.iter().filter(|operand| wanted.contains(operand.vreg)) {
                match operand.role.is_def() {
                    true => add(operand.vreg, written, ends[operand.vreg].take().unwrap_or(written + 1)),
                    false => _ = ends[operand.vreg].get_or_insert(written),
                }
            }
        }
        for live in liveness.at_start(id).iter().filter(|live| wanted.contains(live.vreg)) {
            add(live.vreg, start, ends[live.vreg].take().expect("it is live"));
        }
        start = end;
    }
    ranges
}

/// Sets of virtual registers of which no two are live at once.
struct Groups {
    leaders: PrimaryMap<VReg, VReg>,
    /// Those of a whole group, by its leader.
    ranges: PrimaryMap<VReg, Ranges>,
    comparisons_left: usize,
}

impl Groups {
    fn leader(&mut self, mut vreg: VReg) -> VReg {
        while self.leaders[vreg] != vreg {
            self.leaders[vreg] = self.leaders[self.leaders[vreg]];
            vreg = self.leaders[vreg];
        }
        vreg
    }

    fn join(&mut self, pair: Pair, kinds: &mut PrimaryMap<VReg, Kind>) {
        let mut leaders = [pair.parameter, pair.argument].map(|vreg| self.leader(vreg));
        leaders.sort_by_key(|&leader| self.ranges[leader].len());
        let [small, large] = leaders;
        let overlaps = |(&start, &end): (&u32, &u32)| {
            self.ranges[large].range(..end).next_back().is_some_and(|(_, &other_end)| other_end > start)
        };
        if small == large || self.ranges[small].len() > self.comparisons_left {
            return;
        }
        let overlap = self.ranges[small].iter().position(overlaps);
        self.comparisons_left -= overlap.unwrap_or(0);
        if overlap.is_none() {
            let moved = std::mem::take(&mut self.ranges[small]);
            self.ranges[large].extend(moved);
            self.leaders[small] = large;
            // To move an integer as a wider one keeps whatever is above it.
            kinds[large] = kinds[large].max(kinds[small]);
        }
    }
}

/// Appends copies in an order in which none overwrites what a later one reads.
fn copy_at_once(pairs: Vec<Pair>, position: SourceLoc, insts: &mut Vec<Inst>, kinds: &mut PrimaryMap<VReg, Kind>) {
    let mut copy = |to, from| {
        let operands = [Operand::new(from, Role::UseAnywhere), Operand::new(to, Role::Def)][..].into();
        insts.push(Inst { op: Op::Copy { narrows: false }, operands, position });
    };
    let mut sources: BTreeMap<VReg, VReg> = pairs.iter().map(|pair| (pair.parameter, pair.argument)).collect();
    let mut readers = BTreeMap::<VReg, usize>::new();
    pairs.iter().for_each(|pair| *readers.entry(pair.argument).or_default() += 1);
    for pair in &pairs {
        let mut to = pair.parameter;
        while readers.get(&to).is_none_or(|&count| count == 0)
            && let Some(from) = sources.remove(&to)
        {
            copy(to, from);
            readers.entry(from).and_modify(|count| *count -= 1);
            to = from;
        }
    }
    // Only cycles are left.
    while let Some((&first, _)) = sources.first_key_value() {
        let (saved, mut to) = (kinds.push(kinds[first]), first);
        copy(saved, first);
        while let Some(from) = sources.remove(&to) {
            copy(to, if from == first { saved } else { from });
            to = from;
        }
    }
}
