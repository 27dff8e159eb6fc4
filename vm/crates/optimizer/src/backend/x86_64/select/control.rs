//! The ends of blocks, and the values that pass from one block to the next.

use cranelift_codegen::ir::{self as clif, BlockArg, BlockCall, InstructionData, types};
use smallvec::SmallVec;

use super::super::ir::{BlockId, Kind, Op, Role, Switch, VReg};
use super::super::registers::{EXCEPTION, INT_RESULTS};
use super::calls::registers;
use super::{Selector, kind_of};
use crate::trap_codes;

impl Selector<'_> {
    pub(super) fn parameters(&mut self, block: clif::Block) {
        self.finished.insert(block);
        let parameters = self.dfg.block_params(block);
        if self.source.layout.entry_block() == Some(block) {
            return self.enter(parameters);
        }
        let used: SmallVec<[_; 8]> = parameters.iter().filter(|&&parameter| self.usage.is_used(parameter)).collect();
        if !used.is_empty() {
            self.emit(|this| {
                used.into_iter().for_each(|&parameter| this.list(|this| this.vreg(parameter), Role::Def));
                Op::Parameters
            });
        }
    }

    /// Adds an operand that needs no [`Arg`](super::super::ir::Arg), of which there may be any number.
    fn list(&mut self, vreg: impl FnOnce(&mut Self) -> VReg, role: Role) {
        let vreg = vreg(self);
        self.operands.push(super::super::ir::Operand::new(vreg, role));
    }

    /// `successors` has one for each of its destinations.
    pub(super) fn terminator(&mut self, inst: clif::Inst, successors: &[BlockId]) {
        match self.dfg.insts[inst] {
            InstructionData::Jump { destination, .. } => self.jump(destination, &[]),
            InstructionData::Brif { arg, .. } => self.emit(|this| Op::Branch(this.test(arg))),
            InstructionData::BranchTable { arg, .. } => self.emit(|this| {
                let (index, table) = (this.whole(arg), successors[1..].to_vec());
                this.arg(index, Role::Use);
                let [start, offset] = [(); 2].map(|()| this.temporary(Kind::Int64));
                this.arg(start, Role::DefApart);
                this.arg(offset, Role::Def);
                let default = Some(successors[0]).filter(|_| this.bound(arg) >= table.len() as u64);
                Op::Switch(Box::new(Switch { table, default }))
            }),
            InstructionData::Trap { code, .. } => self.emit(|_| Op::Trap(trap_codes::known(code))),
            _ => self.return_(self.dfg.inst_args(inst)),
        }
    }

    /// Fills the block on one edge of a branch, or of a call that may throw.
    pub(super) fn edge(&mut self, branch: clif::Inst, destination: usize) {
        let destinations = self.dfg.insts[branch].branch_destination(&self.dfg.jump_tables, &self.dfg.exception_tables);
        let Some(signature) = self.dfg.call_signature(branch) else { return self.jump(destinations[destination], &[]) };

        let results = self.dfg.signatures[signature].returns.iter().map(|result| result.value_type);
        let places: SmallVec<[_; 4]> = match destination + 1 == destinations.len() {
            true => results.clone().zip(registers(results, &INT_RESULTS)).collect(),
            false => [(types::I64, EXCEPTION)][..].into(),
        };
        let mut received = SmallVec::<[VReg; 4]>::new();
        self.emit(|this| {
            for &(ty, reg) in &places {
                received.push(this.temporary(kind_of(ty)));
                this.arg(received[received.len() - 1], Role::DefIn(reg));
            }
            Op::Receive
        });
        for (vreg, _) in received.iter_mut().zip(&places).filter(|(_, place)| place.0 == types::I32) {
            let arrived = std::mem::replace(vreg, self.temporary(Kind::Int32));
            self.copy(*vreg, arrived, true);
        }
        self.jump(destinations[destination], &received);
    }

    /// `received` is what a call has returned or thrown.
    fn jump(&mut self, destination: BlockCall, received: &[VReg]) {
        let (lists, dfg) = (&self.dfg.value_lists, self.dfg);
        // What a loop's header needs is not known yet.
        let is_known = self.finished.contains(destination.block(lists));
        self.emit(|this| {
            for (argument, &parameter) in destination.args(lists).zip(dfg.block_params(destination.block(lists))) {
                let vreg = |this: &mut Self| match argument {
                    BlockArg::Value(value) if is_known && !this.needs_zeros.contains(parameter) => this.low(value),
                    BlockArg::Value(value) => this.whole(value),
                    BlockArg::TryCallRet(index) | BlockArg::TryCallExn(index) => received[index as usize],
                };
                if this.usage.is_used(parameter) {
                    this.list(vreg, Role::UseAnywhere);
                }
            }
            Op::Jump
        });
    }
}
